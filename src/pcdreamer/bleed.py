"""Masked pixels that the rest of their depth frame shows not to be the object's."""

import numpy as np

from pcdreamer.depth import DepthFrame
from pcdreamer.kernels import kernel
from pcdreamer.neighbours import find_neighbours
from pcdreamer.planes import Plane

WAYS = np.array([(0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)])  # rows, columns
STRIDES = 200  # An object whose diagonal spans many more pixels is walked in longer strides.
# Lengths are in units of that diagonal.
WIDEST = 0.08  # ribbon
BEYOND = 0.04  # How far a ribbon's surface must go on outside the mask,
FLAT = 0.03  # and how flat it must be.
STEP = 0.04  # the least step in depth
STEEP = 5  # A step is also this many strides deep, so that the slopes of a small image are none.
VEILED = 0.15  # of the steps end on a flying pixel, where a sensor makes those

Pair = tuple[int, int]


@kernel(inline="always")
def _walk(depth: np.ndarray, own: np.ndarray, pixel: Pair, way: Pair, strides: int) -> tuple[float, bool]:
    """How much deeper the pixel so many strides away lies, or NaN; and whether it is the object's.

    The measure is linear in inverse depth, so it grows evenly across a plane.
    """
    row, column = pixel[0] + strides * way[0], pixel[1] + strides * way[1]
    if not (0 <= row < depth.shape[0] and 0 <= column < depth.shape[1]) or depth[row, column] == 0:
        return np.nan, False
    start = depth[pixel[0], pixel[1]]
    return start - start * start / depth[row, column], own[row, column]


@kernel(inline="always")
def _misfit(
    depth: np.ndarray, own: np.ndarray, pixel: Pair, way: Pair, widest: int, beyond: int
) -> tuple[float, float]:
    """How far the mask's edge strays from the plane that lies outside it, and that plane's slope."""
    count, edge, x, y, xx, xy, yy = 0, 0, 0.0, 0.0, 0.0, 0.0, 0.0
    for k in range(1, widest + beyond + 1):
        if count == beyond or (k > widest and count == 0):
            break
        deeper, inside = _walk(depth, own, pixel, way, k)
        if not inside and not np.isnan(deeper):
            count, edge = count + 1, edge or k
            x, y, xx, xy, yy = x + k, y + deeper, xx + k * k, xy + k * deeper, yy + deeper * deeper
    if count < 0.7 * beyond:
        return np.inf, 0.0
    slope = (count * xy - x * y) / (count * xx - x * x)
    level = (y - slope * x) / count
    misfit = abs(level) + 2 * np.sqrt(max(0, yy - level * y - slope * xy) / count)
    for k in range(1, edge):
        deeper, inside = _walk(depth, own, pixel, way, k)
        if inside:
            misfit = max(misfit, abs(deeper - level - slope * k))
    return misfit, slope


@kernel()
def _ribbons(
    depth: np.ndarray,
    own: np.ndarray,
    pixels: np.ndarray,
    ways: np.ndarray,
    across: float,
    flat: float,
    step: float,
) -> np.ndarray:
    """Which pixels lie on a surface that goes on outside the mask, and ends at a step inside it."""
    found = np.zeros(len(pixels), np.bool_)
    widest, beyond = max(3, int(WIDEST * across)), max(4, int(BEYOND * across))
    for index in range(len(pixels)):
        for turn in range(len(ways)):
            pixel, way = (pixels[index, 0], pixels[index, 1]), (ways[turn, 0], ways[turn, 1])
            far, near = _walk(depth, own, pixel, way, widest), _walk(depth, own, pixel, way, widest // 2)
            if found[index] or (far[1] and near[1]):  # deep inside the mask
                continue
            misfit, slope = _misfit(depth, own, pixel, way, widest, beyond)
            if misfit > flat:
                continue
            last, least = 0.0, max(2 * misfit, step)
            for k in range(1, widest + 1):
                deeper, inside = _walk(depth, own, pixel, way, -k)
                if inside:
                    found[index] |= abs(deeper + slope * k - last) > least
                    last = deeper + slope * k
                elif not np.isnan(deeper):
                    break
    return found


def _veil(depth: np.ndarray, pixels: np.ndarray, ways: np.ndarray, least: float) -> np.ndarray:
    """Which pixels fly between a nearer and a farther one.

    A face seen at a grazing angle looks the same, and is worth keeping. So they count only where steps on
    most sides of the object have them, and on two opposite ones.
    """
    flying, shares = np.zeros(len(pixels), bool), []
    for way in ways:
        line = [pixels[:, axis] + np.arange(-1, 3)[:, None] * way[axis] for axis in (0, 1)]
        depths = depth.flat[np.ravel_multi_index(line, depth.shape, mode="clip")]
        before, after, further = (np.diff(depths, axis=0) > least) & (depths[:-1] > 0)
        flying |= before & after
        brink = after & ~before
        shares.append(further[brink].mean() if np.count_nonzero(brink) > 15 else np.nan)
    veiled, sharp = np.greater(shares, VEILED), np.less_equal(shares, VEILED)
    return flying & ((veiled[:2] & veiled[2:]).any() and veiled.sum() > sharp.sum())


def find_bleed(
    frame: DepthFrame, labels: np.ndarray | None, floor: Plane | None, points: np.ndarray
) -> np.ndarray:
    """Which of an object's shuffled points [N, 3] belong to other things, or fly in between."""
    pixels = frame.pixels(points)
    extents = np.ptp(np.quantile(pixels[:2048], [0.002, 0.998], axis=0), axis=0) + 1
    size = np.hypot(*extents / frame.intrinsics[1::-1]) * np.median(points[:2048, 2])
    stride = max(1, round(np.hypot(*extents) / STRIDES))
    across = np.hypot(*extents) / stride
    ways, step = stride * WAYS, size * max(STEP, STEEP / across)
    found = _veil(frame.depth, pixels, ways[:4], step)
    if labels is not None:
        mask = labels == labels[*pixels[0]]
        found |= _ribbons(frame.depth, mask, pixels, ways, across, FLAT * size, step)
        found |= find_neighbours(frame, mask, floor, pixels, stride, step)
    return found
