"""The mesh that users take away."""

from __future__ import annotations

from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from pcdreamer.io import solids

if TYPE_CHECKING:
    import trimesh


@dataclass(frozen=True)
class Solid:
    """A watertight mesh, in the scan's own frame and units."""

    vertices: np.ndarray  # [V, 3] float64
    faces: np.ndarray  # [F, 3] int32, anticlockwise from outside
    colours: np.ndarray | None = None  # [V, 3] uint8, where the scan had colours

    @property
    def volume(self) -> float:
        a, b, c = (self.vertices - self.vertices[0])[self.faces.T]
        return float(np.einsum("ij,ij->", a, np.cross(b, c)) / 6)

    def write(self, path: str | PathLike[str]) -> None:
        """Save as PLY, OBJ, STL or GLB, as the suffix says."""
        solids.write(path, self.vertices, self.faces, self.colours)

    def to_trimesh(self) -> trimesh.Trimesh:
        import trimesh

        return trimesh.Trimesh(self.vertices.copy(), self.faces, vertex_colors=self.colours, process=False)

    def to_open3d(self) -> Any:
        """An `open3d.geometry.TriangleMesh`. Open3D must be installed."""
        from open3d import geometry, utility

        mesh = geometry.TriangleMesh(
            utility.Vector3dVector(self.vertices), utility.Vector3iVector(self.faces)
        )
        if self.colours is not None:
            mesh.vertex_colors = utility.Vector3dVector(self.colours / 255)
        return mesh.compute_vertex_normals()
