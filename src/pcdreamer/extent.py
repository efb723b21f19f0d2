"""Where a scan of a scene ends: at the border of an image or of a box in one, or at the sides of a crop."""

from typing import NamedTuple

import numpy as np

from pcdreamer.planes import Plane

SAMPLE = 4096
NARROWEST = np.tan(np.radians(15))  # half of a sensor's field of view
FILLED = 0.92  # of an image's lower half. Its upper half may be out of the sensor's range.
BORDER = 0.97
LINED = 0.9  # of a box's border has points, or else all of its lower half does
IMAGE_TOP = 2  # People keep it clear of their subject, so it counts as two cuts.
# In units of the scan's extent:
SIDE = 0.01
BEHIND = 0.15  # A crop is taken to go on so far behind a wall, where it shows nothing.


class Placing(NamedTuple):
    """How each point lies in its scan."""

    offset: np.ndarray  # [N], from 0 in the middle to about 1 at the edge
    cut: np.ndarray  # [N], 1 or IMAGE_TOP at the edge, else 0
    attention: np.ndarray  # [N], which is greatest in the middle, and adds up to 1 over the whole scan

    @classmethod
    def of(cls, offset: np.ndarray, cut: np.ndarray) -> "Placing":
        attention = np.exp(-8 * offset.clip(max=3) ** 2)
        return cls(offset, cut, attention / attention.sum())

    def rows(self, chosen: np.ndarray) -> "Placing":
        return Placing(*(part[chosen] for part in self))


def _projected(points: np.ndarray, top: np.ndarray) -> np.ndarray | None:
    """The places [N, 2] of shuffled points, with y up, in the image of a camera at the origin."""
    usual = np.median(points[:SAMPLE, 2])
    depths = points[:, 2:] * np.sign(usual)
    if np.mean(depths > 0) < 0.99:  # A sensor may write the origin for what it did not measure.
        return None
    return points[:, :2] / depths.clip(1e-3 * abs(usual)) * (1, np.copysign(1, top[1]))


def in_image(points: np.ndarray, top: np.ndarray) -> Placing | None:
    """The placing of shuffled points, if they are a whole image from a camera at the origin."""
    if (places := _projected(points, top)) is None:
        return None
    (left, low), (right, high) = np.quantile(places[:SAMPLE], [0.002, 0.998], axis=0)
    if min(-left, right) < max(NARROWEST, 0.35 * (right - left)) or -low < NARROWEST:
        return None
    counts = np.histogramdd(places[:SAMPLE], (12, 5), [(left, right), (low, 0)])[0]
    thin = np.median(counts) < counts.mean() / 2  # as outliers all around an object are
    if thin or np.mean(counts > 0) < FILLED or not counts[::11, 0].all():
        return None
    x, y = (places / np.where(places < 0, (-left, -low), (right, max(high, -0.8 * low)))).T
    return Placing.of(np.hypot(x, y), np.where(y > BORDER, IMAGE_TOP, np.maximum(np.abs(x), -y) > BORDER))


def in_box(points: np.ndarray, top: np.ndarray) -> tuple[Placing, np.ndarray] | None:
    """The placing of shuffled points and their places from -1 to 1, if they fill a box in that image."""
    if (places := _projected(points, top)) is None:
        return None
    low, high = np.quantile(places[:SAMPLE], [0.001, 0.999], axis=0)
    if (high - low).min() <= 0:
        return None
    size = high - low
    spacing = np.sqrt(size.prod() / min(len(places), 2 * SAMPLE))
    places, inner = (2 * places - low - high) / size, 1 - 1.6 * spacing / size
    left, right, bottom, upper = (
        np.histogram(places[sign * places[:, axis] > inner[axis], 1 - axis], 8, (-1, 1))[0] > 0
        for axis in (0, 1)
        for sign in (-1, 1)
    )
    under_sky = np.r_[left[:4], right[:4], bottom].all() and size[1] > 0.4 * size[0]
    if np.mean([left, right, bottom, upper]) < LINED and not under_sky:
        return None
    return Placing.of(np.linalg.norm(places, axis=1), (np.abs(places) > inner).any(1)), places


def in_crop(points: np.ndarray, floor: Plane, walls: tuple[Plane, ...]) -> Placing:
    """The placing of shuffled points that span about 1, as seen from above their floor."""
    outline = points[: SAMPLE // 2]
    outline = np.vstack([outline, *(outline[wall.holds(outline)] - BEHIND * wall.normal for wall in walls)])
    turns = np.radians(np.arange(0, 180, 1.5))
    ways = np.stack([np.cos(turns), np.sin(turns)], 1) @ floor.sides
    widths = np.ptp(outline @ ways.T, axis=0)
    first = np.argmin(widths[:60] * widths[60:])  # A crop is most often a box.
    ways = np.roll(ways, -first, 0)[::15]
    ways = np.vstack([ways, -ways])
    edge, ground = (
        np.quantile(part @ ways.T, 0.999, axis=0) for part in (outline, points[floor.holds(points)][:SAMPLE])
    )
    reach, half = points @ ways.T, (edge + np.roll(edge, 8)) / 2 + 1e-9
    # Where a thing sticks out farthest, it has hidden the floor behind it, and the crop's side is unknown.
    known = ground > edge - SIDE
    return Placing.of(1 + ((reach - edge) / half).max(1), (reach > edge - SIDE)[:, known].any(1))
