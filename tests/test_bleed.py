from dataclasses import replace

import numpy as np
import pytest
import trimesh
from conftest import cuboid, gaps, shot
from scipy.ndimage import maximum_filter, minimum_filter, uniform_filter

import pcdreamer
from pcdreamer.bleed import find_bleed
from pcdreamer.pipeline import Completer

GROUND, WALL = cuboid((4, 1e-4, 4), (0, -0.3, 0)), cuboid((4, 3, 1e-4), (0, 1, -0.4))
BALL = trimesh.creation.icosphere(radius=0.3)


def bleed_of(scan):
    order = np.random.default_rng(0).permutation(len(scan.points))
    return find_bleed(scan.frame, scan.labels, None, scan.points[order])[np.argsort(order)]


def off_the_ball(scan, points):
    """How far points lie from the ball, which is fitted to its exact scan."""
    exact = scan.points
    centre = np.linalg.lstsq(np.column_stack([2 * exact, np.ones(len(exact))]), (exact**2).sum(1))[0][:3]
    return np.abs(np.linalg.norm(points - centre, axis=1) - 0.3)


@pytest.mark.parametrize(("pixels", "scale"), [(40, 1), (120, 1000), (500, 1)])
def test_ribbons_of_the_wall_the_floor_and_an_occluder_are_set_aside(pixels, scale):
    occluder = cuboid((0.5, 1, 0.05), (0.55, 0.2, 0.45))
    exact, _ = shot(BALL, GROUND, WALL, occluder, pixels=pixels, scale=scale)
    loose = exact.frame.scan(maximum_filter(exact.labels, 2 * pixels // 40 + 1))
    own, found = exact.labels[loose.labels], bleed_of(loose)
    assert own.mean() < 0.92 and found[~own].mean() > 0.95 and found[own].mean() < 0.005


def test_a_loose_mask_gives_the_same_object_and_its_strays_are_counted():
    exact, _ = shot(BALL, GROUND, WALL)
    loose = exact.frame.scan(maximum_filter(exact.labels, 9))
    result = pcdreamer.complete(loose)
    assert np.quantile(off_the_ball(exact, result.points[result.observed]), 0.995) < 0.01
    assert result.assumed.stray_points == pytest.approx(len(loose.points) - len(exact.points), rel=0.05)


def boxed(scan):
    return scan.frame.scan(np.outer(scan.labels.any(1), scan.labels.any(0)))


@pytest.mark.parametrize("pixels", [60, 400])
def test_a_detectors_box_gives_the_same_object(pixels):
    exact, _ = shot(BALL, GROUND, cuboid((0.6, 0.9, 0.2), (0.1, 0.15, -0.8)), pixels=pixels)
    result = pcdreamer.complete(boxed(exact))
    assert off_the_ball(exact, result.points[result.observed]).max() < 0.02


def test_a_mask_that_misses_a_wiry_object_loses_its_floor():
    posts = [cuboid((0.02, 0.6, 0.02), (x, 0, z)) for x in (-0.3, 0.3) for z in (-0.3, 0.3)]
    exact, up = shot(trimesh.util.concatenate(posts), GROUND)
    result = pcdreamer.complete(exact.frame.scan(maximum_filter(exact.labels, 9)))
    assert gaps(result.points[result.observed], exact.points).max() < 0.01 and result.assumed.up @ up > 0.9999


def test_a_thin_base_stays_where_the_floor_shows_beneath_it():
    plate = trimesh.util.concatenate([cuboid((0.8, 1e-4, 0.8), (0, -0.26, 0)), cuboid((0.2, 0.52, 0.2))])
    scan, _ = shot(plate, GROUND)
    assert (
        Completer().frame(scan).assumed.floor_points
        == 0
        < Completer().frame(scan.points).assumed.floor_points
    )


def test_what_touches_a_neighbour_or_overflows_its_mask_is_kept():
    touching, _ = shot(BALL, GROUND, cuboid((0.5, 0.6, 0.5), (0.5, 0, 0)))
    rows = np.flatnonzero(touching.labels.any(1))
    assert bleed_of(touching).mean() < 0.01
    inner = minimum_filter(touching.labels, len(rows) // 3)
    assert not bleed_of(touching.frame.scan(inner)).any()


def test_each_label_is_cleaned_of_its_neighbour():
    exact, _ = shot(BALL, WALL)
    labels = np.where(maximum_filter(exact.labels, 7), 300, 7)
    scan = exact.frame.scans(labels)[300]
    labels[:] = 0
    assert np.count_nonzero(~bleed_of(scan)) == pytest.approx(len(exact.points), rel=0.01)


@pytest.mark.parametrize("masked", [True, False])
def test_pixels_that_fly_between_the_object_and_the_background_are_set_aside(masked):
    exact, _ = shot(BALL, cuboid((4, 3, 1e-4), (0, 0, -1)))
    smeared = pcdreamer.DepthFrame(uniform_filter(exact.frame.depth, 3), exact.frame.intrinsics)
    scan = smeared.scan(exact.labels)
    gaps = off_the_ball(exact, scan.points)
    far, near = gaps > 0.05, gaps < 0.01
    found = bleed_of(scan if masked else replace(scan, labels=None))
    assert far.sum() > 300 and found[far].mean() > 0.95 and found[near].mean() < 0.01


def test_thin_legs_a_blade_on_the_floor_and_a_grazing_side_are_kept():
    legs = [cuboid((0.012, 0.6, 0.012), (x, 0, z)) for x in (-0.3, 0.3) for z in (-0.2, 0.2)]
    table = trimesh.util.concatenate([cuboid((0.7, 0.02, 0.5), (0, 0.3, 0)), *legs])
    assert bleed_of(shot(table, GROUND, WALL)[0]).mean() < 0.005
    blade = cuboid((0.9, 0.002, 0.04), (0, -0.299, 0))
    assert not bleed_of(shot(blade, GROUND)[0]).any()
    grazed, _ = shot(cuboid((0.5, 0.6, 0.6)), GROUND, camera=(0.4, 0.1, 2.6))
    assert np.ptp(grazed.points[:, 2]) > 0.4 and bleed_of(grazed).mean() < 0.005


def test_two_grazing_faces_are_no_veil_where_nothing_shows_behind_the_other_sides():
    cupboard, _ = shot(cuboid((0.3, 0.6, 0.9)), camera=(0.3, 0.45, 2))
    assert np.ptp(cupboard.points[:, 2]) > 0.7 and not bleed_of(cupboard).any()


def test_labels_of_another_size_are_refused():
    scan, _ = shot(BALL)
    with pytest.raises(pcdreamer.InputError, match="frame's shape"):
        Completer().frame(replace(scan, labels=scan.labels[1:]))


@pytest.mark.parametrize("scale", [1, 1000])
def test_a_veil_goes_from_bare_points_too(scale):
    exact, _ = shot(BALL, GROUND, cuboid((5, 4, 1e-4), (0, 1, -1.2)))
    smeared = pcdreamer.DepthFrame(uniform_filter(exact.frame.depth, 3), exact.frame.intrinsics)
    points = smeared.scan(exact.labels).points
    gaps, rows = off_the_ball(exact, points), Completer().frame(scale * points).rows
    assert np.isin(np.flatnonzero(gaps > 0.05), rows).mean() < 0.05
    assert np.isin(np.flatnonzero(gaps < 0.005), rows).mean() > 0.97


def test_a_face_at_a_grazing_angle_is_no_veil():
    points = shot(cuboid((0.5, 0.5, 0.9)), camera=(0.45, 0.45, 2.6))[0].points
    assert Completer().frame(points).assumed.stray_points == 0
