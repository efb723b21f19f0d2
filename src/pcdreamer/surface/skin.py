"""The skin of the solid voxels, drawn tight over the points."""

import numpy as np

from pcdreamer.kernels import kernel
from pcdreamer.mesh import Mesh
from pcdreamer.surface.cells import MOST, Cells, dot, gather, sort_into_cells, unit
from pcdreamer.surface.cloud import Cloud
from pcdreamer.surface.crossings import advance
from pcdreamer.surface.voxels import SPACING, Grid, enclosed

FINEST = 0.004  # the least spacing that the mesh follows
THICKNESS = 0.5  # of a sheet that has points on one side only, in voxels
TRUST = 10  # how much harder an observed point pulls than a new one
ROUNDS = (3, 3), (2.4, 3), (2, 2), (1.8, 1), (1.6, 1)  # the points' reach in spacings, and steps of smoothing


def wrap(cloud: Cloud) -> Mesh:
    """A closed, manifold mesh that faces outward, and whose faces do not cross."""
    spacing = max(cloud.spacing, float(cloud.areas.mean()) ** 0.5, FINEST)
    grid = Grid.around(cloud.points, spacing / SPACING)
    corners, quads = _boundary(enclosed(cloud, grid))
    vertices = (corners * grid.step + grid.corner).astype(np.float32)
    faces = quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    weights = cloud.areas / spacing**2 * np.where(cloud.observed, np.float32(TRUST), np.float32(1))
    for reach, steps in ROUNDS:
        goal = _relaxed(vertices, quads, steps)
        outward = unit(_relaxed(_vertex_normals(goal, quads), quads, 2))
        cells = sort_into_cells(cloud.points, reach * spacing)
        moves = _pull(
            cells, cloud.normals[cells.rows], weights[cells.rows], goal, outward, THICKNESS * grid.step
        )
        vertices = advance(vertices, goal + _relaxed(outward * moves[:, None], quads, 1), faces, grid.step)
    return Mesh(vertices, faces)


def _boundary(solid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The corners [V, 3] and the squares [Q, 4] around the solid voxels, anticlockwise from outside."""
    strides, flat, quads = [solid[0].size, solid.shape[2], 1], solid.ravel(), []
    for axis, stride in enumerate(strides):
        first = np.flatnonzero(flat[:-stride] != flat[stride:])
        u, v = strides[axis - 2], strides[axis - 1]
        ring = first[:, None] - [0, u, u + v, v]
        quads.append(np.where(flat[first, None], ring, ring[:, ::-1]))
    used, corner = np.unique(np.concatenate(quads), return_inverse=True)
    return np.column_stack(np.unravel_index(used, solid.shape)) + 0.5, corner.reshape(-1, 4).astype(np.int32)


def _relaxed(values: np.ndarray, quads: np.ndarray, steps: int) -> np.ndarray:
    for _ in range(steps):
        values = _averaged(values, quads)
    return values


@kernel()
def _averaged(values: np.ndarray, quads: np.ndarray) -> np.ndarray:
    """Each vertex's values [V, 3] moved half-way to the mean of its neighbours'."""
    sums, counts = np.zeros(values.shape, np.float32), np.zeros(len(values), np.float32)
    for quad in range(len(quads)):
        for side in range(4):
            here, there = quads[quad, side], quads[quad, (side + 1) & 3]
            counts[here] += 2
            for axis in range(3):
                sums[here, axis] += values[here, axis] + values[there, axis]
    for vertex in range(len(values)):
        for axis in range(3):
            sums[vertex, axis] /= counts[vertex]
    return sums


@kernel()
def _vertex_normals(vertices: np.ndarray, quads: np.ndarray) -> np.ndarray:
    sums = np.zeros(vertices.shape, np.float32)
    for quad in range(len(quads)):
        a, b, c, d = quads[quad, 0], quads[quad, 1], quads[quad, 2], quads[quad, 3]
        for axis in range(3):
            u, v = (axis + 1) % 3, (axis + 2) % 3
            area = (vertices[c, u] - vertices[a, u]) * (vertices[d, v] - vertices[b, v])
            area -= (vertices[c, v] - vertices[a, v]) * (vertices[d, u] - vertices[b, u])
            for corner in (a, b, c, d):
                sums[corner, axis] += area
    return sums


@kernel()
def _pull(
    cells: Cells,
    normals: np.ndarray,
    weights: np.ndarray,
    vertices: np.ndarray,
    outward: np.ndarray,
    thickness: float,
) -> np.ndarray:
    """How far [V] each vertex must move outward to lie among the points beside it.

    Points that face the other way count only where there are no others, and keep it `thickness` away.
    """
    near, closeness = np.empty(MOST, np.int32), np.empty(MOST, np.float32)
    moves = np.empty(len(vertices), np.float32)
    for vertex in range(len(vertices)):
        total, move, level = 1e-3, 0.0, dot(vertices, vertex, outward, vertex)
        for k in range(gather(cells, vertices[vertex], near, closeness)):
            other = near[k]
            agreement = dot(normals, other, outward, vertex)
            weight = weights[other] * closeness[k] ** 4 * (0.03 + max(agreement, 0) ** 2)
            total += weight
            height = dot(cells.points, other, outward, vertex) - level
            if agreement > 0.3:  # An arc through the point, with its normal, keeps curves from shrinking.
                height += dot(cells.points, other, normals, other) - dot(vertices, vertex, normals, other)
                height /= 1 + agreement
            else:
                height += thickness * min(0.6 - agreement, 1)
            move += weight * height
        moves[vertex] = move / total
    return moves
