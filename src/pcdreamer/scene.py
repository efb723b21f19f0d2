"""Finding the object in a scan that shows more: a whole image, a box in one, or a crop."""

from typing import NamedTuple

import numpy as np

from pcdreamer.boxed import in_drawn_box
from pcdreamer.extent import Placing, in_crop, in_image
from pcdreamer.floor import STEEP, Candidate, candidates, stance
from pcdreamer.planes import Plane, Trials
from pcdreamer.scan import MIN_POINTS
from pcdreamer.setting import OBJECT, Setting
from pcdreamer.things import find_thing
from pcdreamer.viewpoint import TO_OPTICAL, degrees, on_robot_rays
from pcdreamer.walls import find_walls

SAMPLE = 6000
LEAST_FLOOR = 0.18  # of a crop's area, where it has walls or other things too
RUNS_OUT = 0.01  # of a plane's points lie at an image's border. With fewer, it may be an object's top.


class _Reading(NamedTuple):
    """One way to take a scan that spans about 1."""

    floor: Plane
    walls: tuple[Plane, ...]
    thing: np.ndarray  # [N, 3]
    placing: Placing  # the thing's
    crowded: bool  # Other things stand there too.

    def setting(self, *, fenced: bool) -> Setting:
        setting = Setting(self.floor, self.walls)
        return setting.fenced(self.thing, self.floor) if fenced or self.crowded else setting


def _read(
    floor: Plane, points: np.ndarray, image: Placing | None, rng: np.random.Generator, *, walled: bool = False
) -> _Reading | None:
    """The walls and the thing that stand on this floor. If it must be `walled` and is not, None."""
    left = floor.clears(points)
    if np.count_nonzero(left) < MIN_POINTS:
        return None
    walls = find_walls(floor, points[floor.holds(points)], points[left], image and image.rows(left), rng)
    for wall in walls:
        left &= wall.clears(points)
    if np.count_nonzero(left) < MIN_POINTS or (walled and not walls):
        return None
    placing = (image or in_crop(points, floor, walls)).rows(left)
    own = find_thing(floor, points[left], placing, cropped=image is None)
    return _Reading(floor, walls, points[left][own], placing.rows(own), not own.all())


def _zoomed(points: np.ndarray, middle: np.ndarray, near: np.ndarray) -> tuple[np.ndarray, float]:
    """The points that are `near` [N] a middle, around it and scaled to span about 1; and their extent."""
    points = points[near] - middle
    extent = 2 * float(np.quantile(np.linalg.norm(points[:SAMPLE], axis=1), 0.95))
    return (points / extent).clip(-100, 100), extent


def _in_whole_image(points: np.ndarray, image: Placing, top: np.ndarray, rng: np.random.Generator) -> Setting:
    """An image may show a table and the floor beneath it. The best runs out of it, under a whole thing."""
    middle = np.median(points[np.argsort(image.offset)[: len(points) // 10 + 1]], axis=0)
    reach = np.linalg.norm(points - middle, axis=1) / np.linalg.norm(middle)  # The camera is 1 away.
    if np.count_nonzero(near := reach < 1) < MIN_POINTS:
        return Setting()
    image = image._replace(cut=np.maximum(image.cut, reach > 0.97)).rows(near)
    points, extent = _zoomed(points, middle, near)
    camera, found, best = -middle / extent, Setting(), -1
    trials = Trials.filling(points, camera, rng)
    among = trials.normals @ top > STEEP
    for _ in range(2):
        if (floor := trials.best(among)) is None:
            break
        floor = floor.facing(camera)
        own = floor.holds(points)
        reading = _read(floor, points, image, rng)
        if reading and any(stance(floor, np.vstack([reading.thing, points[own]]))):
            rank = 2 * (np.mean(image.cut[own] > 0) > RUNS_OUT) + (not reading.placing.cut.any())
            if rank > best:
                found, best = reading.setting(fenced=True).placed(middle, extent), rank
            if rank == 3:
                break
        among &= (trials.normals @ floor.normal > 0.98) & (np.abs(floor.heights(trials.anchors)) > 0.05)
    return found


def _convinces(
    reading: _Reading, candidate: Candidate, points: np.ndarray, even: np.ndarray, *, alone: bool
) -> bool:
    """Whether a crop shows a whole thing amid planes, and not a detail amid one object's own faces.

    The floor may pass its test `alone` too. The bounds were set on simulated scans, of which hardly any
    without a scene pass.
    """
    floor, walls, thing, placing, crowded = reading
    if not (walls or crowded):
        return False
    stands = stance(floor, np.vstack([thing, points[~floor.clears(points)]]))
    on_planes = np.any([plane.holds(even) for plane in (floor, *walls)], 0)
    own = reading.setting(fenced=False).sort(even) == OBJECT
    height = np.quantile(floor.heights(thing), 0.99)
    return bool(
        (candidate.fits(stands) or (walls and stands.open))
        and (walls or alone or height > 0.1)
        and on_planes.mean() > 0.4
        and own.mean() > 0.02
        and np.mean(~on_planes & ~own) < (0.2 if walls else 0.45)
        and len(thing) >= 5 * MIN_POINTS
        and np.ptp(thing, axis=0).max() > 0.15
        and placing.cut.mean() < 0.015
        and np.median(placing.offset) < 0.71
        and all(floor.heights(points[wall.holds(points)]).max() > height + 0.09 for wall in walls)
    )


def _is_behind(reading: _Reading, points: np.ndarray, camera: np.ndarray | None) -> bool:
    """Whether a wall or much else would stand before the thing, as where a loose mask grazes a neighbour."""
    if camera is None:
        return False
    fenced_off = reading.setting(fenced=False).sort(points) != Setting(reading.floor, reading.walls).sort(
        points
    )
    own, rest = reading.thing - camera, points[fenced_off] - camera
    sight = np.median(own, axis=0)
    in_line = degrees(rest, sight) < 1.3 * np.quantile(degrees(own, sight), 0.95)
    before = np.count_nonzero(in_line & (rest @ sight < np.quantile(own @ sight, 0.1)))
    return bool(before > 0.1 * len(own)) or not all(wall.clears(camera) for wall in reading.walls)


def _foreground_reach(distances: np.ndarray) -> float:
    """The middle of the first wide, nearly empty shell around most of the points; inf if there is none."""
    shells = np.quantile(distances, np.arange(0.5, 0.99, 0.02))
    wide = np.flatnonzero(shells[1:] > 2 * shells[:-1])
    return float(shells[wide[0] : wide[0] + 2].mean()) if len(wide) else np.inf


def _in_crop(
    points: np.ndarray,
    camera: np.ndarray | None,
    top: np.ndarray | None,
    tilts: bool,
    rng: np.random.Generator,
) -> Setting:
    middle = np.median(points[:SAMPLE], axis=0)
    distances = np.linalg.norm(points - middle, axis=1)
    near = distances < _foreground_reach(distances[:SAMPLE])
    points, extent = _zoomed(points, middle, near)
    sample, camera = points[:SAMPLE], None if camera is None else (camera - middle) / extent
    trials = Trials.of(sample, rng)
    for candidate in candidates(trials, camera, top, tilts):
        floor = candidate.plane
        alone = candidate.fits(stance(floor, sample))
        reading = None
        if floor.holds(trials.even).mean() > LEAST_FLOOR and (alone or floor.is_rimless(sample)):
            walled = not alone and candidate.role != "floor"  # It might be a face that is seen from outside.
            reading = _read(floor, points, None, rng.spawn(1)[0], walled=walled)
        convincing = reading and _convinces(reading, candidate, points, trials.even, alone=alone)
        if reading and convincing and not _is_behind(reading, points, camera):
            setting = reading.setting(fenced=not near.all())
        elif alone:
            setting = Setting(floor)
            setting = setting if near.all() else setting.fenced(points[floor.clears(points)], floor)
        else:
            continue
        if not candidate.tells_up(setting.walls):
            setting = Setting(None, setting.solid, setting.fence)
        return setting.placed(middle, extent)
    return Setting()


def find_setting(
    points: np.ndarray,
    camera: np.ndarray | None,
    top: np.ndarray | None,
    tilts: bool,
    rng: np.random.Generator,
) -> Setting:
    """The setting among shuffled points, which is empty if they show only an object.

    The unit `top` points roughly up, where that is known. If it `tilts` with a camera, it may also lie flat.
    """
    if camera is None or top is None or camera.any():
        return _in_crop(points, camera, top, tilts, rng)
    if on_robot_rays(points):
        setting = find_setting(points @ TO_OPTICAL, camera, top @ TO_OPTICAL, tilts, rng)
        return setting.mapped(lambda plane: plane.turned(TO_OPTICAL.T))
    return (
        ((image := in_image(points, top)) and _in_whole_image(points, image, top, rng.spawn(1)[0]))
        or in_drawn_box(points, top, tilts, rng)
        or _in_crop(points, camera, top, tilts, rng)
    )
