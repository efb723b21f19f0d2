import struct

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_array_equal
from test_io import COLOURS, NORMALS, POINTS, assert_refused, assert_scan, saved

from pcdreamer import io
from pcdreamer.scan import MAX_POINTS

pytestmark = pytest.mark.filterwarnings("error")

TEXT = b"3 2 1\n0 -5 4\n3 2 1\n"
FLOATS = POINTS.astype("<f4").tobytes()
BINARY = "binary_little_endian"
FACE = "element face 1\nproperty list uchar int vertex_indices\n"


def header(form="ascii", rows=3, kind="float", names="xyz", before="", after=""):
    properties = "".join(f"property {kind} {name}\n" for name in names)
    return f"ply\nformat {form} 1.0\n{before}element vertex {rows}\n{properties}{after}end_header\n".encode()


SAME_POINTS = {
    "text": header() + TEXT,
    "crlf": (header() + TEXT).replace(b"\n", b"\r\n"),
    "cr": (header() + TEXT).replace(b"\n", b"\r"),
    "byte-order mark": b"\xef\xbb\xbf" + header() + TEXT,
    "loose spacing": header() + b"\n 3\t2  1 \n\n0 -5e0 +4.\n3 2 1",
    "comments": header(before="comment end_header ?\nobj_info a\n\n").replace(b"?", b"\xe9") + TEXT,
    "other order and case": header(names="ZiXY") + b"1 9 3 2\n4 9 0 -5\n1 9 3 2\n",
    "not finite": header(rows=7) + b"nan 0 0\n0 -inf 0\n-nan(ind) 0 0\n0 0 1.#QNAN\n" + TEXT,
    "textured mesh": header(after=FACE + "property list uchar float texcoord\n")
    + TEXT
    + b"3 2 0 1 6 0 0 1 0 0 1\n",
    "text faces first": header(before=FACE) + b"3 0 1 2\n" + TEXT,
    "text lists": header(names="x", after="property list uchar int a\nproperty int y\nproperty int z\n")
    + b"3 0 2 1\n0 2 7 7 -5 4\n3 1 7 2 1\n",
    "big endian": header("binary_big_endian", kind="double") + POINTS.astype(">f8").tobytes(),
    "integers": header(BINARY, kind="short") + POINTS.astype("<i2").tobytes(),
    "binary crlf": header(BINARY).replace(b"\n", b"\r\n") + FLOATS + b"\r\n",
    "signalling nan": header(BINARY, rows=4) + b"\x01\x00\x80\x7f" * 3 + FLOATS,
    "binary colours": header(BINARY, after="property uchar red\n")
    + b"".join(struct.pack("<3fB", *point, 10) for point in POINTS),
    "binary mesh": header(BINARY, after=FACE) + FLOATS + struct.pack("<B3i", 3, 0, 1, 2),
    "binary faces first": header(BINARY, before=FACE) + struct.pack("<B3i", 3, 0, 1, 2) + FLOATS,
    "binary lists": header(BINARY, after="property list uchar short views\n")
    + b"".join(struct.pack(f"<3fB{n}h", *point, n, *range(n)) for n, point in enumerate(POINTS)),
}


@pytest.mark.parametrize("case", SAME_POINTS)
def test_read_gives_the_points_in_order(tmp_path, case):
    assert_array_equal(
        io.read(str(saved(tmp_path, SAME_POINTS[case], "scan.PLY"))).points, POINTS, strict=True
    )


def test_read_keeps_every_digit_of_text(tmp_path):
    path = saved(tmp_path, header(rows=1) + b"665171.37498 5648340.499471 0.1\n")
    assert io.read(path).points.tolist() == [[665171.37498, 5648340.499471, 0.1]]


def test_read_keeps_data_that_starts_with_a_newline_byte(tmp_path):
    assert io.read(saved(tmp_path, header(BINARY, 1, "uchar") + b"\n\r ")).points.tolist() == [[10, 13, 32]]


BAD_SCANS = [
    (b"", "empty"),
    (b"solid cube\n", "not a PLY file"),
    (header()[:40], "no end_header"),
    (b"ply\nend_header\n", "no format"),
    (header("utf8"), "line 2"),
    (header(rows=-3), "line 3"),
    (header(kind="real"), "line 4"),
    (header(rows=0), "no vertices"),
    (header(names="xy") + TEXT, "no z property"),
    (header(rows=1) + b"nan 0 0\n", "finite"),
    (header(rows=MAX_POINTS + 1), "over the limit"),
    (header(rows=MAX_POINTS) + TEXT, "truncated"),
    (header(rows=4) + TEXT, "truncated"),
    (header(rows=4, names="xyzi", after=FACE) + TEXT.replace(b"\n", b" 9\n") + b"3 0 1 2\n", "truncated"),
    (header(BINARY) + FLOATS[:-1], "truncated"),
    (header(BINARY, before=FACE) + b"\xff" + FLOATS, "truncated"),
    (header(rows=2) + TEXT, "more than"),
    (header(BINARY) + POINTS.astype("<f8").tobytes(), "more than"),
    (header() + TEXT[:-3], "line 10"),
    (header() + TEXT.replace(b"-5", b"-5,5"), "'0 -5,5 4'"),
]


@pytest.mark.parametrize(("data", "cause"), BAD_SCANS, ids=[cause for _, cause in BAD_SCANS])
def test_read_names_the_cause(tmp_path, capfd, data, cause):
    assert_refused(io.read, saved(tmp_path, data), cause)
    assert capfd.readouterr() == ("", "")


def test_write_uses_floats_when_they_are_exact(tmp_path):
    path = tmp_path / "new" / "folder" / "out.PLY"
    confidence, observed = np.array([0.1, 0.5, 1]), np.array([True, False, True])
    io.write(path, POINTS, confidence=confidence, observed=observed)
    rows = (struct.pack("<4fB", *row) for row in zip(*POINTS.T, confidence, observed.tolist(), strict=True))
    fields = "property float confidence\nproperty uchar observed\n"
    assert path.read_bytes() == header(BINARY, after=fields) + b"".join(rows)


@pytest.mark.parametrize("value", [0.1, 5648340.499471, 1e300])
def test_write_loses_no_bit(tmp_path, value):
    points = np.vstack([POINTS, [value, 0, 0]])
    io.write(tmp_path / "out.ply", points)
    assert_array_equal(io.read(tmp_path / "out.ply").points, points)
    assert_array_equal(trimesh.load(tmp_path / "out.ply", process=False).vertices, points)


@pytest.mark.parametrize(
    ("kind", "code", "scale"), [("uchar", "B", 1), ("ushort", "H", 257), ("float", "f", 1 / 255)]
)
@pytest.mark.parametrize("form", ["ascii", BINARY])
def test_colours_and_normals_stay_with_their_points(tmp_path, form, kind, code, scale):
    rows = [(np.nan, 0, 0, 1, 0, 0, 0, 0, 0)]
    rows += [(*p, *n, *(scale * int(v) for v in c)) for p, n, c in zip(POINTS, NORMALS, COLOURS, strict=True)]
    after = "".join(f"property {kind} {name}\n" for name in ("red", "green", "blue"))
    body = (struct.pack(f"<6f3{code}", *row) if form == BINARY else b"%f " * 9 % row + b"\n" for row in rows)
    data = header(form, 4, names=["x", "y", "z", "nx", "ny", "nz"], after=after) + b"".join(body)
    assert_scan(saved(tmp_path, data), POINTS, COLOURS, NORMALS)
