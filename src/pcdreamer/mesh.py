"""Triangle meshes."""

from typing import NamedTuple

import numpy as np


class Mesh(NamedTuple):
    """A soup of triangles. It need not be closed, and its winding does not matter."""

    vertices: np.ndarray  # [V, 3] float32
    faces: np.ndarray  # [F, 3] int32

    def facets(self) -> tuple[np.ndarray, np.ndarray]:
        """Each face's unit normal [F, 3] and area [F]."""
        a, b, c = self.vertices[self.faces.T]
        normals = np.cross(b - a, c - a)
        lengths = np.sqrt(np.einsum("ij,ij->i", normals, normals))
        return normals / (lengths[:, None] + 1e-20), lengths / 2

    def sample(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Points [count, 3] spread uniformly by area, in the order of their faces, and their normals."""
        normals, areas = self.facets()
        running = np.cumsum(areas, dtype=np.float64)
        faces = np.searchsorted(running, (np.arange(count) + rng.random()) * (running[-1] / count))
        faces = faces.clip(max=len(areas) - 1)
        a, b, c = self.vertices.take(self.faces.take(faces, axis=0).T, axis=0)
        reach, turn = rng.random((2, count, 1), np.float32)
        return a + np.sqrt(reach) * (b - a + turn * (c - b)), normals.take(faces, axis=0)
