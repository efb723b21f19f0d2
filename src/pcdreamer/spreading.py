"""Evening out a thinned cloud: its new points slide along the surface into the gaps that chance has left."""

import numpy as np

from pcdreamer.kernels import kernel
from pcdreamer.tree import Tree

NEIGHBOURS = 7  # of each point, itself included
ROOM = 1.6  # Neighbours push a point while they are nearer than this many times the usual least gap,
GIVE = 0.3  # and it gives way by this share of what is lacking.
ROUNDS = 6
MOST = 100_000  # points. More leave no gap worth closing, and would take twice as long.
FARTHEST = 0.005  # that a point slides, so that it keeps to a curved surface and within its edges


def spread_out(fixed: np.ndarray, free: np.ndarray, across: np.ndarray) -> np.ndarray:
    """`free` points [N, 3] moved apart, and away from `fixed` ones, square to their unit normals `across`."""
    points = np.concatenate([free, fixed], dtype=np.float32)
    if not len(free) or not NEIGHBOURS <= len(points) <= MOST:
        return free
    tree = Tree.of(points)
    rows = tree.rows[tree.rows < len(free)]
    gaps, near = tree.nearest(points.take(rows, 0), NEIGHBOURS, grouped=True)
    _push(points, across, rows, near, np.float32(ROOM * np.median(gaps[::8, 1])))
    return points[: len(free)]


@kernel(fastmath=True, error_model="numpy")
def _push(points: np.ndarray, across: np.ndarray, rows: np.ndarray, near: np.ndarray, room: float) -> None:
    starts, zero, tiny = points.copy(), np.float32(0), np.float32(1e-18)
    for _ in range(ROUNDS):
        for place, row in enumerate(rows):
            x, y, z = points[row, 0], points[row, 1], points[row, 2]
            i, j, k = x - starts[row, 0], y - starts[row, 1], z - starts[row, 2]
            for slot in range(1, NEIGHBOURS):
                other = near[place, slot]
                u, v, w = x - points[other, 0], y - points[other, 1], z - points[other, 2]
                push = np.float32(GIVE) * max(
                    room / np.sqrt(u * u + v * v + w * w + tiny) - np.float32(1), zero
                )
                i, j, k = i + push * u, j + push * v, k + push * w
            rise = i * across[row, 0] + j * across[row, 1] + k * across[row, 2]
            i, j, k = i - rise * across[row, 0], j - rise * across[row, 1], k - rise * across[row, 2]
            share = min(np.float32(FARTHEST) / np.sqrt(i * i + j * j + k * k + tiny), np.float32(1))
            for axis, move in enumerate((i, j, k)):
                points[row, axis] = starts[row, axis] + share * move
