"""What silhouettes alone say: which view is of another object, and a first depth for the rest."""

import numpy as np

from pcdreamer.multiview.relative import Relative, pixel_of

RAYS = 300  # from each view
STEPS = np.linspace(-0.75, 0.75, 121)  # along each, from the origin's plane
SLACK = 0.004  # how far outside a silhouette still counts as inside
TOUCHING = 0.05  # the share of a view's surface that is taken to lie on the hull, or outside it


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
        """The law that brings a view's surface as far forward as the hull allows, and the room left.

        A surface lies behind the hull's front, and touches it wherever another view sees its outline.
        """
        view, rays = self.views[number], self.rays[number]
        gaps = self.gaps[number][chosen].max(0)
        entry = view.distance + STEPS[(gaps <= np.maximum(gaps.min(1, keepdims=True), SLACK)).argmax(1)]
        laws = np.array([(0, scale, view.likely_bend) for scale in np.geomspace(0.005, 1.1, 60)])
        needed = entry - np.array([view.depths(law)[rays] for law in laws])
        laws[:, 0] = np.quantile(needed, 1 - TOUCHING, axis=1)
        behind = laws[:, :1] - needed
        room = np.maximum(TOUCHING * behind, (TOUCHING - 1) * behind).mean(1)
        return laws[room.argmin()], float(room.min())

    def room(self) -> float:
        """How loosely the views' surfaces fit the hull. Depth that runs the wrong way fits it loosely."""
        everyone = list(range(len(self.views)))
        return sum(self.first_law(number, everyone)[1] for number in everyone)
