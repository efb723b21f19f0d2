"""Bare arrays: NPY, NPZ and KITTI's .bin. Nothing is ever unpickled."""

import io
import math
import re
import zipfile
from dataclasses import replace
from typing import IO, BinaryIO, NamedTuple

import numpy as np

from pcdreamer.errors import InputError
from pcdreamer.io import columns
from pcdreamer.io.files import TRUNCATED, bytes_left, check_count
from pcdreamer.scan import Scan

_MOST_COLUMNS = 16  # a wider array is an image
_POINTS = re.compile(r"(?i)points?|pts|xyz|pcd?|(point_?)?cloud|vert(ice)?s|coord(inate)?s|pos(itions)?")
_COLOURS = re.compile(r"(?i)(vertex_|point_)?(colou?rs?|rgba?)")
_NORMALS = re.compile(r"(?i)(vertex_|point_)?normals?")
_FACES = re.compile(r"(?i)faces|triangles")


class _Header(NamedTuple):
    shape: tuple[int, ...]  # without the axes of length 1
    dtype: np.dtype

    @property
    def axis(self) -> int | None:
        """The axis that runs along x, y, z and so on, if this can be an array of points."""
        if self.dtype.kind in "fiu" and 1 <= len(self.shape) <= 3:
            if len(self.shape) == 3 and self.dtype == np.uint8:  # a photograph
                return None
            return next((axis for axis in (-1, 0) if 3 <= self.shape[axis] <= _MOST_COLUMNS), None)
        return None

    @property
    def rows(self) -> int:
        return math.prod(self.shape) // (1 if self.axis is None else self.shape[self.axis])


def read_npy(file: BinaryIO) -> Scan:
    return _to_scan(_load(file, bytes_left(file)))


def read_npz(file: BinaryIO) -> Scan:
    """The one array of points, with any colours and normals beside it, or else columns named x, y and z."""
    with zipfile.ZipFile(file) as archive:
        members = {
            m.filename.removesuffix(".npy"): m for m in archive.infolist() if m.filename.endswith(".npy")
        }
        headers = {}
        for name, member in members.items():
            with archive.open(member) as stream:
                headers[name] = _read_header(stream)

        def load(name: str, flat: bool = False) -> np.ndarray:
            with archive.open(members[name]) as stream:
                return _load(stream, members[name].file_size, flat)

        names = list(headers)
        roles = columns.find_roles(names)
        if roles.keys() >= set(columns.XYZ) and not any(map(_POINTS.fullmatch, names)):
            like_x = {
                r: names[i]
                for r, i in roles.items()
                if headers[names[i]].shape == headers[names[roles["x"]]].shape
            }
            columns.require_roles(like_x, "array of the same shape")
            return columns.from_roles({role: load(name, flat=True) for role, name in like_x.items()})

        chosen = _choose(headers)
        scan = _to_scan(load(chosen))
        for name, header in headers.items():
            if header.dtype.kind not in "fiu" or not header.shape or name == chosen:
                continue
            if math.prod(header.shape) in (3 * len(scan.points), 4 * len(scan.points)):
                if _COLOURS.fullmatch(name):
                    scan = replace(scan, colours=columns.to_rgb(_beside(load(name, True), header, scan).T))
                elif _NORMALS.fullmatch(name):
                    scan = replace(scan, normals=_beside(load(name, True), header, scan).astype(np.float32))
    return scan


def read_kitti(file: BinaryIO) -> Scan:
    """A LiDAR sweep in the sensor's frame. The format has no header, so the values must vouch for it."""
    count, spare = divmod(bytes_left(file), 16)
    check_count(count)
    if spare:
        raise InputError("not a KITTI sweep, or truncated: the size is not a multiple of 16 bytes")
    rows = np.fromfile(file, "<f4").reshape(-1, 4)
    sample = rows[:: count // 10_000 + 1 | 1]
    if (sample[:, 3] < 0).any() or (abs(sample[np.isfinite(sample)]) > 1e8).any():
        raise InputError("not a KITTI sweep: the values are not float32 x, y, z and reflectance")
    return Scan(rows[:, :3].astype(np.float64), camera=np.zeros(3), up=np.array([0.0, 0.0, 1.0]))


def encode(points: np.ndarray, colours: np.ndarray | None, fields: dict[str, np.ndarray]) -> bytes:
    """The [N, 3] float64 array alone, which is what code that loads points expects."""
    out = io.BytesIO()
    np.save(out, points)
    return out.getvalue()


def _read_header(stream: IO[bytes]) -> _Header:
    npy = np.lib.format
    read = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read(stream)
    return _Header(tuple(length for length in shape if length != 1), dtype)


def _load(stream: IO[bytes], size: int, flat: bool = False) -> np.ndarray:
    """The [N] records or [N, 3+] rows in an NPY stream of `size` bytes. With `flat`, any array as [M]."""
    header = _read_header(stream)
    if header.dtype.hasobject:
        raise InputError("the array holds pickled objects, which are unsafe to load: save plain numbers")
    flat = flat or bool(header.dtype.names)
    if not flat and header.axis is None:
        raise InputError(f"a {header.dtype} array of shape {list(header.shape)} is not points like [N, 3]")
    check_count(header.rows)
    if math.prod(header.shape) * header.dtype.itemsize > size - stream.tell():
        raise InputError(TRUNCATED)
    stream.seek(0)
    array = np.lib.format.read_array(stream, allow_pickle=False).reshape(header.shape)
    if flat or header.axis is None:
        return array.ravel()
    return np.moveaxis(array, header.axis, -1).reshape(-1, header.shape[header.axis])


def _to_scan(array: np.ndarray) -> Scan:
    if array.dtype.names:
        return columns.from_records(array)
    return columns.from_unnamed(np.ascontiguousarray(array[:, :3], np.float64), array[:, 3:])


def _beside(values: np.ndarray, header: _Header, scan: Scan) -> np.ndarray:
    """A flat array of three or four values for each of the scan's points, as [N, 3]."""
    count = len(scan.points)
    return (
        values.reshape(count, -1) if header.shape[-1] * count == len(values) else values.reshape(-1, count).T
    )[:, :3]


def _choose(headers: dict[str, _Header]) -> str:
    """The array with a name like "points", or else the only one that can be points."""
    names = [name for name, header in headers.items() if header.axis is not None or header.dtype.names]
    names = [name for name in names if not any(p.fullmatch(name) for p in (_COLOURS, _NORMALS, _FACES))]
    # An array of four rows or fewer is a pose or a camera matrix.
    names = list(filter(_POINTS.fullmatch, names)) or [n for n in names if headers[n].rows > 4] or names
    if len(names) > 1:
        raise InputError(
            f"several arrays may be the points ({', '.join(names[:8])}): name one alone 'points'"
        )
    if not names:
        raise InputError(f"no array is plain numbers like [N, 3] (found: {', '.join(list(headers)[:8])})")
    return names[0]
