"""An object's points in the frame of its box, where normals and meshes are worked out."""

from dataclasses import dataclass

import numpy as np

from pcdreamer.sampling import keep_apart
from pcdreamer.surface.cells import spacing_of

FINEST = 0.003  # Detail below this share of the diagonal is taken for noise.


@dataclass(frozen=True)
class Cloud:
    """Evenly spread points, centred, with a diagonal of 1. The observed rows come first."""

    points: np.ndarray  # [N, 3] float32
    normals: np.ndarray  # [N, 3] float32, outward, though some are wrong
    facing: np.ndarray  # [N, 3] float32, towards the camera where observed
    observed: np.ndarray  # [N] bool
    spacing: float

    def thinned(self, radius: float) -> "Cloud":
        """With no two points nearer than `radius`."""
        rows = keep_apart(self.points, radius)
        points = self.points[rows]
        return Cloud(points, self.normals[rows], self.facing[rows], self.observed[rows], spacing(points))


def spacing(points: np.ndarray) -> float:
    """How far apart points [N, 3] lie, or FINEST if they lie closer."""
    return max(
        spacing_of(points[keep_apart(points, 0.7 * FINEST)] if len(points) > 60_000 else points), FINEST
    )
