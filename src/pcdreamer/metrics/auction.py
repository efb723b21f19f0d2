"""Matching two large clouds by Bertsekas's auction, without a matrix of their distances.

Each point of one cloud bids for the point of the other whose distance plus price is least. Any prices prove
a lower bound on the best matching, so the bidding gets finer only until the matching is close to that bound.
"""

import numpy as np

from pcdreamer.kernels import kernel
from pcdreamer.tree import LEAF, Tree, squared_to_box

TOLERANCE = 0.02


@kernel(fastmath=True)
def _cheapest(
    goods: tuple,
    prices: np.ndarray,
    floors: np.ndarray,
    point: np.ndarray,
    waiting: np.ndarray,
    bounds: np.ndarray,
    costs: np.ndarray,
) -> tuple[int, float, float]:
    """The cheapest good for a point, its cost and the next one's. `floors` are the nodes' least prices."""
    points, _, boxes, spans = goods
    x, y, z = point[0], point[1], point[2]
    best, first, second, leaves = 0, 1e30, 1e30, len(boxes) // 2
    waiting[0], bounds[0], top = 1, 0.0, 1
    while top:
        top -= 1
        node, bound = waiting[top], bounds[top]
        while bound < second and node < leaves:
            left = np.sqrt(squared_to_box(boxes, 2 * node, x, y, z)) + floors[2 * node]
            right = np.sqrt(squared_to_box(boxes, 2 * node + 1, x, y, z)) + floors[2 * node + 1]
            node, bound = 2 * node + (right < left), min(left, right)
            waiting[top], bounds[top] = node ^ 1, max(left, right)
            top += bounds[top] < second
        if bound < second:
            start, count = np.uint64(spans[node, 0]), np.uint64(spans[node, 1] - spans[node, 0])
            better = 0
            for i in range(count):
                j = start + i
                costs[i] = prices[j] + np.sqrt(
                    (points[0, j] - x) ** 2 + (points[1, j] - y) ** 2 + (points[2, j] - z) ** 2
                )
                better += costs[i] < second
            for i in range(count if better else np.uint64(0)):
                if costs[i] < first:
                    best, first, second = int(np.int64(start + i)), costs[i], first
                elif costs[i] < second:
                    second = costs[i]
    return best, first, second


@kernel()
def _sell(
    bidders: np.ndarray, goods: tuple, prices: np.ndarray, floors: np.ndarray, step: float
) -> tuple[np.ndarray, float]:
    """Sell every good, raising prices by at least `step`. Gives the owners, and the lower bound."""
    count, leaves, spans = len(prices), len(floors) // 2, goods[3]
    waiting, bounds, costs = np.empty(64, np.int64), np.empty(64), np.empty(LEAF)
    owners, homes = np.full(count, -1), np.empty(count, np.int64)
    for node in range(leaves, 2 * leaves):
        homes[spans[node, 0] : spans[node, 1]] = node
    for bidder in range(count):
        while bidder >= 0:
            good, first, second = _cheapest(goods, prices, floors, bidders[bidder], waiting, bounds, costs)
            prices[good] += second - first + step
            owners[good], bidder = bidder, owners[good]
            node = homes[good]
            floors[node] = prices[spans[node, 0] : spans[node, 1]].min()
            while node > 1:
                node //= 2
                floors[node] = min(floors[2 * node], floors[2 * node + 1])
    total = 0.0
    for bidder in range(count):
        total += _cheapest(goods, prices, floors, bidders[bidder], waiting, bounds, costs)[1] - prices[bidder]
    return owners, total / count


def match(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """A row of b [N, 3] for each of a [N, 3], at a mean distance within TOLERANCE of the least."""
    low, high = np.minimum(a.min(0), b.min(0)), np.maximum(a.max(0), b.max(0))
    size, order = np.linalg.norm(high - low) or 1.0, np.random.default_rng(0).permutation(len(a))
    bidders, goods = (a[order] - low) / size, Tree.of((b - low) / size)
    prices, floors, step = np.zeros(len(b)), np.zeros(len(goods.boxes)), 0.1
    while True:
        owners, bound = _sell(bidders, tuple(goods), prices, floors, step)
        mean = np.linalg.norm(bidders[owners] - goods.points.T, axis=1).mean()
        if mean <= (1 + TOLERANCE) * max(bound, 0) or step < 1e-13:  # Finer steps would be rounded away.
            return goods.rows[np.argsort(order[owners])]
        step /= 4
