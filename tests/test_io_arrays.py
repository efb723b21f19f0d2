import numpy as np
import pytest
from test_io import COLOURS, NORMALS, POINTS, assert_refused, assert_scan, saved

from pcdreamer import io
from pcdreamer.scan import MAX_POINTS

pytestmark = pytest.mark.filterwarnings("error")

MANY = np.tile(POINTS, (8, 1))
ARRAYS = {
    "integers": MANY.astype(">i2"),
    "intensity": np.c_[MANY, np.ones(24)],
    "transposed": MANY.T,
    "batch of one": MANY[None].astype("f4"),
    "image": MANY.reshape(4, 6, 3),
    "channels first": np.vstack([MANY, MANY * np.nan]).T.reshape(3, 2, 24),
    "records": np.rec.fromarrays(MANY.T[::-1], names="Z,Y,X"),
}


@pytest.mark.parametrize("case", ARRAYS)
def test_npy_shapes(tmp_path, case):
    np.save(tmp_path / "a.npy", ARRAYS[case])
    assert_scan(tmp_path / "a.npy", MANY)


def test_npy_colours_and_normals(tmp_path):
    np.save(tmp_path / "a.npy", np.c_[POINTS, COLOURS / 255, NORMALS])
    assert_scan(tmp_path / "a.npy", POINTS, COLOURS, NORMALS)


@pytest.mark.parametrize(
    "arrays",
    [
        {"scan": MANY, "pose": np.eye(4), "name": "chair", "extra": {}},
        {"gt": MANY + 1, "points": MANY},
        dict(zip("xyz", MANY.T, strict=True)),
    ],
)
def test_npz_finds_the_points(tmp_path, arrays):
    np.savez_compressed(tmp_path / "a.npz", **arrays)
    assert_scan(tmp_path / "a.npz", MANY)


def test_npz_colours_and_normals(tmp_path):
    np.savez(tmp_path / "a.npz", normals=NORMALS, scan=POINTS, colors=np.c_[COLOURS, [9, 9, 9]])
    assert_scan(tmp_path / "a.npz", POINTS, COLOURS, NORMALS)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"partial": MANY, "gt": MANY}, "(partial, gt)"),
        ({"points": np.array([[{}] * 3] * 3)}, "plain numbers"),
    ],
)
def test_npz_is_refused(tmp_path, arrays, cause):
    np.savez(tmp_path / "a.npz", **arrays)
    assert_refused(io.read, tmp_path / "a.npz", cause)


@pytest.mark.parametrize(
    ("descr", "shape", "cause"),
    [
        ("|O", (3, 3), "pickled"),
        ("<f4", (480, 640), "[480, 640]"),
        ("|u1", (480, 640, 3), "not points"),
        ("<f8", (MAX_POINTS, 3), "truncated"),
        ("<f8", (10**12, 3), "over the limit"),
    ],
)
def test_npy_is_refused_by_its_header(tmp_path, descr, shape, cause):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": descr, "fortran_order": False, "shape": shape})
    assert_refused(io.read, tmp_path / "a.npy", cause)


def test_kitti_has_a_camera_and_up(tmp_path):
    scan = assert_scan(saved(tmp_path, np.c_[POINTS, [0, 0.5, 1]].astype("<f4").tobytes(), "a.bin"))
    assert (scan.camera.tolist(), scan.up.tolist()) == ([0, 0, 0], [0, 0, 1])


@pytest.mark.parametrize("rows", [POINTS, MANY, np.c_[MANY, np.ones((24, 2))]])
def test_other_layouts_are_not_taken_for_kitti(tmp_path, rows):
    assert_refused(io.read, saved(tmp_path, rows.astype("<f4").tobytes(), "a.bin"), "not a KITTI sweep")
