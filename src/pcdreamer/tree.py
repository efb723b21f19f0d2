"""A k-d tree with tight boxes, which stays quick when the queries lie far from the cloud.

Completing a scan uses no other: importing SciPy's takes longer than the completion.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros

LEAF = 32  # points, at most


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
        return cls(*_build(np.array(cloud.T, order="C")))

    def nearest(
        self, queries: np.ndarray, k: int = 1, reach: float = np.inf
    ) -> tuple[np.ndarray, np.ndarray]:
        """The distances and rows [M, k] of the points nearest to each of queries [M, 3], the nearest first.

        Where fewer than k lie within `reach`, the rest are infinitely far, with arbitrary rows.
        """
        squares, rows = _search(
            np.array(queries.T, self.points.dtype, order="C"), tuple(self), k, float(reach) ** 2
        )
        return np.sqrt(squares), rows

    def nearest_to(self, other: "Tree", k: int = 1, reach: float = np.inf) -> tuple[np.ndarray, np.ndarray]:
        """`nearest` for the rows of another tree's cloud, or of this one's. It is quicker."""
        squares, rows = _search(other.points, tuple(self), k, float(reach) ** 2)
        order = np.empty_like(other.rows)
        order[other.rows] = np.arange(len(order))
        return np.sqrt(squares.take(order, 0)), rows.take(order, 0)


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


@njit(cache=True, nogil=True)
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


@njit(cache=True, nogil=True)
def _search(queries: np.ndarray, tree: tuple, k: int, limit: float) -> tuple[np.ndarray, np.ndarray]:
    """Squared distances below `limit`, and rows [M, k], for queries [3, M]."""
    own, rows, boxes, spans = tree
    points = np.zeros((3, len(rows) + LEAF), own.dtype)  # Every leaf can be read at full length.
    for axis in range(3):
        for place in range(len(rows)):
            points[axis, place] = own[axis, place]
    count, leaves = queries.shape[1], len(boxes) // 2
    squares, found = np.empty((count, k), points.dtype), np.empty((count, k), np.int64)
    best, gaps, in_leaf = np.zeros(k, np.uint64), np.empty(k, points.dtype), np.empty(LEAF, points.dtype)
    waiting, bounds, held = np.empty(64, np.int64), np.empty(64), 0
    for query in range(count):
        x, y, z = queries[0, query], queries[1, query], queries[2, query]
        worst = limit
        if held == k:  # If the last query was close by, its answer rules out most of the tree.
            farthest = 0.0
            for known in best:
                farthest = max(farthest, _squared_to(points, known, x, y, z))
            worst = min(worst, 1.0001 * farthest + 1e-300)
        waiting[0], bounds[0], top, held = 1, 0.0, 1, 0
        while top:
            top -= 1
            node, bound = waiting[top], bounds[top]
            while bound < worst and node < leaves:
                left = squared_to_box(boxes, 2 * node, x, y, z)
                right = squared_to_box(boxes, 2 * node + 1, x, y, z)
                node, bound = 2 * node + (right < left), min(left, right)
                waiting[top], bounds[top] = node ^ 1, max(left, right)
                top += bounds[top] < worst
            if not bound < worst:
                continue
            start, nearer = np.uint64(spans[node, 0]), np.int64(0)
            for lane in range(LEAF):  # Without branches and of fixed length, this is a few vector operations.
                gap = in_leaf[lane] = _squared_to(points, start + np.uint64(lane), x, y, z)
                nearer |= np.int64(gap < worst) << lane
            nearer &= (1 << (spans[node, 1] - spans[node, 0])) - 1
            while nearer:
                i = np.uint64(trailing_zeros(nearer))  # type: ignore[call-arg]
                nearer &= nearer - 1
                if in_leaf[i] < worst:
                    _insert(gaps, best, min(held, k - 1), in_leaf[i], start + i)
                    held = min(held + 1, k)
                    if held == k:
                        worst = gaps[k - 1]
        for place in range(k):
            squares[query, place] = gaps[place] if place < held else np.inf
            found[query, place] = rows[best[place]]
    return squares, found


@njit(inline="always")
def _insert(gaps: np.ndarray, places: np.ndarray, free: int, gap: float, place: np.uint64) -> None:
    """Keep `gaps` rising, up to the one at `free`, which is lost. A branch would be mispredicted."""
    for slot in range(np.uint64(free)):
        own, its, first = gaps[slot], places[slot], gap < gaps[slot]
        gaps[slot], places[slot] = min(own, gap), place if first else its
        gap, place = max(own, gap), its if first else place
    gaps[free], places[free] = gap, place


@njit(inline="always")
def _squared_to(points: np.ndarray, place: np.uint64, x: float, y: float, z: float) -> float:
    u, v, w = points[0, place] - x, points[1, place] - y, points[2, place] - z
    return u * u + v * v + w * w
