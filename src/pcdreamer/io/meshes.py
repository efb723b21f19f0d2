"""Mesh files, read with trimesh."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import numpy as np

from pcdreamer.errors import InputError
from pcdreamer.io.files import AnyPath, parsing, reading
from pcdreamer.mesh import Mesh

MESH_SUFFIXES = (".obj", ".ply", ".stl", ".off", ".glb")
_TEXT_SUFFIXES = (".obj", ".off")


def read_mesh(path: AnyPath) -> Mesh:
    """The file's triangles that have area, as one mesh whose box is centred and has diagonal 1."""
    with reading(path, MESH_SUFFIXES) as (file, suffix):
        if (mesh := _triangles(file.read(), suffix)) is None:
            raise InputError("the file has no triangle with area")
    low, high = mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)
    vertices = (mesh.vertices - (low + high) / 2) / np.linalg.norm(high - low)
    return Mesh(vertices.astype(np.float32), mesh.faces)


def read_surface(path: AnyPath) -> Mesh | None:
    """A file's triangles where they lie, in float64. None if it has only points."""
    if Path(path).suffix.lower() not in MESH_SUFFIXES:
        return None
    with reading(path, MESH_SUFFIXES) as (file, suffix):
        header = file.read(1 << 16).partition(b"end_header")[0]
        if suffix == ".ply" and not re.search(rb"element\s+face\s+0*[1-9]", header):
            return None
        file.seek(0)
        return _triangles(file.read(), suffix)


def _triangles(data: bytes, suffix: str) -> Mesh | None:
    with parsing(suffix), np.errstate(all="ignore"):
        vertices, faces = _load(data, suffix)
        if not np.isfinite(vertices).all():
            raise InputError("some vertices are not finite")
        a, b, c = vertices[faces.T]
        faces = faces[np.cross(b - a, c - a).any(axis=1)]
    used, faces = np.unique(faces, return_inverse=True)
    return Mesh(vertices[used], faces.reshape(-1, 3).astype(np.int32)) if len(used) else None


def placed_parts(data: bytes, suffix: str) -> Iterator[tuple[Any, np.ndarray]]:
    """Every mesh or cloud in the scene, with its float64 vertices moved to their place."""
    import trimesh

    if suffix in _TEXT_SUFFIXES:  # trimesh needs an optional package for anything but UTF-8
        data = data.decode("utf-8-sig", errors="replace").encode()
    try:
        # Given bytes and no path, trimesh cannot follow references to other files.
        loaded = trimesh.load(
            io.BytesIO(data), file_type=suffix[1:], force="scene", process=False, skip_materials=True
        )
    except ImportError as error:  # a broken binary file is retried as text, and ends at that package
        raise ValueError("it is damaged, or its text is not UTF-8") from error
    scene = cast(trimesh.Scene, loaded)
    for node in scene.graph.nodes_geometry:
        transform, name = scene.graph[node]
        part = scene.geometry[name]
        if isinstance(part, trimesh.Trimesh | trimesh.PointCloud) and len(part.vertices):
            yield part, np.asarray(part.vertices) @ transform[:3, :3].T + transform[:3, 3]


def _load(data: bytes, suffix: str) -> tuple[np.ndarray, np.ndarray]:
    """The vertices and the faces of all the scene's meshes."""
    vertices, faces, count = [np.empty((0, 3))], [np.empty((0, 3), np.int64)], 0
    for part, placed in placed_parts(data, suffix):
        if len(getattr(part, "faces", ())):
            if part.faces.min() < 0 or part.faces.max() >= len(placed):
                raise InputError("a face refers to a missing vertex")
            vertices.append(placed)
            faces.append(np.asarray(part.faces) + count)
            count += len(placed)
    return np.concatenate(vertices), np.concatenate(faces)
