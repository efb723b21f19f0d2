"""The floor or table that an object stands on."""

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pcdreamer.planes import Plane, Trials
from pcdreamer.scan import MIN_POINTS
from pcdreamer.upright import WORLD_UPS

LEAST_AROUND = 200  # points, to seek a floor beside a masked object
WIDEST_GAP = np.radians(175)  # in the floor around a masked object, as a wall behind it leaves
# Cosines with up:
STEEP = np.cos(np.radians(78))  # A floor is steeper only to a camera that looks down or lies on its side.
LEANING = np.cos(np.radians(25))  # A camera that looks down sees a wall lean, but hardly so far.
PLUMB = np.cos(np.radians(89.5))  # of a wall in a world's frame
LEVEL, ROUGHLY_LEVEL = np.cos(np.radians([2, 5]))  # of a floor in a world's frame, and of its trial planes


class Stance(NamedTuple):
    """The ways in which a plane looks like a floor under what stands on it, and unlike a part of that."""

    wide: bool = False  # It reaches well beyond on most sides.
    plain: bool = False  # It does on all, and is touched. Even a table's top upside down is not like that.
    # An object's own base has a rim, which shows beneath it. With none, less overhang will do:
    cropped: bool = False  # on half of the sides, as a box drawn around a tall object leaves it;
    open: bool = False  # on all, however much is hidden between the two, or else wide;
    ringed: bool = False  # well beyond on all, which a wall behind the object does not reach.


def stance(plane: Plane, points: np.ndarray) -> Stance:
    heights = plane.heights(points)
    own, standing = points[plane.holds(points)], points[heights > plane.thickness]
    if len(standing) < MIN_POINTS or np.count_nonzero(heights < -2 * plane.thickness) > 0.2 * len(standing):
        return Stance()
    around, clear = plane.around, heights > 2 * plane.thickness
    # A large floor's ripples rise above it here and there, and would widen a small thing's footprint.
    rippled = len(own) > 6 * len(standing) and np.count_nonzero(clear) > 0.6 * len(standing)
    thing = points[clear] if rippled else standing
    reach, footprint = (
        np.quantile(own @ around.T, 0.995, axis=0),
        np.quantile(thing @ around.T, 0.96, axis=0),
    )
    gap, height = np.quantile(plane.heights(standing), [0.002, 0.95])
    widths = reach[:8] + reach[8:]
    if height <= 2 * plane.thickness or widths.min() < 0.2 * widths.max():  # A blade is no floor to its hilt.
        return Stance()
    size = np.hypot((footprint[:8] + footprint[8:]).max(), height)
    gap, overhang = (gap - plane.thickness) / size, (reach - footprint) / size
    least, fourth = np.sort(overhang)[[0, 3]]
    if height <= 0.015 and least <= 0.3:  # Something so flat may be a relief.
        return Stance()
    best_half = sliding_window_view(np.tile(overhang, 2), 9).min(1).max()
    hidden = np.clip(fourth, 0.3, 0.6)  # Seen from above, a wide top hides what it stands on.
    wide = gap < hidden and fourth > 0.1 and overhang.mean() > 0.33
    rimless = plane.is_rimless(points)
    return Stance(
        wide=wide,
        plain=gap < 0.1 and height > 0.06 and least > 0.1 and overhang.mean() > 0.42,
        ringed=rimless and least > 0.3,
        open=rimless and (least > 0.15 or wide),
        cropped=rimless and best_half > 0.08 and height > 0.25 * size and gap < 0.3,
    )


class Candidate(NamedTuple):
    """A plane that may bound the object. The less is known of it, the stricter its test."""

    plane: Plane
    fits: Callable[[Stance], bool]
    role: Literal["floor", "level", "either", "wall"]  # One that is level is so in a world's frame.

    def tells_up(self, walls: tuple[Plane, ...]) -> bool:
        """Whether it is the floor, where these planes stand at right angles to it."""
        rivals = {"floor": False, "level": any(_is_level(wall) for wall in walls), "either": bool(walls)}
        return not rivals.get(self.role, True)


def _is_level(plane: Plane) -> bool:
    return bool(np.dot(WORLD_UPS, plane.normal).max() > LEVEL)


def candidates(
    trials: Trials, camera: np.ndarray | None, top: np.ndarray | None, tilts: bool
) -> Iterator[Candidate]:
    """The unit `top` points roughly up, where that is known. If it `tilts` with a camera, it may lie flat."""
    seen = camera is None or ((camera - trials.anchors) * trials.normals).sum(1) > 0

    def best(among: np.ndarray | bool) -> Plane | None:
        plane = trials.best(seen & among)  # Fitting may turn it over.
        return plane if plane and (camera is None or plane.heights(camera) > 0) else None

    if top is None:
        ups = np.transpose(WORLD_UPS)
        plane = best((trials.normals @ ups).max(1) > ROUGHLY_LEVEL)
        if plane and _is_level(plane):
            yield Candidate(plane, any, "level")
        if plane := best(True):
            plumb = camera is None and np.abs(plane.normal @ ups).min() < PLUMB
            test = attrgetter("plain" if camera is None else "wide")
            yield Candidate(plane, test, "wall" if plumb else "either")
        return
    rise = trials.normals @ top
    if (plane := best(rise > STEEP)) and plane.normal @ top > -STEEP:
        yield Candidate(plane, any, "floor")
    if tilts and (plane := best(np.abs(rise) <= STEEP)) and plane.normal @ top > -STEEP:
        yield Candidate(plane, attrgetter("open"), "either")
    if plane := best((rise < -STEEP) & (rise > -LEANING) if tilts else np.abs(rise) <= STEEP):
        yield Candidate(plane, attrgetter("ringed"), "wall")


def _surrounds(plane: Plane, own: np.ndarray) -> bool:
    """Whether a plane's points lie all around the origin, unlike those of a table that only hides it."""
    turns = np.sort(np.arctan2(*plane.sides @ own.T))
    return bool(np.diff(turns, append=turns[:1] + 2 * np.pi).max() < WIDEST_GAP)


def find_support(
    points: np.ndarray, around: np.ndarray, top: np.ndarray, tilts: bool, rng: np.random.Generator
) -> Plane | None:
    """The floor under an object's points, among the points `around` it. The camera is at the origin."""
    if not len(around):
        return None
    middle = np.median(points, axis=0)
    extent = 2 * np.linalg.norm(around - middle, axis=1).max()
    points, around = ((cloud - middle) / extent for cloud in (points, around))
    for level in (True, True, False)[: 2 + tilts]:  # The largest plane may be a wall.
        if len(around) < LEAST_AROUND:
            break
        trials = Trials.of(around, rng)
        if (plane := trials.best((np.abs(trials.normals @ top) > STEEP) == level)) is None:
            continue
        own = plane.holds(around)
        plane = plane.facing(-middle / extent)  # With nothing else on it, its side was a guess.
        stands = stance(plane, np.concatenate([points, around[own]]))
        rise = plane.normal @ top
        likely = stands.wide if rise > STEEP else tilts and rise > -STEEP and stands.ringed
        if likely and _surrounds(plane, around[own]):
            return plane.placed(middle, extent)
        around = around[~own]
    return None
