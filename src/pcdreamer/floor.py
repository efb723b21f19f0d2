"""The floor or table that an object stands on."""

from dataclasses import dataclass, replace

import numpy as np

from pcdreamer.kernels import kernel
from pcdreamer.sampling import keep_apart
from pcdreamer.scan import MIN_POINTS

SAMPLE = 6000
TRIALS = 400
LEAST_AROUND = 200  # points, to seek a floor beside a masked object
BAND = 0.008  # of the scan's extent: how near a trial plane its points must lie
WIDEST_GAP = np.radians(175)  # in the floor around a masked object, as a wall behind it leaves
STEEPEST_HINT = np.cos(np.radians(78))  # A camera may look down this steeply at a floor.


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


def _bounding_plane(points: np.ndarray, top: np.ndarray | None, rng: np.random.Generator) -> Floor | None:
    """The largest plane with next to nothing beneath it, among points that span about 1."""
    even = points[keep_apart(points, 0.025)]  # Area counts, not density.
    a, b, c = even[rng.integers(len(even), size=(3, TRIALS))]
    normals = np.cross(b - a, c - a)
    areas = np.linalg.norm(normals, axis=1)
    normals /= areas[:, None] + 1e-12
    above, below = _count_sides(np.ascontiguousarray(even.T), normals, (normals * a).sum(1))
    scores = np.where(areas > 1e-4, len(even) - above - below - 2 * np.minimum(above, below), 0)
    if top is not None:
        scores *= np.abs(normals @ top) > STEEPEST_HINT * np.linalg.norm(top)
    if scores.max() < 0.1 * len(even):
        return None

    plane = Floor(a[scores.argmax()], normals[scores.argmax()], BAND)
    for _ in range(3):
        near = even[np.abs(plane.heights(even)) <= plane.thickness]
        middle = near.mean(0)
        normal = np.linalg.eigh((near - middle).T @ (near - middle))[1][:, 0]
        noise = 1.48 * np.median(np.abs((near - middle) @ normal))
        plane = Floor(middle, normal, float(np.clip(3.5 * noise, BAND / 4, 3 * BAND)))
    heights = plane.heights(points)
    flipped = np.count_nonzero(heights < -plane.thickness) > np.count_nonzero(heights > plane.thickness)
    return Floor(plane.point, -plane.normal if flipped else plane.normal, plane.thickness)


def _supports(plane: Floor, points: np.ndarray, side_is_known: bool) -> bool:
    """Whether something stands on the plane and the plane reaches well beyond it, unlike its own top."""
    heights = plane.heights(points)
    own, standing = points[np.abs(heights) <= plane.thickness], points[heights > plane.thickness]
    if len(standing) < MIN_POINTS or np.count_nonzero(heights < -2 * plane.thickness) > 0.2 * len(standing):
        return False
    turns = np.arange(16) * np.pi / 8
    around = np.stack([np.cos(turns), np.sin(turns)], 1) @ plane.sides
    reach, footprint = (
        np.quantile(own @ around.T, 0.995, axis=0),
        np.quantile(standing @ around.T, 0.96, axis=0),
    )
    gap, height = np.quantile(plane.heights(standing), [0.002, 0.95])
    size = np.hypot((footprint[:8] + footprint[8:]).max(), height)
    overhang = np.sort(reach - footprint) / size
    gap = (gap - plane.thickness) / size
    if side_is_known:
        hidden = np.clip(overhang[3], 0.3, 0.6)  # Seen from above, a wide top hides what it stands on.
        return bool(gap < hidden and height > 0.015 and overhang[3] > 0.1 and overhang.mean() > 0.33)
    # Here a table's top could be a floor upside down, or a door with its knob one on its side.
    return bool(gap < 0.1 and height > 0.06 and overhang[0] > 0.1 and overhang.mean() > 0.42)


def _surrounds(plane: Floor, own: np.ndarray) -> bool:
    """Whether a plane's points lie all around the origin, unlike those of a table that only hides it."""
    turns = np.sort(np.arctan2(*plane.sides @ own.T))
    return bool(np.diff(turns, append=turns[:1] + 2 * np.pi).max() < WIDEST_GAP)


def _foreground_reach(distances: np.ndarray) -> float:
    """The middle of the first wide, nearly empty shell around most of the points; inf if there is none."""
    shells = np.quantile(distances, np.arange(0.5, 0.99, 0.02))
    wide = np.flatnonzero(shells[1:] > 2 * shells[:-1])
    return float(shells[wide[0] : wide[0] + 2].mean()) if len(wide) else np.inf


def _placed(
    plane: Floor, middle: np.ndarray, extent: float, camera: np.ndarray | None, top: np.ndarray | None
) -> Floor | None:
    """A plane back in the scan's coordinates, unless it faces down or away from the camera."""
    centre = middle + extent * (plane.point @ plane.normal) * plane.normal
    floor = replace(plane, point=centre, thickness=extent * plane.thickness)
    from_beneath = camera is not None and floor.heights(camera) < 0
    return None if from_beneath or (top is not None and floor.normal @ top < 0) else floor


def find_floor(
    points: np.ndarray, camera: np.ndarray | None, top: np.ndarray | None, rng: np.random.Generator
) -> Floor | None:
    """The floor among shuffled points, if there is one. `top` points roughly up, where that is known."""
    middle = np.median(points[:SAMPLE], axis=0)
    distances = np.linalg.norm(points[:SAMPLE] - middle, axis=1)
    reach = _foreground_reach(distances)
    extent = 2 * np.quantile(distances[distances < reach], 0.95)
    points = ((points[:SAMPLE][distances < reach] - middle) / extent).clip(-100, 100)
    plane = _bounding_plane(points, top, rng)
    if plane is None or not _supports(plane, points, camera is not None or top is not None):
        return None
    return _placed(replace(plane, reach=reach), middle, extent, camera, top)


def find_support(
    points: np.ndarray, around: np.ndarray, top: np.ndarray | None, rng: np.random.Generator
) -> Floor | None:
    """The floor under an object's points, among the points `around` it. The camera is at the origin."""
    if not len(around):
        return None
    middle = np.median(points, axis=0)
    extent = 2 * np.linalg.norm(around - middle, axis=1).max()
    points, around = ((cloud - middle) / extent for cloud in (points, around))
    for _ in range(2):  # The largest plane may be a wall.
        if len(around) < LEAST_AROUND or (plane := _bounding_plane(around, top, rng)) is None:
            break
        own = np.abs(plane.heights(around)) <= plane.thickness
        if plane.heights(-middle / extent) < 0:  # With nothing else on it, its side was a guess.
            plane = replace(plane, normal=-plane.normal)
        floor = _placed(plane, middle, extent, np.zeros(3), top)
        both = np.concatenate([points, around[own]])
        if floor is not None and _surrounds(plane, around[own]) and _supports(plane, both, True):
            return floor
        around = around[~own]
    return None
