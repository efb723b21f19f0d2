"""An object's mirror planes, fitted so that the scan's images fall on the dreamed surface."""

import numpy as np

from pcdreamer.evidence.seeds import SLACK, Seeds
from pcdreamer.kernels import kernel
from pcdreamer.surface.cells import dot, unit
from pcdreamer.tree import Tree

SCALES = (0.02, 0.013, 0.008, 0.005, 0.005)  # of each step: the misfit beyond which a point hardly counts
STIFFNESS = 1e-3  # keeps a plane where it is in the ways that the surface does not decide


def reflections(planes: np.ndarray) -> np.ndarray:
    """The matrices [K, 4, 4] by which planes [K, 4] (unit normal, offset) map rows of (x, y, z, 1)."""
    heights, normals = planes.copy(), planes.copy()
    heights[:, 3], normals[:, 3] = -planes[:, 3], 0
    return np.eye(4, dtype=np.float32) - 2 * heights[:, :, None] * normals[:, None]


def mapped(points: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """The images [K, N, 3] of points [N, 3]."""
    return points @ matrices[:, :3, :3] + matrices[:, 3:, :3]


def fit_planes(points: np.ndarray, seeds: Seeds, weights: np.ndarray) -> np.ndarray:
    """The planes [3, 4] near the box's mid-planes that best mirror points [N, 3] onto weighted seeds."""
    planes, points = np.eye(3, 4, dtype=np.float32), points[Tree.of(points).rows]
    for scale in SCALES:
        images = mapped(points, reflections(planes))
        near = seeds.tree.nearest(images.reshape(-1, 3), grouped=True)[1].reshape(3, -1)
        sums = _normal_equations(points, planes, images, seeds.table, weights, near, scale) / len(points)
        planes -= np.linalg.solve(sums[..., :4] + STIFFNESS * np.eye(4), sums[..., 4:])[..., 0]
        planes[:, :3] = unit(planes[:, :3])
    return planes


@kernel()
def _normal_equations(
    points: np.ndarray,
    planes: np.ndarray,
    images: np.ndarray,
    seeds: np.ndarray,
    weights: np.ndarray,
    near: np.ndarray,
    scale: float,
) -> np.ndarray:
    """For each plane, JᵀJ beside Jᵀr [K, 4, 5] of the images' heights over their nearest seeds."""
    sums, terms, normals = np.zeros((len(planes), 4, 5)), np.empty(5), seeds[:, 3:6]
    for plane in range(len(planes)):
        for row, seed in enumerate(near[plane]):
            height = square = 0.0
            for axis in range(3):
                offset = images[plane, row, axis] - seeds[seed, axis]
                height, square = height + offset * normals[seed, axis], square + offset * offset
            beyond = max(np.sqrt(square) - SLACK, 0.0)
            weight = weights[seed] / (1 + (height * height + beyond * beyond) / scale**2) ** 2
            slant, along = dot(normals, seed, planes, plane), dot(points, row, planes, plane)
            for axis in range(3):
                across = points[row, axis] - along * planes[plane, axis]
                tilt = normals[seed, axis] - slant * planes[plane, axis]
                terms[axis] = -2 * (slant * across + (along - planes[plane, 3]) * tilt)
            terms[3], terms[4] = 2 * slant, height
            for i in range(4):
                for j in range(5):
                    sums[plane, i, j] += weight * terms[i] * terms[j]
    return sums
