"""Whole pieces of other things in a mask, as a detector's box or a filled outline lets in."""

import numpy as np

from pcdreamer.depth import DepthFrame
from pcdreamer.planes import Plane

CORNERS = np.array([(0, 0), (0, 1), (1, 0), (1, 1)])
CROSSED = 0.7  # A piece goes on across this share of the mask's edge beside it,
BEYOND = 0.05  # and this far beyond, in units of the mask's diagonal.
SPANNED = 0.6  # of the mask's width and height, by what is left as the object


def _pieces(present: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Labels from 1 for the `present` pixels [H, W], given which are joined to the next in each way."""
    from scipy.ndimage import label

    grid = np.zeros(2 * np.array(present.shape) - 1, bool)
    grid[::2, ::2] = present
    grid[1::2, ::2] = down & present[1:] & present[:-1]
    grid[::2, 1::2] = across & present[:, 1:] & present[:, :-1]
    return label(grid)[0][::2, ::2]


def _crossed(pieces: np.ndarray, own: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """For each label, whether its piece is joined to what lies outside along most of the mask's edge."""
    votes = np.zeros(pieces.max() + 1)
    for labels, inside, joined in ((pieces, own, down), (pieces.T, own.T, across.T)):
        edge = inside[1:] != inside[:-1]
        votes += np.bincount(np.maximum(labels[1:], labels[:-1])[edge], joined[edge] - CROSSED, len(votes))
    return votes > 0


def find_neighbours(
    frame: DepthFrame, mask: np.ndarray, floor: Plane | None, pixels: np.ndarray, stride: int, step: float
) -> np.ndarray:
    """Which of a mask's pixels [N, 2] show something that goes on well outside it.

    Pixels a `stride` apart are joined if their depths differ by less than `step`, unless one is the floor's.
    """
    from scipy.ndimage import maximum_filter

    low, high = pixels.min(0), pixels.max(0)
    reach = 1 + int(BEYOND * np.hypot(*high - low) / stride)
    start = (low - 2 * reach * stride).clip(0)
    window = tuple(map(slice, start, high + 2 * reach * stride + 1, [stride] * 2))
    depth, own = frame.depth[window], mask[window]
    present = depth > 0
    if floor is not None:
        rows, columns = (
            first + stride * line for first, line in zip(start, np.indices(own.shape), strict=True)
        )
        present &= floor.heights(frame.points_at(rows, columns)) > floor.thickness
    down, across = (np.abs(np.diff(np.where(present, depth, np.nan), axis=axis)) < step for axis in (0, 1))

    pieces, wholes = _pieces(present & own, down, across), _pieces(present, down, across)
    far_reaching = np.isin(wholes, wholes[present & ~maximum_filter(own, 2 * reach + 1)])
    foreign = _crossed(pieces, own, down, across)[pieces] & far_reaching & own
    # Each pixel goes with the one that is most like it, of the four around it that were looked at.
    corners = ((pixels - start) // stride + CORNERS[:, None]).clip(max=np.array(own.shape) - 1).T
    unlike = np.abs(np.where(own, depth, np.inf)[*corners] - frame.depth[*pixels.T, None])
    found = foreign[*corners][np.arange(len(pixels)), unlike.argmin(1)]
    left = pixels[~found]
    return found & (len(left) > 0 and (np.ptp(left, axis=0) >= SPANNED * (high - low)).all())
