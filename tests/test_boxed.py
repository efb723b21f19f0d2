"""Scans that a detector's box cut from an image."""

import numpy as np
import pytest
import trimesh
from conftest import as_mesh, cuboid, scanned, shot
from scipy.ndimage import binary_dilation
from test_scene import CRATE, assert_isolated, kept

import pcdreamer

GROUND = cuboid((4, 1e-4, 5), (0, 0, -1.5))
WALL = cuboid((4, 3, 1e-4), (0, 1, -0.5))
NEIGHBOUR = cuboid((0.4, 0.35, 0.3), (0, 0.175, -0.8))
GATE = cuboid((0.6, 0.25, 0.05), (0, 0.575, 0))
GATE += cuboid((0.06, 0.45, 0.05), (-0.27, 0.225, 0)) + cuboid((0.06, 0.45, 0.05), (0.27, 0.225, 0))


def boxed(thing, *others, margin=2, camera=(1.2, 1.3, 2.4)):
    """The scan in a box around the thing, and which of its points are the thing's."""
    masked = shot(thing, *others, camera=camera)[0]
    wider = binary_dilation(masked.labels, iterations=margin) if margin else masked.labels
    box = np.outer(wider.any(1), wider.any(0))
    return masked.frame.scan(box), masked.labels[box & (masked.frame.depth > 0)]


@pytest.mark.parametrize("margin", [0, 3, 25])
@pytest.mark.parametrize("bare", [False, True], ids=["frame", "points"])
def test_floor_and_wall_go_however_little_shows_of_them(bare, margin):
    scan, own = boxed(CRATE, GROUND, cuboid((4, 3, 1e-4), (0, 1, -0.2)), margin=margin)
    assert_isolated(kept(scan.points if bare else scan), own)


@pytest.mark.parametrize("camera", [(0.1, 1.3, 2.4), (0.5, 1.0, 2.4)])
def test_what_shows_through_the_object_is_set_aside(camera):
    scan, own = boxed(GATE, NEIGHBOUR, GROUND, camera=camera)
    assert_isolated(kept(scan.points), own)


def test_a_loose_mask_that_grazes_a_neighbour_keeps_its_object():
    masked = shot(GATE, cuboid((1.2, 0.8, 0.3), (0, 0.4, -0.8)), GROUND, camera=(0.1, 1.3, 2.4))[0]
    loose = binary_dilation(masked.labels, iterations=4)
    assert kept(masked.frame.scan(loose).points)[masked.labels[loose & (masked.frame.depth > 0)]].mean() > 0.9


def test_parts_that_touch_a_tight_box_are_not_cut_by_it():
    pair = cuboid((0.3, 0.3, 0.3), (0, 0.15, 0)) + trimesh.creation.icosphere(radius=0.1).apply_translation(
        (0.29, 0.1, -0.1)
    )
    scan, own = boxed(pair, GROUND, margin=0)
    assert_isolated(kept(scan.points), own)


def test_a_wiry_object_is_not_given_up_for_a_small_thing_behind_it():
    arch = cuboid((0.9, 0.03, 0.03), (0, 0.6, 0))
    arch += cuboid((0.03, 0.6, 0.03), (-0.44, 0.3, 0)) + cuboid((0.03, 0.6, 0.03), (0.44, 0.3, 0))
    scan, own = boxed(arch, cuboid((0.3, 0.2, 0.2), (0, 0.1, -0.5)), GROUND, margin=0, camera=(0.1, 1.3, 2.4))
    assert kept(scan.points)[own].mean() > 0.95


def test_outliers_do_not_hide_the_floor_and_wall():
    scan, own = boxed(CRATE, GROUND, WALL)
    rng = np.random.default_rng(0)
    outliers = rng.choice(scan.points, len(own) // 50) * rng.uniform(0.7, 1.5, (len(own) // 50, 1))
    assert_isolated(kept(np.vstack([scan.points, outliers]))[: len(own)], own)


def test_a_camera_with_x_forward_and_z_up_gives_the_same():
    scan, own = boxed(CRATE, GROUND, WALL)
    points = scan.points[:, [2, 0, 1]] * (1, -1, -1)
    assert_isolated(kept(points), own)
    usual, found = (pcdreamer.complete(cloud, count=100).assumed for cloud in (scan.points, points))
    assert found.camera_from == "origin" and found.up == pytest.approx(
        usual.up[[2, 0, 1]] * (1, -1, -1), abs=0.01
    )


def test_a_floor_seen_from_straight_above_gives_up():
    scan, own = boxed(CRATE, cuboid((4, 1e-4, 4)), margin=8, camera=(0.1, 2.6, 0.05))
    assert_isolated(kept(scan.points), own)
    assert pcdreamer.complete(scan.points, count=100).assumed.up_from == "floor"


def test_the_sky_may_be_missing():
    scan, own = boxed(GATE, cuboid((4, 1e-4, 1.4), (0, 0, -0.2)), camera=(0.6, 1.3, 2.4))
    assert len(own) < 0.9 * np.count_nonzero(scan.labels)
    assert_isolated(kept(scan.points), own)


def test_a_wall_alone_goes_and_says_nothing_of_up():
    scan, own = boxed(GATE, cuboid((4, 3, 1e-4), (0, 0, -0.5)))
    assert_isolated(kept(scan.points), own)
    assert pcdreamer.complete(scan.points, count=100).assumed.up_from == "estimated"


def test_a_crate_seen_from_straight_above_keeps_its_inside():
    sides = [cuboid((0.02, 0.2, 0.6), (x, 0.1, 0)) for x in (-0.3, 0.3)]
    sides += [cuboid((0.6, 0.2, 0.02), (0, 0.1, z)) for z in (-0.3, 0.3)]
    assert kept(scanned(as_mesh(cuboid((0.6, 0.02, 0.6)), *sides), (0, 1.5, 0.1)).points).all()


def test_a_sofa_seen_face_on_keeps_its_back():
    sofa = cuboid((1.2, 0.3, 0.5), (0, 0.15, 0)) + cuboid((1.2, 0.7, 0.1), (0, 0.35, -0.3))
    assert kept(scanned(as_mesh(sofa), (0, 1.5, 12)).points).all()


@pytest.mark.parametrize("seed", range(20))
def test_a_box_around_nothing_in_particular_leaves_something_to_complete(seed):
    rng = np.random.default_rng(seed)
    frame = shot(CRATE, NEIGHBOUR, GROUND, WALL)[0].frame
    (top, left), (high, wide) = rng.integers(60, 220, 2), rng.integers(6, 150, 2)
    box = np.zeros(frame.depth.shape, bool)
    box[top : top + high, left : left + wide] = True
    assert kept(frame.scan(box).points).sum() >= 20
