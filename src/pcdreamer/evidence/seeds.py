"""A dreamed surface's seeds, how each lies to the scan, and what other points meet among them."""

import numpy as np
from numba import njit

from pcdreamer.evidence.rays import Rays
from pcdreamer.kernels import kernel
from pcdreamer.surface.cells import dot
from pcdreamer.tree import Tree

PAIR = 10  # features of a point and its nearest seed
FAR_MISFIT = 3  # the one that is 0.4 where the point misses the surface by about 0.02
REACH = 0.04  # Scan points farther than this from a seed say nothing of it.
SLACK = 0.012  # How far along the surface a point may lie from the seed that stands for it.
LOGIT, GAP, HEIGHT, SEEN = range(6, 10)  # the table's columns, after position and normal


class Seeds:
    """Seeds [M, 7] (position, normal, logit), put in their tree's order. At least one counts as seen."""

    def __init__(self, seeds: np.ndarray, scan: np.ndarray, rays: Rays) -> None:
        tree = Tree.of(seeds[:, :3])
        seeds, self.tree = seeds.take(tree.rows, 0), tree._replace(rows=np.arange(len(seeds)))
        self.met = rays.meet(seeds[:, :3], seeds[:, 3:6], grouped=True)
        gaps, heights, self.noise = _beside(seeds, scan, *Tree.of(scan).nearest_to(self.tree, 4, REACH))
        self.within = min(max(rays.pitch, 0.008), REACH)
        self.seen = (gaps < self.within) & (self.met[2] > -0.1)
        self.seen[gaps.argmin()] = True
        self.table = np.column_stack([seeds, gaps, heights, self.seen])

    def pairs(self, points: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For grouped points [K, N, 3]: features [K, N, PAIR], and how far they miss the surface [K, N].

        The first feature is the move along the normal that would put a point there, in hundredths. The last
        is whether the surface was seen there.
        """
        pushed = points + 0.003 * normals  # so that each finds its own side of a board
        near = self.tree.nearest(pushed.reshape(-1, 3), grouped=True)[1]
        return _pairs(points, normals, self.table, near.reshape(points.shape[:2]))

    def own_pairs(self, rows: np.ndarray) -> np.ndarray:
        """The features [N, PAIR] of some seeds, each paired with itself."""
        own = self.table.take(rows, 0)[None]
        return _pairs(own[..., :3].copy(), own[..., 3:6].copy(), self.table, rows[None])[0][0]


@njit(inline="always")
def soft(value: float) -> float:
    """Like tanh, at a fraction of its cost."""
    return value / (1 + abs(value))


@kernel(error_model="numpy")
def _beside(seeds: np.ndarray, scan: np.ndarray, gaps: np.ndarray, near: np.ndarray) -> np.ndarray:
    """Each seed's gap to the scan, the scan's height along its normal, and that height's range; [3, M]."""
    found, normals = np.zeros((3, len(seeds)), np.float32), seeds[:, 3:6]
    for row in range(len(seeds)):
        total, weights, low, high = 0.0, 1e-20, REACH, -REACH
        for place in range(near.shape[1]):
            if gaps[row, place] < REACH:
                height = dot(scan, near[row, place], normals, row) - dot(seeds, row, normals, row)
                weight = 1 / (gaps[row, place] ** 2 - height**2 + 2e-5) ** 2
                total, weights = total + weight * height, weights + weight
                low, high = min(low, height), max(high, height)
        found[0, row], found[1, row] = min(gaps[row, 0], REACH), total / weights
        found[2, row] = max(high - low, 0.0)
    return found


@kernel(error_model="numpy")
def _pairs(
    images: np.ndarray, facings: np.ndarray, seeds: np.ndarray, near: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The features [K, N, PAIR] of images and their nearest seeds, and their misfits [K, N]."""
    pairs, misfits = np.empty((*near.shape, PAIR), np.float32), np.empty(near.shape, np.float32)
    for mirror in range(len(near)):
        for row, seed in enumerate(near[mirror]):
            height = rise = square = alike = 0.0
            for axis in range(3):
                offset, facing = seeds[seed, axis] - images[mirror, row, axis], facings[mirror, row, axis]
                height, rise = height + offset * seeds[seed, 3 + axis], rise + offset * facing
                square, alike = square + offset * offset, alike + facing * seeds[seed, 3 + axis]
            aside = np.sqrt(max(square - height * height, 0.0))
            misfit = misfits[mirror, row] = np.sqrt(height * height + max(aside - SLACK, 0.0) ** 2)
            side = 1.0 if alike > 0 else -1.0
            # Along the mean of the two normals, the surface's own curve cancels.
            move = (side * height + rise) / 2 + side * seeds[seed, HEIGHT] * seeds[seed, SEEN]
            pair, gap = pairs[mirror, row], seeds[seed, GAP]
            pair[0], pair[1] = 100 * min(max(move, -REACH), REACH), soft(400 * move)
            pair[2], pair[3], pair[4] = soft(200 * misfit), soft(30 * misfit), soft(80 * aside)
            pair[5], pair[6] = alike, seeds[seed, LOGIT] / 3
            pair[7], pair[8], pair[9] = soft(200 * gap), gap / REACH, seeds[seed, SEEN]
    return pairs, misfits
