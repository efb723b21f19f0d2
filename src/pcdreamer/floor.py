"""The floor or table that an object stands on."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pcdreamer.planes import BAND, Floor, Trials
from pcdreamer.scan import MIN_POINTS
from pcdreamer.upright import WORLD_UPS

SAMPLE = 6000
LEAST_AROUND = 200  # points, to seek a floor beside a masked object
WIDEST_GAP = np.radians(175)  # in the floor around a masked object, as a wall behind it leaves
# Cosines with up:
STEEP = np.cos(np.radians(78))  # A floor is steeper only to a camera that looks down or lies on its side.
LEVEL, ROUGHLY_LEVEL = np.cos(np.radians([2, 5]))  # of a floor in a world's frame, and of its trial planes


class _Stance(NamedTuple):
    """The ways in which a plane looks like a floor under what stands on it, and unlike a part of that."""

    wide: bool = False  # It reaches well beyond on most sides.
    plain: bool = False  # It does on all, and is touched. Even a table's top upside down is not like that.
    # An object's own base has a rim, which shows beneath it. With none, less overhang will do:
    cropped: bool = False  # on half of the sides, as a box drawn around a tall object leaves it;
    open: bool = False  # on all, however much is hidden between the two, or else wide;
    ringed: bool = False  # well beyond on all, which a wall behind the object does not reach.


def _stance(plane: Floor, points: np.ndarray) -> _Stance:
    heights = plane.heights(points)
    own, standing = points[np.abs(heights) <= plane.thickness], points[heights > plane.thickness]
    if len(standing) < MIN_POINTS or np.count_nonzero(heights < -2 * plane.thickness) > 0.2 * len(standing):
        return _Stance()
    turns = np.arange(16) * np.pi / 8
    around = np.stack([np.cos(turns), np.sin(turns)], 1) @ plane.sides
    reach, footprint = (
        np.quantile(own @ around.T, 0.995, axis=0),
        np.quantile(standing @ around.T, 0.96, axis=0),
    )
    gap, height = np.quantile(plane.heights(standing), [0.002, 0.95])
    widths = reach[:8] + reach[8:]
    if height <= 2 * plane.thickness or widths.min() < 0.2 * widths.max():  # A blade is no floor to its hilt.
        return _Stance()
    size = np.hypot((footprint[:8] + footprint[8:]).max(), height)
    gap, overhang = (gap - plane.thickness) / size, (reach - footprint) / size
    least, fourth = np.sort(overhang)[[0, 3]]
    if height <= 0.015 and least <= 0.3:  # Something so flat may be a relief.
        return _Stance()
    best_half = sliding_window_view(np.tile(overhang, 2), 9).min(1).max()
    hidden = np.clip(fourth, 0.3, 0.6)  # Seen from above, a wide top hides what it stands on.
    wide = gap < hidden and fourth > 0.1 and overhang.mean() > 0.33
    beneath = np.count_nonzero(heights < -1.5 * plane.thickness)
    rimless = bool(beneath < 0.003 * len(own) and plane.thickness < 2 * BAND)  # A thick plane hides its rim.
    return _Stance(
        wide=wide,
        plain=gap < 0.1 and height > 0.06 and least > 0.1 and overhang.mean() > 0.42,
        ringed=rimless and least > 0.3,
        open=rimless and (least > 0.15 or wide),
        cropped=rimless and best_half > 0.08 and height > 0.25 * size and gap < 0.3,
    )


def _floors(
    trials: Trials, camera: np.ndarray | None, top: np.ndarray | None, tilts: bool
) -> Iterator[Floor]:
    """Planes that can be the floor. The less is known of up, the more they must look like one."""
    seen = camera is None or ((camera - trials.anchors) * trials.normals).sum(1) > 0
    if top is None:
        ups = np.transpose(WORLD_UPS)
        plane = trials.best(seen & ((trials.normals @ ups).max(1) > ROUGHLY_LEVEL))
        if plane and (plane.normal @ ups).max() > LEVEL and any(_stance(plane, trials.points)):
            yield plane
        if plane := trials.best(seen):
            stance = _stance(plane, trials.points)
            if stance.plain if camera is None else stance.wide:
                yield plane
        return
    rise = trials.normals @ top
    if (plane := trials.best(seen & (rise > STEEP))) and any(_stance(plane, trials.points)):
        yield plane
    if (
        tilts
        and (plane := trials.best(seen & (np.abs(rise) <= STEEP)))
        and _stance(plane, trials.points).open
    ):
        yield plane


def _surrounds(plane: Floor, own: np.ndarray) -> bool:
    """Whether a plane's points lie all around the origin, unlike those of a table that only hides it."""
    turns = np.sort(np.arctan2(*plane.sides @ own.T))
    return bool(np.diff(turns, append=turns[:1] + 2 * np.pi).max() < WIDEST_GAP)


def _foreground_reach(distances: np.ndarray) -> float:
    """The middle of the first wide, nearly empty shell around most of the points; inf if there is none."""
    shells = np.quantile(distances, np.arange(0.5, 0.99, 0.02))
    wide = np.flatnonzero(shells[1:] > 2 * shells[:-1])
    return float(shells[wide[0] : wide[0] + 2].mean()) if len(wide) else np.inf


def _placed(plane: Floor, middle: np.ndarray, extent: float) -> Floor:
    """A plane back in the scan's coordinates."""
    centre = middle + extent * (plane.point @ plane.normal) * plane.normal
    return replace(plane, point=centre, thickness=extent * plane.thickness)


def find_floor(
    points: np.ndarray,
    camera: np.ndarray | None,
    top: np.ndarray | None,
    tilts: bool,
    rng: np.random.Generator,
) -> Floor | None:
    """The floor among shuffled points, if there is one.

    The unit `top` points roughly up, where that is known. If it `tilts` with a camera, it may also lie flat.
    """
    middle = np.median(points[:SAMPLE], axis=0)
    distances = np.linalg.norm(points[:SAMPLE] - middle, axis=1)
    reach = _foreground_reach(distances)
    extent = 2 * np.quantile(distances[distances < reach], 0.95)
    points = ((points[:SAMPLE][distances < reach] - middle) / extent).clip(-100, 100)
    camera = None if camera is None else (camera - middle) / extent
    for plane in _floors(Trials.of(points, rng), camera, top, tilts):
        # Fitting may have turned it over.
        if (camera is None or plane.heights(camera) > 0) and (top is None or plane.normal @ top > -STEEP):
            return _placed(replace(plane, reach=reach), middle, extent)
    return None


def find_support(
    points: np.ndarray, around: np.ndarray, top: np.ndarray, tilts: bool, rng: np.random.Generator
) -> Floor | None:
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
        own = np.abs(plane.heights(around)) <= plane.thickness
        if plane.heights(-middle / extent) < 0:  # With nothing else on it, its side was a guess.
            plane = replace(plane, normal=-plane.normal)
        stance = _stance(plane, np.concatenate([points, around[own]]))
        rise = plane.normal @ top
        likely = stance.wide if rise > STEEP else tilts and rise > -STEEP and stance.ringed
        if likely and _surrounds(plane, around[own]):
            return _placed(plane, middle, extent)
        around = around[~own]
    return None
