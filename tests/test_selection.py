"""Outliers that stand alone."""

import numpy as np
import pytest
from conftest import chamfer, gaps

import pcdreamer
from pcdreamer import Scan
from pcdreamer.selection import select

pytestmark = pytest.mark.filterwarnings("error")


def sprinkled(points, count):
    extra = np.random.default_rng(0).uniform(points.min(0) - 0.2, points.max(0) + 0.2, (count, 3))
    return np.vstack([points, extra])


@pytest.mark.parametrize("count", [30, 700])
def test_outliers_all_around_are_set_aside_unless_they_nearly_touch(chair, completed, count):
    result = pcdreamer.complete(sprinkled(chair.points, count))
    assert gaps(result.points[result.observed], chair.points).max() < 0.06
    assert chamfer(result.points, completed.points) < 0.004
    assert 0.9 * count < result.assumed.stray_points < 1.2 * count


def test_lone_points_are_outliers_only_where_the_network_doubts_most_of_them(chair):
    selected = select(Scan(sprinkled(chair.points, 40)), None, None, 1, np.random.default_rng(0))
    far = np.flatnonzero(gaps(selected.points, chair.points) > 0.06)
    kept = np.ones(len(selected.rows), bool)
    kept[far[: len(far) // 3]] = False
    assert not selected.outliers(kept).any()
    kept[far[:-3]] = False
    found = selected.outliers(kept)
    assert found[far].all() and np.count_nonzero(found) <= 40
