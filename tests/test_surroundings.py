from dataclasses import replace

import numpy as np
import pytest
import trimesh
from conftest import cuboid, shot

import pcdreamer
from pcdreamer.pipeline import Completer
from pcdreamer.selection import select

POST = cuboid((0.15, 0.9, 0.15), (0, 0, 0))  # Its points alone cannot tell where it ends.
GROUND = cuboid((3, 1e-4, 3), (0, -0.45, 0))


def cut_of(scan):
    framed = Completer().frame(scan)
    return framed.located.cut[0].cpu().numpy() @ framed.axes / np.linalg.norm(framed.axes[0])


@pytest.mark.parametrize("scale", [1, 1000])
def test_the_floor_beside_a_mask_gives_up_and_nothing_goes_below_it(scale):
    sunk = trimesh.creation.icosphere(radius=0.3).apply_translation([0, -0.3, 0])
    scan, up = shot(sunk, GROUND, scale=scale)
    level = (np.array([0, -0.45, 0]) - (0.8, 1.2, 2.6))[1] * scale
    result, alone = pcdreamer.complete(scan), pcdreamer.complete(scan, floor=False)
    assert (result.assumed.up_from, result.assumed.floor_points) == ("floor", 0)
    assert result.assumed.up @ up > 0.9999 and alone.assumed.up_from == "estimated"
    assert (result.points @ up).min() > level - 0.002 * scale > (alone.points @ up).min()


@pytest.mark.parametrize("masked", [True, False])
def test_an_object_aslant_on_a_floor_is_dreamed_in_its_own_axes(masked):
    turn = trimesh.transformations.rotation_matrix(np.radians(35), [0, 0, 1])
    leaning = cuboid((0.3, 0.7, 0.4)).apply_transform(turn)
    scan, up = shot(leaning, cuboid((2, 1e-4, 2), (0, leaning.bounds[0, 1], 0)))
    framed = Completer().frame(scan if masked else scan.frame.scan().points)
    assert framed.assumed.up_from == "floor" and framed.assumed.up @ up > 0.9999
    slants = np.degrees(np.arccos(np.sort(np.abs(framed.axes @ up)) / np.linalg.norm(framed.axes[0])))
    assert np.allclose(slants, [90, 55, 35], atol=5)


def test_a_wall_that_fills_more_of_the_frame_is_passed_over():
    wall, ground = cuboid((3, 2, 1e-4), (0, 0.5, -0.3)), cuboid((1.4, 1e-4, 0.8), (0, -0.45, 0.1))
    scan, up = shot(POST, wall, ground, camera=(0.3, 1.6, 2.6))
    assumed = Completer().frame(scan).assumed
    assert assumed.up_from == "floor" and assumed.up @ up > 0.9999
    assert Completer().frame(shot(POST, wall, camera=(0.3, 1.6, 2.6))[0]).setting.floor is None


def test_the_floor_is_found_from_straight_above():
    scan, up = shot(cuboid((0.4, 0.5, 0.3), (0, -0.2, 0)), GROUND, camera=(0.1, 2.6, 0.05))
    assert Completer().frame(scan).setting.floor.normal @ up > 0.9999


@pytest.mark.parametrize("height", [-0.44, -0.3, 0.2])
def test_a_wall_before_a_level_camera_is_no_floor(height):
    wall, post = cuboid((4, 3, 1e-4), (0, 1.05, -0.25)), cuboid((0.4, 0.9, 0.2))
    scan, up = shot(post, wall, cuboid((3, 1e-4, 0.5), (0, -0.45, 0)), camera=(0.3, height, 2.6))
    assert Completer().frame(scan).assumed.up @ up > 0.99


@pytest.mark.parametrize("masked", [True, False])
def test_what_is_seen_from_above_grows_towards_the_floor(masked):
    scan, up = shot(cuboid((0.3, 0.35, 0.3), (0, -0.275, 0)), GROUND, camera=(0.1, 2.6, 0.05), pixels=60)
    alone, standing = (
        np.ptp(np.quantile(pcdreamer.complete(given).points @ up, [0.01, 0.99]))
        for given in (scan.points, scan if masked else scan.frame.scan().points)
    )
    assert alone + 0.04 < standing < 0.36


def test_what_lies_on_a_pile_is_not_stretched_to_the_floor():
    lid, pile = cuboid((0.5, 0.04, 0.5), (0, -0.1, 0)), cuboid((0.9, 0.33, 0.3), (0, -0.285, 0))
    scan, up = shot(lid, pile, GROUND, camera=(0.1, 2.6, 0.05))
    selected = select(scan, None, None, 1, np.random.default_rng(0))
    assert selected.setting.floor.normal @ up > 0.9999 and not selected.around.is_clear(
        selected.setting.floor
    )


def test_a_table_that_hides_the_object_is_not_its_floor():
    scan, _ = shot(POST, cuboid((2.5, 0.02, 1), (0, -0.1, 0.6)))
    assert Completer().frame(scan).setting.floor is None


def test_a_neighbour_in_front_makes_the_object_go_on_behind_it():
    rod = cuboid((0.9, 0.12, 0.12), (0, -0.39, 0))
    scan, _ = shot(rod, GROUND, cuboid((0.5, 0.6, 0.1), (0.45, -0.15, 0.35)), camera=(0, 1.2, 2.6))
    assert cut_of(scan)[0] > 0.9
    ends = [pcdreamer.complete(given).points[:, 0].max() for given in (scan, replace(scan, frame=None))]
    assert abs(ends[0] - 0.45) < abs(ends[1] - 0.45) - 0.05


def test_the_images_border_is_a_cut_unless_it_is_cropped_to_the_object():
    assert cut_of(shot(POST, GROUND, crop=np.s_[160:, :])[0])[1] < -0.9
    rows, columns = np.nonzero(shot(POST)[0].frame.depth)
    tight = np.s_[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    assert np.linalg.norm(cut_of(shot(POST, GROUND, crop=tight)[0])) < 0.5


def test_a_straight_edge_before_the_background_is_no_cut():
    scan, _ = shot(trimesh.creation.icosphere(radius=0.3), GROUND)
    depth = scan.frame.depth
    own = shot(trimesh.creation.icosphere(radius=0.3))[0].frame.depth > 0
    own &= np.add(*np.indices(depth.shape)) < 410
    scan = pcdreamer.DepthFrame(np.where(own, depth, 9), scan.frame.intrinsics).scan(own)
    assert np.linalg.norm(cut_of(scan)) < 0.5 < np.linalg.norm(cut_of(replace(scan, frame=None)))


def test_a_frame_with_nothing_but_the_object_tells_nothing():
    scan, _ = shot(POST)
    assert np.array_equal(
        pcdreamer.complete(scan).points, pcdreamer.complete(replace(scan, frame=None)).points
    )
