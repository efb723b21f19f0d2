"""The flats along an object's axes, which a dreamed surface only roughly keeps to."""

import numpy as np
from numba import njit

from pcdreamer.evidence.seeds import SEEN
from pcdreamer.kernels import kernel


@njit(inline="always")
def _level(points: np.ndarray, row: int) -> tuple[int, int, int]:
    """The axis that a point faces most, which of six ways that is, and its bin along the axis."""
    x, y, z = abs(points[row, 3]), abs(points[row, 4]), abs(points[row, 5])
    axis = 0 if x >= max(y, z) else 1 if y >= z else 2
    return axis, 2 * axis + (points[row, 3 + axis] > 0), min(max(int(500 * points[row, axis] + 512), 8), 1015)


@kernel(error_model="numpy")
def flats(points: np.ndarray, seeds: np.ndarray, scan: np.ndarray) -> np.ndarray:
    """Four numbers for each point, along the axis that it faces most.

    They are the way to the flat that a table's `seeds` form near its level, that flat's size, how squarely
    the point faces it, and the way to where the scan ends.
    """
    sizes, levels, ends = np.zeros((6, 1024)), np.zeros((6, 1024)), np.full(6, -np.inf)
    for row in range(len(seeds)):
        axis, way, place = _level(seeds, row)
        weight = abs(seeds[row, 3 + axis]) ** 32 * (1 + 3 * seeds[row, SEEN])
        sizes[way, place] += weight
        levels[way, place] += weight * seeds[row, axis]
    for row in range(len(scan)):
        for axis in range(3):
            ends[2 * axis] = max(ends[2 * axis], -scan[row, axis])
            ends[2 * axis + 1] = max(ends[2 * axis + 1], scan[row, axis])
    found = np.empty((len(points), 4), np.float32)
    for row in range(len(points)):
        axis, way, place = _level(points, row)
        size, rise, sign = 1e-6, 0.0, 2 * (way % 2) - 1
        for step in range(-5, 6):
            size += (6 - abs(step)) * sizes[way, place + step]
            rise += (6 - abs(step)) * (
                levels[way, place + step] - sizes[way, place + step] * points[row, axis]
            )
        found[row, 0], found[row, 1] = sign * rise / size, size
        found[row, 2], found[row, 3] = abs(points[row, 3 + axis]), ends[way] - sign * points[row, axis]
    return found
