"""An object's points in the frame of its box, where normals and meshes are worked out."""

from typing import NamedTuple

import numpy as np

from pcdreamer.sampling import keep_apart
from pcdreamer.surface.cells import spacing_of
from pcdreamer.surface.normals import fit_planes, hints_for

DENSE = 30_000  # Larger clouds are thinned,
APART = 0.004  # until their points lie this far apart.
FINEST = 0.003  # the least spacing: finer detail is taken for noise


class Cloud(NamedTuple):
    """Points that are centred and have a diagonal of 1."""

    points: np.ndarray  # [N, 3] float32
    normals: np.ndarray  # [N, 3] float32, outward, though some are wrong
    areas: np.ndarray  # [N] float32, the surface that each stands for
    facing: np.ndarray  # [N, 3] float32, of unit length; towards the camera where observed
    observed: np.ndarray  # [N] bool
    spacing: float  # where most of the points are

    @classmethod
    def of(cls, points: np.ndarray, facing: np.ndarray, observed: np.ndarray) -> "Cloud":
        if len(points) > DENSE:
            rows = keep_apart(points, APART)
            points, facing, observed = points[rows], facing[rows], observed[rows]
        spacing = max(spacing_of(points), FINEST)
        facing = hints_for(points, facing, spacing)
        return cls(points, *fit_planes(points, facing, spacing, thin=False), facing, observed, spacing)
