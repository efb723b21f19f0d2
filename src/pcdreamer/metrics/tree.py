"""A k-d tree with tight boxes, which stays quick when the queries lie far from the cloud."""

from typing import NamedTuple

import numpy as np
from numba import njit

LEAF = 32  # points, at most


class Tree(NamedTuple):
    """Node 1 is the root, and node n has the children 2n and 2n + 1. The last half are leaves."""

    points: np.ndarray  # [3, N] float64, leaf by leaf
    rows: np.ndarray  # [N], their rows in the cloud
    boxes: np.ndarray  # [nodes, 2, 3], least and greatest coordinates
    spans: np.ndarray  # [nodes, 2], where each node's points start and stop

    @classmethod
    def of(cls, cloud: np.ndarray) -> "Tree":
        return cls(*_build(np.array(cloud.T, np.float64, order="C")))


@njit(inline="always")
def _select(keys: np.ndarray, rows: np.ndarray, low: int, middle: int, high: int) -> None:
    """Reorder the places `low` to `high` so that the lesser keys stand before `middle`."""
    while low < high:
        pivot, i, j = keys[middle], low, high
        while i <= j:
            while keys[i] < pivot:
                i += 1
            while keys[j] > pivot:
                j -= 1
            if i <= j:
                keys[i], keys[j], rows[i], rows[j] = keys[j], keys[i], rows[j], rows[i]
                i, j = i + 1, j - 1
        low, high = i if j < middle else low, j if middle < i else high


@njit(cache=True, nogil=True)
def _build(cloud: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    count, leaves = cloud.shape[1], 1
    while leaves * LEAF < count:
        leaves *= 2
    rows, keys, points = np.arange(count), np.empty(count), np.empty_like(cloud)
    boxes, spans = np.empty((2 * leaves, 2, 3)), np.zeros((2 * leaves, 2), np.int64)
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
            _select(keys, rows, start, middle, stop - 1)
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
def closest(queries: Tree, support: Tree) -> np.ndarray:
    """For each row of one cloud, the nearest row of the other."""
    points, rows, boxes, spans = support
    found, waiting = np.empty(len(queries.rows), np.int64), np.empty(64, np.int64)
    bounds, leaves, best = np.empty(64), len(boxes) // 2, 0
    for query in range(len(found)):
        x, y, z = queries.points[0, query], queries.points[1, query], queries.points[2, query]
        # The last query was close by, so its answer rules out most of the tree.
        least = (points[0, best] - x) ** 2 + (points[1, best] - y) ** 2 + (points[2, best] - z) ** 2
        waiting[0], bounds[0], top = 1, 0.0, 1
        while top:
            top -= 1
            node, bound = waiting[top], bounds[top]
            while bound < least and node < leaves:
                left = squared_to_box(boxes, 2 * node, x, y, z)
                right = squared_to_box(boxes, 2 * node + 1, x, y, z)
                node, bound = 2 * node + (right < left), min(left, right)
                waiting[top], bounds[top] = node ^ 1, max(left, right)
                top += bounds[top] < least
            if bound < least:
                for i in range(np.uint64(spans[node, 0]), np.uint64(spans[node, 1])):
                    gap = (points[0, i] - x) ** 2 + (points[1, i] - y) ** 2 + (points[2, i] - z) ** 2
                    if gap < least:
                        least, best = gap, int(np.int64(i))
        found[queries.rows[query]] = rows[best]
    return found
