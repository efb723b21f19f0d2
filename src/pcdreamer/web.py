"""An even cloud whose neighbours are linked along its surface, so that it can be smoothed and densified."""

from typing import NamedTuple

import numpy as np
from numba import njit

from pcdreamer.surface.cells import dot
from pcdreamer.surface.normals import least_spread
from pcdreamer.tree import Tree

NEIGHBOURS = 9  # of each point, itself included
LONGEST = 1.6  # a link's length, over the usual distance of the last neighbour


class Web(NamedTuple):
    points: np.ndarray  # [N, 3] float32
    near: np.ndarray  # [N, NEIGHBOURS]; each row starts with the points that are linked
    linked: np.ndarray  # [N], how many those are
    order: np.ndarray  # [N], the rows along a path that keeps neighbours together

    @classmethod
    def of(cls, points: np.ndarray, normals: np.ndarray) -> "Web":
        """Points that stand apart, or face away from each other like the sides of a board, are not linked."""
        points, normals = (np.ascontiguousarray(part, np.float32) for part in (points, normals))
        tree = Tree.of(points)
        gaps, near = tree.nearest_to(tree, min(NEIGHBOURS, len(points)))
        linked = _link(near, gaps, normals, LONGEST * float(np.median(gaps[::8, -1])))
        return cls(points, near, linked, tree.rows)

    def smoothed(self, first: int = 0) -> "Web":
        """With each point from `first` on moved onto the plane that best fits its neighbours."""
        return self._replace(points=_smooth(self.points, self.near, self.linked, first))

    def densify(
        self, shares: np.ndarray, count: int, sweeps: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """`count` points on small triangles between neighbours, and the point that each stems from.

        Each point has whole `shares` [N] of them. They come in several sweeps over the surface: thinned in
        that order, they pack closer than at random, and cutting off the end leaves no hole.
        """
        turns = np.tile(np.repeat(self.order, shares[self.order]), sweeps)
        parents = turns[np.arange(count) * len(turns) // count]
        chances = rng.random((count, 4), np.float32)
        return _scatter(self.points, self.near, self.linked, parents, chances), parents


@njit(cache=True, nogil=True)
def _link(near: np.ndarray, gaps: np.ndarray, normals: np.ndarray, longest: float) -> np.ndarray:
    """Move the linked neighbours to the front of their rows, and count them."""
    linked = np.zeros(len(near), np.int64)
    for row in range(len(near)):
        for place in range(near.shape[1]):
            other, gap = near[row, place], gaps[row, place]
            near[row, linked[row]] = other
            linked[row] += gap == 0 or (gap <= longest and dot(normals, row, normals, other) > -0.1)
    return linked


@njit(cache=True, nogil=True)
def _smooth(points: np.ndarray, near: np.ndarray, linked: np.ndarray, first: int) -> np.ndarray:
    moved = points.copy()
    for row in range(first, len(points)):
        x = y = z = xx = xy = xz = yy = yz = zz = 0.0
        for place in range(linked[row]):
            other = near[row, place]
            u = 100.0 * (points[other, 0] - points[row, 0])
            v = 100.0 * (points[other, 1] - points[row, 1])
            w = 100.0 * (points[other, 2] - points[row, 2])
            x, y, z, xx, yy, zz = x + u, y + v, z + w, xx + u * u, yy + v * v, zz + w * w
            xy, xz, yz = xy + u * v, xz + u * w, yz + v * w
        count = float(linked[row])
        u, v, w = least_spread(count, (x, y, z), (xx, yy, zz, xy, xz, yz), (x + 1e-6, y + 2e-6, z + 3e-6))
        height = (u * x + v * y + w * z) / (100 * count)
        moved[row, 0] += height * u
        moved[row, 1] += height * v
        moved[row, 2] += height * w
    return moved


@njit(cache=True, nogil=True)
def _scatter(
    points: np.ndarray, near: np.ndarray, linked: np.ndarray, parents: np.ndarray, chances: np.ndarray
) -> np.ndarray:
    new = np.empty((len(parents), 3), np.float32)
    for row, a in enumerate(parents):
        b, c = near[a, int(chances[row, 0] * linked[a])], near[a, int(chances[row, 1] * linked[a])]
        reach, turn = 0.75 * np.sqrt(chances[row, 2]), chances[row, 3]
        for axis in range(3):
            edge = points[b, axis] + turn * (points[c, axis] - points[b, axis])
            new[row, axis] = points[a, axis] + reach * (edge - points[a, axis])
    return new
