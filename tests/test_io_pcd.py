import struct

import numpy as np
import pypcd4
import pytest
from numpy.testing import assert_array_equal
from test_io import COLOURS, NORMALS, POINTS, assert_refused, assert_scan, saved

from pcdreamer import io
from pcdreamer.scan import MAX_POINTS

pytestmark = pytest.mark.filterwarnings("error")

TEXT = "3 2 1\n0 -5 4\n3 2 1\n"
PACKED = COLOURS.astype(np.uint32) @ np.array([1 << 16, 1 << 8, 1], np.uint32)


def header(data="ascii", fields="x y z", rows=3, more=""):
    return f"# .PCD v.5\nVERSION .5\nFIELDS {fields}\n{more}WIDTH {rows}\nDATA {data}\n"


SAME_POINTS = {
    "old header": header() + TEXT,
    "oldest header": "COLUMNS x y z\nPOINTS 3\nDATA ascii\n" + TEXT,
    "windows": "\ufeff" + (header() + TEXT).replace("\n", " \r\n").replace(" ", "\t "),
    "organised": header(rows=2, more="HEIGHT 2\n") + "nan nan nan\n" + TEXT,
    "counts": header(fields="h Z Y X", more="COUNT 2 1 1 1\n") + "9 9 1 2 3\n9 9 4 -5 0\n9 9 1 2 3\n",
    "padding": header(
        "binary", "x _ y z _", more="SIZE 4 1 8 2 1\nTYPE F U F I U\nCOUNT 1 4 1 1 2\n"
    ).encode()
    + b"".join(struct.pack("<f4xdh2x", x, y, int(z)) for x, y, z in POINTS)
    + bytes(99),
}


@pytest.mark.parametrize("case", SAME_POINTS)
def test_read_gives_the_points_in_order(tmp_path, case):
    assert assert_scan(saved(tmp_path, SAME_POINTS[case], "a.pcd")).camera is None


@pytest.mark.parametrize("encoding", [pypcd4.Encoding.BINARY, pypcd4.Encoding.BINARY_COMPRESSED])
@pytest.mark.parametrize("packed", [PACKED, PACKED.view("f4"), (PACKED | 0xFF000000).view("f4")])
def test_binary_colours_and_normals(tmp_path, encoding, packed):
    table = [np.tile(column, 20) for column in (*POINTS.T, packed, *NORMALS.T)]
    table[0][3:] = np.nan
    names = ["x", "y", "z", "rgb", "normal_x", "normal_y", "normal_z"]
    pypcd4.PointCloud.from_points(table, names, [c.dtype for c in table]).save(tmp_path / "a.pcd", encoding)
    assert_scan(tmp_path / "a.pcd", POINTS, COLOURS, NORMALS)


@pytest.mark.parametrize("packed", [PACKED | 0xFF000000, PACKED.view("f4")])
def test_text_colours(tmp_path, packed):
    rows = "".join(f"{row} {rgb!s}\n" for row, rgb in zip(TEXT.splitlines(), packed, strict=True))
    assert_scan(saved(tmp_path, header(fields="x y z rgb") + rows, "a.pcd"), POINTS, COLOURS)


@pytest.mark.parametrize(("viewpoint", "camera"), [("0 0 0 1 0 0 0", None), ("1 2 -3 0 1 0 0", [1, 2, -3])])
def test_viewpoint_is_the_camera_and_moves_no_point(tmp_path, viewpoint, camera):
    scan = assert_scan(saved(tmp_path, header(more=f"VIEWPOINT {viewpoint}\n") + TEXT, "a.pcd"))
    assert_array_equal(scan.camera, camera)


BAD = [
    (header()[:30], "no DATA line"),
    (header(fields="x y i") + TEXT, "no z field"),
    (header(rows=0), "no points"),
    (header(rows=1) + "nan nan nan\n", "finite"),
    (header(rows=MAX_POINTS + 1), "over the limit"),
    (header(rows=4) + TEXT, "truncated"),
    (header(rows=2) + TEXT, "more than"),
    (header() + TEXT[:-3], "line 8"),
    (header("binary", rows=MAX_POINTS) + TEXT, "truncated"),
    (header("binary", more="SIZE 4 4\n") + TEXT, "SIZE"),
    (header("binary_compressed").encode() + struct.pack("<2I", 4, 1 << 31) + bytes(4), "more than"),
    (header("binary_compressed").encode() + struct.pack("<2I", 4, 36) + b"\xff" * 4, "not a valid PCD"),
]


@pytest.mark.parametrize(("data", "cause"), BAD, ids=[cause for _, cause in BAD])
def test_read_names_the_cause(tmp_path, data, cause):
    assert_refused(io.read, saved(tmp_path, data, "a.pcd"), cause)


def test_write_gives_floats_and_fields(tmp_path):
    io.write(
        tmp_path / "a.pcd", POINTS / 3, COLOURS, confidence=np.array([0, 0.5, 1]), observed=np.arange(3) > 0
    )
    cloud = pypcd4.PointCloud.from_path(tmp_path / "a.pcd")
    assert cloud.metadata.size == (4, 4, 4, 4, 4, 1)
    assert_array_equal(cloud.pc_data["rgb"].view("u4"), PACKED)
    assert cloud.pc_data[["confidence", "observed"]].tolist() == [(0, 0), (0.5, 1), (1, 1)]
