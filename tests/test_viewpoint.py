"""When the origin is taken for the camera."""

import numpy as np
import pytest
import trimesh
from conftest import as_mesh, scanned
from scipy.spatial.transform import Rotation

from pcdreamer.pipeline import Completer
from pcdreamer.viewpoint import on_pixel_rays, origin_is_clearer

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def points(chair):
    return np.random.default_rng(0).permutation(chair.points)


def test_pixels_prove_the_origin_in_any_unit_and_through_noise_and_thinning(points):
    noisy = points * np.random.default_rng(1).normal(1, 0.002, (len(points), 1))
    for scan in (points, 1000 * points, points * [1, -1, -1], noisy[:600], np.vstack([np.zeros(3), points])):
        assert on_pixel_rays(scan)


def test_moved_turned_and_voxelised_scans_prove_nothing(points):
    centred = points - points.mean(0)
    turned = points @ Rotation.random(random_state=0).as_matrix()
    voxels = [np.round(32 * centred) + np.array([0, 0, away]) for away in (50, 300, 3000)]
    for scan in (centred, points + np.array([0, 0, 0.3]), turned, *voxels, points * [1, 1, 0], points[:20]):
        assert not on_pixel_rays(scan)


def test_a_flat_grid_proves_nothing():
    grid = np.mgrid[-20:20, -20:20, 90:91].reshape(3, -1).T.astype(float)
    assert not on_pixel_rays(grid)


@pytest.mark.parametrize("axes", [(1, 1, 1), (1, -1, -1)], ids=["opencv", "opengl"])
def test_pixels_outweigh_a_viewfinder_that_looks_from_behind(points, axes, monkeypatch):
    behind = 8 * np.array([0.0, 0, axes[2]]), np.array([0.0, -axes[1], 0])
    monkeypatch.setattr("pcdreamer.frame.estimate_poses", lambda *_: iter([behind]))
    monkeypatch.setattr("pcdreamer.frame.origin_is_clearer", lambda *_: False)
    assumed = Completer().frame(points * axes).assumed
    assert assumed.camera_from == "origin" and not assumed.camera.any()


def test_density_tells_the_camera_from_an_origin_that_sees_as_much():
    seen = scanned(as_mesh(trimesh.creation.icosphere(radius=0.3))).points
    seen = np.random.default_rng(0).permutation(seen[seen[:, 0] > 0.05])
    aside = np.array([1.2, 0, 0.4])
    assert origin_is_clearer(aside, seen) and not origin_is_clearer(-aside, seen - aside)
