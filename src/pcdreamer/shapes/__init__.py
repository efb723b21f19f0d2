"""An endless supply of made-up but plausible objects to train on."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..mesh import Mesh
from . import chairs
from .dice import Dice
from .kit import Part

MAX_TRIANGLES = 5000


class Family(NamedTuple):
    """A kind of object: how to build one, and how often to draw it relative to the others."""

    build: Callable[[Dice], Part]
    weight: float


_WEIGHTS: dict[Callable[[Dice], Part], float] = {
    chairs.chair: 7,
    chairs.office_chair: 2.5,
    chairs.shell_chair: 2.5,
    chairs.cantilever_chair: 1,
    chairs.stool: 1.5,
    chairs.bench: 1.5,
}
FAMILIES = {build.__name__: Family(build, weight) for build, weight in _WEIGHTS.items()}
_NAMES = list(FAMILIES)
_THRESHOLDS = np.cumsum([family.weight for family in FAMILIES.values()])


def generate(rng: np.random.Generator, family: str | None = None) -> Mesh:
    """One random object of the named family, or of a family drawn by weight.

    It stands upright along Y, faces +Z and has its mirror plane, if any, across X. Its bounding box is
    centred and has a diagonal of 1. It is made of closed solids, which may run into one another.
    """
    dice = Dice(rng)
    if family is None:
        family = _NAMES[_THRESHOLDS.searchsorted(dice(0, _THRESHOLDS[-1]))]
    elif family not in FAMILIES:
        raise ValueError(f"unknown shape family {family!r}; choose from {', '.join(FAMILIES)}")
    part = FAMILIES[family].build(dice)
    while len(part.faces) > MAX_TRIANGLES:
        part = FAMILIES[family].build(dice)
    coordinates = part.vertices.T.copy()  # Rows reduce much faster than columns.
    low, high = coordinates.min(1), coordinates.max(1)
    vertices = (part.vertices - (low + high) / 2) / np.linalg.norm(high - low)
    return Mesh(vertices.astype(np.float32), part.faces.astype(np.int32))
