"""PCD files.

pypcd4 decodes and encodes binary data. Its header parser refuses versions before 0.7, and its text
parser needs single spaces and rounds to the declared type, so those two are read here.
"""

import io
import struct
from dataclasses import replace
from typing import BinaryIO, cast

import numpy as np

from pcdreamer.errors import InputError
from pcdreamer.io import columns
from pcdreamer.io.files import OVERLONG, TRUNCATED, as_text, bytes_left, check_count
from pcdreamer.io.rows import RowReader, blocks
from pcdreamer.scan import Scan

_MAX_HEADER_BYTES = 1 << 16
_DEFAULT_VIEWPOINT = [0, 0, 0, 1, 0, 0, 0]
_PCL_NAMES = {"nx": "normal_x", "ny": "normal_y", "nz": "normal_z"}


def read(file: BinaryIO) -> Scan:
    """The points as they are stored. VIEWPOINT says where the sensor was, and does not move them."""
    header, lines = _read_header(file)
    names = header["fields"]
    counts = [int(count) for count in header.get("count", ["1"] * len(names))]
    if "points" in header:
        rows = int(header["points"][0])
    else:
        rows = int(header["width"][0]) * int(header.get("height", ["1"])[0])
    check_count(rows)
    if rows <= 0:
        raise InputError("the file has no points")
    if len(counts) != len(names) or min(counts) < 1:
        raise InputError("the header's COUNT does not fit its FIELDS")
    roles = columns.require_roles((n if c == 1 else "" for n, c in zip(names, counts, strict=True)), "field")

    if header["data"][0] == "ascii":
        reader = RowReader(None, sum(counts), [sum(counts[:field]) for field in roles.values()])
        with as_text(file) as text:
            points, rest = reader.read(blocks(text), lines + 1)
        if len(points) != rows:
            raise InputError(TRUNCATED if len(points) < rows else OVERLONG)
        scan = columns.from_roles(dict(zip(list(roles)[3:], rest.T, strict=True)), points)
    else:
        records = _read_binary(file, header, counts, rows)
        scan = columns.from_roles({role: records[f"f{field}"] for role, field in roles.items()})

    viewpoint = [float(word) for word in header.get("viewpoint", ())]
    if len(viewpoint) == 7 and viewpoint != _DEFAULT_VIEWPOINT and np.isfinite(viewpoint).all():
        return replace(scan, camera=np.array(viewpoint[:3]))
    return scan


def encode(points: np.ndarray, colours: np.ndarray | None, fields: dict[str, np.ndarray]) -> bytes:
    """A binary file. PCL's point types hold floats, so doubles are kept for points that need them."""
    from pypcd4 import PointCloud

    floats = points.astype(np.float32)
    if not len(points) or abs(floats - points).max() <= min(1e-4, 1e-5 * np.ptp(points, axis=0).max()):
        points = floats
    packed = {} if colours is None else {"rgb": PointCloud.encode_rgb(colours)}
    fields = {_PCL_NAMES.get(name, name): values for name, values in fields.items()}
    table = columns.to_columns(points, None, packed | fields)
    out = io.BytesIO()
    PointCloud.from_points(list(table.values()), list(table), [v.dtype for v in table.values()]).save(out)
    return out.getvalue()


def _read_header(file: BinaryIO) -> tuple[dict[str, list[str]], int]:
    """The lower-case words after each keyword, and the number of lines. The file is left at its data."""
    header, offset = {}, 0
    for number, line in enumerate(file.read(_MAX_HEADER_BYTES).splitlines(keepends=True), 1):
        offset += len(line)
        match line.decode("utf-8-sig", errors="replace").lower().partition("#")[0].split():
            case [key, *words] if words:
                header["fields" if key == "columns" else key] = words
        if "data" in header:
            if "fields" not in header or not header.keys() & {"points", "width"}:
                raise InputError("the header needs a FIELDS line, and POINTS or WIDTH")
            file.seek(offset)
            return header, number
    raise InputError("not a PCD file, or truncated: the header has no DATA line")


def _read_binary(file: BinaryIO, header: dict[str, list[str]], counts: list[int], rows: int) -> np.ndarray:
    """The records, with field i named "f<i>"."""
    from pypcd4 import Encoding, MetaData, PointCloud

    sizes = [int(size) for size in header.get("size", ["4"] * len(counts))]
    types = [kind.upper() for kind in header.get("type", ["f"] * len(counts))]
    if not len(sizes) == len(types) == len(counts):
        raise InputError("the header's SIZE or TYPE does not fit its FIELDS")
    encoding = Encoding(header["data"][0])
    needed = rows * sum(size * count for size, count in zip(sizes, counts, strict=True))
    if encoding != Encoding.BINARY:
        stored, unpacked = struct.unpack("<II", file.read(8))
        if unpacked != needed:
            raise InputError(TRUNCATED if unpacked < needed else OVERLONG)
        needed = 8 + stored
        file.seek(-8, io.SEEK_CUR)
    if bytes_left(file) < needed:
        raise InputError(TRUNCATED)
    names = [f"f{field}" for field in range(len(counts))]
    tidy = {"fields": names, "size": sizes, "type": types, "count": counts, "points": rows, "width": rows}
    data = MetaData(**tidy).compose_header(encoding).encode() + file.read(needed)  # type: ignore[arg-type]
    return PointCloud.from_fileobj(cast(io.BufferedReader, io.BytesIO(data))).pc_data
