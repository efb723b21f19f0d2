"""Large planes that bound a cloud."""

from dataclasses import dataclass

import numpy as np

from pcdreamer.kernels import kernel
from pcdreamer.sampling import keep_apart
from pcdreamer.surface.cells import square_to

TRIALS = 400
BAND = 0.008  # of the scan's extent: how near a trial plane its points must lie


@dataclass(frozen=True)
class Plane:
    """A floor or a wall, with the side on which things stand."""

    point: np.ndarray  # [3]
    normal: np.ndarray  # [3], of unit length
    thickness: float  # Points lower than this are the plane's own.

    @property
    def sides(self) -> np.ndarray:
        """Two unit directions [2, 3] in the plane, at right angles."""
        return square_to(self.normal)

    @property
    def around(self) -> np.ndarray:
        """16 unit directions [16, 3] in the plane, of which the second half are opposite to the first."""
        turns = np.arange(16) * np.pi / 8
        return np.stack([np.cos(turns), np.sin(turns)], 1) @ self.sides

    def facing(self, point: np.ndarray) -> "Plane":
        return self if self.heights(point) >= 0 else Plane(self.point, -self.normal, self.thickness)

    def placed(self, middle: np.ndarray, extent: float) -> "Plane":
        """The plane in a scan's coordinates, if it was found after taking off this offset and unit."""
        return Plane(middle + extent * self.point, self.normal, extent * self.thickness)

    def turned(self, turn: np.ndarray) -> "Plane":
        return Plane(self.point @ turn, self.normal @ turn, self.thickness)

    def heights(self, points: np.ndarray) -> np.ndarray:
        return points @ self.normal - self.point @ self.normal

    def holds(self, points: np.ndarray) -> np.ndarray:
        """Which points are its own."""
        return np.abs(self.heights(points)) <= self.thickness

    def clears(self, points: np.ndarray) -> np.ndarray:
        """Which points stand on it or before it."""
        return self.heights(points) > self.thickness

    def is_rimless(self, points: np.ndarray) -> bool:
        """Whether points that span about 1 show nothing beneath it. A thick plane would hide its rim."""
        beneath = np.count_nonzero(self.heights(points) < -1.5 * self.thickness)
        return bool(beneath < 0.003 * np.count_nonzero(self.holds(points)) and self.thickness < 2 * BAND)

    def share_of(self, points: np.ndarray) -> float:
        """The share of the points that lie closer to it than even a thin base would."""
        return float(np.mean(np.abs(self.heights(points)) < self.thickness / 2))

    def share_behind(self, points: np.ndarray) -> float:
        return float(np.mean(self.heights(points) < -2 * self.thickness))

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


def _drawn(points: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Random planes' anchors and normals, and how many of the points lie on, above and below each."""
    a, b, c = points[rng.integers(len(points), size=(3, TRIALS))]
    normals = np.cross(b - a, c - a)
    areas = np.linalg.norm(normals, axis=1)
    normals /= areas[:, None] + 1e-12
    above, below = _count_sides(np.ascontiguousarray(points.T), normals, (normals * a).sum(1))
    return a, normals, (len(points) - above - below) * (areas > 1e-4), above, below


@dataclass(frozen=True)
class Trials:
    """Planes through three of some points that span about 1, with their scores."""

    points: np.ndarray
    even: np.ndarray  # Area counts, not density.
    anchors: np.ndarray  # [TRIALS, 3]
    normals: np.ndarray  # [TRIALS, 3]
    scores: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, rng: np.random.Generator) -> "Trials":
        """They face the side with more points, and score their area less what lies beneath."""
        even = points[keep_apart(points, 0.025)]
        anchors, normals, own, above, below = _drawn(even, rng)
        normals[below > above] *= -1
        return cls(points, even, anchors, normals, own - 2 * np.minimum(above, below))

    @classmethod
    def filling(cls, points: np.ndarray, camera: np.ndarray, rng: np.random.Generator) -> "Trials":
        """They face a camera, and score their share of its image."""
        anchors, normals, own, _, _ = _drawn(points[:2000], rng)
        normals[((camera - anchors) * normals).sum(1) < 0] *= -1
        return cls(points, points[:2000], anchors, normals, own)

    def best(self, among: np.ndarray | bool) -> Plane | None:
        """The best of these planes, fitted anew, which faces the side with more points."""
        scores = self.scores * among
        if scores.max() < 0.1 * len(self.even):
            return None
        plane = Plane(self.anchors[scores.argmax()], self.normals[scores.argmax()], BAND)
        for _ in range(3):
            near = self.even[plane.holds(self.even)]
            middle = near.mean(0)
            normal = np.linalg.eigh((near - middle).T @ (near - middle))[1][:, 0]
            noise = 1.48 * np.median(np.abs((near - middle) @ normal))
            plane = Plane(middle, normal, float(np.clip(3.5 * noise, BAND / 4, 3 * BAND)))
        if noise > 1.2 * BAND:  # a slice through something round
            return None
        heights = plane.heights(self.points)
        flipped = np.count_nonzero(heights < -plane.thickness) > np.count_nonzero(heights > plane.thickness)
        return Plane(plane.point, -plane.normal if flipped else plane.normal, plane.thickness)
