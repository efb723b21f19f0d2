"""A k-d tree with tight boxes, which stays quick when the queries lie far from the cloud.

Completing a scan uses no other: importing SciPy's takes longer than the completion.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from pcdreamer.kernels import kernel, unmasked

LEAF = 32  # points, at most
PACKET = 32  # Neighbouring queries walk the tree together, one in each lane of a vector operation.


class Tree(NamedTuple):
    """Node 1 is the root, and node n has the children 2n and 2n + 1. The last half are leaves.

    Kernels take it as a plain tuple. Numba's cache outlives upgrades, and fails on a class that has moved.
    """

    points: np.ndarray  # [3, N], leaf by leaf, in the cloud's own precision
    rows: np.ndarray  # [N], their rows in the cloud
    boxes: np.ndarray  # [nodes, 2, 3], least and greatest coordinates
    spans: np.ndarray  # [nodes, 2], where each node's points start and stop

    @classmethod
    def of(cls, cloud: np.ndarray) -> "Tree":
        if cloud.shape[1] != 3:
            raise ValueError(f"a tree holds points [N, 3], not {cloud.shape}")
        return cls(*_build(np.array(cloud.T, order="C")))

    def nearest(
        self, queries: np.ndarray, k: int = 1, reach: float = np.inf, *, grouped: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """The distances and rows [M, k] of the points nearest to each of queries [M, 3], the nearest first.

        Where fewer than k lie within `reach`, the rest are infinitely far, with arbitrary rows. It saves time
        to say so if the queries are `grouped` with their neighbours already, as in a tree's order.
        """
        queries = queries.astype(self.points.dtype, copy=False)
        if grouped:
            return _search(
                np.array(queries.T, order="C"), np.arange(len(queries)), tuple(self), k, float(reach)
            )
        return self.nearest_to(Tree.of(queries), k, reach)

    def nearest_to(self, other: "Tree", k: int = 1, reach: float = np.inf) -> tuple[np.ndarray, np.ndarray]:
        """`nearest` for the rows of another tree's cloud, or of this one's."""
        queries = other.points.astype(self.points.dtype, copy=False)
        return _search(queries, other.rows, tuple(self), k, float(reach))


@njit(inline="always")
def _partition(keys: np.ndarray, rows: np.ndarray, start: int, stop: int, pivot: float, ties: bool) -> int:
    """Move the keys below `pivot`, or with `ties` those not above it, to the front; return where they end.

    Every place is swapped, since a branch would be mispredicted half of the time.
    """
    end = np.uint64(start)
    for place in range(end, np.uint64(stop)):
        key, row = keys[place], rows[place]
        keys[place], rows[place] = keys[end], rows[end]
        keys[end], rows[end] = key, row
        end += np.uint64(not key > pivot if ties else key < pivot)
    return np.int64(end)  # type: ignore[return-value]


@njit(inline="always")
def _select(keys: np.ndarray, rows: np.ndarray, start: int, middle: int, stop: int) -> None:
    """Reorder the places from `start` to `stop` so that the lesser keys stand before `middle`."""
    while start < middle < stop:
        step = (stop - start) * 2 // 7  # Not the ends: points along a ring have their extremes there.
        a, b, c = keys[start + step // 2], keys[start + 3 * step // 2], keys[stop - 1 - step]
        pivot = max(min(a, b), min(max(a, b), c))
        end = _partition(keys, rows, start, stop, pivot, False)
        if end == start:
            end = _partition(keys, rows, start, stop, pivot, True)
            if end >= middle:
                return
        start, stop = (end, stop) if end <= middle else (start, end)


@kernel()
def _build(cloud: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    count, leaves = cloud.shape[1], 1
    while leaves * LEAF < count:
        leaves *= 2
    rows, keys, points = np.arange(count), np.empty(count, cloud.dtype), np.empty_like(cloud)
    boxes, spans = np.empty((2 * leaves, 2, 3), cloud.dtype), np.zeros((2 * leaves, 2), np.int64)
    spans[1, 1] = count
    for node in range(1, 2 * leaves):
        start, stop = spans[node, 0], spans[node, 1]
        widest, width = 0, -1.0
        for axis in range(3):
            low, high = np.inf, -np.inf
            for place in range(start, stop):
                value = points[axis, place] = cloud[axis, rows[place]]
                low, high = min(low, value), max(high, value)
            boxes[node, 0, axis], boxes[node, 1, axis] = low, high
            if high - low > width:
                widest, width = axis, high - low
        if node < leaves:
            middle = (start + stop) // 2
            for place in range(start, stop):
                keys[place] = points[widest, place]
            _select(keys, rows, start, middle, stop)
            spans[2 * node, 0], spans[2 * node, 1] = start, middle
            spans[2 * node + 1, 0], spans[2 * node + 1, 1] = middle, stop
    return points, rows, boxes, spans


@njit(inline="always")
def squared_to_box(boxes: np.ndarray, node: int, x: float, y: float, z: float) -> float:
    u = max(boxes[node, 0, 0] - x, x - boxes[node, 1, 0], 0.0)
    v = max(boxes[node, 0, 1] - y, y - boxes[node, 1, 1], 0.0)
    w = max(boxes[node, 0, 2] - z, z - boxes[node, 1, 2], 0.0)
    return u * u + v * v + w * w


@kernel()
def _search(
    queries: np.ndarray, order: np.ndarray, tree: tuple, k: int, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """Distances below `reach` and rows [M, k] for queries [3, M], whose answers go to the rows `order`.

    Loops over the lanes have a fixed length and no branch, so that each is a few vector operations.
    """
    points, rows, boxes, spans = tree
    count, leaves, kind = queries.shape[1], len(boxes) // 2, points.dtype
    distances, found = np.empty((count, k), kind), np.zeros((count, k), np.int64)
    xs, ys, zs = np.empty(PACKET, kind), np.empty(PACKET, kind), np.empty(PACKET, kind)
    squares, best = np.empty(k * PACKET, kind), np.empty(k * PACKET, np.int32)  # rising, lane by lane
    new, places = np.empty(PACKET, kind), np.empty(PACKET, np.int32)
    waiting, worst = np.empty(64, np.int64), np.uint64((k - 1) * PACKET)
    for first in range(0, count, PACKET):
        for lane in range(PACKET):
            query = min(first + lane, count - 1)
            xs[lane], ys[lane], zs[lane] = queries[0, query], queries[1, query], queries[2, query]
        squares[:], best[:], waiting[0], top = reach * reach, -1, 1, 1
        while top:
            top -= 1
            node, wanted = waiting[top], False
            x0, y0, z0 = boxes[node, 0, 0], boxes[node, 0, 1], boxes[node, 0, 2]
            x1, y1, z1 = boxes[node, 1, 0], boxes[node, 1, 1], boxes[node, 1, 2]
            for lane in range(PACKET):
                x, y, z = xs[lane], ys[lane], zs[lane]
                u, v, w = min(max(x, x0), x1) - x, min(max(y, y0), y1) - y, min(max(z, z0), z1) - z
                wanted |= u * u + v * v + w * w < squares[worst + np.uint64(lane)]
            if not wanted:
                continue
            if node < leaves:
                x, y, z = xs[PACKET // 2], ys[PACKET // 2], zs[PACKET // 2]
                right = squared_to_box(boxes, 2 * node + 1, x, y, z) < squared_to_box(
                    boxes, 2 * node, x, y, z
                )
                waiting[top], waiting[top + 1], top = 2 * node + 1 - right, 2 * node + right, top + 2
                continue
            for place in range(np.uint64(spans[node, 0]), np.uint64(spans[node, 1])):
                x, y, z, wanted = points[0, place], points[1, place], points[2, place], False
                if k == 1:
                    for lane in range(PACKET):
                        u, v, w = xs[lane] - x, ys[lane] - y, zs[lane] - z
                        square, own, its = u * u + v * v + w * w, unmasked(squares[lane]), best[lane]
                        squares[lane], best[lane] = min(own, square), np.int32(place) if square < own else its
                    continue
                for lane in range(PACKET):
                    u, v, w = xs[lane] - x, ys[lane] - y, zs[lane] - z
                    new[lane], places[lane] = u * u + v * v + w * w, place
                    wanted |= new[lane] < squares[worst + np.uint64(lane)]
                for slot in range(k * wanted):
                    _insert(squares, best, np.uint64(slot * PACKET), new, places)
        for lane in range(min(PACKET, count - first)):
            for slot in range(k):
                query, kept = order[first + lane], slot * PACKET + lane
                distances[query, slot] = np.inf
                if best[kept] >= 0:
                    distances[query, slot], found[query, slot] = np.sqrt(squares[kept]), rows[best[kept]]
    return distances, found


@njit(inline="always")
def _insert(
    squares: np.ndarray, best: np.ndarray, start: np.uint64, new: np.ndarray, places: np.ndarray
) -> None:
    """In each lane, a slot keeps the nearer of its point and the new one, and hands the other on."""
    for lane in range(PACKET):
        slot = start + np.uint64(lane)
        square, place, own, its = new[lane], places[lane], unmasked(squares[slot]), best[slot]
        squares[slot], best[slot] = min(own, square), place if square < own else its
        new[lane], places[lane] = max(own, square), its if square < own else place
