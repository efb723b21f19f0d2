"""What silhouettes alone say: which view is of another object, and a first depth for the rest."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pcdreamer.multiview.relative import Relative, pixel_of

RAYS = 300  # from each view
STEPS = np.linspace(-0.75, 0.75, 121)  # along each, from the origin's plane
SLACK = 0.004  # how far outside a silhouette still counts as inside
SCALES = np.linspace(0.01, 1.2, 60)  # the depths that a view's surface might span
FORWARD = 0.03  # what lying a unit farther back costs, against lying a unit outside a silhouette


def outside(view: Relative, points: np.ndarray) -> np.ndarray:
    """How far [N] points lie outside a view's silhouette; negative within it."""
    row, column, depth = view.camera.project(points)
    return view.outline[pixel_of(row, column, view.mask.shape)] * view.camera.width(depth)


class Hull:
    """Some rays of each view, sampled against every view's silhouette."""

    def __init__(self, views: list[Relative], rng: np.random.Generator) -> None:
        self.views, self.rays, self.gaps = views, [], []
        for view in views:
            rays = rng.integers(len(view.values), size=RAYS)
            points = view.starts[rays, None] + (view.distance + STEPS)[:, None] * view.steps[rays, None]
            gaps = np.zeros((len(views), RAYS, len(STEPS)), np.float32)
            for number, other in enumerate(views):
                if other is not view:
                    gaps[number] = outside(other, points.reshape(-1, 3)).reshape(RAYS, -1)
            self.rays.append(rays)
            self.gaps.append(gaps)

    def strife(self, chosen: list[int]) -> float:
        """By how much, on average, the chosen views' rays miss the hull of those views."""
        misses = [self.gaps[view][chosen].max(0).min(1) for view in chosen]
        return float(np.mean((np.array(misses) - SLACK).clip(0, 0.05)))

    def agreeing(self) -> list[int]:
        """All the views, or all but one if that one causes most of the strife."""
        everyone = list(range(len(self.views)))
        if len(everyone) < 4:
            return everyone
        rest = min(([view for view in everyone if view != odd] for odd in everyone), key=self.strife)
        return rest if self.strife(rest) < 0.3 * self.strife(everyone) - 1e-4 else everyone

    def first_law(self, number: int, chosen: list[int]) -> tuple[np.ndarray, float]:
        """The law that brings a view's surface as far forward as the hull allows, and its cost.

        A surface lies behind the hull's front, and touches it wherever another view sees its outline.
        """
        view, rays = self.views[number], self.rays[number]
        costs = (self.gaps[number][chosen] - SLACK).clip(0, 0.02).sum(0) + FORWARD * STEPS
        costs = np.pad(costs, ((0, 0), (len(STEPS), len(STEPS))), constant_values=0.02 * len(chosen))
        windows = sliding_window_view(costs, len(STEPS), axis=1)
        middle, pitch, reach = view.distance, STEPS[1] - STEPS[0], len(STEPS)
        for _ in range(1 + view.camera.pinhole):  # In perspective, the bend follows from the middle.
            laws = np.array([(0, scale, view.bend_at(middle)) for scale in SCALES])
            steps = [np.rint(view.depths(law)[rays] / pitch).clip(-reach, reach).astype(int) for law in laws]
            totals = np.array([windows[np.arange(RAYS), reach + step].mean(0) for step in steps])
            best, place = np.unravel_index(totals.argmin(), totals.shape)
            middle = view.distance + STEPS[place]
        return np.array([middle, SCALES[best], view.bend_at(middle)]), float(totals.min())

    def room(self) -> float:
        """How loosely the views' surfaces fit the hull. Depth that runs the wrong way fits it loosely."""
        everyone = list(range(len(self.views)))
        return sum(self.first_law(number, everyone)[1] for number in everyone)
