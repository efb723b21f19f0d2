"""The pipeline's input."""

from dataclasses import dataclass

import numpy as np

MAX_POINTS = 50_000_000


@dataclass(frozen=True)
class Scan:
    """Points measured on one object, in the user's own frame and units."""

    points: np.ndarray  # [N, 3] float64
