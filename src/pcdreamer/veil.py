"""The flying pixels that trail from an object's outline, in a scan that lacks the rest of its frame."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pcdreamer.scan import MIN_POINTS
from pcdreamer.surface.cells import square_to
from pcdreamer.tree import Tree

SAMPLE = 2048
SECTORS = 64
# Lengths are in units of the object's diagonal, as the camera sees it.
CELL = 0.015
STEP = 0.08  # A sliver lies so far behind something in the next cell,
APART = 3 * CELL  # and so far from all that does not.
RAGGED = 0.02  # A sixth of a veil's points differ so much in depth from all four next to them.
DENSE = 2.5  # points in a cell. With fewer, whole parts look like slivers.
AROUND = 0.2  # of the outline is veiled


def _behind_next(places: np.ndarray, depths: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Which points lie a step behind a kept one close by in the image; none if the image is too sparse."""
    cells = (places / CELL).clip(-1, 1 / CELL + 1) + 2
    rows, columns = cells.astype(int).T
    nearest = np.full((int(1 / CELL) + 5,) * 2, np.inf)
    np.minimum.at(nearest, (rows[kept], columns[kept]), depths[kept])
    dense = np.count_nonzero(kept) > DENSE * np.count_nonzero(np.isfinite(nearest))
    return (depths > sliding_window_view(nearest, (3, 3)).min((2, 3))[rows - 1, columns - 1] + STEP) & dense


def _outline(places: np.ndarray, own: np.ndarray) -> np.ndarray:
    """The rows of the outermost places, in directions that are even once the `own` ones are made round."""
    spreads, axes = np.linalg.eigh(np.cov(own.T))
    x, y = ((places - np.median(own, axis=0)) @ axes / np.sqrt(spreads.clip(1e-12))).T
    sectors = (np.arctan2(y, x) * SECTORS / (2 * np.pi) % SECTORS).astype(int)
    order = np.argsort(-np.hypot(x, y))
    return order[np.unique(sectors[order], return_index=True)[1]]


def find_veil(rays: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Which of shuffled points [N, 3] around a camera at the origin fly, given those the network has `kept`.

    A face at a grazing angle is a sliver too, and is worth keeping. So slivers count only where they line
    much of the outline, are ragged, and include some that the network doubts.
    """
    nothing = np.zeros_like(kept)
    if kept.all() or np.count_nonzero(kept) < MIN_POINTS:
        return nothing
    own = np.flatnonzero(kept)[:SAMPLE]
    middle, depths = np.median(rays[own], axis=0), np.linalg.norm(rays, axis=1) + 1e-300
    places = rays @ square_to(middle).T * (np.linalg.norm(middle) / depths[:, None])
    low, high = np.quantile(places[own], [0, 1], axis=0)
    size = np.linalg.norm(high - low) + 1e-300
    places, depths = (places - low) / size, depths / size
    behind = _behind_next(places, depths, kept)
    if kept[behind].all():
        return nothing
    outline = _outline(places[: 4 * SAMPLE], places[own])
    if behind[outline].mean() < AROUND:
        return nothing
    slivers = behind.copy()
    body = Tree.of(rays[kept & ~behind][: 2 * SAMPLE])
    slivers[behind] = np.isinf(body.nearest(rays[behind], 1, APART * size)[0][:, 0])
    if slivers[outline].mean() < AROUND or kept[slivers].all() or np.count_nonzero(slivers) < MIN_POINTS:
        return nothing
    image = Tree.of(np.pad(places[slivers], [(0, 0), (0, 1)]))
    steps = np.abs(depths[slivers][image.nearest_to(image, 5)[1][:, 1:]] - depths[slivers, None])
    ragged = steps.min(1)[kept[slivers]] > RAGGED
    return slivers if np.count_nonzero(ragged) > len(ragged) / 6 else nothing
