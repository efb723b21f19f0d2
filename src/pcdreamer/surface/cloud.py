"""An object's points in the frame of its box, where normals and meshes are worked out."""

from typing import NamedTuple

import numpy as np

from pcdreamer.sampling import keep_apart
from pcdreamer.surface.cells import spacing_of
from pcdreamer.surface.hints import Sight
from pcdreamer.surface.normals import fit_planes

DENSE = 30_000  # Larger clouds are thinned,
APART = 0.004  # until their points lie this far apart.
FINEST = 0.003  # the least spacing: finer detail is taken for noise


class Cloud(NamedTuple):
    """Points that are centred and have a diagonal of 1."""

    points: np.ndarray  # [N, 3] float32
    normals: np.ndarray  # [N, 3] float32, outward, though some are wrong
    areas: np.ndarray  # [N] float32, the surface that each stands for
    facing: np.ndarray  # [N, 3] float32, of unit length; where observed, the way that they were seen from
    observed: np.ndarray  # [N] bool
    spacing: float  # where most of the points are
    sight: Sight

    @classmethod
    def of(cls, points: np.ndarray, facing: np.ndarray, observed: np.ndarray, camera: np.ndarray) -> "Cloud":
        if len(points) > DENSE:
            rows = keep_apart(points, APART)
            points, facing, observed = points[rows], facing[rows], observed[rows]
        spacing = max(spacing_of(points), FINEST)
        sight = Sight(points, facing, camera, spacing)
        facing = sight.hints(points, facing)
        return cls(points, *fit_planes(points, facing, spacing, thin=False), facing, observed, spacing, sight)

    def normals_of(self, points: np.ndarray, facing: np.ndarray) -> np.ndarray:
        """For other points [M, 3] in this frame, which may be many and lie anywhere."""
        return fit_planes(points, self.sight.hints(points, facing), self.spacing, thin=True)[0]
