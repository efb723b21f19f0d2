import numpy as np
import pytest
import torch
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from pcdreamer import geometry, metrics
from pcdreamer.errors import InputError
from pcdreamer.metrics import auction, distances, transport

EVERY = [getattr(metrics, name) for name in metrics.__all__]


def brute(a, b):
    gaps = cdist(a, b)

    def density(gaps):
        nearest = gaps.argmin(1)
        sharing = np.array([np.sum(nearest == index) for index in nearest])
        return np.mean(1 - np.exp(-1000 * gaps.min(1) ** 2) / sharing * gaps.shape[0] / gaps.shape[1])

    there, back = gaps.min(1), gaps.min(0)
    precision, recall = np.mean(there < 0.01), np.mean(back < 0.01)
    return {
        "chamfer_l1": (there.mean() + back.mean()) / 2,
        "chamfer_l2": np.mean(there**2) + np.mean(back**2),
        "f_score": 2 * precision * recall / (precision + recall) if precision else 0,
        "dcd": (density(gaps) + density(gaps.T)) / 2,
    }


def least_move(a, b):
    gaps = cdist(a, b)
    return gaps[linear_sum_assignment(gaps)].mean()


def clouds(seed, first=300, second=300):
    rng = np.random.default_rng(seed)
    return rng.random((first, 3)) * 0.1, rng.random((second, 3)) * 0.1


def awkward(kind, count):
    a, b = clouds(1, count, count)
    return {
        "alike": (a, b),
        "apart": (a, b + 50),
        "flat": (a * (1, 1, 0), b * (1, 0, 0)),
        "repeated": (np.resize(a[:7], a.shape), np.resize(b[:50], b.shape)),
        "collapsed": (a * 0, b),
        "lattice": (a.round(2), b.round(2)),
        "stray": (np.vstack([a[1:], [1e4, 0, 0]]), np.vstack([b[1:], [1e4, 0, 0]])),
        "nearly": (a, a[::-1] + 1e-7 * b),
    }[kind]


KINDS = ["alike", "apart", "flat", "repeated", "collapsed", "lattice", "stray", "nearly"]


@pytest.mark.parametrize("sizes", [(1, 1), (1, 40), (33, 32), (700, 257), (300, 300)])
def test_nearest_point_metrics_match_brute_force(sizes):
    a, b = clouds(0, *sizes)
    for name, expected in brute(a, b).items():
        assert getattr(metrics, name)(a, b) == pytest.approx(expected, rel=1e-9), name


@pytest.mark.parametrize("kind", KINDS)
def test_chamfer_is_exact_on_awkward_clouds(kind):
    a, b = awkward(kind, 500)
    assert metrics.chamfer_l1(a, b) == pytest.approx(brute(a, b)["chamfer_l1"], rel=1e-9)


def test_the_definitions_on_a_case_worked_by_hand():
    a, b = [[0, 0, 0], [0.03, 0, 0]], [[0, 0, 0]]
    assert metrics.chamfer_l1(a, b) == pytest.approx(0.0075)
    assert metrics.chamfer_l2(a, b) == pytest.approx(0.00045)
    assert metrics.f_score(a, b) == pytest.approx(2 / 3)
    assert metrics.f_score(a, b, threshold=0.05) == 1
    assert metrics.dcd(a, b) == pytest.approx(((1 - np.exp(-0.9)) / 2 + 0.5) / 2)
    assert metrics.emd(a, [[0.03, 0.01, 0], [0, 0.02, 0]]) == pytest.approx(0.015)


@pytest.mark.parametrize("kind", KINDS)
def test_the_auction_is_within_two_percent_and_never_too_low(kind):
    a, b = awkward(kind, 500)
    partners, least = auction.match(a, b), least_move(a, b)
    assert sorted(partners) == list(range(500))
    assert least * (1 - 1e-9) <= np.linalg.norm(a - b[partners], axis=1).mean() <= 1.02 * least


def test_emd_is_exact_when_small_and_needs_no_matrix_when_large(monkeypatch):
    a, b = clouds(0)
    assert metrics.emd(a, b) == pytest.approx(least_move(a, b))
    monkeypatch.delattr(transport, "cdist")
    a = clouds(0, 2500)[0]
    assert metrics.emd(a, a[::-1]) == 0
    assert metrics.emd(a, a[::-1] + np.array([0, 0.3, 0.4])) == pytest.approx(0.505, abs=0.005)


def test_normal_consistency_tells_surfaces_from_fog_and_counts_a_clump_once():
    rng = np.random.default_rng(0)
    sheet, other = rng.random((2, 2000, 3)) * (0.4, 0.4, 0)
    tilted = other + other[:, :1] * (0, 0, 1)
    assert metrics.normal_consistency(sheet, other) == pytest.approx(1)
    assert metrics.normal_consistency(sheet, tilted) == pytest.approx(0.5**0.5)
    assert metrics.normal_consistency(*rng.random((2, 2000, 3))) == pytest.approx(0.5, abs=0.06)
    clumped = np.vstack([tilted, tilted[0] + 1e-9 * rng.random((5000, 3))])
    assert metrics.normal_consistency(sheet, clumped) == pytest.approx(0.5**0.5)


@pytest.mark.parametrize("metric", EVERY)
def test_arrays_tensors_and_batches_agree(metric):
    pairs = [clouds(seed, 100, 100) for seed in range(3)]
    a, b = np.stack(pairs, 1)
    single = [metric(*pair) for pair in pairs]
    assert all(type(value) is float for value in single)
    assert metric(a, b) == pytest.approx(single)
    assert metric(b, a) == pytest.approx(single)
    batched = metric(torch.tensor(a).float(), torch.tensor(b).float())
    assert batched.dtype == torch.float32 and batched.tolist() == pytest.approx(single, rel=1e-4)
    assert metric(torch.tensor(a[0]), b[0]).shape == ()


@pytest.mark.parametrize("metric", EVERY)
def test_survey_coordinates_give_the_same_answers(metric):
    a, b = clouds(0)
    far = np.array([500_000, 5_400_000, 300])
    assert metric(a + far, b + far) == pytest.approx(metric(a, b), rel=1e-5)


@pytest.mark.parametrize("metric", [metrics.chamfer_l1, metrics.chamfer_l2, metrics.dcd, metrics.emd])
def test_gradients_are_right_and_finite_where_points_coincide(metric):
    a, b = (torch.tensor(cloud, requires_grad=True) for cloud in clouds(0, 8, 8))
    assert torch.autograd.gradcheck(metric, (a, b))
    metric(a, a.detach()).backward()
    assert not a.grad.any()


def test_half_precision_is_measured_in_float32():
    a, b = (torch.tensor(cloud).bfloat16() for cloud in clouds(0))
    with torch.autocast("cpu"):
        found = metrics.chamfer_l1(a, b)
    assert found.item() == pytest.approx(brute(a.double(), b.double())["chamfer_l1"], rel=1e-5)


def test_the_gpus_search_agrees_far_from_the_origin_and_compares_few_pairs_at_once(monkeypatch):
    rotate, sizes = geometry.rotate, []
    monkeypatch.setattr(geometry, "PAIRS_AT_ONCE", 5000)
    monkeypatch.setattr(
        geometry, "rotate", lambda *both: sizes.append(rotate(*both).numel()) or rotate(*both)
    )
    a, b = (torch.tensor(np.stack([cloud, cloud[::-1]]) + 300).float() for cloud in clouds(0, 200, 300))
    found, expected = distances.partners_by_products(a, b), distances.partners_by_trees(a, b)
    assert all(map(torch.equal, found, expected))
    assert max(sizes) <= 5000


@pytest.mark.parametrize("metric", [metrics.chamfer_l1, metrics.chamfer_l2, metrics.f_score, metrics.dcd])
def test_tensors_never_leave_their_device(metric, monkeypatch):
    monkeypatch.setattr(geometry, "rotate", lambda a, b: a @ b.mT)  # The meta device has no autocast.
    found = metric(torch.empty(2, 50, 3, device="meta"), torch.empty(2, 70, 3, device="meta"))
    assert found.device.type == "meta" and found.shape == (2,)


@pytest.mark.parametrize("metric", EVERY)
@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (np.zeros((3, 5)), r"\[N, 3\]"),
        (np.zeros((0, 3)), "must have points"),
        (np.zeros((2, 5, 3)), "two batches"),
        (np.full((5, 3), np.nan), "not finite"),
        ("cloud.ply", "numbers"),
    ],
)
def test_bad_clouds_are_refused(metric, bad, cause):
    with pytest.raises(InputError, match=cause):
        metric(bad, np.zeros((5, 3)))


def test_emd_refuses_unequal_sizes():
    with pytest.raises(InputError, match="equal sizes"):
        metrics.emd(*clouds(0, 5, 6))
