import numpy as np
import pytest
import torch
from conftest import gaps
from scipy.spatial.distance import cdist, pdist
from scipy.spatial.transform import Rotation

from pcdreamer.geometry import facing, lowest, nearest, nearest_by_products, spread
from pcdreamer.nets.dreamer import fold, unfold
from pcdreamer.nets.layers import Convolution, Linear, attend
from pcdreamer.nets.locator import Box, axes_from, quartic
from pcdreamer.sampling import keep_apart, thin
from pcdreamer.tree import Tree
from pcdreamer.web import Web


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("search", [nearest, nearest_by_products])
@pytest.mark.parametrize("k", [1, 5])
def test_nearest_matches_brute_force(search, k):
    queries, support = torch.rand(2, 50, 3), torch.rand(2, 300, 3)
    expected = torch.cdist(queries, support).topk(k, largest=False).indices
    assert torch.equal(search(queries, support, k).sort().values, expected.sort().values)


@pytest.mark.parametrize("seed", range(12))
def test_the_tree_matches_brute_force_with_ties_and_too_few_points(seed):
    rng = np.random.default_rng(seed)
    dtype, k, reach = (np.float32, float)[seed % 2], rng.choice([1, 3, 40]), rng.choice([0.21, np.inf])
    cloud, queries = (rng.random((rng.choice([1, 33, 700]), 3)).round(1).astype(dtype) for _ in range(2))
    distances = cdist(queries, cloud)
    expected = np.sort(np.pad(distances, [(0, 0), (0, k)], constant_values=np.inf))[:, :k]
    expected[expected >= reach] = np.inf
    tree = Tree.of(cloud)
    for grouped in (False, True):
        found, rows = tree.nearest(queries, k, reach, grouped=grouped)
        assert np.allclose(found, expected, atol=1e-6)
        there = np.isfinite(found)
        assert np.allclose(np.take_along_axis(distances, rows, 1)[there], found[there], atol=1e-6)


def test_the_tree_refuses_columns_that_it_would_ignore():
    with pytest.raises(ValueError, match=r"\[N, 3\]"):
        Tree.of(np.zeros((5, 6)))


@pytest.mark.parametrize("decimals", [0, 1, 6])
def test_the_tree_splits_every_node_in_two_even_among_ties(decimals):
    tree = Tree.of(np.random.default_rng(decimals).random((3001, 3)).round(decimals))
    left, right = tree.boxes[2::2], tree.boxes[3::2]
    assert (left[:, 1] <= right[:, 0]).any(1).all() and sorted(tree.rows) == list(range(3001))


def test_facing_is_a_rotation_even_when_up_is_parallel_or_zero():
    towards, up = torch.randn(6, 3), torch.randn(6, 3)
    up[0], up[1] = -2 * towards[0], 0
    axes = facing(towards, up)
    assert torch.allclose(axes @ axes.mT, torch.eye(3).expand(6, 3, 3), atol=1e-5)
    assert torch.allclose(axes.det(), torch.ones(6), atol=1e-5)
    assert torch.allclose(axes[:, 2], towards / towards.norm(dim=1, keepdim=True), atol=1e-6)
    assert ((axes[2:, 1] * up[2:]).sum(1) > 0).all()


def test_leaving_a_box_undoes_entering_it():
    box = Box(facing(torch.randn(3, 3), torch.randn(3, 3)), torch.randn(3, 3), torch.rand(3, 3) + 0.1)
    points = torch.randn(3, 20, 3)
    assert torch.allclose(box.leave(box.enter(points)), points, atol=1e-5)


def test_axes_are_recovered_from_their_quartic_with_the_camera_in_the_first_quadrant():
    true, camera = torch.tensor(Rotation.random(20, random_state=0).as_matrix()).float(), torch.randn(20, 3)
    found = axes_from(quartic(true).sum(1), true[:, 1], camera)
    assert torch.allclose((found @ true.mT).abs().amax(2), torch.ones(20, 3), atol=1e-4)
    assert ((found @ camera[..., None])[:, ::2] >= 0).all()


def test_unfold_undoes_fold():
    grid = torch.randn(2, 8, 8, 8, 3)
    assert torch.equal(unfold(fold(grid, 4), 4), grid)


def test_onednn_layers_match_torchs_own():
    grid = torch.randn(1, 8, 8, 8, 48)
    for layer in (Linear(48, 20), Convolution(48)):
        with torch.inference_mode():
            fast = layer(grid)
        assert torch.allclose(fast, layer(grid), atol=1e-4)


@pytest.mark.parametrize("learning", [False, True])
@pytest.mark.parametrize("tokens", [50, 600])
def test_attention_in_bfloat16_matches_torchs_own(tokens, learning):
    heads = torch.randn(3, 2, 3, tokens, 32, requires_grad=learning)
    assert torch.allclose(attend(*heads.bfloat16()).float(), attend(*heads), atol=0.03)


def test_lowest_starts_over_when_the_valid_keys_run_out():
    keys, valid = torch.tensor([[3.0, 0, 2, 1]]), torch.tensor([[True, False, True, True]])
    assert lowest(keys, valid, 5).tolist() == [[3, 2, 0, 3, 2]]


def test_spread_favours_sparse_regions_and_skips_invalid_points():
    points = torch.cat([torch.rand(1, 900, 3) * 0.01, torch.rand(1, 100, 3)], 1)
    chosen = spread(points, (torch.arange(1000) < 990)[None], 80)
    assert (chosen >= 900).sum() >= 78 and chosen.max() < 990


def test_keep_apart_matches_the_obvious_loop():
    points, expected = np.random.default_rng(0).uniform(-0.3, 0.3, (600, 3)).astype(np.float32), []
    for index, point in enumerate(points):
        if all(np.linalg.norm(point - points[other]) >= 0.08 for other in expected):
            expected.append(index)
    assert keep_apart(points, 0.08).tolist() == expected


@pytest.mark.parametrize("count", [1, 7, 500, 4000])
@pytest.mark.parametrize("extent", [(1, 1, 0), (1, 0, 0), (1, 1, 1), (0, 0, 0)])
def test_thin_gives_the_exact_count(count, extent):
    chosen = thin(np.random.default_rng(0).random((4000, 3)) * extent, count)
    assert len(np.unique(chosen)) == len(chosen) == count


def test_thin_evens_out_a_lopsided_cloud():
    points = np.random.default_rng(0).random((40_000, 3)) ** (2, 1, 1) * (1, 1, 0)
    chosen = points[thin(points, 1000)]
    assert abs((chosen[:, 0] < 0.5).mean() - 0.5) < 0.05
    assert pdist(chosen).min() > 0.02


@pytest.mark.parametrize("count", [3300, 9000, 20_000])
def test_thin_keeps_a_large_cloud_even(count):
    points = np.random.default_rng(count).random((3 * count, 3)) * (1, 1, 0)
    chosen = points[thin(points, count)]
    spacing = Tree.of(chosen).nearest(chosen, 2)[0][:, 1]
    assert len(chosen) == count and spacing.min() > 0.65 * np.median(spacing) > 0.4 / count**0.5


def test_smooth_flattens_noise_without_sliding():
    rng = np.random.default_rng(0)
    points = np.mgrid[0:1:30j, 0:1:30j, 0:1].reshape(3, -1).T + rng.normal(0, (0, 0, 0.004), (900, 3))
    moved = Web.of(points, np.tile([0, 0, 1], (900, 1))).smoothed().points
    assert moved[:, 2].std() < 0.002 and np.abs(moved - points)[:, :2].max() < 0.003


@pytest.mark.parametrize(("around", "loss"), [(10, 0.04), (16, 0.01)])
def test_a_round_leg_hardly_thins_when_smoothed_and_densified(around, loss):
    height, angle = np.mgrid[0:60, 0:around].reshape(2, -1) * (2 * np.pi / around)
    normals = np.stack([np.cos(angle), np.zeros_like(angle), np.sin(angle)], 1)
    web = Web.of(0.02 * (normals + np.outer(height, [0, 1, 0])), normals).smoothed()
    dense = web.densify(np.ones(len(normals), int), 20_000, 2, np.random.default_rng(0))[0]
    for points in (web.points, dense):
        assert np.hypot(points[:, 0], points[:, 2]).mean() == pytest.approx(0.02, rel=loss)


@pytest.mark.parametrize("count", [1, 2, 30])
def test_points_on_a_line_stay_on_it(count):
    points = np.outer(np.arange(count), [0.01, 0.02, 0])
    web = Web.of(points, np.tile([0, 0, 1], (count, 1))).smoothed()
    dense = web.densify(np.ones(count, int), 100, 2, np.random.default_rng(0))[0]
    assert np.abs(np.cross(dense, [1, 2, 0])).max() < 1e-4


def test_densify_keeps_the_two_sides_of_a_board_apart():
    x, y, z = np.mgrid[0:1:30j, 0:1:30j, 0:0.02:2j].reshape(3, -1)
    points, normals = np.stack([x, y, z], 1), np.outer(np.sign(z - 0.01), [0, 0, 1])
    dense, parent = Web.of(points, normals).densify(
        np.ones(len(points), int), 40_000, 2, np.random.default_rng(0)
    )
    assert np.allclose(dense[:, 2], z[parent])
    assert dense.min() >= -1e-6 and dense.max() <= 1 + 1e-6
    assert gaps(np.random.default_rng(1).random((500, 3)) * (1, 1, 0), dense).max() < 0.02
