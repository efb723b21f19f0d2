"""Which pixels of a generated view show the object. The background is never taken to be exactly white."""

import numpy as np
from scipy import ndimage

FAINTEST = 0.06  # the least difference of colour that counts as paint
SUNK = 0.06  # of the way from the object to its background
SPECK = 0.002  # A piece with less than this share of the object's pixels is noise.


def _border(image: np.ndarray) -> np.ndarray:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _without_specks(mask: np.ndarray) -> np.ndarray:
    pieces = ndimage.label(mask, np.ones((3, 3)))[0]
    return mask & (np.bincount(pieces.ravel())[pieces] >= SPECK * mask.sum())


def _painted(image: np.ndarray) -> np.ndarray:
    """Where an image [S, S, 3] differs from its border. A soft edge loses its faintest third."""
    change = np.abs(image - np.median(_border(image), axis=0))
    change = np.maximum(np.maximum(change[..., 0], change[..., 1]), change[..., 2])
    noise = max(FAINTEST, 4 * float(np.median(_border(change))))
    rim = ndimage.minimum_filter(change, 3) <= noise
    return (change > noise) & ~(rim & (change < ndimage.maximum_filter(change, 3) / 3))


def mask_of_colour(colour: np.ndarray, nearness: np.ndarray, normals: np.ndarray | None = None) -> np.ndarray:
    """The object in a colour view [S, S, 3], given its inverse depth and any normal map.

    An enclosed patch of the background's colour is a highlight if it is as near as its edge, or else a hole.
    """
    mask = _without_specks(_painted(colour) if normals is None else _painted(colour) | _painted(normals))
    patches = ndimage.label(~mask)[0]
    open_patches = np.unique(_border(patches))
    if not mask.any() or not open_patches.any():
        return mask
    background = np.median(nearness[np.isin(patches, open_patches) & ~mask])
    for label, box in enumerate(ndimage.find_objects(patches), 1):
        if label not in open_patches:
            window = tuple(slice(span.start - 1, span.stop + 1) for span in box)
            patch, values = patches[window] == label, nearness[window]
            edge = np.median(values[ndimage.binary_dilation(patch) & ~patch])
            if edge - np.median(values[patch]) < 0.15 * (edge - background):
                mask[window] |= patch
    return mask


def cut_from_background(nearness: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Inverse depth [S, S] with NaN beside the mask.

    A depth network blurs the outline, which shows as a halo around it. A pixel there that has sunk towards
    the background then takes its foremost neighbour's value.
    """
    size = 2 * round(len(mask) / 160) + 1
    crest = ndimage.maximum_filter(np.where(mask, nearness, nearness.min()), size)
    background = ndimage.minimum_filter(nearness, 2 * size + 1)
    margin, halo = SUNK * (crest - background), ndimage.maximum_filter(mask, 3) & ~mask
    if 2 * np.count_nonzero((nearness > background + margin) & halo) > np.count_nonzero(halo):
        nearness = np.where(
            ~ndimage.minimum_filter(mask, size) & (nearness < crest - margin), crest, nearness
        )
    return np.where(mask, nearness, np.nan)


def mask_of_depth(image: np.ndarray) -> np.ndarray:
    """The object in a depth map [S, S] of either polarity, whose border is mostly background.

    If the background is not one value, Otsu's threshold parts it from the object.
    """
    if np.isfinite(_border(image)).mean() < 0.5:
        return np.isfinite(image)
    change = np.nan_to_num(image - np.nanmedian(_border(image)).astype(np.float64), posinf=0, neginf=0)
    if (_border(change) == 0).mean() > 0.6:
        return _without_specks(change != 0)
    change = change if change.max() >= -change.min() else -change
    values = np.sort(change, axis=None)
    below = np.arange(1, len(values))
    spread = np.cumsum(values - values.mean())[:-1] ** 2 / (below * below[::-1])
    return _without_specks(change > values[spread.argmax()])
