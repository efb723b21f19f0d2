"""The vertices of mesh files, as points.

trimesh reads STL and GLB. From OBJ it would drop vertices that no face uses and repeat those on texture
seams, and from OFF it would drop colours and normals, so these two are read line by line.
"""

import io
import itertools
import json
import re
import struct
from array import array
from collections.abc import Iterable, Iterator
from typing import BinaryIO, TextIO

import numpy as np

from pcdreamer.errors import InputError
from pcdreamer.io import columns
from pcdreamer.io.files import TRUNCATED, as_text, bytes_left, check_count
from pcdreamer.io.meshes import placed_parts
from pcdreamer.scan import Scan

_Lines = Iterator[tuple[int, list[str]]]
_OFF_KEYWORD = re.compile(r"(?:ST)?(C?)(N?)(C?)OFF(.*)", re.IGNORECASE)
_COMPRESSION = {"KHR_draco_mesh_compression", "EXT_meshopt_compression"}


def read_obj(file: BinaryIO) -> Scan:
    normals, has_faces = array("f"), False

    def vertex_lines(lines: _Lines) -> _Lines:
        nonlocal has_faces
        for number, words in lines:
            if words[0] == "v":
                yield number, words[1:]
            elif words[0] == "vn" and not has_faces:
                normals.extend(map(float, words[1:4]))
            has_faces |= words[0] == "f"

    with as_text(file) as text:
        points, rest = _read_vertices(vertex_lines(_lines(text)))
    roles = dict(zip(columns.RGB, rest.T, strict=False)) if rest.shape[1] >= 3 else {}
    if len(normals) == points.size and not has_faces:  # faces would pair them in an order of their own
        roles |= zip(columns.NORMAL, np.reshape(normals, (-1, 3)).T, strict=True)
    return columns.from_roles(roles, points)


def read_off(file: BinaryIO) -> Scan:
    with as_text(file) as text:
        lines = _lines(text)
        keyword = _OFF_KEYWORD.fullmatch(" ".join(next(lines, (0, []))[1]))
        if not keyword:
            raise InputError("not an OFF file: it does not start with 'OFF'")
        counts = keyword[4].split() or next(lines, (0, []))[1]  # ModelNet glues them to the keyword
        if len(counts) < 2 or not all(map(str.isdecimal, counts)):
            raise InputError("the header does not give the numbers of vertices and faces")
        count, faces = map(int, counts[:2])
        check_count(count)
        points, rest = _read_vertices(itertools.islice(lines, count))
        if len(points) < count or sum(1 for _ in lines) < faces:
            raise InputError(TRUNCATED)
    names = (columns.NORMAL if keyword[2] else ()) + (columns.RGB if keyword[1] or keyword[3] else ())
    roles = dict(zip(names, rest.T, strict=False)) if rest.shape[1] >= len(names) else {}
    return columns.from_roles(roles, points)


def read_stl(file: BinaryIO) -> Scan:
    """Each corner once, though the format repeats it for every triangle."""
    from trimesh.exchange.stl import load_stl_ascii, load_stl_binary

    load = load_stl_ascii
    size, head = bytes_left(file), file.read(512)
    if b"\0" in head:
        load = load_stl_binary
        triangles = int.from_bytes(head[80:84], "little")
        check_count(triangles // 2)  # a closed surface has half as many vertices
        if size < 84 + 50 * triangles:
            raise InputError(TRUNCATED)
        size = 84 + 50 * triangles
    file.seek(0)
    # Not through a scene, which would hold several float64 copies of every corner.
    data = file.read(size)
    loaded = load(io.BytesIO(data if load is load_stl_binary else data.decode(errors="replace").encode()))
    parts = [solid["vertices"] for solid in loaded.get("geometry", {"": loaded}).values()]
    del data, loaded
    if not parts:
        raise InputError("not an STL file, or truncated: it has no complete solid")
    points = np.concatenate(parts) if len(parts) > 1 else parts[0]
    order = np.lexsort(points.T)
    first = np.zeros(len(points), bool)
    first[0] = True
    for axis in points.T:
        first[1:] |= np.diff(axis[order]) != 0
    return Scan(points[np.sort(order[first])].astype(np.float64))


def read_glb(file: BinaryIO) -> Scan:
    """The vertices of every mesh and cloud, placed as in the scene."""
    size = bytes_left(file)
    magic, _, length, json_length, _ = struct.unpack("<4s4I", file.read(20))
    if magic != b"glTF":
        raise InputError("not a GLB file: it does not start with 'glTF'")
    if size < max(length, json_length):
        raise InputError(TRUNCATED)
    tree = json.loads(file.read(json_length))
    if _COMPRESSION & set(tree.get("extensionsRequired", ())):
        raise InputError("the geometry is compressed: export it without Draco or meshopt")
    check_count(max((a["count"] for a in tree.get("accessors", ()) if a["type"] == "VEC3"), default=0))
    file.seek(0)
    points, colours = [np.empty((0, 3))], []
    for part, placed in placed_parts(file.read(), ".glb"):
        points.append(placed)
        check_count(sum(map(len, points)))
        if part.visual.kind == "vertex" and len(part.visual.vertex_colors) == len(placed):
            colours.append(np.asarray(part.visual.vertex_colors)[:, :3])
    coloured = colours and len(colours) == len(points) - 1
    return Scan(np.concatenate(points), np.concatenate(colours) if coloured else None)


def _lines(text: TextIO) -> _Lines:
    """The number and the words of each line that holds more than a comment."""
    return (
        (number, words) for number, line in enumerate(text, 1) if (words := line.partition("#")[0].split())
    )


def _read_vertices(lines: Iterable[tuple[int, list[str]]]) -> tuple[np.ndarray, np.ndarray]:
    """The [N, 3] points, and the [N, K] numbers after them if every line has as many."""
    points, rest, widths = array("d"), array("f"), set()
    for count, (number, words) in enumerate(lines, 1):
        try:
            x, y, z, *others = map(float, words)
        except ValueError:
            raise InputError(f"line {number} should be a vertex, not {' '.join(words)[:80]!r}") from None
        points.fromlist([x, y, z])
        rest.fromlist(others)
        widths.add(len(others))
        check_count(count)
    shape = len(points) // 3, widths.pop() if len(widths) == 1 else 0
    return np.frombuffer(points).reshape(-1, 3), np.frombuffer(rest, np.float32, shape[0] * shape[1]).reshape(
        shape
    )
