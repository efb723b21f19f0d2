"""What the rest of a depth frame tells of a masked object: what it stands on, and where it is hidden."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pcdreamer.depth import DepthFrame
from pcdreamer.floor import find_support
from pcdreamer.planes import Plane
from pcdreamer.tree import Tree

RAYS = 6000  # in the search for the floor
# Lengths are in units of the scan's size.
NEARBY = 1.3  # The floor is sought within this of the scan's middle.
OWN = 0.03  # Nearer than this to the scan, a point is the object's.
STEPS = np.array([0.015, 0.03, 0.05])  # beyond the outline, beside which sensors often measure nothing
IN_FRONT = 0.05  # What is measured this much nearer hides the object.
PILED = 0.2  # More of what shows beside an object than this is above the floor, if it lies on something.
STRIP = 24  # points by each plane that touches the outline
HIDDEN, OPEN = 12.0, -9.0  # what a whole strip adds to a cut's logit, enough to overrule a sure network


@dataclass(frozen=True)
class Surroundings:
    frame: DepthFrame
    points: np.ndarray  # [N, 3], a random sample of the object's

    @cached_property
    def size(self) -> float:
        return float(np.linalg.norm(np.ptp(np.quantile(self.points, [0.02, 0.98], axis=0), axis=0))) + 1e-300

    def floor(self, top: np.ndarray, tilts: bool, rng: np.random.Generator) -> Plane | None:
        middle = np.median(self.points, axis=0)
        around = self.frame.within(middle, NEARBY * self.size, RAYS, rng)
        return find_support(self.points, self._apart(around), top, tilts, rng)

    def is_clear(self, floor: Plane) -> bool:
        """Whether what shows just beside the object is the floor, and not a pile that it may lie on."""
        middle = np.median(self.points, axis=0)
        beside = self.frame.on_rays(middle + 1.4 * (self.points - middle))[0]
        beside = self._apart(beside[np.isfinite(beside[:, 2])])
        return bool(np.count_nonzero(floor.clears(beside)) <= PILED * len(beside))

    def _apart(self, points: np.ndarray) -> np.ndarray:
        return points[np.isinf(Tree.of(self.points).nearest(points, reach=OWN * self.size)[0][:, 0])]

    def cut_evidence(self, normals: np.ndarray, floor: Plane | None) -> np.ndarray:
        """Logits [D] for planes [D, 3] through the camera that touch the scan, by what lies just beyond each.

        Something nearer or the image's border speaks for a cut, and the floor or the background against it.
        """
        depths = -normals @ self.points.T
        depths[depths < -1e-3 * self.size] = self.size  # strays, which the planes pass by
        strip = np.argpartition(depths, min(STRIP, depths.shape[1]) - 1, axis=1)[:, :STRIP]
        steps = STEPS[:, None, None] * self.size + np.take_along_axis(depths, strip, 1)
        places = self.points[strip] + steps[..., None] * normals[:, None]

        measured, outside = self.frame.on_rays(places)
        hidden = measured[..., 2] < places[..., 2] - IN_FRONT * self.size
        if floor is not None:
            hidden &= floor.heights(measured) > floor.thickness + OWN * self.size
        votes = np.where(hidden, HIDDEN, OPEN * np.isfinite(measured[..., 2]))
        sides = np.unique(outside[0])
        if not np.isin(-sides[sides > 0], sides).any():  # Else the image may just be cropped to the object.
            votes[outside != 0] = HIDDEN
        return np.take_along_axis(votes, (votes != 0).argmax(0)[None], 0)[0].mean(1)
