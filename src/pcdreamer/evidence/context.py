"""How each seed lies among the others: near the scan or far, on a flat or an edge, on a solid or a sheet."""

from collections.abc import Callable

import numpy as np

from pcdreamer.evidence.seeds import FAR_MISFIT, GAP, HEIGHT, SEEN, Seeds, soft
from pcdreamer.surface.cells import dots, unit
from pcdreamer.tree import Tree
from pcdreamer.web import Web

CONTEXT = 18  # features
ALIKE_WITHIN = 16  # the one that is positive on a solid more than twice as thick as DEEP
BESIDE = 1.3  # of the gap at which a seed counts as seen
WIDER = 5  # further means over the links, for a seed's wider surroundings
DEEP = 0.025  # How far inside a seed its solid's other side is sought.
WAYS = unit(np.delete(np.indices((3, 3, 3), np.float32).reshape(3, -1).T - 1, 13, 0))
# Arrays need no compiling.
_soft: Callable[[np.ndarray], np.ndarray] = soft.py_func  # type: ignore[assignment]


def _to_scan(points: np.ndarray, normals: np.ndarray, beside: np.ndarray) -> list[np.ndarray]:
    """How much of what faces likewise is `beside` the scan, and the way from the nearest such seed.

    Where a scan shows nearly all that faces one way, what it lacks there is seldom real.
    """
    alike = np.square(np.square(np.square((normals @ WAYS.T).clip(0))))
    alike /= alike.sum(1, keepdims=True) + 1e-9
    shown = alike @ ((beside @ alike + 0.5) / (alike.sum(0) + 1))
    starts = points.compress(beside, 0)
    gaps, near = (part[:, 0] for part in Tree.of(starts).nearest(points, grouped=True))
    ways = (points - starts.take(near, 0)) / (gaps[:, None] + 0.005)
    theirs = normals.compress(beside, 0).take(near, 0)
    angles = dots(ways, normals), dots(ways, theirs), dots(normals, theirs)
    return [2 * shown - 1, beside, _soft(10 * gaps), *angles]


def _around(points: np.ndarray, normals: np.ndarray, pulls: np.ndarray) -> list[np.ndarray]:
    """The surface's bulge and bend, and its mean pull, in each seed's close and wider surroundings."""
    web = Web.of(points, normals)
    close = wider = web.means(np.column_stack([points, normals, pulls]))
    for _ in range(WIDER):
        wider = web.means(wider)
    features = []
    for means, gain in ((close, 400), (wider, 150)):
        features += [
            _soft(gain * dots(means[:, :3] - points, normals)),
            2.5 * np.sqrt(1.001 - dots(means[:, 3:6], normals).clip(max=1)),
            _soft(2 * means[:, 6] / (means[:, 7] + 0.05)),
            means[:, 7],
        ]
    return [*features, web.linked / 3 - 2]


def context(seeds: Seeds, pairs: np.ndarray, holds: np.ndarray) -> np.ndarray:
    """Features [M, CONTEXT] of seeds, given their images' `pairs` [K, M, PAIR] and how each mirror holds."""
    table = seeds.table
    points, normals = table[:, :3].copy(), table[:, 3:6].copy()
    beside = seeds.seen | (table[:, GAP] < BESIDE * seeds.within)
    weights = pairs[..., -1] * (pairs[..., FAR_MISFIT] < 0.4) * holds[:, None]
    moves = 100 * table[:, HEIGHT] * table[:, SEEN] + (weights * pairs[..., 0]).sum(0)
    pulls = np.column_stack([moves, table[:, SEEN] + weights.sum(0)])
    other = seeds.tree.nearest(points - DEEP * normals, grouped=True)[1][:, 0]
    thickness = 50 * dots(points - points.take(other, 0), normals)
    inside = [thickness, dots(normals, normals.take(other, 0)), beside[other]]
    features = [*_to_scan(points, normals, beside), *_around(points, normals, pulls), *inside]
    return np.array(features, np.float32).T
