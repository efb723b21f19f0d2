"""Scans and true surfaces of a mesh that has y up, a centred box and a diagonal of 1."""

import hashlib

import numpy as np
from numpy.random import Generator

from pcdreamer.datasets.items import Y_UP, Pair
from pcdreamer.errors import InputError
from pcdreamer.mesh import Mesh
from pcdreamer.sensor import depth_scan, photograph
from pcdreamer.training.targets import make_target

COMPLETE_POINTS = 16_384
PAPER_POINTS = 2048
PAPER_CAMERA = np.array([0, 0, 1.5], np.float32)
FEWEST_POINTS = 100


def rng_for(*words: object) -> Generator:
    """Random numbers that depend on the words alone."""
    return np.random.default_rng(list(hashlib.sha256(ascii(words).encode()).digest()))


def outer_surface(mesh: Mesh, rng: Generator) -> np.ndarray:
    """Uniform points [COMPLETE_POINTS, 3] without the inner parts, which no scan can show."""
    parts: list[np.ndarray] = []
    while sum(map(len, parts)) < COMPLETE_POINTS:
        points = make_target(mesh, rng).surface[:, :3]
        repeats = (points[1:] == points[0]).all(1)  # A target starts over when it runs out of outer points.
        parts.append(points[: repeats.argmax() + 1] if repeats.any() else points)
    return np.concatenate(parts)[:COMPLETE_POINTS]


def default_pair(mesh: Mesh, rng: Generator) -> Pair:
    """One clean depth image from a random place, and the outer surface."""
    for _ in range(10):
        scan = depth_scan(mesh, rng, faulty=False)
        if len(scan.points) >= FEWEST_POINTS:
            return Pair(rng.permutation(scan.points), outer_surface(mesh, rng), scan.camera, Y_UP)
    raise InputError("it is too thin to be scanned")


def paper_pair(mesh: Mesh, rng: Generator) -> Pair:
    """2,048 points of one depth image from +z, and uniform points on the whole surface."""
    for pixels in (128, 256, 512, 1024):
        points = photograph(mesh, PAPER_CAMERA, pixels).scan().points
        if len(points) >= 2 * PAPER_POINTS:
            break
    if len(points) < FEWEST_POINTS:
        raise InputError("it is too thin to be scanned from +z")
    partial = points[np.resize(rng.permutation(len(points)), PAPER_POINTS)]
    return Pair(partial, rng.permutation(mesh.sample(COMPLETE_POINTS, rng)[0]), PAPER_CAMERA, Y_UP)


RECIPES = {"default": default_pair, "paper": paper_pair}
