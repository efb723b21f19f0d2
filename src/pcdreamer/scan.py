"""The pipeline's input."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from pcdreamer.depth import DepthFrame

MIN_POINTS = 20
MAX_POINTS = 50_000_000


def floats(values: ArrayLike) -> np.ndarray:
    """Values as float64, and as NaN where an array's mask hides them."""
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(np.float64), np.nan)
    return np.asarray(values, np.float64)


@dataclass(frozen=True)
class Scan:
    """Points measured on one object, in the user's own frame and units, with what their source knew."""

    points: np.ndarray  # [N, 3] float64
    colours: np.ndarray | None = None  # [N, 3] uint8, RGB
    normals: np.ndarray | None = None  # [N, 3] float32
    camera: np.ndarray | None = None  # [3], where the sensor stood
    up: np.ndarray | None = None  # [3], the top of the sensor: a hint, since sensors tilt
    frame: DepthFrame | None = None  # the whole image that the points were cut from
    labels: np.ndarray | None = None  # [H, W], the mask that cut them, with one value for all of them
