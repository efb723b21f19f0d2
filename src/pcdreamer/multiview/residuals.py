"""How far relative views are from one another, their silhouettes and the scan, and how that changes.

The unknowns are three numbers for each view's law, then seven for the scan's pose among the cameras.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from pcdreamer.multiview.relative import Relative, pixel_of
from pcdreamer.surface.cells import dots

SIGHT = 2.0  # the weight of a point on the scan's outline, of which there are few


class Cloud(NamedTuple):
    """Points of the views under their present laws."""

    points: np.ndarray  # [N, 3]
    normals: np.ndarray  # [N, 3]
    steps: np.ndarray  # [N, 3], their rays
    rates: np.ndarray  # [N, 3], of their depths by their view's law
    view: np.ndarray  # [N]

    @classmethod
    def of(cls, views: list[Relative]) -> "Cloud":
        surface = np.concatenate([view.camera.surface(view.image()) for view in views])
        return cls(
            surface[:, :3],
            surface[:, 3:],
            np.concatenate([view.steps for view in views]),
            np.concatenate([view.rates() for view in views]),
            np.repeat(np.arange(len(views)), [len(view.values) for view in views]),
        )

    def at(self, rows: np.ndarray) -> "Cloud":
        return Cloud(*(part.take(rows, axis=0) for part in self))

    def facing(self, sensor: np.ndarray) -> tuple["Cloud", cKDTree]:
        """The points that face a sensor, and a tree of them."""
        rows = np.flatnonzero(dots(self.normals, sensor - self.points) > 0)
        some = self.at(rows) if len(rows) else self
        return some, cKDTree(some.points, balanced_tree=False)

    def motion(self, directions: np.ndarray, views: int) -> np.ndarray:
        """How far [N, 3 views + 7] each point moves along its direction for one unit of each unknown."""
        motion = np.zeros((len(directions), 3 * views + 7))
        columns = 3 * self.view[:, None] + np.arange(3)
        np.put_along_axis(motion, columns, dots(directions, self.steps)[:, None] * self.rates, 1)
        return motion


Residuals = tuple[np.ndarray, np.ndarray, np.ndarray]  # lengths [N], their Jacobian, and their weights [N]


def _weight(lengths: np.ndarray, tolerance: float) -> np.ndarray:
    """Geman-McClure's: a residual of several tolerances is no match at all."""
    return (1 + (lengths / tolerance) ** 2 / 2) ** -2


def _pose_motion(points: np.ndarray, directions: np.ndarray) -> np.ndarray:
    return np.column_stack([np.cross(points, directions), directions, dots(points, directions)])


def _beyond_outline(view: Relative, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far [N] points lie outside a silhouette, and the way [N, 3] out of it."""
    row, column, depth = view.camera.project(points)
    pixel = pixel_of(row, column, view.mask.shape)
    down, right = view.outward[:, pixel[0], pixel[1]]
    aside = down * (row - pixel[0]).clip(-1, 1) + right * (column - pixel[1]).clip(-1, 1)
    ways = np.stack([right, down], 1) @ view.camera.axes[:2]
    if view.camera.pinhole:
        ways -= (dots(ways, points - view.camera.position) / np.maximum(depth, 0.1))[
            :, None
        ] * view.camera.axes[2]
    return (view.outline[pixel] + aside) * view.camera.width(depth), ways


def between_views(views: list[Relative], cloud: Cloud, some: Cloud, tolerance: float) -> Iterator[Residuals]:
    for number, view in enumerate(views):
        others = some.at(np.flatnonzero(some.view != number))

        # A point may not lie outside a silhouette, and one that is seen edge-on near its outline lies on it.
        gaps, ways = _beyond_outline(view, others.points)
        on_rim = (dots(others.normals, ways) > 0.95) & (gaps > -2 * tolerance)
        rows = np.flatnonzero((gaps > 0.002) | on_rim)
        weights = _weight(gaps[rows], tolerance)
        yield (
            gaps[rows],
            others.at(rows).motion(ways[rows], len(views)),
            np.where(gaps[rows] > 0, weights**0.5, weights),
        )

        # Where two views show surfaces that face the same way, they are one.
        index = view.index[pixel_of(*view.camera.project(others.points)[:2], view.mask.shape)]
        rows = np.flatnonzero(index >= 0)
        own, other = cloud.at(index[rows] + np.searchsorted(cloud.view, number)), others.at(rows)
        apart = other.points - own.points
        rows = np.flatnonzero(
            (dots(own.normals, other.normals) > 0.8) & (dots(apart, apart) < (4 * tolerance + 0.02) ** 2)
        )
        own, other = own.at(rows), other.at(rows)
        gaps = dots(apart[rows], own.normals)
        motion = other.motion(own.normals, len(views)) - own.motion(own.normals, len(views))
        yield gaps, motion, _weight(gaps, tolerance)


def within_sight(views: int, some: Cloud, sight: Relative, tolerance: float) -> Residuals:
    """The views show nothing just outside the scan's silhouette. Without this a box's corner fits any size.

    It moves the pose alone, since part of the object may have been hidden from the sensor.
    """
    gaps, ways = _beyond_outline(sight, some.points)
    rows = np.flatnonzero(gaps > 0.001)
    motion = np.zeros((len(rows), 3 * views + 7))
    motion[:, -7:] = -_pose_motion(some.points[rows], ways[rows])
    return gaps[rows], motion, SIGHT * _weight(gaps[rows], tolerance + 0.01)


def to_scan(
    views: list[Relative],
    targets: Cloud,
    tree: cKDTree,
    scan: np.ndarray,
    tolerance: float,
) -> Iterator[Residuals]:
    """The scan lies on the views' surface where that faces the sensor, and within every silhouette."""
    distances, nearest = tree.query(scan, eps=0.3)
    own = targets.at(nearest)
    gaps, motion = dots(scan - own.points, own.normals), -own.motion(own.normals, len(views))
    motion[:, -7:] = _pose_motion(scan, own.normals)
    yield gaps, motion, _weight(gaps, tolerance) * _weight(distances, tolerance + 0.015)

    for view in views:
        gaps, ways = _beyond_outline(view, scan)
        rows = np.flatnonzero(gaps > 0.002)
        motion = np.zeros((len(rows), 3 * len(views) + 7))
        motion[:, -7:] = _pose_motion(scan[rows], ways[rows])
        yield gaps[rows], motion, _weight(gaps[rows], tolerance) ** 0.5
