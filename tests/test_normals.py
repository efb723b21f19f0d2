import numpy as np
import pytest
from conftest import cuboid
from scipy.spatial import cKDTree
from test_mesh import CAMERA, ball, evenly, result_of

import pcdreamer
from pcdreamer import io
from pcdreamer.surface.cells import MOST, gather, sort_into_cells


@pytest.mark.parametrize("offset", [0, 700])
def test_cells_find_what_a_tree_finds(offset):
    points = (np.random.default_rng(0).normal(0, 0.2, (3000, 3)) + offset).astype(np.float32)
    cells, near, closeness = (
        sort_into_cells(points, 0.08),
        np.empty(MOST, np.int32),
        np.empty(MOST, np.float32),
    )
    for place, expected in zip(points, cKDTree(points).query_ball_point(points[:500], 0.08), strict=False):
        assert sorted(cells.rows[near[: gather(cells, place, near, closeness)]]) == sorted(expected)


@pytest.mark.parametrize("hints", ["rough", "none", "all round"])
def test_a_balls_normals_are_exact_whatever_the_hints(hints):
    points, normals = evenly(ball())
    rough = normals + np.random.default_rng(0).uniform(-0.5, 0.5, normals.shape)
    facing = {"rough": rough, "none": 0 * points, "all round": CAMERA - points}[hints]
    found = result_of(points, facing).normals
    assert found.dtype == np.float32 and (found * normals).sum(1).min() > 0.99


def test_the_sides_of_a_thin_board_face_apart():
    points, normals = evenly(cuboid((0.7, 0.012, 0.7)))
    inner = np.abs(points).max(1) < 0.32
    facing = normals + np.random.default_rng(0).uniform(-0.3, 0.3, normals.shape)
    assert (result_of(points, facing).normals * normals).sum(1)[inner].min() > 0.999


def test_kept_floor_and_strays_get_normals_too():
    result = result_of(*evenly(ball()))
    floor = np.random.default_rng(0).uniform(-2, 2, (20_000, 3)) * [1, 0, 1] - [0, 0.3, 0]
    strays = np.array([CAMERA, CAMERA, (1e30, 0, 0), (1e200, 1e200, 5), (3, 4, 5)])
    normals = result.with_observed(np.vstack([floor, strays]), None).normals
    assert np.linalg.norm(normals, axis=1) == pytest.approx(1, abs=1e-5)
    assert normals[: len(floor), 1].min() > 0.99 and np.array_equal(normals[-6000:], result.normals)


@pytest.mark.parametrize("options", [{}, {"prior": "none"}, {"keep_all": True}])
def test_observed_points_of_a_result_face_the_camera(chair, options):
    result = pcdreamer.complete(chair.points, count=4000, **options)
    assert "normals" not in vars(result)
    assert np.linalg.norm(result.normals, axis=1) == pytest.approx(1, abs=1e-5)
    assert ((result.normals * result.points).sum(1)[result.observed] < 0).mean() > 0.98
    assert np.array_equal(result.missing().normals, result.normals[~result.observed])


@pytest.mark.parametrize(
    ("suffix", "names"),
    [(".ply", b"float nx"), (".pcd", b"normal_x normal_y normal_z"), (".xyz", b"nx ny nz")],
)
def test_files_carry_normals_under_their_usual_names(tmp_path, suffix, names):
    result, path = result_of(*evenly(ball(), count=100)), tmp_path / f"a{suffix}"
    result.write(path)
    assert names in path.read_bytes() and np.array_equal(io.read(path).normals, result.normals)


def test_a_result_without_rows_can_be_written(tmp_path):
    points, normals = evenly(ball(), count=100)
    result_of(points, normals, np.ones(100, bool)).missing().write(tmp_path / "a.ply")
    assert b"element vertex 0\n" in (tmp_path / "a.ply").read_bytes()
