"""Finding the points near a place from inside a kernel, several times faster than a k-d tree does."""

from typing import NamedTuple

import numpy as np
from numba import njit

from pcdreamer.kernels import kernel
from pcdreamer.tree import Tree

SIDE = 67  # The grid repeats itself, so that it has room for points at any distance.
SLOTS = 1 << 18
MOST = 512  # neighbours of one place


class Cells(NamedTuple):
    """Points sorted into cubes."""

    points: np.ndarray  # [N, 3] float32, cube by cube
    rows: np.ndarray  # [N], where each came from
    starts: np.ndarray  # [SLOTS + 1], each cube's first point
    radius: float  # the side of a cube, and how far a search reaches


def spacing_of(points: np.ndarray) -> float:
    """The side of the square of surface that each of some evenly spread points [N, 3] stands for."""
    count = min(7, len(points))
    gaps = Tree.of(points).nearest(points[:: len(points) // 256 + 1], count)[0][:, -1]
    return float(np.median(gaps) * np.sqrt(np.pi / count))


def sort_into_cells(points: np.ndarray, radius: float) -> Cells:
    rows, starts = _sort(points, radius)
    return Cells(points[rows], rows, starts, radius)


@kernel()
def _slot(point: np.ndarray, radius: float) -> int:
    slot = 0
    for axis in range(3):
        slot = slot * SIDE + int(np.floor(point[axis] / radius))
    return slot & (SLOTS - 1)


@kernel()
def _sort(points: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    starts, rows = np.zeros(SLOTS + 1, np.int32), np.empty(len(points), np.int32)
    for row in range(len(points)):
        starts[_slot(points[row], radius)] += 1
    for slot in range(SLOTS):
        starts[slot + 1] += starts[slot]
    for row in range(len(points)):
        slot = _slot(points[row], radius)
        starts[slot] -= 1
        rows[starts[slot]] = row
    return rows, starts


@kernel()
def gather(cells: Cells, place: np.ndarray, near: np.ndarray, closeness: np.ndarray) -> int:
    """How many points lie within the radius of place [3].

    `near` [MOST] gets their indices in `cells.points`, and `closeness` [MOST] 1 - (distance / radius)².
    """
    points, _, starts, radius = cells
    x, y, z, scale = place[0], place[1], place[2], np.float32(radius**-2)
    middle, count = _slot(place, radius), 0
    for line in range(9):
        first = (middle + ((line // 3 - 1) * SIDE + line % 3 - 1) * SIDE - 1) & (SLOTS - 1)
        start = starts[first]
        stop = starts[first + 3] if first + 3 <= SLOTS else len(points) + starts[first + 3 - SLOTS]
        for index in range(start, min(stop, start + len(points), start + MOST - count)):
            other = index if index < len(points) else index - len(points)
            dx, dy, dz = points[other, 0] - x, points[other, 1] - y, points[other, 2] - z
            share = np.float32(1) - (dx * dx + dy * dy + dz * dz) * scale
            near[count], closeness[count] = other, share
            count += share > 0
    return count


@njit(inline="always")
def dot(a: np.ndarray, i: int, b: np.ndarray, j: int) -> float:
    """The product of rows a[i] and b[j]."""
    return a[i, 0] * b[j, 0] + a[i, 1] * b[j, 1] + a[i, 2] * b[j, 2]


def dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The products [N] of the rows of a and b [N, 3]."""
    return np.einsum("ij,ij->i", a, b)


def square_to(line: np.ndarray) -> np.ndarray:
    """Two unit directions [2, 3] at right angles to a line [3] and to each other."""
    return np.linalg.svd(line[None])[2][1:]


def unit(vectors: np.ndarray) -> np.ndarray:
    """Vectors [N, 3] at length 1; zeros stay."""
    return vectors / (np.sqrt(dots(vectors, vectors))[:, None] + 1e-30)
