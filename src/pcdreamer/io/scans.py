"""Point files, in the format that their suffix names."""

import os
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pcdreamer.errors import InputError
from pcdreamer.io import arrays, e57, las, pcd, ply, tables, vertices
from pcdreamer.io.columns import NORMAL
from pcdreamer.io.files import AnyPath, check_count, format_of, naming, parsing, reading, write_atomically
from pcdreamer.scan import Scan, floats

_READERS: dict[str, Callable[[BinaryIO], Scan]] = {
    ".ply": ply.read,
    ".pcd": pcd.read,
    ".las": las.read,
    ".laz": las.read,
    ".e57": e57.read,
    ".off": vertices.read_off,
    ".obj": vertices.read_obj,
    ".stl": vertices.read_stl,
    ".glb": vertices.read_glb,
    ".npy": arrays.read_npy,
    ".npz": arrays.read_npz,
    ".bin": arrays.read_kitti,
    **dict.fromkeys((".xyz", ".pts", ".txt", ".csv", ".asc"), tables.read),
}
_ENCODERS: dict[str, Callable[[np.ndarray, np.ndarray | None, dict[str, np.ndarray]], bytes]] = {
    ".ply": ply.encode,
    ".pcd": pcd.encode,
    ".las": las.encode,
    ".laz": partial(las.encode, compress=True),
    ".xyz": tables.encode,
    ".npy": arrays.encode,
}

SCAN_SUFFIXES = tuple(_READERS)
OUTPUT_SUFFIXES = tuple(_ENCODERS)
NORMAL_SUFFIXES = (".ply", ".pcd", ".xyz")  # the outputs that have a usual place for normals


def read(path: AnyPath) -> Scan:
    """The file's finite points, with their exact values and in their order, and what it says of them."""
    with reading(path, _READERS) as (file, suffix), parsing(suffix), np.errstate(all="ignore"):
        scan = _READERS[suffix](file)
        check_count(len(scan.points))
        if not len(scan.points):
            raise InputError("the file has no points")
        x, y, z = np.isfinite(scan.points).T
        finite = x & y & z
        if not finite.any():
            raise InputError("no point has finite coordinates")
    if finite.all():
        return scan
    rows = {name: getattr(scan, name) for name in ("points", "colours", "normals")}
    return replace(scan, **{name: values[finite] for name, values in rows.items() if values is not None})


def check_writable(path: AnyPath) -> None:
    """Refuse a path that `write` is bound to fail on. Nothing is created."""
    check_target(path, _ENCODERS)


def check_target(path: AnyPath, suffixes: Collection[str]) -> None:
    """Refuse a path that has none of these suffixes, or whose folder cannot be written to or made."""
    with naming(path):
        format_of(path, suffixes)
        folder = next(parent for parent in Path(path).absolute().parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(f"{folder} is not a folder that can be written to")


def write(
    path: AnyPath,
    points: np.ndarray,
    colours: np.ndarray | None = None,
    normals: np.ndarray | None = None,
    **fields: np.ndarray,
) -> None:
    """Save [N, 3] points, with [N, 3] uint8 colours, normals and [N] fields where the format has room.

    Boolean fields are stored as bytes, and the others as float32.
    """
    check_writable(path)
    suffix = format_of(path, _ENCODERS)
    if normals is not None and suffix in NORMAL_SUFFIXES:
        fields = dict(zip(NORMAL, normals.T, strict=True)) | fields
    fields = {name: v.astype(np.uint8 if v.dtype == bool else np.float32) for name, v in fields.items()}
    colours = None if colours is None else np.asarray(colours, np.uint8)
    with naming(path), np.errstate(over="ignore"):
        data = _ENCODERS[suffix](floats(points), colours, fields)
    write_atomically(Path(path), data)
