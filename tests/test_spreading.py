import numpy as np
import pytest
import trimesh
from conftest import cuboid, even_sample, gaps

from pcdreamer.spreading import spread_out


@pytest.mark.parametrize("size", [(0.6, 0.5, 0.6), (0.7, 0.02, 0.7)], ids=["box", "board"])
def test_spreading_closes_gaps_and_keeps_to_faces_and_edges(size):
    box = cuboid(size)
    points, normals = even_sample(box, 16_384, 49_152)
    spread = spread_out(points[:0], points, normals)
    surface = trimesh.sample.sample_surface(box, 30_000, seed=1)[0]
    before, after = (np.quantile(gaps(surface, cloud), 0.999) for cloud in (points, spread))
    beyond = (np.abs(spread) - box.extents / 2).max(1)
    assert after < 0.85 * before
    assert beyond.min() > -1e-6 and (beyond > 0.001).mean() < 0.02


def test_few_points_stay_on_a_ball():
    points, normals = even_sample(trimesh.creation.icosphere(5, 0.3), 100, 300)
    radii = np.linalg.norm(spread_out(points[:30], points[30:], normals[30:]), axis=1)
    assert np.abs(radii - 0.3).max() < 3e-4


def test_a_new_point_makes_room_for_fixed_ones():
    grid = np.mgrid[0:5, 0:5, 0:1].reshape(3, -1).T.astype(np.float32) / 100
    middle, up = grid[12:13], np.float32([[0, 0, 1]])
    slid = spread_out(np.delete(grid, 12, 0), middle + np.float32([0.004, 0, 0]), up)
    assert np.abs(slid - middle).max() < 0.002
