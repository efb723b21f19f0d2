"""The vertices of PLY files.

trimesh's loader does not suit scans: it accepts truncated text, rounds text to the declared type,
reorders textured vertices, and refuses binary files that mix triangles and quads.
"""

import io
import re
import struct
from array import array
from operator import itemgetter
from typing import BinaryIO, NamedTuple

import numpy as np

from pcdreamer.errors import InputError
from pcdreamer.io import cells
from pcdreamer.io.columns import from_roles, require_roles, to_columns
from pcdreamer.io.files import OVERLONG, TRUNCATED, as_text, check_count
from pcdreamer.scan import Scan

_MAX_HEADER_BYTES = 1 << 20
_END_OF_HEADER = re.compile(rb"[\r\n][ \t]*end_header[ \t]*(\r*\n|\r|\Z)")
_WINDOWS_NOT_FINITE = re.compile(r"nan\(|\.#(ind|inf|qnan)", re.IGNORECASE)
_BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
# Each type's code means the same to numpy and to struct.
_TYPES = {
    **dict(char="b", uchar="B", short="h", ushort="H", int="i", uint="I", float="f", double="d"),
    **dict(int8="b", uint8="B", int16="h", uint16="H", int32="i", uint32="I", int64="q", uint64="Q"),
    **dict(float16="e", float32="f", float64="d"),
}


class _Property(NamedTuple):
    name: str
    code: str  # the type of the value, or of a list's length
    item_size: int = 0  # bytes in each item of a list, 0 for a single value


class _Element(NamedTuple):
    name: str
    rows: int
    properties: list[_Property]


def read(file: BinaryIO) -> Scan:
    """The vertices. Text keeps all its digits, whatever type the header gives it."""
    head = file.read(_MAX_HEADER_BYTES)
    end = _END_OF_HEADER.search(head)
    header = head[: end.end() if end else None].decode("utf-8-sig", errors="replace")
    if header.lower().split(maxsplit=1)[:1] != ["ply"]:
        raise InputError("not a PLY file: it does not start with 'ply' in ASCII")
    if not end:
        raise InputError("the header is truncated: it has no end_header line")
    lines = io.StringIO(header, newline=None).readlines()
    order, elements = _parse_header(lines)

    vertex = next((element for element in elements if element.name == "vertex"), None)
    if vertex is None:
        raise InputError("the file has no vertices")
    check_count(vertex.rows)
    roles = require_roles(("" if p.item_size else p.name for p in vertex.properties), "property")
    least = sum(e.rows * (struct.calcsize(p.code) if order else 1) for e in elements for p in e.properties)
    if least > file.seek(0, io.SEEK_END) - end.end():
        raise InputError(TRUNCATED)

    file.seek(end.end())
    if order:
        table = _read_binary(file.read(), order, elements, vertex)
        return from_roles({role: table[f"f{column}"] for role, column in roles.items()})
    with as_text(file) as text:
        table = _read_text(text, len(lines) + 1, elements, vertex, list(roles.values()))
    columns = {}
    for (role, column), values in list(zip(roles.items(), table.T, strict=True))[3:]:
        is_bytes = vertex.properties[column].code == "B" and (values % 1 == 0).all()
        columns[role] = values.astype(np.uint8) if is_bytes else values
    return from_roles(columns, np.ascontiguousarray(table[:, :3]))


def encode(
    points: np.ndarray,
    colours: np.ndarray | None,
    fields: dict[str, np.ndarray],
    faces: np.ndarray | None = None,
) -> bytes:
    """A binary file, with any triangles [F, 3]. Coordinates are doubles unless floats are exact."""
    floats = points.astype(np.float32)
    columns = to_columns(floats if np.array_equal(floats, points) else points, colours, fields)
    dtype = np.dtype([(name, "<" + values.dtype.char) for name, values in columns.items()])
    table = np.rec.fromarrays(list(columns.values()), dtype=dtype)
    kinds = {"B": "uchar", "f": "float", "d": "double"}
    properties = "".join(f"property {kinds[values.dtype.char]} {name}\n" for name, values in columns.items())
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(table)}\n{properties}"
    triangles = np.empty(0 if faces is None else len(faces), [("length", "u1"), ("corners", "<i4", 3)])
    if faces is not None:
        triangles["length"], triangles["corners"] = 3, faces
        header += f"element face {len(faces)}\nproperty list uchar int vertex_indices\n"
    return b"".join([f"{header}end_header\n".encode(), table.data, triangles.data])


def _parse_header(lines: list[str]) -> tuple[str, list[_Element]]:
    """The byte order ("" for text) and the elements that hold data. Other lines count as comments."""
    order = None
    elements: list[_Element] = []
    for number, line in enumerate(lines, 1):
        try:
            match line.lower().split():
                case ["format", name, *_]:
                    order = _BYTE_ORDERS[name]
                case ["element", name, rows] if rows.isdecimal():
                    elements.append(_Element(name, int(rows), []))
                case ["property", "list", length, item, name] if _TYPES[length] not in "efd":
                    item_size = struct.calcsize(_TYPES[item])
                    elements[-1].properties.append(_Property(name, _TYPES[length].upper(), item_size))
                case ["property", kind, name]:
                    elements[-1].properties.append(_Property(name, _TYPES[kind]))
                case ["format" | "element" | "property", *_]:
                    raise ValueError
        except (LookupError, ValueError):
            raise InputError(f"line {number} is not valid in a PLY header: {line.strip()[:80]!r}") from None
    if order is None:
        raise InputError("the header has no format line")
    return order, [element for element in elements if element.rows and element.properties]


def _read_binary(data: bytes, order: str, elements: list[_Element], vertex: _Element) -> np.ndarray:
    offset = 0
    for element in elements[: elements.index(vertex) + 1]:
        try:
            table, offset = _binary_table(data, offset, order, element)
        except (ValueError, struct.error):
            raise InputError(TRUNCATED) from None
    if vertex is elements[-1] and data[offset:].strip(b"\0\t\n\r "):
        raise InputError(OVERLONG)
    return table


def _binary_table(data: bytes, offset: int, order: str, element: _Element) -> tuple[np.ndarray, int]:
    """The element's rows, with each list cut down to its length, and the offset after them."""
    dtype = np.dtype([("", order + p.code) for p in element.properties])
    if not any(p.item_size for p in element.properties):
        return np.frombuffer(data, dtype, element.rows, offset), offset + element.rows * dtype.itemsize
    layout = [(struct.Struct(order + p.code), p.item_size) for p in element.properties]
    packed = bytearray()
    for _ in range(element.rows):
        for value, item_size in layout:
            packed += data[offset : offset + value.size]
            offset += value.size + (item_size and item_size * value.unpack_from(data, offset)[0])
        if offset > len(data):
            raise ValueError
    return np.frombuffer(packed, dtype), offset


def _read_text(
    text: io.TextIOWrapper, first_line: int, elements: list[_Element], vertex: _Element, columns: list[int]
) -> np.ndarray:
    lines = ((number, line) for number, line in enumerate(text, first_line) if not line.isspace())
    lists = [column for column, p in enumerate(vertex.properties) if p.item_size]
    width = len(vertex.properties)
    pick = itemgetter(*columns)
    values = array("d")
    # Every element's rows are counted, or a face could pass for a missing vertex.
    for element in elements:
        for _ in range(element.rows):
            number, line = next(lines, (0, ""))
            if not line:
                raise InputError(TRUNCATED)
            if element is not vertex:
                continue
            words = line.split()
            try:
                for column in lists:
                    del words[column + 1 : column + 1 + int(words[column])]
                if len(words) != width:
                    raise ValueError
                values.fromlist(list(map(float, pick(words))))
            except (IndexError, ValueError):
                if not _WINDOWS_NOT_FINITE.search(line):
                    raise InputError(
                        f"line {number} should be {width} numbers like -1.5 with spaces between them,"
                        f" not {line.strip()[:80]!r}"
                    ) from None
                if len(words) == width:  # the point may be sound, and only its normal missing
                    values.fromlist(
                        [np.nan if (v := cells.number(w, ".")) is None else v for w in pick(words)]
                    )
    if next(lines, None):
        raise InputError(OVERLONG)
    return np.frombuffer(values).reshape(-1, len(columns))
