"""Thinning, smoothing and densifying a cloud along its surface."""

import numpy as np
from numba import njit
from scipy.spatial import cKDTree

NEIGHBOURS = 9


@njit(cache=True, nogil=True)
def keep_apart(points: np.ndarray, radius: float) -> np.ndarray:
    """Going through points [N, 3] in order, the indices of those with no kept point within `radius`."""
    slots = 1 << int(np.log2(len(points) + 1) + 1)
    latest = np.full(slots, -1, np.int32)  # Each slot of a hash grid chains the kept points in its cells.
    earlier, kept = np.empty(len(points), np.int32), np.empty(len(points), np.int64)
    places = np.empty((len(points), 3), np.float32)
    count, per_cell, limit = 0, 0.5 / radius, radius * radius
    for index in range(len(points)):
        x, y, z = points[index, 0], points[index, 1], points[index, 2]
        u, v, w = x * per_cell, y * per_cell, z * per_cell
        i, j, k = int(np.floor(u)), int(np.floor(v)), int(np.floor(w))
        di, dj, dk = 1 if u - i > 0.5 else -1, 1 if v - j > 0.5 else -1, 1 if w - k > 0.5 else -1
        free = True
        for corner in range(8):
            cell = i + di * (corner & 1), j + dj * (corner >> 1 & 1), k + dk * (corner >> 2)
            other = latest[_slot(cell, slots)]
            while other >= 0 and free:
                free = (places[other, 0] - x) ** 2 + (places[other, 1] - y) ** 2 + (
                    places[other, 2] - z
                ) ** 2 >= limit
                other = earlier[other]
            if not free:
                break
        if free:
            slot = _slot((i, j, k), slots)
            earlier[count], latest[slot] = latest[slot], count
            places[count, 0], places[count, 1], places[count, 2], kept[count] = x, y, z, index
            count += 1
    return kept[:count]


@njit(inline="always")
def _slot(cell: tuple[int, int, int], slots: int) -> int:
    return (cell[0] * 73856093 + cell[1] * 19349663 + cell[2] * 83492791) & (slots - 1)


def thin(points: np.ndarray, count: int) -> np.ndarray:
    """The rising indices of exactly `count` of points [N >= count, 3], evenly spread; earlier points win.

    The points should be shuffled, and their object about 1 across.
    """
    points = np.ascontiguousarray(points, np.float32)
    best = np.arange(len(points))
    radius, low, high = 0.7 / np.sqrt(count), 0.0, np.inf
    for _ in range(12):
        kept = keep_apart(points, radius)
        if len(kept) >= count:
            best, low = kept, radius
        else:
            high = radius
        if len(best) <= 1.03 * count:
            break
        radius *= (len(kept) / (1.015 * count)) ** 0.58  # On a surface, the count goes nearly as 1 / radius².
        if not low < radius < high:
            radius = (low + high) / 2
        radius = max(radius, 1e-7)
    return best[:count]


def _neighbours(points: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest [N, K], itself included, and which of them lie on one surface with it.

    Points that stand apart, or face away from each other like the two sides of a board, do not.
    """
    gaps, near = cKDTree(points, balanced_tree=False).query(
        points, range(1, min(NEIGHBOURS, len(points)) + 1)
    )
    alike = np.einsum("nkc,nc->nk", normals[near], normals) > -0.1
    return near, (alike & (gaps <= 1.6 * np.median(gaps[:, -1]))) | (gaps == 0)


def smooth(points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Each point moved onto the plane that best fits its neighbours."""
    near, joined = _neighbours(points, normals)
    weights = (joined / joined.sum(1, keepdims=True)).astype(np.float32)[..., None]
    middle = (points[near] * weights).sum(1)
    spread = points[near] - middle[:, None]
    across = np.linalg.eigh((spread * weights).transpose(0, 2, 1) @ spread)[1][:, :, 0]
    return points + across * ((middle - points) * across).sum(1, keepdims=True)


def densify(
    points: np.ndarray, normals: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """`count` points on small triangles between evenly spread neighbours, and the point each stems from."""
    near, joined = _neighbours(points, normals)
    near = np.take_along_axis(near, np.argsort(~joined, axis=1, kind="stable"), 1)
    parent = np.resize(rng.permutation(len(points)), count)
    picks = (rng.random((2, count), np.float32) * joined.sum(1)[parent]).astype(np.intp)
    a, b, c = points.take([parent, *near[parent, picks]], axis=0)
    reach, turn = rng.random((2, count, 1), np.float32)
    return a + 0.75 * np.sqrt(reach) * (b - a + turn * (c - b)), parent
