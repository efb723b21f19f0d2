"""Thinning a cloud evenly."""

from math import gcd

import numpy as np
from numba import njit

from pcdreamer.kernels import kernel

SHORTFALL = 0.12  # A spacing that keeps this many fewer points than wanted is close enough,
SURPLUS = 0.03  # and so is one that keeps this many more.
REHEARSAL = 8  # The spacing is first sought in one of this many slabs.


def keep_apart(points: np.ndarray, radius: float) -> np.ndarray:
    """Going through points [N, 3] in order, the indices of those with no kept point within `radius`."""
    return _throw_darts(np.ascontiguousarray(points, np.float32), float(radius), 0)[0]


def thin(points: np.ndarray, count: int) -> np.ndarray:
    """The rising indices of exactly `count` of points [N >= count, 3], evenly spread; earlier points win.

    Their object should be about 1 across. The last few that fit are left out, so their order matters.
    """
    return np.sort(_spaced(np.ascontiguousarray(points, np.float32), count, 0.6 / count**0.5)[0][:count])


def _spaced(points: np.ndarray, count: int, radius: float) -> tuple[np.ndarray, float]:
    """At least `count` points that lie apart, and their spacing, of which `radius` is a first guess."""
    best, low, high = np.arange(len(points)), 0.0, np.inf
    if count > 400 * REHEARSAL:
        slabs = (points[:, 0] + 0.8 * points[:, 1] + 0.6 * points[:, 2]) / (14 * radius)
        some = points.compress(np.floor(slabs).astype(np.int64) % REHEARSAL == 0, 0)
        if 0.25 < len(some) * REHEARSAL / len(points) < 4:
            radius = _spaced(some, count * len(some) // len(points), radius)[1]
    for _ in range(12):
        kept, apart = _throw_darts(points, radius, count)
        best = kept if len(kept) >= count else best
        if len(kept) >= count >= apart / (1 + SURPLUS):
            break
        low, high = (radius, high) if apart >= count else (low, radius)
        # Until the points run short, their count on a surface would go as 1 / radius².
        radius *= (apart / ((1 - SHORTFALL / 4) * count)) ** (0.5 + 0.45 * apart / len(points))
        if not low < radius < high:
            radius = (low + high) / 2
        radius = max(radius, 1e-7)
    return best, radius


@kernel()
def _throw_darts(points: np.ndarray, radius: float, wanted: int) -> tuple[np.ndarray, int]:
    """The indices of the points that are kept, and how many of them lie `radius` apart.

    If those are a few less than `wanted`, later rounds add points that lie a little closer.
    """
    slots = 1 << int(np.log2(len(points) + 1) + 1)
    latest = np.full(slots, -1, np.int32)  # Each slot of a hash grid chains the kept points in its cells.
    earlier, kept = np.empty(len(points), np.int32), np.empty(len(points), np.int64)
    places, gaps = np.empty((len(points), 3), np.float32), np.full(len(points), np.inf, np.float32)
    count, apart, per_cell, limit = 0, 0, np.float32(0.5 / radius), np.float32(radius * radius)
    leap = int(0.618 * len(points)) + 1  # Later rounds may stop early, so they leap all over the points.
    while gcd(leap, len(points)) > 1:
        leap += 1
    for turn in range(6):
        index, stride = -1, leap if turn else 1
        for _ in range(len(points)):
            index += stride - len(points) * (index + stride >= len(points))
            if gaps[index] < limit:  # What ruled it out before still does.
                continue
            x, y, z = points[index, 0], points[index, 1], points[index, 2]
            u, v, w = x * per_cell, y * per_cell, z * per_cell
            i, j, k = int(np.floor(u)), int(np.floor(v)), int(np.floor(w))
            di, dj, dk = 1 if u - i > 0.5 else -1, 1 if v - j > 0.5 else -1, 1 if w - k > 0.5 else -1
            gap = np.float32(np.inf)
            for corner in range(8):
                cell = i + di * (corner & 1), j + dj * (corner >> 1 & 1), k + dk * (corner >> 2)
                other = latest[_slot(cell, slots)]
                while other >= 0:
                    u, v, w = places[other, 0] - x, places[other, 1] - y, places[other, 2] - z
                    gap, other = min(gap, u * u + v * v + w * w), earlier[other]
                if gap < limit:
                    break
            gaps[index] = gap
            if gap >= limit:
                slot = _slot((i, j, k), slots)
                earlier[count], latest[slot], gaps[index] = latest[slot], count, -1
                places[count, 0], places[count, 1], places[count, 2], kept[count] = x, y, z, index
                count += 1
                if turn > 0 and count == wanted:
                    break
        apart = apart if turn else count
        if not (1 - SHORTFALL) * wanted <= count < wanted:
            break
        limit *= np.float32(min(count / wanted, 0.98) ** 2)
    return kept[:count], apart


@njit(inline="always")
def _slot(cell: tuple[int, int, int], slots: int) -> int:
    return (cell[0] * 73856093 + cell[1] * 19349663 + cell[2] * 83492791) & (slots - 1)
