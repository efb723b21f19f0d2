"""The floor under an object, in a scan that has no mask."""

import numpy as np
import pytest
import trimesh
from conftest import ALIKE, Z_UP, as_mesh, chamfer, cuboid, scanned
from scipy.spatial.transform import Rotation

import pcdreamer
from pcdreamer import Scan, shapes
from pcdreamer.selection import select

OVERHEAD = (0.1, 2.2, 0.05)
CRATE = cuboid((0.4, 0.5, 0.3), (0, 0.25, 0))


def floor_of(scan, up=None):
    scan = scan if isinstance(scan, Scan) else Scan(scan)
    return select(scan, None, up, 1, np.random.default_rng(0)).setting.floor


@pytest.mark.parametrize("posed", [False, True])
def test_a_floor_is_removed_and_nothing_is_put_below_it(chair_mesh, completed, posed):
    case = scanned(chair_mesh, floor=True)
    turn, move = (Rotation.random(random_state=1).as_matrix(), 5) if posed else (np.eye(3), 0)
    result = pcdreamer.complete(case.points @ turn + move)
    points = (result.points - move) @ turn.T
    assert result.assumed.up_from == "floor" and result.assumed.floor_points > len(case.points) / 2
    assert (points @ case.up).min() > (case.points @ case.up).min() - 1e-3
    assert chamfer(points, completed.points) < ALIKE


def test_a_floor_is_found_under_a_top_that_hides_its_leg():
    table = as_mesh(cuboid((0.55, 0.03, 0.55), (0, 0.15, 0)), cuboid((0.04, 0.3, 0.04)))
    case = scanned(table, camera=(0.9, 2.4, 1.2), floor=True)
    assert pcdreamer.complete(case.points, count=100).assumed.floor_points > len(case.points) / 2


def test_a_far_background_goes_with_the_floor(chair_mesh, completed):
    case = scanned(chair_mesh, floor=True)
    wall = np.random.default_rng(0).random((len(case.points) // 4, 3)) * (5, 5, 0) + (-2.5, -2.5, 9)
    assert chamfer(pcdreamer.complete(np.vstack([case.points, wall])).points, completed.points) < ALIKE


@pytest.mark.parametrize("family", ["table", "round_table", "desk", "stool", "laptop"])
def test_an_objects_own_top_is_no_floor(family):
    case = scanned(shapes.generate(np.random.default_rng(2), family))
    for points in (case.points, case.points[:, [1, 2, 0]] + 9):
        assert pcdreamer.complete(points, count=100, prior="none").assumed.floor_points == 0


@pytest.mark.parametrize(
    ("camera", "roll"), [(OVERHEAD, 0), ((1.1, 0.9, 1.5), 90)], ids=["looking down", "on its side"]
)
def test_a_floor_need_not_lie_at_the_bottom_of_the_image(camera, roll):
    case = scanned(as_mesh(CRATE), camera, floor=True)
    turn = Rotation.from_euler("z", roll, degrees=True).as_matrix()
    assert floor_of(case.points @ turn).normal @ (case.up @ turn) > 0.9999


def test_a_known_up_keeps_a_wall_from_being_the_floor():
    points, up = scanned(as_mesh(CRATE), OVERHEAD, floor=True).points, np.array([0.0, -1, 0])
    assert floor_of(points, up) is None and floor_of(Scan(points, up=up)) is None


@pytest.mark.parametrize("turn", [np.eye(3), Z_UP], ids=["y", "z"])
@pytest.mark.parametrize(
    "camera", [OVERHEAD, (1.2, 0.45, 1.6)], ids=["hiding its foot", "casting a long shadow"]
)
def test_a_level_floor_in_a_worlds_frame_needs_no_camera(camera, turn):
    points = scanned(as_mesh(CRATE), camera, floor=True).image.scan().points.astype(float)
    assert floor_of(points @ turn + 30).normal @ turn[1] > 0.9999


@pytest.mark.parametrize("thickness", [1e-4, 0.03], ids=["cropped floor", "own base"])
def test_a_narrow_margin_is_floor_unless_it_has_a_rim(thickness):
    case = scanned(as_mesh(CRATE, cuboid((0.56, thickness, 0.46), (0, -thickness / 2, 0))))
    assert (floor_of(case.points) is None) == (thickness > 0.01)


def test_a_floor_is_found_under_something_flat():
    case = scanned(as_mesh(cuboid((0.5, 0.02, 0.3))), floor=True)
    assert floor_of(case.points).normal @ case.up > 0.9999


def test_a_table_above_a_worlds_origin_is_not_seen_from_there():
    points = scanned(as_mesh(cuboid((0.3, 0.1, 0.2))), floor=True).image.scan().points.astype(float)
    assumed = pcdreamer.complete(points @ Z_UP + (0.3, 0.2, 2), count=100).assumed
    assert assumed.up_from == "floor" and assumed.up[2] > 0.9999
    assert assumed.camera_from == "estimated" and assumed.camera[2] > 2


def test_a_blade_is_no_floor():
    rivet = trimesh.creation.cylinder(0.012, 0.04).apply_transform(
        trimesh.transformations.rotation_matrix(np.pi / 2, [1, 0, 0])
    )
    blade = as_mesh(cuboid((1, 1e-4, 0.1)), rivet.apply_translation([0, 0.02, 0]))
    assert floor_of(scanned(blade, floor=False).points) is None


@pytest.mark.parametrize("bearing", [0, 140])
def test_a_sloping_road_is_found_from_a_lidar_with_z_up(bearing):
    car = as_mesh(CRATE, cuboid((0.8, 1e-4, 0.7)))
    image = scanned(car, camera=(1.0, 0.7, 2.0)).image
    image.depth[np.arange(len(image.depth)) % 4 > 0] = np.inf
    turn = Z_UP @ Rotation.from_euler("xz", [4, bearing], degrees=True).as_matrix()
    assert floor_of((image.scan().points - image.camera).astype(float) @ turn).normal @ turn[1] > 0.9999


def test_a_floors_ripples_do_not_hide_a_small_thing():
    rng = np.random.default_rng(0)
    ground = rng.uniform(-1, 1, (9500, 3)) * (1, 0, 1)
    ground[np.argsort(-np.abs(ground).max(1))[:600:3], 1] = 0.007
    lid = rng.uniform(-0.2, 0.2, (500, 3)) * (1, 0.1, 1) + (0, 0.05, 0)
    assert floor_of(np.vstack([ground, lid]) + 9).normal[1] > 0.9999


def test_a_face_with_a_slot_is_no_table_seen_from_below():
    rng = np.random.default_rng(0)
    face = rng.uniform(-0.3, 0.3, (6000, 3)) * (1, 1, 0)
    slot = rng.uniform(0, 0.07, (40, 3)) * (1, 0, 1)
    assert floor_of(np.vstack([face, slot]) + 2 * np.eye(3)[2]) is None
