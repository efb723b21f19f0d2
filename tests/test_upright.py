"""Up, in the frames that programs write scans in."""

import numpy as np
import pytest
from conftest import Z_UP, scanned
from scipy.spatial.transform import Rotation

from pcdreamer import Scan
from pcdreamer.pipeline import Completer
from pcdreamer.upright import X, Y, Z, image_top, likelier_up
from pcdreamer.viewpoint import estimate_poses

pytestmark = pytest.mark.filterwarnings("error")

YAW = Rotation.from_euler("y", 35, degrees=True).as_matrix()


def top_of(points):
    return image_top(Scan(points), np.zeros(3), np.random.default_rng(0).permutation(points))


def mislead(monkeypatch, up):
    """The viewfinder still finds the camera, but half believes in another up."""

    monkeypatch.setattr(
        "pcdreamer.frame.estimate_poses",
        lambda *given: ((place, up / 2) for place, _ in estimate_poses(*given)),
    )


def test_the_order_of_pixels_tells_whether_y_points_up(chair):
    x, y, _ = np.round(chair.points / chair.points[:, 2:], 4).T
    for listed in (chair.points, chair.points[np.lexsort([y, x])], chair.points.round(4)):
        assert top_of(listed) @ Y == -1
        assert top_of(listed * [1, -1, 1]) @ Y == top_of(listed * [1, -1, -1]) @ Y == 1


def test_another_order_leaves_y_pointing_down(chair):
    points = chair.points
    orders = [np.argsort(sign * points[:, axis]) for sign in (1, -1) for axis in range(3)]
    for order in (*orders, np.s_[::-1], np.random.default_rng(0).permutation(len(points)), np.s_[:30]):
        assert top_of(points[order]) @ Y == -1


@pytest.mark.parametrize("turn", [YAW, YAW @ Z_UP], ids=["y", "z"])
def test_a_worlds_up_outweighs_an_unsure_viewfinder(chair, turn, monkeypatch):
    mislead(monkeypatch, X @ turn)
    assumed = Completer().frame(chair.image.scan().points @ turn + 20).assumed
    assert assumed.up_from == "estimated" and assumed.up @ (Y @ turn) > 0.99


@pytest.mark.parametrize("turn", [np.eye(3), np.array([X, -Y, -Z]), np.array([-Y, -Z, X])])
def test_a_recentred_sensors_top_outweighs_an_unsure_viewfinder(chair, turn, monkeypatch):
    mislead(monkeypatch, chair.image.axes[:, 0] @ turn)
    assumed = Completer().frame((chair.points - chair.points.mean(0)) @ turn).assumed
    assert assumed.up @ (chair.up @ turn) > 0.99


def test_an_arbitrary_pose_seldom_changes_a_sure_guess():
    turns = Rotation.random(500, random_state=0).as_matrix()
    changed = [likelier_up(axes, 0.9 * axes[1], -np.ones(3) @ axes) is not None for axes in turns]
    assert np.mean(changed) < 0.05


@pytest.mark.parametrize("frame", ["world", "flipped"])
def test_y_may_be_up_where_the_camera_looks_along_z(chair_mesh, frame):
    case = scanned(chair_mesh, camera=(0.5, 1.0, -1.9), floor=True)
    if frame == "world":
        scan, up = Scan(case.image.scan().points, camera=case.image.camera), Y
    else:
        scan, up = case.points * [1, -1, 1], case.up * [1, -1, 1]
    assumed = Completer().frame(scan).assumed
    assert assumed.up_from == "floor" and assumed.up @ up > 0.999
