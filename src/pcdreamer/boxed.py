"""Finding the object in a box that was drawn around it in an image, as a detector does.

Such a box shows too little of a floor or wall to judge it by its reach. But its border is background.
"""

import numpy as np

from pcdreamer.extent import SAMPLE, Placing, in_box
from pcdreamer.floor import STEEP
from pcdreamer.planes import Plane, Trials
from pcdreamer.scan import MIN_POINTS
from pcdreamer.setting import OBJECT, Setting
from pcdreamer.things import find_thing

TRIES = 6  # planes, among
OUTER = 0.8  # the points that are at least this far on the way to the border
GRAZING = 0.05  # The sides of the box are planes too, which pass through the camera.
EXTENTS = (2, 4)  # in the box's diagonals. The larger one allows for more noise.
REACH = 1.5  # of the extent, from the nearest part of the box's middle
NEARNESS = 8  # Attention falls by a factor of e so many times along the extent's depth.
BEHIND = 0.03  # of the points, at most, lie behind a floor or wall
SQUARE = np.cos(np.radians(75))  # between any two of them
SPANNED = 0.5  # of the box's width and height, at least, by the object
# Shares of the border:
BACKDROP = 0.04  # that a floor or wall has at least,
TOUCHING = 0.06  # that a thing has at least, if it goes on outside,
OWN = 0.45  # and that the object has at most


def _backdrops(points: np.ndarray, box: Placing, camera: np.ndarray, rng: np.random.Generator) -> list[Plane]:
    """The planes that run out of the box, with something before them and nothing behind."""
    planes: list[Plane] = []
    left, outer = np.ones(len(points), bool), box.offset > OUTER
    for turn in range(TRIES):
        if np.count_nonzero(left & outer) < MIN_POINTS:
            break
        # Area finds a floor that few pixels show. Pixels find one among outliers, which have much area.
        among = points[left & outer][:SAMPLE]
        trials = Trials.filling(among, camera, rng) if turn % 2 else Trials.of(among, rng)
        seen = np.abs(((camera - trials.anchors) * trials.normals).sum(1)) > GRAZING * np.linalg.norm(camera)
        if (plane := trials.best(seen)) is None:
            continue
        plane = plane.facing(camera)
        own, ahead = left & plane.holds(points), left & plane.clears(points)
        bounds = plane.share_behind(points) < BEHIND and ahead.mean() > 0.01
        square = all(abs(plane.normal @ other.normal) < SQUARE for other in planes)
        if bounds and square and np.count_nonzero(box.cut[own]) > BACKDROP * np.count_nonzero(box.cut):
            planes.append(plane)
            left = ahead
        outer &= ~own
    return planes


def _thing(
    ground: Plane, points: np.ndarray, box: Placing, camera: np.ndarray, touching: float
) -> np.ndarray:
    attention = box.attention * np.exp(NEARNESS * points @ camera / np.linalg.norm(camera))
    box = box._replace(attention=attention / attention.sum())
    return find_thing(ground, points, box, cropped=False, touching=touching)


def _spans(places: np.ndarray) -> bool:
    """Whether the box could have been drawn around these places in it."""
    return len(places) >= MIN_POINTS and bool(np.ptp(places, axis=0).min() >= 2 * SPANNED)


def _middle_and_diagonal(points: np.ndarray, box: Placing) -> tuple[np.ndarray, float]:
    """The box's, at the depth of the nearest things in its middle."""
    sample = points[points[:, 2] != 0][:SAMPLE]
    low, high = np.quantile(sample / np.abs(sample[:, 2:]), [0.002, 0.998], axis=0)
    depth = np.quantile(np.abs(points[np.argsort(box.offset)[: len(points) // 3], 2]), 0.15)
    return depth * (low + high) / 2, float(depth * np.linalg.norm(high - low))


def in_drawn_box(points: np.ndarray, top: np.ndarray, tilts: bool, rng: np.random.Generator) -> Setting:
    """The setting among shuffled points from a camera at the origin, if they fill such a box."""
    if (filled := in_box(points, top)) is None:
        return Setting()
    box, places = filled
    middle, diagonal = _middle_and_diagonal(points, box)
    border, found, rng = np.count_nonzero(box.cut), Setting(), rng.spawn(1)[0]
    for extent in np.multiply(EXTENTS, diagonal):
        scaled, camera = (points - middle) / extent, -middle / extent
        near = np.linalg.norm(scaled, axis=1) < REACH
        planes = sorted(_backdrops(scaled[near], box.rows(near), camera, rng), key=lambda p: -p.normal @ top)
        least = -STEEP if tilts and len(planes) == 1 else STEEP  # The camera may look straight down.
        floor = planes.pop(0) if planes and planes[0].normal @ top > least else None
        setting = Setting(floor, tuple(planes))
        left = np.flatnonzero(near & (setting.sort(scaled) == OBJECT))
        if len(left) < MIN_POINTS or (not floor and len(planes) > 1):  # Those may be a crate's inside.
            continue
        ground = floor or Plane(scaled[left[np.argmin(scaled[left] @ top)]], top, 0)
        own = left[_thing(ground, scaled[left], box.rows(left), camera, TOUCHING * border)]
        own = own if _spans(places[own]) else left
        if not _spans(places[own]) or np.count_nonzero(box.cut[own]) > OWN * border:
            continue
        if len(own) < len(left) or not near.all():
            setting = setting.fenced(scaled[own], ground)
        if setting.solid:
            return setting.placed(middle, extent)
        found = found or setting.placed(middle, extent)
    return found
