"""An even cloud whose neighbours are linked along its surface, so that it can be smoothed and densified."""

from typing import NamedTuple

import numpy as np

from pcdreamer.kernels import kernel
from pcdreamer.surface.cells import dot, dots
from pcdreamer.surface.normals import least_spread
from pcdreamer.tree import Tree

NEIGHBOURS = 9  # of each point, itself included
LONGEST = 1.6  # a link's length, over the usual distance of the last neighbour
SMOOTHINGS = 2  # One alone leaves a noisy scan rough.
SURENESS = 4  # the power of the confidence that gives the share of a move that is a point's own
BULGE = 0.8  # of a triangle towards its corners' planes. On a ball 0.5 is exact, and edges want more.


class Web(NamedTuple):
    points: np.ndarray  # [N, 3] float32
    near: np.ndarray  # [N, NEIGHBOURS]; each row starts with the points that are linked
    linked: np.ndarray  # [N], how many those are
    order: np.ndarray  # [N], the rows along a path that keeps neighbours together
    across: np.ndarray  # [N, 3], the normal of the plane that best fits the linked points, of either sign

    @classmethod
    def of(cls, points: np.ndarray, normals: np.ndarray) -> "Web":
        """Points that stand apart, or face away from each other like the sides of a board, are not linked."""
        points, normals = (np.ascontiguousarray(part, np.float32) for part in (points, normals))
        tree = Tree.of(points)
        gaps, near = tree.nearest_to(tree, min(NEIGHBOURS, len(points)))
        linked = _link(near, gaps, normals, LONGEST * float(np.median(gaps[::8, -1])))
        return cls(points, near, linked, tree.rows, _across(points, normals, near, linked))

    def means(self, values: np.ndarray) -> np.ndarray:
        """The mean of float32 values [N, C] over each point's links."""
        return _means(values, self.near, self.linked)

    def evened(self, moves: np.ndarray, confidence: np.ndarray, rounds: int) -> np.ndarray:
        """Moves [N] along the normals, which give way to their neighbours' mean where those are in doubt.

        A network that is unsure of a surface's depth hedges with bumps and pits.
        """
        means = self.means(np.column_stack([moves, confidence]))
        sure, common = means[:, 1] ** SURENESS, means[:, :1].copy()
        for _ in range(rounds - 1):
            common = self.means(common)
        return sure * moves + (1 - sure) * common[:, 0]

    def smoothed(self) -> "Web":
        """With each point moved onto its neighbours' plane, less their own mean move.

        What neighbours share is the surface's curve, and moving by that would thin legs and round edges.
        """
        points = self.points
        for _ in range(SMOOTHINGS):
            ways = self.means(points) - points
            moves = self.across * dots(ways, self.across)[:, None]
            points = points + moves - self.means(moves)
        return self._replace(points=points)

    def densify(
        self, shares: np.ndarray, count: int, sweeps: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """`count` points on curved triangles between neighbours, and the point that each stems from.

        Each point has whole `shares` [N] of them. They come in several sweeps over the surface: thinned in
        that order, they pack closer than at random, and cutting off the end leaves no hole.
        """
        turns = np.tile(np.repeat(self.order, shares[self.order]), sweeps)
        parents = turns[np.arange(count) * len(turns) // count]
        chances = rng.random((count, 4), np.float32)
        return _scatter(self.points, self.across, self.near, self.linked, parents, chances), parents


@kernel()
def _link(near: np.ndarray, gaps: np.ndarray, normals: np.ndarray, longest: float) -> np.ndarray:
    """Move the linked neighbours to the front of their rows, and count them."""
    linked = np.zeros(len(near), np.int64)
    for row in range(len(near)):
        for place in range(near.shape[1]):
            other, gap = near[row, place], gaps[row, place]
            near[row, linked[row]] = other
            linked[row] += gap == 0 or (gap <= longest and dot(normals, row, normals, other) > -0.1)
    return linked


@kernel()
def _means(vectors: np.ndarray, near: np.ndarray, linked: np.ndarray) -> np.ndarray:
    means = np.zeros_like(vectors)
    for row in range(len(vectors)):
        share = np.float32(1 / linked[row])
        for other in near[row, : linked[row]]:
            for axis in range(vectors.shape[1]):
                means[row, axis] += vectors[other, axis] * share
    return means


@kernel()
def _across(points: np.ndarray, hints: np.ndarray, near: np.ndarray, linked: np.ndarray) -> np.ndarray:
    across = np.empty_like(points)
    for row in range(len(points)):
        x = y = z = xx = xy = xz = yy = yz = zz = 0.0
        for place in range(linked[row]):
            other = near[row, place]
            u = 100.0 * (points[other, 0] - points[row, 0])
            v = 100.0 * (points[other, 1] - points[row, 1])
            w = 100.0 * (points[other, 2] - points[row, 2])
            x, y, z, xx, yy, zz = x + u, y + v, z + w, xx + u * u, yy + v * v, zz + w * w
            xy, xz, yz = xy + u * v, xz + u * w, yz + v * w
        hint = hints[row, 0] + 1e-6, hints[row, 1] + 2e-6, hints[row, 2] + 3e-6  # An unknown one is zero.
        u, v, w = least_spread(float(linked[row]), (x, y, z), (xx, yy, zz, xy, xz, yz), hint)
        across[row, 0], across[row, 1], across[row, 2] = u, v, w
    return across


@kernel()
def _scatter(
    points: np.ndarray,
    across: np.ndarray,
    near: np.ndarray,
    linked: np.ndarray,
    parents: np.ndarray,
    chances: np.ndarray,
) -> np.ndarray:
    """Phong tessellation: a point of a flat triangle moves towards the plane of each corner, by its share."""
    new = np.empty((len(parents), 3), np.float32)
    for row, a in enumerate(parents):
        b, c = near[a, int(chances[row, 0] * linked[a])], near[a, int(chances[row, 1] * linked[a])]
        reach, turn = 0.75 * np.sqrt(chances[row, 2]), chances[row, 3]
        corners = (a, 1 - reach), (b, reach * (1 - turn)), (c, reach * turn)
        x = y = z = u = v = w = 0.0
        for corner, share in corners:
            x, y, z = (
                x + share * points[corner, 0],
                y + share * points[corner, 1],
                z + share * points[corner, 2],
            )
        for corner, share in corners:
            i, j, k = across[corner, 0], across[corner, 1], across[corner, 2]
            rise = BULGE * share * (dot(points, corner, across, corner) - i * x - j * y - k * z)
            u, v, w = u + rise * i, v + rise * j, w + rise * k
        new[row, 0], new[row, 1], new[row, 2] = x + u, y + v, z + w
    return new
