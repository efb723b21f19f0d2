"""Meshes of clouds whose true shape is known, and of real results."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from conftest import as_mesh, chamfer, cuboid, gaps
from scipy.spatial.transform import Rotation

import pcdreamer
from pcdreamer.completion import Assumptions, Completion
from pcdreamer.mesh import Mesh
from pcdreamer.sampling import thin
from pcdreamer.surface.crossings import advance, crossing

CAMERA = np.array([0.5, 1.5, 2.0])


def result_of(points, facing, observed=None, camera=CAMERA, up=(0.0, 1, 0)):
    observed = np.zeros(len(points), bool) if observed is None else observed
    assumed = Assumptions(camera, "given", np.array(up), "given", 0, 0)
    confidence = np.ones(len(points), np.float32)
    return Completion(points.astype(float), confidence, observed, None, assumed, facing.astype(np.float32))


def evenly(*parts, count=6000):
    """Points on some trimesh shapes, and their true normals."""
    rng = np.random.default_rng(0)
    both = rng.permutation(np.hstack(as_mesh(*parts).sample(5 * count, rng)))
    return np.hsplit(both[thin(both[:, :3], count)], 2)


def ball(radius=0.3):
    return trimesh.creation.icosphere(4, radius)


def drawn_from(mesh, count=30_000):
    return Mesh(mesh.vertices, mesh.faces).sample(count, np.random.default_rng(0))[0]


def sound_parts(mesh):
    """How many parts a mesh has, after checking that each is closed and faces outward."""
    whole = mesh.to_trimesh()
    assert whole.is_volume and len(np.unique(mesh.vertices, axis=0)) == len(mesh.vertices)
    parts = whole.split(only_watertight=False)
    assert all(part.volume > 0 for part in parts)
    return len(parts)


def test_a_ball_keeps_its_radius_and_volume():
    result = result_of(*evenly(ball()))
    mesh = result.mesh()
    assert sound_parts(mesh) == 1 and mesh.to_trimesh().euler_number == 2 and result.mesh() is mesh
    assert np.linalg.norm(mesh.vertices, axis=1) == pytest.approx(0.3, abs=0.002)
    assert mesh.volume == pytest.approx(ball().volume, rel=0.01)
    assert result.volume() == pytest.approx(ball().volume, rel=0.03)


@pytest.mark.parametrize("flaw", ["hole", "wrong hints", "no hints", "inner shell", "all round"])
def test_flaws_leave_a_ball_solid(flaw):
    points, normals = evenly(ball(), *[ball(0.15).invert()] * (flaw == "inner shell"))
    keep, observed = points[:, 1] > (-0.26 if flaw in ("hole", "all round") else -1), None
    if flaw == "wrong hints":
        normals[::8] *= -1
    elif flaw == "no hints":
        normals[:] = 0
    elif flaw == "all round":
        normals, observed = CAMERA - points, np.ones(keep.sum(), bool)
    mesh = result_of(points[keep], normals[keep], observed).mesh()
    assert sound_parts(mesh) == 1 and mesh.volume == pytest.approx(ball().volume, rel=0.04)


def test_a_mug_stays_open_and_keeps_its_handle():
    cup = trimesh.creation.revolve(
        [(0, 0), (0.2, 0), (0.2, 0.5), (0.19, 0.5), (0.19, 0.01), (0, 0.01)], sections=64
    )
    handle = trimesh.creation.torus(0.13, 0.015).apply_transform(
        trimesh.transformations.rotation_matrix(np.pi / 2, (1, 0, 0))
    )
    points, normals = evenly(cup, handle.apply_translation((0.2, 0, 0.25)), count=12_000)
    keep = (np.hypot(*points.T[:2]) > 0.185) | (points[:, 2] < 0.02)
    mesh = result_of(points[keep], normals[keep], up=(0, 0, 1)).mesh()
    assert sound_parts(mesh) == 1 and mesh.to_trimesh().euler_number == 0
    on_axis = mesh.vertices[np.hypot(*mesh.vertices.T[:2]) < 0.15]
    assert on_axis[:, 2].max() < 0.02 and mesh.volume < 1.5 * (cup.volume + handle.volume)


def test_a_one_sided_sheet_and_legs_thinner_than_a_voxel_survive():
    legs = [cuboid((0.006, 0.5, 0.006), (x, -0.25, z)) for x in (-0.25, 0.25) for z in (-0.25, 0.25)]
    top = trimesh.Trimesh([(x, 0, z) for x in (-0.3, 0.3) for z in (-0.3, 0.3)], [(0, 1, 2), (1, 3, 2)])
    points, normals = evenly(top, *legs)
    mesh = result_of(points, normals).mesh()
    assert sound_parts(mesh) == 1 and mesh.to_trimesh().euler_number == 2
    assert gaps(points, drawn_from(mesh, 100_000)).max() < 0.01 and gaps(mesh.vertices, points).max() < 0.015
    assert mesh.volume < 0.006 * top.area


@pytest.mark.parametrize("thickness", [0.001, 0.004, 0.03])
def test_a_board_keeps_its_volume_and_gains_less_than_its_points_are_apart(thickness):
    result = result_of(*evenly(cuboid((0.6, thickness, 0.6))))
    assert 0.9 * thickness < result.volume() / 0.6**2 < thickness + 0.005


def test_the_air_in_an_open_tube_is_no_volume():
    points, normals = evenly(trimesh.creation.cylinder(0.3, 0.32, sections=64))
    wall = np.abs(normals[:, 2]) < 0.5
    result = result_of(points[wall], normals[wall], up=(0, 0, 1))
    assert result.volume() == pytest.approx(result.mesh().volume, rel=0.25)


def test_a_loose_wire_stays_and_a_crumb_goes():
    wire = np.linspace((0, -0.6, 0), (0, -0.45, 0), 12)
    points, normals = evenly(ball())
    points, normals = np.vstack([points, wire, (0.45, 0, 0)]), np.vstack([normals, [(1, 0, 0)] * 13])
    mesh = result_of(points, normals).mesh()
    assert sound_parts(mesh) == 2 and gaps(wire, mesh.vertices).max() < 0.02
    assert mesh.vertices[:, 0].max() < 0.31


def test_new_points_do_not_cover_observed_ones():
    points, normals = evenly(ball())
    seen = normals @ CAMERA > 1.5
    points, normals = np.vstack([points[seen], 1.1 * points]), np.vstack([CAMERA - points[seen], normals])
    observed = np.arange(len(points)) < seen.sum()
    mesh = result_of(points, normals, observed).mesh()
    assert sound_parts(mesh) == 1 and np.quantile(gaps(points[observed], mesh.vertices), 0.9) < 0.01


@pytest.mark.parametrize("seed", range(8))
def test_any_cloud_gives_a_closed_mesh_without_cavities_or_crossings(seed):
    rng = np.random.default_rng(seed)
    count = [20, 50, 300, 1000][seed % 4]
    points = rng.normal(size=(count, 3)) * [1, 0.5, 0 if seed > 5 else 0.3]
    mesh = result_of(points, rng.normal(size=(count, 3)), rng.random(count) < 0.4).mesh()
    assert sound_parts(mesh) >= 1
    everything = np.ones(len(mesh.vertices), bool)
    assert not crossing(mesh.vertices.astype(np.float32), mesh.faces, everything, 0.5).any()


def test_vertices_stop_short_of_crossing():
    start = np.float32([(0, 0, 0), (2, 0, 0), (0, 2, 0), (0.5, 0.5, 1), (1, 0.5, 2), (0.5, 1, 2)])
    faces, goal = np.int32([(0, 1, 2), (3, 4, 5)]), start.copy()
    goal[3, 2] = -0.5
    assert crossing(goal, faces, np.arange(6) == 3, 1.0).all()
    assert advance(start, goal, faces, 1.0)[3].tolist() == [0.5, 0.5, 0.25]


def test_a_dense_cloud_is_thinned():
    points = np.random.default_rng(0).normal(size=(150_000, 3))
    normals = points / np.linalg.norm(points, axis=1, keepdims=True)
    result = result_of(normals * [0.5, 0.05, 0.05], normals / [0.5, 0.05, 0.05])
    assert result.mesh().volume == pytest.approx(4 / 3 * np.pi * 0.5 * 0.05**2, rel=0.02)
    assert len(result.mesh().faces) < 100_000 and ((result.normals * normals).sum(1) > 0).mean() > 0.999


def test_a_completed_chair(completed, chair):
    mesh = completed.mesh()
    sound_parts(mesh)
    assert chamfer(drawn_from(mesh, 16_384), chair.truth) < 1.1 * chamfer(completed.points, chair.truth)
    assert gaps(completed.points[completed.observed], drawn_from(mesh, 400_000)).mean() < 0.0015


def test_parts_of_a_result_and_additions_keep_the_whole_objects_shape(completed, chair):
    with_strays = completed.with_observed(np.vstack([chair.points, [(9, 9, 9)]]), None)
    for other in (completed.missing(), completed.confident(0.9), with_strays, with_strays.confident(1)):
        assert other.mesh() is completed.mesh() and other.box() is completed.box()
        assert other.volume() == completed.volume()


def test_confident_keeps_observed_rows_and_sure_ones(completed):
    least = float(np.median(completed.confidence[~completed.observed]))
    keep = completed.observed | (completed.confidence >= least)
    sure = completed.confident(least)
    assert len(completed.points) > len(sure.points) > completed.observed.sum() == sure.observed.sum()
    assert np.array_equal(sure.points, completed.points[keep])
    assert np.array_equal(sure.normals, completed.normals[keep])
    for bad in (-0.1, 1.1, float("nan")):
        with pytest.raises(pcdreamer.InputError, match="from 0 to 1"):
            completed.confident(bad)


def test_box_and_mesh_follow_any_frame_and_unit():
    points, normals = evenly(cuboid((0.6, 0.2, 0.4)))
    turn, shift = Rotation.random(random_state=1).as_matrix(), np.array([5e5, 5e6, 300])
    result = result_of(30 * points @ turn + shift, normals @ turn, None, 30 * CAMERA @ turn + shift, turn[1])
    box = result.box()
    assert box.size == pytest.approx([18, 6, 12], rel=0.005) and box.centre == pytest.approx(shift, abs=0.02)
    assert box.axes == pytest.approx(turn, abs=0.003)
    assert result.mesh().volume == pytest.approx(18 * 6 * 12, rel=0.02)
    assert result.volume() == pytest.approx(18 * 6 * 12, rel=0.03)
    assert gaps(result.mesh().vertices, result.points).max() < 0.5


@pytest.mark.parametrize("count", [1, 2, 19])
def test_too_few_points_have_a_box_and_normals_but_no_mesh(count):
    result = result_of(*evenly(ball(), count=count))
    assert np.isfinite([*result.box().size, result.volume()]).all()
    assert np.linalg.norm(result.normals, axis=1) == pytest.approx(1, abs=1e-5)
    with pytest.raises(pcdreamer.InputError, match="at least 20 points"):
        result.mesh()


@pytest.fixture(scope="module")
def coloured():
    points, normals = evenly(ball(), count=600)
    return replace(result_of(points, normals), colours=np.where(points > 0, 255, 0).astype(np.uint8))


def test_results_go_into_trimesh(coloured):
    cloud, mesh = coloured.to_trimesh(), coloured.mesh().to_trimesh()
    assert np.array_equal(cloud.vertices, coloured.points) and np.array_equal(
        cloud.colors[:, :3], coloured.colours
    )
    assert mesh.is_watertight and mesh.volume == pytest.approx(coloured.mesh().volume)
    clear = (np.abs(mesh.vertices) > 0.05).all(1)
    assert np.array_equal(mesh.visual.vertex_colors[clear, :3] > 0, mesh.vertices[clear] > 0)


def test_results_go_into_open3d(coloured):
    pytest.importorskip("open3d")
    cloud, mesh = coloured.to_open3d(), coloured.mesh().to_open3d()
    assert np.array_equal(cloud.points, coloured.points) and np.array_equal(cloud.normals, coloured.normals)
    assert cloud.has_colors() and mesh.has_vertex_colors()
    assert mesh.is_watertight() and mesh.get_volume() == pytest.approx(coloured.mesh().volume)
