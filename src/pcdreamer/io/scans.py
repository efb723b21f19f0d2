"""Point files, in the format that their suffix names."""

import os
from pathlib import Path

import numpy as np

from pcdreamer.errors import InputError
from pcdreamer.io import ply
from pcdreamer.io.files import AnyPath, format_of, naming, reading, write_atomically
from pcdreamer.scan import Scan

_READERS = {".ply": ply.read_points}
_ENCODERS = {".ply": ply.encode}

SCAN_SUFFIXES = tuple(_READERS)


def read(path: AnyPath) -> Scan:
    """The file's finite points, with their exact values and in their order."""
    with reading(path, _READERS) as (file, suffix):
        points = _READERS[suffix](file)
        points = points[np.isfinite(points).all(axis=1)]
        if not len(points):
            raise InputError("no point has finite coordinates")
    return Scan(points)


def check_writable(path: AnyPath) -> None:
    """Refuse a path that `write` is bound to fail on. Nothing is created."""
    with naming(path):
        format_of(path, _ENCODERS)
        folder = next(parent for parent in Path(path).absolute().parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(f"{folder} is not a folder that can be written to")


def write(path: AnyPath, points: np.ndarray, **fields: np.ndarray) -> None:
    """Save [N, 3] points without loss, each with its value from every [N] field."""
    check_writable(path)
    encode = _ENCODERS[format_of(path, _ENCODERS)]
    write_atomically(Path(path), encode(points, fields))
