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
# Shares of the border:
BACKDROP = 0.04  # that a floor or wall has at least,
OWN = 0.45  # and the object at most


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
        bounds = plane.share_behind(points) < BEHIND and box.attention[ahead].sum() > 0.03
        square = all(abs(plane.normal @ other.normal) < SQUARE for other in planes)
        if bounds and square and np.count_nonzero(box.cut[own]) > BACKDROP * np.count_nonzero(box.cut):
            planes.append(plane)
            left = ahead
        outer &= ~own
    return planes


def _read(
    points: np.ndarray,
    box: Placing,
    camera: np.ndarray,
    top: np.ndarray,
    tilts: bool,
    rng: np.random.Generator,
) -> Setting:
    """The setting of points around the box's middle, in units of an extent."""
    border, near = np.count_nonzero(box.cut), np.linalg.norm(points, axis=1) < REACH
    points, box = points[near], box.rows(near)
    planes = sorted(_backdrops(points, box, camera, rng), key=lambda plane: -plane.normal @ top)
    least = -STEEP if tilts and len(planes) == 1 else STEEP  # The camera may look straight down.
    floor = planes.pop(0) if planes and planes[0].normal @ top > least else None
    setting = Setting(floor, tuple(planes))
    left = setting.sort(points) == OBJECT
    if np.count_nonzero(left) < MIN_POINTS:
        return Setting()
    points, box = points[left], box.rows(left)
    attention = box.attention * np.exp(NEARNESS * points @ camera / np.linalg.norm(camera))
    ground = floor or Plane(points[np.argmin(points @ top)], top, 0)
    own = find_thing(ground, points, box._replace(attention=attention / attention.sum()), cropped=False)
    if np.count_nonzero(own) < MIN_POINTS or np.count_nonzero(box.cut[own]) > OWN * border:
        return Setting()
    return setting if own.all() and near.all() else setting.fenced(points[own], ground)


def in_drawn_box(points: np.ndarray, top: np.ndarray, tilts: bool, rng: np.random.Generator) -> Setting:
    """The setting among shuffled points from a camera at the origin, if they fill such a box."""
    if (box := in_box(points, top)) is None:
        return Setting()
    ahead = np.abs(points[:, 2]) > 0
    rays = points[ahead][:SAMPLE] / np.abs(points[ahead][:SAMPLE, 2:])
    low, high = np.quantile(rays, [0.002, 0.998], axis=0)
    depth = np.quantile(np.abs(points[np.argsort(box.offset)[: len(points) // 3], 2]), 0.15)
    middle, found, rng = depth * (low + high) / 2, Setting(), rng.spawn(1)[0]
    for extent in np.multiply(EXTENTS, depth * np.linalg.norm(high - low)):
        setting = _read((points - middle) / extent, box, -middle / extent, top, tilts, rng).placed(
            middle, extent
        )
        if setting.solid:
            return setting
        found = found or setting
    return found
