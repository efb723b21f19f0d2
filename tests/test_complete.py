"""The API, on the shipped weights."""

import numpy as np
import pytest
import torch
import trimesh
from conftest import ALIKE, as_mesh, chamfer, cuboid, gaps, scanned
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

import pcdreamer
from pcdreamer import InputError, Scan
from pcdreamer.dream import BuiltinPrior
from pcdreamer.pipeline import Completer, load_model
from pcdreamer.views import Views


def test_the_result_is_the_whole_object(chair, completed):
    assert completed.points.shape == (16_384, 3) and completed.points.dtype == np.float64
    assert chamfer(completed.points, chair.truth) < min(0.008, 0.65 * chamfer(chair.points, chair.truth))
    assert completed.assumed.camera_from == "origin" and completed.assumed.up @ chair.up > 0.99
    assert completed.confidence.min() >= 0 and completed.confidence.max() <= 1


def test_observed_rows_are_input_points_bit_for_bit(chair, completed):
    given = {point.tobytes() for point in chair.points}
    assert [point.tobytes() in given for point in completed.points] == completed.observed.tolist()
    assert completed.observed.mean() > 0.15


def test_observed_and_new_points_are_equally_dense(chair):
    result = pcdreamer.complete(chair.points, count=3000)
    least, spacing = cKDTree(result.points).query(result.points, [2, 7])[0].T
    assert abs(np.median(spacing[result.observed]) / np.median(spacing[~result.observed]) - 1) < 0.1
    # Spreading widens the usual gap, but brings a few points nearer than thinning would.
    assert np.quantile(least, 0.01) > 0.75 * np.median(least) and least.min() > 0.6 * np.median(least)


def test_the_hidden_side_of_a_box_is_a_flat_surface_and_not_fog():
    case = scanned(as_mesh(cuboid((0.7, 0.5, 0.5))))
    new = pcdreamer.complete(case.points).missing().points
    patches = new[cKDTree(new).query(new, 16)[1]]
    spreads = np.linalg.svd(patches - patches.mean(1, keepdims=True), compute_uv=False)
    assert np.median(spreads[:, 2] / spreads[:, 1]) < 0.1
    assert np.median(gaps(new, case.truth)) < 0.015


@pytest.mark.parametrize("count", [1, 100, 70_000])
def test_the_count_is_exact(chair, count):
    result = pcdreamer.complete(chair.points, count=count)
    assert len(np.unique(result.points, axis=0)) == len(result.confidence) == len(result.observed) == count


def test_the_same_input_gives_the_same_output_and_leaves_the_caller_alone(chair, completed):
    points, state = chair.points.copy(), torch.get_rng_state()
    assert np.array_equal(
        pcdreamer.complete(torch.from_numpy(points).requires_grad_()).points, completed.points
    )
    assert np.array_equal(points, chair.points) and torch.equal(state, torch.get_rng_state())
    assert not np.array_equal(pcdreamer.complete(points, seed=1).points, completed.points)


@pytest.mark.parametrize(("scale", "offset"), [(1000, 0), (1e-4, 0), (1, (5e6, -4e6, 300))])
def test_units_and_offsets_make_no_difference(chair, completed, scale, offset):
    result = pcdreamer.complete(chair.points * scale + offset, camera=np.zeros(3) + offset)
    assert chamfer((result.points - offset) / scale, completed.points) < 0.003


@pytest.mark.parametrize("shift", ["far", "centred"])
def test_any_pose_gives_the_same_object(chair, completed, shift):
    turn = Rotation.random(random_state=3).as_matrix()
    move = np.array([9.0, -4, 2]) if shift == "far" else -chair.points.mean(0) @ turn
    result = pcdreamer.complete(chair.points @ turn + move)
    assert result.assumed.camera_from == "estimated"
    true = -chair.points.mean(0)
    found = (result.assumed.camera - move) @ turn.T + true
    assert found @ true > 0.97 * np.linalg.norm(found) * np.linalg.norm(true)
    assert chamfer((result.points - move) @ turn.T, completed.points) < 1.5 * ALIKE


def test_a_given_camera_and_up_are_obeyed_and_a_files_camera_is_used(chair):
    assumed = pcdreamer.complete(
        Scan(chair.points, camera=np.ones(3)), camera=(0, 0.1, 0), up=(3, -4, 0)
    ).assumed
    assert assumed.camera.tolist() == [0, 0.1, 0] and np.allclose(assumed.up, (0.6, -0.8, 0), atol=1e-5)
    assumed = pcdreamer.complete(Scan(chair.points + 7, camera=np.full(3, 7.0))).assumed
    assert assumed.camera_from == "file" and assumed.camera.tolist() == [7, 7, 7]


def test_strays_and_invalid_pixels_are_set_aside(chair, completed):
    rng = np.random.default_rng(0)
    strays = chair.points[::60] * rng.uniform(1.5, 3, (len(chair.points[::60]), 1))
    invalid = [np.zeros((9000, 3)), np.full((50, 3), np.nan), [[1e30, 0, 0]]]
    result = pcdreamer.complete(np.vstack([chair.points, strays, *invalid]))
    assert gaps(result.points, chair.truth).max() < 0.1 and chamfer(result.points, completed.points) < ALIKE
    assert result.assumed.stray_points >= len(strays)


def test_fifty_points_are_enough(chair):
    few = np.random.default_rng(0).permutation(chair.points)[:50]
    assert chamfer(pcdreamer.complete(few).points, chair.truth) < chamfer(few, chair.truth)


def test_a_whole_object_comes_back_much_as_it_was(chair):
    assert chamfer(pcdreamer.complete(chair.truth).points, chair.truth) < ALIKE


@pytest.mark.parametrize("extent", [(1, 1, 0), (1, 0, 0)], ids=["plane", "line"])
def test_flat_input_gives_finite_points(extent):
    points = np.random.default_rng(0).random((500, 3)) * extent
    result = pcdreamer.complete(points, count=2000)
    assert np.isfinite(result.points).all() and len(result.points) == 2000


def test_nothing_is_put_where_a_depth_frame_saw_through(chair):
    image = chair.image
    focal = 1 / (image.columns[1] - image.columns[0])
    depth, mask = np.where(image.face >= 0, image.depth, 9), image.face >= 0
    cut = np.arange(depth.shape[1]) > 0.7 * depth.shape[1]
    depth[:, cut], mask[:, cut] = 9, False  # The chair really ends here, which the prior would not guess.
    frame = pcdreamer.DepthFrame(depth, (focal, focal, -image.columns[0] * focal, -image.rows[0, 0] * focal))
    scan = frame.scan(mask)
    assert not frame.sees_through(pcdreamer.complete(scan).points, 0.02).any()
    assert frame.sees_through(pcdreamer.complete(scan.points).points, 0.02).any()


def test_colours_are_kept_and_spread(chair):
    right = chair.points[:, 0] > 0
    colours = np.where(right[:, None], [200, 0, 0], [0, 0, 90]).astype(np.uint8)
    result = pcdreamer.complete(Scan(chair.points, colours))
    matches = (result.colours[:, 0] == 200) == (result.points[:, 0] > 0)
    assert matches[result.observed].all() and matches.mean() > 0.9


def test_keep_all_returns_every_input_point_and_the_same_new_ones(chair, completed):
    result = pcdreamer.complete(chair.points, keep_all=True)
    assert np.array_equal(result.points[result.observed], chair.points)
    assert np.array_equal(result.missing().points, completed.missing().points)


def test_the_scan_alone_is_completed_too(chair):
    result = pcdreamer.complete(chair.points, prior="none")
    assert chamfer(result.points, chair.truth) < 0.9 * chamfer(chair.points, chair.truth)


class Oracle:
    """A prior that knows the true mesh."""

    def __init__(self, mesh, case):
        self.mesh = mesh._replace(vertices=(mesh.vertices - case.image.camera) @ case.image.axes.T)

    def dream(self, scan, rng):
        mesh = self.mesh._replace(vertices=scan.from_source(self.mesh.vertices).astype(np.float32))
        return Views.of_mesh(mesh, np.ones(len(mesh.faces), np.float32), 96)


def test_a_prior_with_true_views_beats_the_builtin_one(chair, chair_mesh, completed):
    result = pcdreamer.complete(chair.points, prior=Oracle(chair_mesh, chair))
    assert chamfer(result.points, chair.truth) < 0.95 * chamfer(completed.points, chair.truth)


@pytest.mark.parametrize(("count", "seed"), [(300, 0), (3000, 1), (16_384, 2), (16_384, 3)])
def test_a_balls_hidden_side_has_no_holes_and_its_share_of_the_points(count, seed):
    ball = as_mesh(trimesh.creation.icosphere(4, 0.29))
    case = scanned(ball)
    result = pcdreamer.complete(case.points, count=count, seed=seed, prior=Oracle(ball, case))
    offsets = result.points - (0, 0, np.linalg.norm(case.image.camera))
    ways = offsets / np.linalg.norm(offsets, axis=1, keepdims=True)
    assert 0.75 < (ways[:, 2] > 0.5).sum() / (ways[:, 2] < -0.5).sum() < 1.3
    holes = gaps(trimesh.creation.icosphere(6).vertices, ways) / np.sqrt(4 * np.pi / count)
    assert np.quantile(holes, 0.999) < 1.1 and holes.max() < 1.7


def test_more_diffusion_steps_draw_another_plausible_shape(chair, completed):
    result = pcdreamer.complete(chair.points, prior=BuiltinPrior(load_model().dreamer, steps=4))
    assert not np.array_equal(result.points, completed.points)
    assert chamfer(result.points, chair.truth) < 0.01


def test_both_precisions_give_the_same_object(chair):
    exact, quick = (pcdreamer.complete(chair.points, precision=p).points for p in ("float32", "bfloat16"))
    assert 0 < chamfer(exact, quick) < 0.003


def test_the_dreamer_treats_a_mirror_image_alike(chair):
    completer = Completer(device="cpu", precision="float32")
    scan, yes = completer.frame(chair.points).located, torch.tensor([True])
    state, snr = torch.randn(1, 32, 32, 32), torch.ones(1)
    with torch.inference_mode():
        mirrored = completer.model.dreamer(scan.swapped(yes), state.transpose(1, 3), snr)
        assert torch.allclose(completer.model.dreamer(scan, state, snr), mirrored.transpose(1, 3), atol=1e-3)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_agrees_with_the_cpu(chair):
    on_cpu, on_cuda = (pcdreamer.complete(chair.points, device=device).points for device in ("cpu", "cuda"))
    assert chamfer(on_cpu, on_cuda) < ALIKE


CLOUD = np.random.default_rng(0).random((100, 3))


@pytest.mark.parametrize(
    ("points", "options", "cause"),
    [
        (CLOUD.T, {}, r"shape \[N, 3\]"),
        ("scan.ply", {}, "must be numbers"),
        (CLOUD[:5], {}, "too few points"),
        (np.ones((1000, 3)), {}, "1 distinct"),
        (CLOUD * np.nan, {}, "too few points"),
        (Scan(CLOUD, colours=np.zeros((3, 3))), {}, "colours"),
        (CLOUD, {"camera": (0, np.inf, 0)}, "camera"),
        (CLOUD, {"up": (0, 0, 0)}, "up"),
        (CLOUD, {"count": 0}, "from 1 to"),
        (CLOUD, {"seed": -1}, "seed"),
        (CLOUD, {"prior": "sv4d"}, "sv4d"),
        (CLOUD, {"device": "cuda:99"}, "cuda:99"),
        (CLOUD, {"precision": "int8"}, "int8"),
        (CLOUD, {"model": "nowhere"}, "nowhere"),
    ],
)
def test_bad_input_names_its_cause(points, options, cause):
    with pytest.raises(InputError, match=cause):
        pcdreamer.complete(points, **options)


def test_samples_repeat_and_differ_only_where_nothing_was_seen(chair):
    first, second = pcdreamer.sample(chair.points, 2)
    assert np.array_equal(pcdreamer.sample(chair.points, 1)[0].points, first.points)
    apart = gaps(first.points, second.points)
    assert apart[first.observed].mean() < 0.001 < 0.003 < apart[~first.observed].mean()
    assert chamfer(first.points, chair.truth) < chamfer(chair.points, chair.truth)


def test_a_cut_is_found_where_an_occluder_left_one_and_nowhere_else(chair):
    side = (chair.points[:, :2] / chair.points[:, 2:]) @ (0.8, -0.6)
    whole, part = (Completer().frame(p) for p in (chair.points, chair.points[side < np.quantile(side, 0.75)]))
    assert whole.located.cut.norm() < 0.3
    assert part.located.cut[0].cpu().numpy() @ part.axes @ (0.8, -0.6, 0) > 0.6 * np.linalg.norm(part.axes[0])
