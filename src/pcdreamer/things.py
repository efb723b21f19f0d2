"""Which of the things that stand on a floor a scan is of."""

import numpy as np

from pcdreamer.extent import IMAGE_TOP, Placing
from pcdreamer.kernels import kernel
from pcdreamer.planes import Plane
from pcdreamer.sampling import keep_apart
from pcdreamer.tree import Tree

LINK = 0.014  # of the scan's extent. Points so close are of one piece.
LINKS = LINK * np.repeat([3, 1], [4, 6])  # The nearest may lie farther, as at a grazing angle.
BACKDROP = 0.6  # of that extent, at least, in a piece that the scan's edge cuts
MOST_PIECES = 64
SPECK = 5  # A piece has at least so many points.
# Gaps as seen from above, in units of the larger piece's size. Narrower ones lie within one thing:
SHADOW = 0.3  # as a rule, since a part hides what joins it to the next;
BESIDE = 0.1  # where both stand on the floor;
CROPPED = 0.03  # where the scan's edge cuts either.
STANDS = 0.04  # of that size, above the floor
UNMEANT = 0.1  # A thing that floats, or that the scan's edge cuts, is this much as likely to be meant.
MEANT = 0.85  # of the way to a crop's edge. Whoever drew it wanted all that stays within this.
FEW = 0.01  # of the points. No more than this, apart from the thing, is left to the locator.
# A piece's bounds are how far it reaches in each of a floor's 16 directions, and then:
TOP, BOTTOM, CUT, OFFSET = range(16, 20)


@kernel()
def _roots(links: np.ndarray) -> np.ndarray:
    """For each row, the first one that links [N, k] to other rows connect it with."""
    roots = np.arange(len(links))
    for row in range(len(links)):
        for other in links[row]:
            own = roots[row]
            while roots[own] != own:
                own = roots[own]
            while roots[other] != other:
                roots[other] = roots[roots[other]]
                other = roots[other]
            roots[max(own, other)] = roots[row] = min(own, other)
    for row in range(len(links)):
        roots[row] = roots[roots[row]]
    return roots


def _groups(links: np.ndarray) -> np.ndarray:
    return np.unique(_roots(links), return_inverse=True)[1]


def _greatest(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The greatest values [L, C] of the rows [N, C] that have each of the labels from 0 to L - 1."""
    order = np.argsort(labels)
    return np.maximum.reduceat(values[order], np.flatnonzero(np.diff(labels[order], prepend=-1)))


def _sizes(bounds: np.ndarray) -> np.ndarray:
    return np.hypot((bounds[:, :8] + bounds[:, 8:16]).max(1), bounds[:, TOP] + bounds[:, BOTTOM])


def _floats(bounds: np.ndarray) -> np.ndarray:
    return -bounds[:, BOTTOM] > bounds[:, TOP] / 2


def _things(bounds: np.ndarray) -> np.ndarray:
    """Labels [P] that are the same for the pieces of one thing."""
    labels = np.arange(len(bounds))
    while True:
        joined = _greatest(bounds, labels)
        reach, size, cut = joined[:, :16], _sizes(joined), joined[:, CUT] > 0
        gaps = (-np.roll(reach, 8, 1)[:, None] - reach).max(2)  # from the row's piece to the column's
        stand = -np.minimum.outer(joined[:, BOTTOM], joined[:, BOTTOM]) < STANDS * size
        widest = np.select([cut[:, None] | cut, stand], [CROPPED, BESIDE], SHADOW) * size
        # A backdrop takes in nothing, since it may curve around the object.
        backdrop = (joined[:, CUT] == IMAGE_TOP) | (cut & (size > BACKDROP) & ~_floats(joined))
        gaps[(gaps > widest) | (size[:, None] >= size) | backdrop] = np.inf
        if np.isinf(gaps.min()):
            return labels
        # The nearest go first, so that a scrap joins its own thing and is no bridge to the next.
        first = gaps.min(1) <= max(2 * gaps.min(), LINK)
        labels = _groups(np.where(first, gaps.argmin(1), np.arange(len(gaps)))[:, None])[labels]


def find_thing(
    floor: Plane, points: np.ndarray, placing: Placing, *, cropped: bool, touching: float = 0
) -> np.ndarray:
    """Which of points [N, 3] above a floor, in a scan that spans about 1, show its most prominent thing.

    A piece with fewer than `touching` points at the scan's edge is not cut by it.
    """
    even = Tree.of(points[keep_apart(points, LINK / 2.5)])
    gaps, near = even.nearest_to(even, len(LINKS), LINKS.max())
    pieces = _groups(np.where(gaps < LINKS, near, near[:, :1]))[even.nearest(points)[1][:, 0]]
    counts, heights = np.bincount(pieces), floor.heights(points) - floor.thickness
    large = np.argsort(-counts)[:MOST_PIECES]
    large = large[counts[large] >= min(SPECK, counts.max())]
    reach = np.column_stack([points @ floor.around.T, heights, -heights, placing.cut, placing.offset])
    bounds = _greatest(reach, pieces)[large]
    attention = np.bincount(pieces, placing.attention)[large]
    bounds[attention > 0.5, CUT] = 0  # What fills the middle is the subject, even in a close-up.
    bounds[np.bincount(pieces, placing.cut)[large] < touching, CUT] = 0

    things = _things(bounds)
    joined = _greatest(bounds, things)
    best = int(np.argmax(np.bincount(things, attention) * UNMEANT ** (joined[:, CUT] + _floats(joined))))
    own, meant = things == best, (joined[:, OFFSET] < MEANT)[things] & cropped
    if joined[best, CUT]:  # It is no background after all, and gets its other pieces.
        bounds[own, CUT] = 0
        things = _things(bounds)
        own = np.isin(things, things[own])
    found = np.isin(pieces, large[own | meant])
    return found | (np.mean(~found) <= FEW)
