"""What the networks learn to predict, computed from a mesh that need not be watertight."""

from typing import NamedTuple

import numpy as np
import torch
from numba import njit

from pcdreamer.kernels import kernel, unmasked
from pcdreamer.mesh import Mesh
from pcdreamer.render import rasterise_both_ways
from pcdreamer.volume import SIDE, padded_half

SURFACE_POINTS = 8192
STEPS_PER_VOXEL = 30  # distances are stored as int8
BAND = 2.2  # voxels from the surface within which distances are exact
FAR = 4.0  # the distance that stands for anything beyond the band


class Target(NamedTuple):
    size: np.ndarray  # [3], the extents of the centred box
    distance: np.ndarray  # [SIDE, SIDE, SIDE] int8 over the padded box, negative inside
    surface: np.ndarray  # [SURFACE_POINTS, 6], shuffled points and outward normals of the outer surface


@njit(inline="always")
def _dot(a: tuple, b: tuple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@njit(inline="always")
def _minus(a: tuple, b: tuple) -> tuple:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@njit(inline="always")
def _cross(a: tuple, b: tuple) -> tuple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@njit(inline="always")
def _to_edge(point: tuple, edge: tuple, per_length: float | np.float32) -> float:
    """The squared distance to a segment that starts at the origin."""
    along = min(max(_dot(point, edge) * per_length, np.float32(0)), np.float32(1))
    gap = (point[0] - along * edge[0], point[1] - along * edge[1], point[2] - along * edge[2])
    return _dot(gap, gap)


@kernel(fastmath=True, error_model="numpy")
def squared_distances(triangles: np.ndarray) -> np.ndarray:
    """From each voxel centre to triangles [F, 3, 3] in voxel units: exact within BAND, larger beyond."""
    nearest = np.full((SIDE, SIDE, SIDE), FAR**2, np.float32)
    one, tiny = np.float32(1), np.float32(1e-12)
    for t in triangles:
        a, b, c = (t[0, 0], t[0, 1], t[0, 2]), (t[1, 0], t[1, 1], t[1, 2]), (t[2, 0], t[2, 1], t[2, 2])
        ab, bc, ca = _minus(b, a), _minus(c, b), _minus(a, c)
        normal = _cross(ab, bc)
        in_ab, in_bc, in_ca = _cross(normal, ab), _cross(normal, bc), _cross(normal, ca)
        per_ab, per_bc, per_ca = (
            one / (_dot(ab, ab) + tiny),
            one / (_dot(bc, bc) + tiny),
            one / (_dot(ca, ca) + tiny),
        )
        per_normal = one / (_dot(normal, normal) + tiny)
        x0, x1 = int(min(a[0], b[0], c[0]) - BAND + 1), int(max(a[0], b[0], c[0]) + BAND + 1)
        y0, y1 = int(min(a[1], b[1], c[1]) - BAND + 1), int(max(a[1], b[1], c[1]) + BAND + 1)
        z0, z1 = int(min(a[2], b[2], c[2]) - BAND + 1), int(max(a[2], b[2], c[2]) + BAND + 1)
        # Whole runs of eight, without branches, so that the innermost loop is one vector operation.
        for x in range(max(x0, 0), min(x1, SIDE)):
            for y in range(max(y0, 0), min(y1, SIDE)):
                for run in range(max(z0, 0), min(z1, SIDE), 8):
                    start = np.uint64(min(run, SIDE - 8))
                    for lane in range(8):
                        z = start + np.uint64(lane)
                        point = (np.float32(x), np.float32(y), np.float32(np.int32(z)))
                        pa, pb, pc = _minus(point, a), _minus(point, b), _minus(point, c)
                        over = min(_dot(pa, in_ab), _dot(pb, in_bc), _dot(pc, in_ca)) > np.float32(1e-6)
                        height = _dot(pa, normal)
                        rim = min(
                            _to_edge(pa, ab, per_ab), _to_edge(pb, bc, per_bc), _to_edge(pc, ca, per_ca)
                        )
                        nearest[x, y, z] = min(
                            unmasked(nearest[x, y, z]), height * height * per_normal if over else rim
                        )
    return nearest


def enclosed(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The voxels that lie between the nearest and farthest surface along each of the three axes."""
    inside = np.ones((SIDE, SIDE, SIDE), bool)
    for axis in range(3):
        row, column = (other for other in range(3) if other != axis)
        places = np.arange(SIDE, dtype=np.float32).reshape([-1 if each == axis else 1 for each in range(3)])
        screen = np.ascontiguousarray(vertices[:, [column, row, axis]])
        for sign, depth in zip((1, -1), rasterise_both_ways(screen, faces, SIDE)[0], strict=True):
            inside &= sign * places >= np.expand_dims(depth, axis)
    return inside


def make_target(mesh: Mesh, rng: np.random.Generator) -> Target:
    """The target for a mesh whose box is centred."""
    size = np.ptp(mesh.vertices, axis=0)
    per_unit = SIDE / 2 / padded_half(torch.from_numpy(size)).numpy()
    vertices = mesh.vertices * per_unit + (SIDE - 1) / 2
    inside = enclosed(vertices, mesh.faces)
    steps = (np.sqrt(squared_distances(vertices[mesh.faces])) * STEPS_PER_VOXEL + 0.5).astype(np.int8)
    buried = inside.copy()
    for axis in range(3):
        buried &= np.roll(inside, 1, axis) & np.roll(inside, -1, axis)
    steps = np.maximum(steps, buried * np.int8(STEPS_PER_VOXEL))  # Inner parts leave no trace.

    distance = steps * (1 - 2 * inside.view(np.int8))

    def at(grid: np.ndarray, places: np.ndarray) -> np.ndarray:
        x, y, z = places.astype(np.intp).T
        return grid.take((x * SIDE + y) * SIDE + z)

    points, normals = mesh.sample(3 * SURFACE_POINTS // 2, rng)
    outer = rng.permutation(np.flatnonzero(~at(buried, points * per_unit + SIDE / 2)))
    points, normals = (part.take(np.resize(outer, SURFACE_POINTS), axis=0) for part in (points, normals))
    # Normals point to the side with more room. A sheet has room on both, so each of its points takes either.
    places, reach = points * per_unit + SIDE / 2, normals / per_unit
    reach *= 1.2 / (np.sqrt(np.einsum("ij,ij->i", reach, reach))[:, None] + 1e-12)
    ahead, behind = (at(distance, places + side).clip(max=STEPS_PER_VOXEL // 3) for side in (reach, -reach))
    normals *= np.sign(ahead + rng.uniform(-0.5, 0.5, SURFACE_POINTS) - behind)[:, None]
    return Target(size, distance, np.hstack([points, normals]))
