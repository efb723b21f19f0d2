"""The chain around the large models, with the benchmark's true renders in place of the networks."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import as_mesh, cuboid, gaps
from scipy.spatial.transform import Rotation

from pcdreamer.errors import InputError
from pcdreamer.io.depth import as_pfm
from pcdreamer.io.views import write_views
from pcdreamer.multiview import picture
from pcdreamer.multiview.masks import cut_from_background, mask_of_colour, mask_of_depth
from pcdreamer.multiview.prior import MultiviewPrior
from pcdreamer.pipeline import Completer
from pcdreamer.priors import make_prior
from pcdreamer.training.targets import make_target
from pcdreamer.views import Camera

standins = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "standins.py")))
MODELS = ["wonder3d", "sv3d"]
FRONT = Camera(np.array([0.0, 0, -2]), np.eye(3), 1 / 256, np.full(2, 127.5), False)


@pytest.fixture(scope="module")
def steps():
    """Blocks without a symmetry, two of them behind the first, where no prior could guess them."""
    mesh = as_mesh(
        cuboid((0.6, 0.5, 0.16), (0, 0, 0.22)),
        cuboid((0.2, 0.2, 0.44), (-0.2, -0.15, -0.08)),
        cuboid((0.14, 0.34, 0.2), (0.06, -0.08, 0.04)),
    )
    points, placed = standins.scan_of(mesh, (0.9, 0.7, 1.8))
    truth = make_target(mesh, np.random.default_rng(0)).surface[:, :3] @ placed[0] + placed[2]
    completer = Completer()
    framed = completer.frame(points)
    spare = completer.dream(framed)
    return SimpleNamespace(
        mesh=mesh,
        points=points,
        placed=placed,
        truth=truth,
        surface=mesh.sample(100_000, np.random.default_rng(0))[0] @ placed[0] + placed[2],
        framed=framed,
        spare=spare,
        finish=completer.finish,
    )


@pytest.fixture(scope="module")
def variants(steps, chair_mesh):
    faults = ("wrong view", "mirrored", "flipped")
    return dict(
        standins.variants(Completer(), steps.points, steps.mesh, steps.placed, chair_mesh, MODELS, faults)
    )


@pytest.fixture(scope="module")
def scores(variants, steps):
    return {
        name: standins.chamfer(stages.result.points[::2], steps.truth) for name, stages in variants.items()
    }


@pytest.mark.parametrize("model", MODELS)
def test_relative_depth_is_nearly_as_good_as_metric(scores, model):
    assert scores[f"{model}, relative depth"] < 1.15 * scores[f"{model}, metric depth"]
    assert scores[f"{model}, relative depth"] < scores["built-in"]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("fault", ["mirrored", "flipped"])
def test_a_wrong_convention_fails_that_and_is_distrusted(scores, variants, model, fault):
    assert scores[f"{model}, {fault}"] > 1.3 * scores[f"{model}, metric depth"]
    right, wrong = (variants[f"{model}, {name}"].views for name in ("relative depth", fault))
    right, wrong = (views.trust[:5][np.isfinite(views.depth[:5])].mean() for views in (right, wrong))
    assert wrong < 0.8 < right


@pytest.mark.parametrize("model", MODELS)
def test_one_view_of_another_object_does_little_harm(scores, model):
    assert scores[f"{model}, wrong view"] < 1.25 * scores[f"{model}, relative depth"]


def test_perspective_views_survive_a_folder(variants, steps, tmp_path):
    stages = variants["sv3d, relative depth"]
    write_views(tmp_path, stages.framed, stages.views)
    result = Completer(prior=make_prior("builtin", views=tmp_path))(steps.points)
    assert np.array_equal(result.points, stages.result.points)


def dreamed(steps, model, networks):
    spare = SimpleNamespace(dream=lambda scan, rng: steps.spare)
    return MultiviewPrior(model, networks, spare).dream(steps.framed, np.random.default_rng(0))


def networks_for(steps):
    turn, assumed = steps.placed[0], steps.framed.assumed
    return standins.StandIns(steps.mesh, turn @ (assumed.camera - steps.framed.centre), turn @ assumed.up)


def error_of(steps, views):
    """How far the first six views' pixels lie from the true surface, on average."""
    points = views.back_project()[: np.isfinite(views.depth[:6]).sum() : 20, :3]
    return gaps(steps.framed.to_source(points), steps.surface).mean()


def test_a_model_that_stands_the_object_up_otherwise_is_followed(steps):
    networks = networks_for(steps)
    tilt = Rotation.from_rotvec(35 * standins.unit(np.cross(networks.sight, (0, 1, 0))), degrees=True)
    networks.mesh = steps.mesh._replace(vertices=tilt.apply(steps.mesh.vertices).astype(np.float32))
    assert error_of(steps, dreamed(steps, "sv3d", networks)) < 0.008


@pytest.mark.parametrize(
    ("model", "names", "stored"),
    [
        (
            "wonder3d",
            [f"depth_000_{n}" for n in ("front", "front_right", "right", "back", "left", "front_left")],
            lambda depth: 1 / depth,
        ),
        ("wonder3d", [f"0{n}" for n in range(6)], lambda depth: np.where(np.isfinite(depth), depth / 3, 0)),
        ("sv3d", ["00", "02", "05", "11", "16", "19"], lambda depth: 1 - 1 / depth),
    ],
)
def test_the_authors_layouts_are_read_in_either_polarity(steps, tmp_path, model, names, stored):
    networks, image = networks_for(steps), np.ones((256, 256, 3), np.float32)
    outline = steps.mesh.vertices @ standins.frame_towards(networks.sight, networks.top)[:2].T
    width, height = (np.ptp(outline, axis=0) * 90).astype(int)
    image[128 - height : 128 + height, 128 - width : 128 + width] = 0
    networks.wonder3d(image, 0) if model == "wonder3d" else networks.sv3d(image, 5, 0)
    for name, (depth, _) in zip(names, networks.depths.values(), strict=True):
        (tmp_path / f"{name}.pfm").write_bytes(as_pfm(stored(depth)))
    views = Completer(prior=make_prior("builtin", views=tmp_path)).dream(steps.framed)
    assert error_of(steps, views) < 0.008


def test_blank_views_are_refused(steps):
    networks, blank = networks_for(steps), np.ones((6, 256, 256, 3), np.float32)
    networks.wonder3d, networks.inverse_depth = lambda *_: (blank, blank), lambda images: images[..., 0]
    with pytest.raises(InputError, match="fewer than two of the views"):
        dreamed(steps, "wonder3d", networks)


def test_the_control_image_is_closed_and_near_is_white():
    x, y = np.random.default_rng(0).uniform(-0.3, 0.3, (2, 3000))
    ring = np.column_stack([x, y, x / 2])[np.hypot(x, y) > 0.1].astype(np.float32)
    control = picture.control_image(picture.closed_depth(FRONT, ring, 256))
    y, x = (np.mgrid[:256, :256] - 127.5) / 256
    assert control[(np.maximum(abs(x), abs(y)) < 0.28) & (np.hypot(x, y) > 0.12)].min() >= picture.FARTHEST
    assert not control[(np.maximum(abs(x), abs(y)) > 0.32) | (np.hypot(x, y) < 0.07)].any()
    assert np.abs(control - (0.6 - x / 0.75))[control > 0].max() < 0.1


def test_white_paint_stands_out_from_the_background():
    mask = np.zeros((512, 512), bool)
    mask[128:384, 128:384] = True
    image = picture.cut_out(np.ones((512, 512, 3), np.float32), mask, 256)
    assert image.shape == (256, 256, 3) and np.allclose(image[0], 1)
    assert (mask_of_colour(image, np.zeros((256, 256))) != mask[::2, ::2]).mean() < 0.005


def test_masks_tell_highlights_from_holes_on_a_tinted_background():
    colour = np.float32([0.93, 0.95, 0.9]) + np.random.default_rng(0).normal(0, 0.01, (96, 96, 3))
    nearness, truth = np.zeros((96, 96)), np.zeros((96, 96), bool)
    truth[20:80, 20:80], truth[30:40, 30:40] = True, False
    nearness[truth], painted = 1, truth.copy()
    painted[60:70, 60:70], painted[5, 5] = False, True
    colour[painted] = 0.4
    assert np.array_equal(mask_of_colour(colour, nearness), truth)
    sloping = np.where(truth, 3, np.linspace(0, 1, 96))
    for depth in (nearness, sloping, -sloping, np.where(truth, 1, np.nan)):
        assert np.array_equal(mask_of_depth(depth), truth)


def test_the_background_does_not_bleed_into_the_outline():
    nearness = np.zeros((256, 256))
    nearness[99:151, 99:151], nearness[100:150, 100:150], nearness[101:149, 101:149] = 0.3, 0.6, 1
    cut = cut_from_background(nearness, nearness > 0.5)
    assert (cut[100:150, 100:150] == 1).all() and np.isfinite(cut).sum() == 2500
