import numpy as np
import pytest
from conftest import as_mesh, cuboid

from pcdreamer.sensor import FAULTS, _occlude, depth_scan, photograph

HALF = np.array([0.35, 0.25, 0.25])
BOX = as_mesh(cuboid(2 * HALF))
CAMERA = np.array([1, 1, 1.5], np.float32)


def off_the_box(points):
    return np.abs((np.abs(points) - HALF).max(1))


def test_a_clean_scan_lies_on_the_faces_that_the_camera_sees():
    scan = photograph(BOX, CAMERA, 100).scan()
    assert off_the_box(scan.points).max() < 1e-4
    assert ((scan.points - HALF).max(1) > -1e-4).all() and not scan.stray.any()
    assert scan.up[1] > 0 and abs(scan.up @ CAMERA) < 1e-5


@pytest.mark.parametrize("fault", [fault for fault, _ in FAULTS], ids=lambda fault: fault.__name__)
def test_each_fault_changes_the_image_and_labels_what_it_throws_far(fault):
    changed = False
    for seed in range(12):
        image = photograph(BOX, CAMERA * np.float32([1, 0.4, 1]), 100)
        image.depth[40:50, 40:50] += 0.045 * (fault.__name__ == "_fatten")
        clean = image.depth.copy()
        fault(image, BOX, np.random.default_rng(seed))
        changed |= not np.array_equal(clean, image.depth)
        scan = image.scan()
        assert off_the_box(scan.points[~scan.stray]).max() < 0.06
    assert changed


def test_faulty_scans_are_finite_and_mostly_the_object(chair_mesh):
    rng = np.random.default_rng(0)
    scans = [depth_scan(chair_mesh, rng, faulty=True) for _ in range(100)]
    assert all(np.isfinite(scan.points).all() and len(scan.points) > 30 for scan in scans)
    assert 0.005 < np.mean([scan.stray.mean() for scan in scans]) < 0.15


def test_nothing_is_seen_beyond_a_scans_cut():
    rng, cut = np.random.default_rng(0), 0
    for _ in range(10):
        image = photograph(BOX, CAMERA, 100)
        _occlude(image, BOX, rng)
        scan = image.scan()
        beyond = (scan.points[~scan.stray] - CAMERA) @ scan.cut
        cut += np.isclose(np.linalg.norm(scan.cut), 1) and abs(beyond.max()) < 1e-3
    assert cut >= 5
