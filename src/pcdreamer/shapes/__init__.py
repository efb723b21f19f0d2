"""An endless supply of made-up but plausible objects to train on."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..mesh import Mesh
from . import (
    appliances,
    chairs,
    containers,
    freeform,
    hardware,
    lamps,
    storage,
    tables,
    tableware,
    upholstery,
    vehicles,
)
from .dice import Dice
from .kit import Part

MAX_TRIANGLES = 5000


class Family(NamedTuple):
    """A kind of object: how to build one, and how often to draw it relative to the others."""

    build: Callable[[Dice], Part]
    weight: float


# The weights are percentages.
_WEIGHTS: dict[Callable[[Dice], Part], float] = {
    chairs.chair: 6,
    chairs.office_chair: 2.5,
    chairs.shell_chair: 2,
    chairs.cantilever_chair: 1,
    chairs.folding_chair: 0.5,
    chairs.garden_chair: 0.5,
    chairs.stool: 1.3,
    chairs.bench: 1.2,
    tables.table: 6,
    tables.round_table: 2.3,
    tables.desk: 1.9,
    tables.picnic_table: 0.3,
    upholstery.sofa: 4.5,
    upholstery.armchair: 2.5,
    upholstery.bed: 2,
    storage.cabinet: 4,
    storage.shelves: 1.5,
    lamps.table_lamp: 1.8,
    lamps.floor_lamp: 1.2,
    lamps.desk_lamp: 1,
    lamps.pendant_lamp: 1,
    tableware.bowl: 2,
    tableware.dish: 0.7,
    tableware.mug: 2.3,
    tableware.glass: 1,
    tableware.pan: 1.2,
    tableware.jug: 1.2,
    tableware.vase: 1.4,
    containers.bottle: 2.6,
    containers.can: 1.8,
    containers.carton: 1.8,
    containers.crate: 1.2,
    containers.waste_bin: 2,
    containers.wheelie_bin: 0.8,
    containers.bucket: 0.6,
    containers.planter: 1.4,
    appliances.monitor: 1.7,
    appliances.laptop: 1,
    appliances.white_goods: 1.8,
    appliances.printer: 0.7,
    appliances.speaker: 0.7,
    appliances.camera: 0.6,
    appliances.fan: 0.5,
    appliances.toilet: 0.9,
    appliances.basin: 0.9,
    appliances.sign: 1.2,
    vehicles.car: 3.7,
    vehicles.truck: 1.1,
    vehicles.aeroplane: 3,
    vehicles.boat: 2,
    vehicles.two_wheeler: 1.4,
    vehicles.cart: 0.8,
    hardware.hand_tool: 2.5,
    hardware.drill: 0.8,
    hardware.machine_part: 2.7,
    freeform.animal: 1.7,
    freeform.figure: 1.1,
    freeform.assembly: 2.2,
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
