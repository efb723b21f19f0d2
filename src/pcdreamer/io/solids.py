"""Writing meshes, in the format that their suffix names."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from pcdreamer.errors import InputError
from pcdreamer.io import ply
from pcdreamer.io.files import AnyPath, format_of, naming, write_atomically
from pcdreamer.io.scans import check_target

ROUNDING = 1e-4  # of the extent: what float32 may move a vertex by


def check_writable(path: AnyPath, points: np.ndarray | None = None) -> None:
    """Refuse a path that `write` is bound to fail on, for a mesh at points [N, 3] if those are given."""
    check_target(path, _ENCODERS)
    with naming(path):
        if points is not None and format_of(path, _ENCODERS) == ".stl" and not _fit_floats(points):
            raise InputError(
                "STL holds only float32, too coarse this far from the origin (use .ply, .obj or .glb)"
            )


def write(path: AnyPath, vertices: np.ndarray, faces: np.ndarray, colours: np.ndarray | None = None) -> None:
    """Save vertices [V, 3] and faces [F, 3], with uint8 colours [V, 3] unless the format is STL."""
    check_writable(path, vertices)
    vertices = np.asarray(vertices, np.float64)
    write_atomically(Path(path), _ENCODERS[format_of(path, _ENCODERS)](vertices, faces, colours))


def _fit_floats(points: np.ndarray) -> bool:
    low, high = points.min(axis=0), points.max(axis=0)
    return bool(np.abs([low, high]).max() * 2.0**-24 <= ROUNDING * (high - low).max())


def _rounded(vertices: np.ndarray) -> np.ndarray:
    """As float32, with those that would fall together a last digit apart: loaders would weld them."""
    distinct, where = np.unique(np.ascontiguousarray(vertices + 0.0).view("V24"), return_inverse=True)
    floats = distinct.view(np.float64).reshape(-1, 3).astype(np.float32)
    while len(first := np.unique(floats.view("V12"), return_index=True)[1]) < len(floats):
        repeated = np.delete(np.arange(len(floats)), first)
        floats[repeated] = np.nextafter(floats[repeated], np.float32(np.inf))
    return floats[where.ravel()]


def _ply(vertices: np.ndarray, faces: np.ndarray, colours: np.ndarray | None) -> bytes:
    return ply.encode(vertices, colours, {}, faces)


def _obj(vertices: np.ndarray, faces: np.ndarray, colours: np.ndarray | None) -> bytes:
    """Every digit of the coordinates, which trimesh would round to a fixed number of decimals."""
    table = vertices if colours is None else np.hstack([vertices, colours / 255])
    line = b"v %r %r %r" + b" %.4f" * (table.shape[1] - 3) + b"\n"
    text = line * len(table) + b"f %d %d %d\n" * len(faces)
    return text % (*table.ravel().tolist(), *(faces + 1).ravel().tolist())


def _stl(vertices: np.ndarray, faces: np.ndarray, colours: np.ndarray | None) -> bytes:
    import trimesh

    return trimesh.exchange.stl.export_stl(trimesh.Trimesh(_rounded(vertices), faces, process=False))


def _glb(vertices: np.ndarray, faces: np.ndarray, colours: np.ndarray | None) -> bytes:
    """Vertices are float32, so an offset that is too large for them goes into their node."""
    import trimesh

    offset = np.zeros(3) if _fit_floats(vertices) else vertices.mean(axis=0)
    scene = trimesh.Scene()
    scene.add_geometry(
        trimesh.Trimesh(_rounded(vertices - offset), faces, vertex_colors=colours, process=False),
        transform=trimesh.transformations.translation_matrix(offset),
    )
    return trimesh.exchange.gltf.export_glb(scene)


_ENCODERS: dict[str, Callable[[np.ndarray, np.ndarray, np.ndarray | None], bytes]] = {
    ".ply": _ply,
    ".obj": _obj,
    ".stl": _stl,
    ".glb": _glb,
}
SUFFIXES = tuple(_ENCODERS)
