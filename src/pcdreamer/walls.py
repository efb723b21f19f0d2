"""The walls behind an object that stands on a floor."""

import numpy as np

from pcdreamer.extent import IMAGE_TOP, Placing
from pcdreamer.planes import Plane, Trials
from pcdreamer.scan import MIN_POINTS

MOST = 3
SAMPLE = 3000
UPRIGHT, ROUGHLY_UPRIGHT = np.sin(np.radians([4, 8]))  # of a wall on its floor, and of its trial planes
# Lengths are in units of the scan's extent.
SKIRTING = 0.008  # So much goes with a wall, however smooth it is.
FOOT = 0.08  # the strip of floor along a wall,
SPANNED = 0.85  # of whose length the wall has at least this share
BEHIND = 0.01  # With more of the points behind it, a plane is the side of something.
BEYOND_DOORS = 0.1  # So much of a whole image's floor may show behind a wall.


def _ends_floor(wall: Plane, floor: Plane, ground: np.ndarray, points: np.ndarray) -> bool:
    """Whether nothing lies behind a wall, and it goes on as far as the floor does."""
    own, foot = points[wall.holds(points)], ground[wall.heights(ground) < FOOT]
    if max(wall.share_behind(ground), wall.share_behind(points)) > BEHIND or len(foot) < MIN_POINTS:
        return False
    along = np.cross(wall.normal, floor.normal)
    length, needed = (np.ptp(np.quantile(part @ along, [0.005, 0.995])) for part in (own, foot))
    return bool(length > SPANNED * needed)


def find_walls(
    floor: Plane, ground: np.ndarray, points: np.ndarray, image: Placing | None, rng: np.random.Generator
) -> tuple[Plane, ...]:
    """The walls among shuffled points above a floor, whose own points are the `ground`.

    In a whole `image`, a wall also gives itself away by reaching the top.
    """
    walls: tuple[Plane, ...] = ()
    inside = ground.mean(0)
    while len(walls) < MOST and len(points) >= MIN_POINTS:
        trials = Trials.filling(points, inside, rng) if image else Trials.of(points[:SAMPLE], rng)
        among = np.abs(trials.normals @ floor.normal) < ROUGHLY_UPRIGHT
        for wall in walls:  # A plane before one is the object's.
            across = trials.normals @ wall.normal
            among &= (np.abs(across) < 0.9) | (wall.heights(trials.anchors) > wall.heights(inside))
        if (found := trials.best(among)) is None or abs(found.normal @ floor.normal) > UPRIGHT:
            break
        wall = Plane(found.point, found.normal, max(found.thickness, SKIRTING)).facing(inside)
        tall = image and IMAGE_TOP in image.cut[wall.holds(points)]
        if not (
            (tall and wall.share_behind(ground) < BEYOND_DOORS) or _ends_floor(wall, floor, ground, points)
        ):
            break
        ahead = wall.clears(points)
        walls, points, image = (*walls, wall), points[ahead], image and image.rows(ahead)
    return walls
