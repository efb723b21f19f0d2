import os
from typing import NamedTuple

import numpy as np
import pytest
import torch
import trimesh
from scipy.spatial import cKDTree

import pcdreamer
from pcdreamer import DepthFrame, shapes
from pcdreamer.mesh import Mesh
from pcdreamer.render import rasterise
from pcdreamer.sampling import thin
from pcdreamer.sensor import photograph
from pcdreamer.training.targets import make_target

ALIKE = 0.005  # Two even samples of one surface lie about 0.003 apart.
Z_UP = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])  # turns points with y up


def as_mesh(*parts):
    joined = trimesh.util.concatenate(parts)
    return Mesh(np.asarray(joined.vertices, np.float32), np.asarray(joined.faces, np.int32))


def cuboid(size, centre=(0, 0, 0)):
    return trimesh.creation.box(size).apply_translation(centre)


def even_sample(shape, count, drawn):
    """Points and their normals, thinned from `drawn` random ones."""
    points, faces = trimesh.sample.sample_surface(shape, drawn, seed=0)
    rows = thin(points, count)
    return points[rows].astype(np.float32), shape.face_normals[faces[rows]].astype(np.float32)


def gaps(points, others):
    return cKDTree(others).query(points)[0]


def chamfer(a, b):
    return (gaps(a, b).mean() + gaps(b, a).mean()) / 2


class Case(NamedTuple):
    """A scan and its true surface, in the camera's frame; the object's diagonal is 1."""

    points: np.ndarray
    truth: np.ndarray
    up: np.ndarray
    image: object


def scanned(mesh, camera=(1.1, 0.9, 1.5), floor=False):
    truth = make_target(mesh, np.random.default_rng(0)).surface[:, :3]
    if floor:
        ground = cuboid((1.8, 1e-4, 1.8), (0, mesh.vertices[:, 1].min(), 0))
        mesh = as_mesh(trimesh.Trimesh(*mesh), ground)
    image = photograph(mesh, np.array(camera, np.float32), 330 if floor else 150)
    points, truth = (
        ((cloud - image.camera) @ image.axes.T).astype(float) for cloud in (image.scan().points, truth)
    )
    return Case(points, truth, image.axes[:, 1], image)


def pytest_configure(config):
    """Workers that each started a thread for every core would be slower than one alone."""
    if config.getoption("numprocesses", None):
        os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def chair_mesh():
    return shapes.generate(np.random.default_rng(11), "chair")


@pytest.fixture(scope="session")
def chair(chair_mesh):
    return scanned(chair_mesh)


@pytest.fixture(scope="session")
def completed(chair):
    return pcdreamer.complete(chair.points)


@pytest.fixture
def doubles():
    """The caller's program has made float64 PyTorch's default."""
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def shot(thing, *others, camera=(0.8, 1.2, 2.6), crop=np.s_[:, :], scale=1.0, pixels=120):
    """The thing's masked scan in a frame that also shows the others, and the true up."""
    own = as_mesh(thing)
    image = photograph(own, np.float32(camera), pixels, margin=pixels + 10)
    focal = 1 / (image.columns[1] - image.columns[0])
    centre = -focal * np.array([image.columns[0], image.rows[0, 0]])
    scene = as_mesh(thing, *others)
    local = (scene.vertices - image.camera) @ image.axes.T
    screen = np.column_stack([focal * local[:, :2] / local[:, 2:] + centre, -1 / local[:, 2]])
    inverse, face = (part[crop] for part in rasterise(np.float32(screen), scene.faces, *image.depth.shape))
    centre -= [crop[1].start or 0, crop[0].start or 0]
    frame = DepthFrame(-scale / inverse.astype(float), (focal, focal, *centre))
    return frame.scan((face >= 0) & (face < len(own.faces))), image.axes[:, 1]
