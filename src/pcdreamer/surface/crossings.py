"""Moving a mesh's vertices without letting its faces pass through each other."""

import numpy as np
from numba import njit

from pcdreamer.kernels import kernel
from pcdreamer.surface.cells import SIDE, SLOTS


def advance(start: np.ndarray, goal: np.ndarray, faces: np.ndarray, step: float) -> np.ndarray:
    """Vertices [V, 3] at `goal`, but held back towards `start` where faces would cross.

    No faces may cross at the start. Their edges are about `step` long.
    """
    vertices, shares, moved = goal.copy(), np.ones(len(start), np.float32), np.ones(len(start), bool)
    while moved.any():
        moved = crossing(vertices, faces, moved, 1.5 * step) & (shares > 0)
        shares[moved] = np.where(shares[moved] > 0.3, shares[moved] / 2, 0)
        vertices[moved] = start[moved] + shares[moved, None] * (goal[moved] - start[moved])
    return vertices


@kernel()
def crossing(vertices: np.ndarray, faces: np.ndarray, moved: np.ndarray, cell: float) -> np.ndarray:
    """The corners [V] of all pairs of faces that cross, and of which one has a `moved` [V] corner."""
    low, high = np.empty((len(faces), 3), np.float32), np.empty((len(faces), 3), np.float32)
    spans, fresh = np.empty((len(faces), 3, 2), np.int32), np.empty(len(faces), np.bool_)
    room = 0
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        fresh[face], cubes = moved[a] or moved[b] or moved[c], 1
        for axis in range(3):
            low[face, axis] = min(vertices[a, axis], vertices[b, axis], vertices[c, axis])
            high[face, axis] = max(vertices[a, axis], vertices[b, axis], vertices[c, axis])
            spans[face, axis, 0] = np.floor(low[face, axis] / cell)
            spans[face, axis, 1] = np.floor(high[face, axis] / cell) + 1
            cubes *= spans[face, axis, 1] - spans[face, axis, 0]
        room += cubes * fresh[face]

    # Each slot of a hash grid chains the fresh faces whose boxes reach into its cubes.
    latest, chain, count = np.full(SLOTS, -1, np.int32), np.empty((room, 2), np.int32), 0
    met, found = np.full(len(faces), -1, np.int32), np.zeros(len(vertices), np.bool_)
    for turn in range(2 * len(faces)):
        face = turn if turn < len(faces) else turn - len(faces)
        if fresh[face] != (turn < len(faces)):
            continue
        met[face] = face
        for i in range(spans[face, 0, 0], spans[face, 0, 1]):
            for j in range(spans[face, 1, 0], spans[face, 1, 1]):
                for k in range(spans[face, 2, 0], spans[face, 2, 1]):
                    slot = ((i * SIDE + j) * SIDE + k) & (SLOTS - 1)
                    link = latest[slot]
                    while link >= 0:
                        other, link = chain[link, 0], chain[link, 1]
                        near = met[other] != face
                        for axis in range(3):
                            near &= (low[face, axis] <= high[other, axis]) & (
                                low[other, axis] <= high[face, axis]
                            )
                        met[other] = face
                        if near and _cross(vertices, faces, face, other):
                            for corner in range(3):
                                found[faces[face, corner]] = found[faces[other, corner]] = True
                    if fresh[face]:
                        chain[count, 0], chain[count, 1], latest[slot] = face, latest[slot], count
                        count += 1
    return found


@njit(inline="always")
def _cross(vertices: np.ndarray, faces: np.ndarray, one: int, other: int) -> bool:
    """Whether an edge of either face pierces the other face, away from any corner that they share."""
    for edge in range(6):
        first, second = (one, other) if edge < 3 else (other, one)
        p, q = faces[first, edge % 3], faces[first, (edge + 1) % 3]
        a, b, c = faces[second, 0], faces[second, 1], faces[second, 2]
        if (p == a) | (p == b) | (p == c) | (q == a) | (q == b) | (q == c):
            continue
        if _height(vertices, a, b, c, p) * _height(vertices, a, b, c, q) < 0:
            u, v, w = (
                _height(vertices, p, q, a, b),
                _height(vertices, p, q, b, c),
                _height(vertices, p, q, c, a),
            )
            if min(u, v, w) >= 0 or max(u, v, w) <= 0:
                return True
    return False


@kernel()
def _height(vertices: np.ndarray, a: int, b: int, c: int, d: int) -> float:
    """Six times the signed volume between four vertices."""
    x, y, z = np.float64(vertices[a, 0]), np.float64(vertices[a, 1]), np.float64(vertices[a, 2])
    bx, by, bz = vertices[b, 0] - x, vertices[b, 1] - y, vertices[b, 2] - z
    cx, cy, cz = vertices[c, 0] - x, vertices[c, 1] - y, vertices[c, 2] - z
    dx, dy, dz = vertices[d, 0] - x, vertices[d, 1] - y, vertices[d, 2] - z
    return dx * (by * cz - bz * cy) + dy * (bz * cx - bx * cz) + dz * (bx * cy - by * cx)
