"""Outward normals: planes fitted to neighbours, turned the way that rough hints point."""

import numpy as np
from numba import njit

from pcdreamer.kernels import kernel
from pcdreamer.sampling import keep_apart
from pcdreamer.surface.cells import MOST, Cells, dot, gather, sort_into_cells

REACH = 2.4  # of a plane's neighbourhood, in spacings
FEWEST = 5  # neighbours that make a plane
LEVELS = 4  # of reach, each twice the last


def fit_planes(
    points: np.ndarray, facing: np.ndarray, spacing: float, thin: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Unit normals [N, 3] of float32 points [N, 3] that lie `spacing` apart, and the area [N] around each.

    With `thin` they may lie closer. Points with too few neighbours look further, and in the end keep their
    unit hint `facing` [N, 3].
    """
    normals, areas = facing.copy(), np.full(len(points), spacing**2, np.float32)
    rows = support = np.arange(len(points))
    for _ in range(LEVELS):
        if thin:
            support = support[keep_apart(points[support], 0.75 * spacing)]
        cells = sort_into_cells(points[support], REACH * spacing)
        rows = _fit(cells, facing[support[cells.rows]], points, facing, rows, normals, areas)
        if not len(rows):
            break
        spacing *= 2
    return normals, areas


@kernel()
def _fit(
    cells: Cells,
    hints: np.ndarray,
    points: np.ndarray,
    facing: np.ndarray,
    rows: np.ndarray,
    out: np.ndarray,
    areas: np.ndarray,
) -> np.ndarray:
    """Fill `out` with normals and `areas` at `rows`, and return the rows that have too few neighbours."""
    near, closeness = np.empty(MOST, np.int32), np.empty(MOST, np.float32)
    lonely, left = np.empty(len(rows), np.int64), 0
    support, scale = cells.points, 1 / cells.radius
    for row in rows:
        count, total = 0, 1e-30
        x = y = z = xx = xy = xz = yy = yz = zz = 0.0
        for k in range(gather(cells, points[row], near, closeness)):
            other, weight = near[k], closeness[k]
            if dot(hints, other, facing, row) < -0.3:  # the far side of a board
                continue
            u = (support[other, 0] - points[row, 0]) * scale
            v = (support[other, 1] - points[row, 1]) * scale
            w = (support[other, 2] - points[row, 2]) * scale
            count, total = count + 1, total + weight
            x, y, z = x + weight * u, y + weight * v, z + weight * w
            xx, yy, zz = xx + weight * u * u, yy + weight * v * v, zz + weight * w * w
            xy, xz, yz = xy + weight * u * v, xz + weight * u * w, yz + weight * v * w
        if count < FEWEST:
            lonely[left] = row
            left += 1
            continue
        areas[row] = np.pi / 2 * cells.radius**2 / total
        hint = float(facing[row, 0]), float(facing[row, 1]), float(facing[row, 2])
        out[row, 0], out[row, 1], out[row, 2] = least_spread(total, (x, y, z), (xx, yy, zz, xy, xz, yz), hint)
    return lonely[:left]


@njit(inline="always")
def least_spread(total: float, sums: tuple, products: tuple, hint: tuple) -> tuple[float, float, float]:
    """The unit normal of offsets about 1 long, from their total weight and their weighted sums and products.

    Inverse iteration from `hint` finds it. Where there are several, as along a wire, it finds the nearest.
    """
    (x, y, z), (xx, yy, zz, xy, xz, yz), (hx, hy, hz) = sums, products, hint
    xx, yy, zz = xx - x * x / total, yy - y * y / total, zz - z * z / total
    xy, xz, yz = xy - x * y / total, xz - x * z / total, yz - y * z / total
    ridge = 1e-3 * (xx + yy + zz) + 1e-9
    xx, yy, zz = xx + ridge, yy + ridge, zz + ridge
    a, b, c = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
    ab, ac, bc = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
    for _ in range(4):
        hx, hy, hz = a * hx + ab * hy + ac * hz, ab * hx + b * hy + bc * hz, ac * hx + bc * hy + c * hz
    length = np.sqrt(hx * hx + hy * hy + hz * hz) + 1e-300
    return hx / length, hy / length, hz / length
