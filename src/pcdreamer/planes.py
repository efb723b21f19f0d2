"""Large planes that bound a cloud."""

from dataclasses import dataclass

import numpy as np

from pcdreamer.kernels import kernel
from pcdreamer.sampling import keep_apart

TRIALS = 400
BAND = 0.008  # of the scan's extent: how near a trial plane its points must lie


@dataclass(frozen=True)
class Floor:
    """A plane in the scan's own coordinates."""

    point: np.ndarray  # [3]
    normal: np.ndarray  # [3], of unit length, upward
    thickness: float  # Points lower than this are the floor's own.
    reach: float = np.inf  # Points farther than this from `point` are background.

    @property
    def sides(self) -> np.ndarray:
        """Two unit directions [2, 3] in the plane, at right angles."""
        return np.linalg.svd(self.normal[None])[2][1:]

    def heights(self, points: np.ndarray) -> np.ndarray:
        return points @ self.normal - self.point @ self.normal

    def clears(self, points: np.ndarray) -> np.ndarray:
        """Which points stand on the floor."""
        above = self.heights(points) > self.thickness
        if np.isfinite(self.reach):
            above[above] = np.linalg.norm(points[above] - self.point, axis=1) < self.reach
        return above

    def share_of(self, points: np.ndarray) -> float:
        """The share of the points that lie closer to it than even a thin base would."""
        return float(np.mean(np.abs(self.heights(points)) < self.thickness / 2))

    def raise_onto(self, points: np.ndarray) -> np.ndarray:
        return points - self.heights(points).clip(max=0)[:, None] * self.normal


@kernel()
def _count_sides(points: np.ndarray, normals: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """How many of points [3, N] lie above and below each plane's band; [2, P]."""
    counts = np.empty((2, len(normals)), np.int64)
    for plane in range(len(normals)):
        x, y, z, above, below = normals[plane, 0], normals[plane, 1], normals[plane, 2], 0, 0
        for row in range(points.shape[1]):
            height = x * points[0, row] + y * points[1, row] + z * points[2, row] - offsets[plane]
            above += height > BAND
            below += height < -BAND
        counts[0, plane], counts[1, plane] = above, below
    return counts


@dataclass(frozen=True)
class Trials:
    """Planes through three of some points that span about 1, scored by their area less what lies beneath."""

    points: np.ndarray
    even: np.ndarray  # Area counts, not density.
    anchors: np.ndarray  # [TRIALS, 3]
    normals: np.ndarray  # [TRIALS, 3], towards the side with more points
    scores: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, rng: np.random.Generator) -> "Trials":
        even = points[keep_apart(points, 0.025)]
        a, b, c = even[rng.integers(len(even), size=(3, TRIALS))]
        normals = np.cross(b - a, c - a)
        areas = np.linalg.norm(normals, axis=1)
        normals /= areas[:, None] + 1e-12
        above, below = _count_sides(np.ascontiguousarray(even.T), normals, (normals * a).sum(1))
        scores = np.where(areas > 1e-4, len(even) - above - below - 2 * np.minimum(above, below), 0)
        return cls(points, even, a, np.where((below > above)[:, None], -normals, normals), scores)

    def best(self, among: np.ndarray | bool) -> Floor | None:
        """The largest of these planes with next to nothing beneath it, fitted anew."""
        scores = self.scores * among
        if scores.max() < 0.1 * len(self.even):
            return None
        plane = Floor(self.anchors[scores.argmax()], self.normals[scores.argmax()], BAND)
        for _ in range(3):
            near = self.even[np.abs(plane.heights(self.even)) <= plane.thickness]
            middle = near.mean(0)
            normal = np.linalg.eigh((near - middle).T @ (near - middle))[1][:, 0]
            noise = 1.48 * np.median(np.abs((near - middle) @ normal))
            plane = Floor(middle, normal, float(np.clip(3.5 * noise, BAND / 4, 3 * BAND)))
        if noise > 1.2 * BAND:  # a slice through something round
            return None
        heights = plane.heights(self.points)
        flipped = np.count_nonzero(heights < -plane.thickness) > np.count_nonzero(heights > plane.thickness)
        return Floor(plane.point, -plane.normal if flipped else plane.normal, plane.thickness)
