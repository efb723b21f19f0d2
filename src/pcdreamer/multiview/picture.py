"""The images that go into the networks: a cloud's depth with its holes closed, and the painted cut-out."""

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.spatial import cKDTree

from pcdreamer.sampling import keep_apart
from pcdreamer.views import Camera

SIDE = 512
FARTHEST = 0.2  # the brightness of the object's far edge, which must stand out from the background's 0
BRIGHTEST = 0.85  # The cut-out is dimmed to this, or white paint would vanish against the views' background.
PINPRICK = 0.002  # A hole of less than this share of the object's pixels is a fault of the scan.


def nearest_depth(camera: Camera, points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The least depth of the points [N, 3] that fall in each pixel; inf where none does."""
    row, column, depth = camera.project(points)
    row, column = np.rint(row), np.rint(column)
    within = (row >= 0) & (row < shape[0]) & (column >= 0) & (column < shape[1]) & (depth > 0)
    image = np.full(shape, np.inf)
    np.minimum.at(image, (row[within].astype(int), column[within].astype(int)), depth[within])
    return image


def closed_depth(camera: Camera, points: np.ndarray, side: int) -> np.ndarray:
    """A cloud's depth image [side, side] without the gaps between its points; inf beside it."""
    width = float(camera.width(np.median(camera.project(points)[2])))
    points = points[keep_apart(points, width)]
    gaps = cKDTree(points).query(points[:: len(points) // 1000 + 1], min(5, len(points)))[0]
    reach = int(np.clip(np.ceil(np.quantile(gaps[:, -1], 0.8) / width), 1, side // 12))
    # Each point stands for the surface half way to its neighbours, so less is taken back than was added.
    kept = min(int(0.4 * np.median(gaps[:, -2]) / width), reach)
    depth = ndimage.minimum_filter(nearest_depth(camera, points, (side, side)), 2 * reach + 1)
    depth = ndimage.maximum_filter(depth, 2 * (reach - kept) + 1)

    shown = np.isfinite(depth)
    holes = ndimage.label(~shown)[0]
    filled = shown | (np.bincount(holes.ravel())[holes] < PINPRICK * shown.sum())
    if (filled & ~shown).any():
        depth = depth[
            tuple(ndimage.distance_transform_edt(~shown, return_distances=False, return_indices=True))
        ]
    weight, total = (
        ndimage.gaussian_filter(x, reach / 3) for x in (1.0 * filled, np.where(filled, depth, 0))
    )
    return np.where(filled, total / np.maximum(weight, 1e-9), np.inf)


def control_image(depth: np.ndarray) -> np.ndarray:
    """What ControlNet takes: inverse depth, with the nearest point 1 and the background 0."""
    shown, inverse = np.isfinite(depth), 1 / depth
    far, near = np.quantile(inverse[shown], [0.002, 0.998])
    brightness = 1 - (1 - FARTHEST) * ((near - inverse) / max(near - far, 1e-4)).clip(0, 1)
    return np.where(shown, brightness, 0).astype(np.float32)


def cut_out(painted: np.ndarray, mask: np.ndarray, side: int) -> np.ndarray:
    """The masked part of a colour image on white, resized to [side, side, 3]."""
    image = np.where(mask[..., None], BRIGHTEST * painted, 1).astype(np.float32)
    channels = [
        Image.fromarray(image[..., c]).resize((side, side), Image.Resampling.BILINEAR) for c in range(3)
    ]
    return np.stack([np.asarray(channel) for channel in channels], -1).clip(0, 1)
