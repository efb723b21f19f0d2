"""From a mesh to a target, a volume and views, and back to the same surface."""

import numpy as np
import pytest
import torch
import trimesh
from conftest import as_mesh, cuboid, gaps

from pcdreamer import volume
from pcdreamer.mesh import Mesh
from pcdreamer.render import rasterise
from pcdreamer.training.targets import BAND, STEPS_PER_VOXEL, make_target, squared_distances
from pcdreamer.views import DISTANCE, Views


def test_the_nearer_triangle_wins_and_depth_is_interpolated():
    screen = np.array([[0, 0, 1], [8, 0, 9], [0, 8, 1], [0, 0, 3], [0, 8, 3], [8, 0, 3]], np.float32)
    depth, face = rasterise(screen, np.array([[0, 1, 2], [3, 4, 5]], np.int32), 6, 10)
    assert depth[1, :5].tolist() == [1, 2, 3, 3, 3]
    assert face[1, [0, 4, 9]].tolist() == [0, 1, -1] and np.isinf(depth[1, 9])


def test_distances_match_trimesh():
    triangles = np.random.default_rng(0).uniform(10, 50, (4, 3, 3)).astype(np.float32)
    voxels = np.mgrid[:64:2, :64:2, :64].reshape(3, -1).T
    closest = [trimesh.triangles.closest_point(np.tile(t, (len(voxels), 1, 1)), voxels) for t in triangles]
    expected = np.linalg.norm(np.array(closest) - voxels, axis=2).min(0)
    found = np.sqrt(squared_distances(triangles))[tuple(voxels.T)]
    assert np.allclose(found[expected < BAND], expected[expected < BAND], atol=1e-3)
    assert (found[expected >= BAND] > BAND - 1e-3).all()


def test_the_true_surface_faces_outward_and_leaves_out_inner_parts():
    surface = make_target(
        as_mesh(cuboid((0.6, 0.6, 0.5)), cuboid((0.3,) * 3)), np.random.default_rng(0)
    ).surface
    assert np.abs(surface[:, :3]).max(1).min() > 0.24
    assert ((surface[:, :3] * surface[:, 3:]).sum(1) > 0).mean() > 0.97


def test_views_of_a_ball_give_its_depth_points_and_normals():
    ball = as_mesh(trimesh.creation.icosphere(4, 0.3))
    views = Views.of_mesh(ball, np.full(len(ball.faces), 0.5, np.float32), 64)
    assert len(views.depth) == 14
    assert np.allclose(views.depth.min((1, 2)), DISTANCE - 0.3, atol=2e-3)
    points, normals, trust = np.split(views.back_project(), [3, 6], axis=1)
    assert np.allclose(np.linalg.norm(points, axis=1), 0.3, atol=1e-3)
    assert np.median((normals * points).sum(1) / 0.3) > 0.99 and (trust == 0.5).all()


def test_a_view_has_x_to_the_right_and_y_up():
    views = Views.of_mesh(as_mesh(cuboid((0.1,) * 3, (0.3, 0.3, 0))), np.ones(12, np.float32), 32)
    (front,) = np.flatnonzero(views.axes[:, 2, 2] < -0.99)
    rows, columns = np.nonzero(np.isfinite(views.depth[front]))
    assert rows.max() < 16 <= columns.min()


OPEN_TUBE = trimesh.creation.cylinder(0.3, 0.5)
SHAPES = {
    "box": as_mesh(cuboid((0.8, 0.5, 0.3))),
    "sheet": as_mesh(
        trimesh.Trimesh(OPEN_TUBE.vertices, OPEN_TUBE.faces[np.abs(OPEN_TUBE.face_normals[:, 2]) < 0.5])
    ),
    "thin legs": as_mesh(
        cuboid((0.6, 0.02, 0.6), (0, 0.24, 0)),
        *(cuboid((0.008, 0.5, 0.008), (x, 0, z)) for x in (-0.27, 0.27) for z in (-0.27, 0.27)),
    ),
}


@pytest.mark.parametrize("name", SHAPES)
def test_a_surface_survives_the_grid_and_the_views(name):
    rng = np.random.default_rng(0)
    target = make_target(SHAPES[name], rng)
    logits = (volume.GROWTH - torch.from_numpy(target.distance) / STEPS_PER_VOXEL) / volume.SOFTNESS
    mesh, trust = volume.to_mesh(
        volume.closed(logits[None])[0], volume.padded_half(torch.from_numpy(target.size))
    )
    points, truth = (
        Views.of_mesh(mesh, trust.numpy(), 128).back_project()[:, :3],
        SHAPES[name].sample(200_000, rng)[0],
    )
    assert gaps(points, truth).mean() < 0.003
    assert gaps(truth[::50], points).max() < 0.02


def test_an_empty_volume_gives_empty_views():
    mesh, trust = volume.to_mesh(torch.full([volume.SIDE] * 3, -5.0), torch.ones(3))
    assert isinstance(mesh, Mesh) and Views.of_mesh(mesh, trust.numpy(), 16).back_project().shape == (0, 7)
