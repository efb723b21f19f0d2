"""Scans without a mask that show walls, other things, or all that a camera saw."""

import json

import numpy as np
import pytest
from conftest import Z_UP, as_mesh, cuboid, scanned, shot
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.transform import Rotation

import pcdreamer
from pcdreamer import Scan, shapes
from pcdreamer.cli import main
from pcdreamer.selection import select
from pcdreamer.setting import OBJECT
from pcdreamer.things import _groups

CRATE = cuboid((0.4, 0.4, 0.3), (0, 0.2, 0))
FLOOR = cuboid((1.6, 1e-4, 1.0), (0, 0, 0.3))
WALL = cuboid((1.6, 0.9, 1e-4), (0, 0.45, -0.2))
SIDE_WALL = cuboid((1e-4, 0.9, 1.0), (-0.8, 0.45, 0.3))
WIDE_FLOOR = cuboid((1.8, 1e-4, 1.8))
FRAMES = {
    "camera": lambda image: (image.axes.T, image.camera),
    "world": lambda image: (Z_UP, -9),
    "random": lambda image: (Rotation.random(random_state=3).as_matrix(), 9),
}


def cropped(thing, *others, frame="camera", camera=(1.0, 1.6, 2.6)):
    """A scan of all the parts, and which of its points are the thing's."""
    image = scanned(as_mesh(thing, *others), camera).image
    turn, origin = FRAMES[frame](image)
    own = image.face[np.isfinite(image.depth)] < len(thing.faces)
    return (image.scan().points.astype(float) - origin) @ turn, own


def kept(scan):
    scan = scan if isinstance(scan, Scan) else Scan(scan)
    setting = select(scan, None, None, 1, np.random.default_rng(0)).setting
    return setting.sort(scan.points) == OBJECT


def assert_isolated(found, own):
    assert found[own].mean() > 0.95 and own[found].mean() > 0.99


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("walls", [[WALL], [WALL, SIDE_WALL]], ids=["wall", "corner"])
def test_walls_go_with_the_floor(walls, frame):
    points, own = cropped(CRATE, FLOOR, *walls, frame=frame)
    assert_isolated(kept(points), own)


def test_a_wall_that_faces_along_y_is_no_floor_in_a_world_with_z_up():
    points, own = cropped(CRATE, FLOOR, WALL, frame="world")
    points *= (-1, -1, 1)
    assert_isolated(kept(points), own)
    assert pcdreamer.complete(points, count=100).assumed.up_from == "estimated"


def test_nothing_is_put_behind_a_wall():
    shallow = cuboid((0.5, 0.5, 0.08), (0, 0.25, -0.16))
    points, _ = cropped(shallow, FLOOR, WALL, frame="world")
    result = pcdreamer.complete(points)
    assert result.assumed.up_from == "floor" and result.assumed.background_points > len(points) / 4
    assert (result.points @ Z_UP.T - 9)[:, 2].min() > -0.201


@pytest.mark.parametrize("frame", ["camera", "world"])
def test_a_wall_alone_is_removed_but_says_nothing_of_up(frame):
    points, own = cropped(cuboid((0.3, 0.3, 0.2), (0, 0, 0.1)), cuboid((1.5, 1.5, 1e-4)), frame=frame)
    points = points[:, [1, 0, 2]] if frame == "world" else points
    assert_isolated(kept(points), own)
    assert pcdreamer.complete(points, count=100).assumed.up_from == "estimated"


@pytest.mark.parametrize("place", [(-0.65, 0.35, -0.1), (0.45, 0.35, -0.7)], ids=["beside", "at the edge"])
def test_a_larger_neighbour_is_set_aside(place):
    points, own = cropped(CRATE, WIDE_FLOOR, cuboid((0.4, 0.7, 0.4), place))
    assert_isolated(kept(points), own)


def test_a_side_wall_close_to_the_object_does_not_stand_before_it():
    points, own = cropped(
        cuboid((0.4, 0.4, 0.3), (-0.55, 0.2, 0)), FLOOR, WALL, SIDE_WALL, camera=(2, 0.8, 0.4)
    )
    assert_isolated(kept(points), own)


def test_things_well_inside_a_crop_stay_together():
    pair = cuboid((0.3, 0.3, 0.3), (-0.3, 0.15, 0)) + cuboid((0.15, 0.15, 0.4), (0.2, 0.075, 0))
    points, own = cropped(pair, WIDE_FLOOR)
    assert_isolated(kept(points), own)


@pytest.mark.parametrize("family", ["chair", "table", "sofa", "bed", "desk", "laptop"])
@pytest.mark.parametrize("seed", range(3))
def test_an_object_loses_no_part_as_a_wall_or_a_neighbour(family, seed):
    mesh = shapes.generate(np.random.default_rng(seed), family)
    assert kept(scanned(mesh).points).all()
    points = scanned(mesh, floor=True).points
    assert select(Scan(points), None, None, 1, np.random.default_rng(0)).background_points < 0.002 * len(
        points
    )


@pytest.mark.parametrize("camera", [(0.3, 1.0, 1.9), (0.8, 1.1, 1.6), (1.8, 1.2, 0.4)])
def test_a_top_that_hides_the_far_floor_is_not_taken_to_be_cut_off(camera):
    table = cuboid((0.8, 0.02, 0.5), (0, 0.35, 0)) + cuboid((0.4, 0.34, 0.1), (0, 0.17, 0))
    points, own = cropped(table, cuboid((1.1, 1e-4, 0.8)), camera=camera)
    assert_isolated(kept(points), own)


@pytest.mark.parametrize("seed", range(30))
def test_any_heap_of_boxes_leaves_something_to_complete(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.uniform(0.1, 0.7, (rng.integers(2, 7), 3))
    boxes = [cuboid(size, (rng.uniform(-1, 1), size[1] / 2, rng.uniform(-1, 1))) for size in sizes]
    points, _ = cropped(*boxes, WIDE_FLOOR, frame=rng.choice(list(FRAMES)))
    assert kept(rng.permutation(points)[: rng.choice([300, 3000, 30_000])]).sum() >= 20


def whole_image(thing, *others):
    """The scan of an image without its mask, and which of its points are the thing's."""
    masked = shot(thing, *others, camera=(0.5, 1.1, 1.3), pixels=90)[0]
    return masked.frame.scan(), masked.labels[masked.frame.depth > 0]


@pytest.mark.parametrize("bare", [False, True], ids=["frame", "points"])
def test_a_whole_image_gives_the_thing_on_its_table(bare):
    table, floor = cuboid((4, 0.05, 1.1), (0, -0.025, 0)), cuboid((7, 1e-4, 6), (-1, -0.7, -2.2))
    wall, box = cuboid((9, 4, 1e-4), (-1, 1, -1.6)), cuboid((0.3, 0.5, 0.3), (-0.8, 0.25, -0.2))
    scan, own = whole_image(CRATE, table, floor, wall, box)
    assert_isolated(kept(scan.points if bare else scan), own)


def test_a_shelf_on_a_wall_is_a_floor_though_it_shows_whole():
    shelf, wall = cuboid((1.1, 0.05, 0.9), (0, -0.025, 0.15)), cuboid((9, 5, 1e-4), (-2.5, -1, -0.3))
    scan, own = whole_image(CRATE, shelf, wall)
    assert_isolated(kept(scan), own)


def test_a_table_that_shows_whole_keeps_its_top():
    stand = cuboid((0.9, 0.2, 0.7), (0, 0.1, 0)) + cuboid((0.1, 0.15, 0.1), (0, 0.275, 0))
    masked = shot(
        stand, cuboid((7, 1e-4, 6), (-0.6, 0, -2.2)), camera=(0.5, 1.5, 1.3), crop=np.s_[125:-125, 125:-125]
    )[0]
    assert_isolated(kept(masked.frame.scan()), masked.labels[masked.frame.depth > 0])


def test_the_command_counts_what_it_set_aside(tmp_path, capsys):
    points, own = cropped(CRATE, FLOOR, WALL)
    np.save(source := tmp_path / "room.npy", points)
    command = ["complete", str(source), "-o", str(target := tmp_path / "whole.npy"), "--points", "2000"]
    assert main([*command, "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert facts["floor_points"] + facts["background_points"] == pytest.approx(np.sum(~own), rel=0.01)
    assert np.linalg.norm(pcdreamer.read(target).points - points[own].mean(0), axis=1).max() < 0.5
    assert main(command) == 0
    assert f"{facts['background_points']} of walls and other things" in capsys.readouterr().out


@pytest.mark.parametrize("seed", range(20))
def test_groups_are_connected_components(seed):
    rng = np.random.default_rng(seed)
    rows = np.arange(200).repeat(2)
    links = np.where(rng.random(400) < 0.35, rng.integers(200, size=400), rows)
    expected = connected_components(coo_array((np.ones(400), (rows, links)), (200, 200)), directed=False)[1]
    assert np.array_equal(_groups(links.reshape(200, 2)), expected)
