"""Training batches, simulated as they are needed. A shape depends only on the seed, step and place."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import Dataset

from pcdreamer import shapes
from pcdreamer.errors import InputError
from pcdreamer.io import MESH_SUFFIXES, read_mesh
from pcdreamer.mesh import Mesh
from pcdreamer.nets.dreamer import POINTS
from pcdreamer.sensor import SimulatedScan, depth_scan, log_uniform, random_camera
from pcdreamer.training.config import TrainConfig
from pcdreamer.training.handling import handled
from pcdreamer.training.targets import make_target


class Batch(NamedTuple):
    """S shapes and B scans, in the shapes' own frames. Each shape's scans stand together."""

    size: Tensor  # [S, 3]
    distance: Tensor  # [S, SIDE, SIDE, SIDE]
    surface: Tensor  # [S, SURFACE_POINTS, 6]
    points: Tensor  # [B, POINTS, 3], shuffled, repeated where there are fewer
    stray: Tensor  # [B, POINTS]
    camera: Tensor  # [B, 3], the true one
    cut: Tensor  # [B, 3], the normal of the plane beyond which all was hidden, or zero
    told_camera: Tensor  # [B, 3], sometimes wrong, as an estimate would be
    told_up: Tensor  # [B, 3]
    seed: Tensor  # [B] int64, of whatever the losses draw for each scan


def read_meshes(listed: Sequence[tuple[Path, str]]) -> tuple[list[Mesh], np.ndarray]:
    """The usable ones of meshes (path, category), and the chance of drawing each.

    Categories are drawn by the square root of their size, so that small ones are not drowned.
    """
    meshes, categories = [], []
    for path, category in listed:
        try:
            meshes.append(read_mesh(path))
        except InputError as error:
            print(f"skipped {error}", file=sys.stderr)
        else:
            categories.append(category)
    if not meshes:
        raise InputError(f"there is no usable mesh to train on ({', '.join(MESH_SUFFIXES)})")
    sizes = Counter(categories)
    weights = np.array([sizes[category] ** -0.5 for category in categories])
    return meshes, weights / weights.sum()


def vary(mesh: Mesh, rng: Generator) -> Mesh:
    """A plausible relative of a mesh, centred and with a diagonal of 1. Its symmetries survive."""
    low, high = mesh.vertices.min(0), mesh.vertices.max(0)
    half = np.maximum(high - low, 1e-6) / 2
    unit = (mesh.vertices - (low + high) / 2) / half
    stretch = np.exp(rng.normal(0, 0.15, 3)) * rng.choice([-1, 1], 3) ** [1, 0, 1]
    may_be_round = abs(half[0] / half[2] - 1) < 0.1
    if may_be_round and rng.random() < 0.85:
        stretch[2] = stretch[0]
    if rng.random() < 0.4:  # Longer legs, a lower back, a shorter neck.
        unit[:, 1] += rng.uniform(-0.3, 0.3) * (1 - unit[:, 1] ** 2)
    if rng.random() < 0.3 and not may_be_round:  # Thicker or thinner arms and walls.
        unit[:, ::2] *= 1 + rng.uniform(-0.25, 0.4) * (1 - unit[:, ::2] ** 2)
    if rng.random() < 0.1:
        unit[:, ::2] *= 1 + rng.uniform(-0.2, 0.2) * unit[:, 1:2]
    vertices = unit * (half * stretch)
    if rng.random() < 0.05:  # Lying on a side, or upside down.
        vertices = vertices[:, rng.permutation(3)] * rng.choice([-1, 1], 3)
    low, high = vertices.min(0), vertices.max(0)
    vertices = (vertices - (low + high) / 2) / np.linalg.norm(high - low)
    return Mesh(np.ascontiguousarray(vertices, np.float32), mesh.faces)


def _crop(surface: np.ndarray, rng: Generator) -> SimulatedScan:
    """A whole cloud, often with the part nearest to some far point cut away."""
    camera = random_camera(rng)
    order = np.argsort(-np.linalg.norm(surface + camera / np.linalg.norm(camera), axis=1))
    points = surface[order[: int(len(order) * rng.uniform(0.25, 1.4))]]
    return SimulatedScan(points, np.zeros(len(points), bool), camera, np.array([0, 1, 0], np.float32))


def any_scan(mesh: Mesh, surface: np.ndarray, rng: Generator) -> SimulatedScan:
    """A scan of one of the kinds that users bring, with POINTS shuffled rows."""
    kind, faulty = rng.random(), rng.random() < 0.75
    views = 0 if kind < 0.08 else int(log_uniform(rng, 2, 9)) if kind < 0.18 else 1
    scans = [depth_scan(mesh, rng, faulty=faulty) for _ in range(views)]
    if sum(np.count_nonzero(~scan.stray) for scan in scans) < 30:
        scans = [_crop(surface, rng)]
    points, stray = np.concatenate([s.points for s in scans]), np.concatenate([s.stray for s in scans])
    scan, chance = handled(scans[0]._replace(points=points, stray=stray), rng), rng.random()
    points, stray = scan.points, scan.stray
    count = log_uniform(rng, 50, 500) if chance < 0.02 else rng.uniform(500, 4000) if chance < 0.3 else POINTS
    rows = np.resize(rng.permutation(len(points))[: int(count)], POINTS)
    cut = (scans[0].cut * (len(scans) == 1)).astype(np.float32)
    return scan._replace(points=points.take(rows, axis=0).astype(np.float32), stray=stray[rows], cut=cut)


def _told(scan: SimulatedScan, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """The camera and the image's top as the networks get to know them."""
    camera, up = scan.camera, scan.up + rng.normal(0, 0.08, 3)
    if rng.random() < 0.15:
        camera = (camera + rng.normal(0, 0.12, 3) * np.linalg.norm(camera)) * log_uniform(rng, 0.8, 1.5)
        up = rng.normal(size=3)
    elif rng.random() < 0.08:
        up = rng.normal(size=3)
    return camera.astype(np.float32), up.astype(np.float32)


class Batches(Dataset[Batch]):
    def __init__(
        self, meshes: Sequence[tuple[Path, str]], config: TrainConfig, places: slice = slice(None)
    ) -> None:
        """Of each whole batch, this process makes the shapes at `places`."""
        self.meshes, self.chances = read_meshes(meshes)
        self.config, self.places = config, places

    def __getitem__(self, step: int) -> Batch:
        targets, scans = [], []
        for place in range(self.config.shapes)[self.places]:
            rng = np.random.default_rng([self.config.seed, step, place])
            drawn = self.meshes[rng.choice(len(self.meshes), p=self.chances)]
            mesh = vary(shapes.generate(rng) if rng.random() < self.config.generated else drawn, rng)
            targets.append(make_target(mesh, rng))
            for _ in range(self.config.scans):
                scan = any_scan(mesh, targets[-1].surface[:, :3], rng)
                scans.append(
                    (scan.points, scan.stray, scan.camera, scan.cut, *_told(scan, rng), rng.integers(2**62))
                )
        columns = [*zip(*targets, strict=True), *zip(*scans, strict=True)]
        return Batch(*(torch.from_numpy(np.stack(column)) for column in columns))
