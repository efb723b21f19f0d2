import numpy as np
import pytest
from conftest import as_mesh, cuboid

from pcdreamer.sensor import photograph
from pcdreamer.training.handling import HANDLING, handled

HALF = np.array([0.35, 0.25, 0.25])
SCAN = photograph(as_mesh(cuboid(2 * HALF)), np.float32([1, 1, 1.5]), 100).scan()


@pytest.mark.parametrize("step", [step for step, _ in HANDLING], ids=lambda step: step.__name__)
def test_each_step_changes_the_points_and_keeps_their_labels_true(step):
    far = SCAN.points[:200] + 2
    scan = SCAN._replace(
        points=np.concatenate([far, SCAN.points]), stray=np.arange(len(SCAN.stray) + 200) < 200
    )
    for seed in range(8):
        changed = step(scan, np.random.default_rng(seed))
        assert not np.array_equal(changed.points, scan.points) and changed.stray.any()
        assert np.abs((np.abs(changed.points[~changed.stray]) - HALF).max(1)).max() < 0.06


def test_most_scans_are_left_alone_and_none_is_emptied():
    rng = np.random.default_rng(0)
    small = SCAN._replace(points=SCAN.points[:150], stray=SCAN.stray[:150])
    scans = [handled(small, rng) for _ in range(300)]
    assert 0.6 < np.mean([scan is small for scan in scans]) < 0.9
    assert min(np.count_nonzero(~scan.stray) for scan in scans) >= 100
