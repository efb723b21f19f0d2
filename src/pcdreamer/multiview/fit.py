"""The robust fit of relative views to one another, to their silhouettes and to the scan.

The unknowns are each view's law and, for a generated orbit, the similarity between it and the scan: the model
chose the orbit's centre, and its idea of upright need not be ours. The cameras stay still while the scan moves
among them. Each Gauss-Newton step matches points anew, and tolerates less than the one before.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from pcdreamer.multiview.relative import Relative, pixel_of
from pcdreamer.views import Camera

SAMPLES = 400  # of each view's points are compared with the other views
TARGETS = 1500  # of each view's points are what the scan is matched to
SCAN_SAMPLES = 1200
TOLERANCES = np.geomspace(0.03, 0.005, 10)
POSE_TOLERANCES = np.geomspace(0.06, 0.01, 10)
# How far the unknowns are expected to move from their first values.
LAW_SPREAD = np.array([0.02, 0.04, 0.3])
POSE_SPREAD = np.array([0.15, 0.15, 0.15, 0.05, 0.05, 0.05, 0.04])  # turn, shift, log of scale
INDEPENDENT = 0.05  # Neighbouring residuals err alike, so each counts as this share of a measurement.


class Pose(NamedTuple):
    """Takes the scan's coordinates to the cameras': `point @ turn * scale + shift`."""

    turn: np.ndarray = np.eye(3)
    scale: float = 1.0
    shift: np.ndarray = np.zeros(3)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return points @ self.turn * self.scale + self.shift

    def undone(self, camera: Camera) -> Camera:
        return camera.moved(self.turn.T, 1 / self.scale, -self.shift @ self.turn.T / self.scale)

    def stepped(self, step: np.ndarray) -> "Pose":
        turn, scale = Rotation.from_rotvec(step[:3]).as_matrix().T, np.exp(step[6])
        return Pose(self.turn @ turn, self.scale * scale, self.shift @ turn * scale + step[3:6])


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

    def motion(self, directions: np.ndarray, views: int) -> np.ndarray:
        """How far [N, 3 views + 7] each point moves along its direction for one unit of each unknown."""
        motion = np.zeros((len(directions), 3 * views + 7))
        columns = 3 * self.view[:, None] + np.arange(3)
        np.put_along_axis(motion, columns, _dot(directions, self.steps)[:, None] * self.rates, 1)
        return motion


Residuals = tuple[np.ndarray, np.ndarray, np.ndarray]  # lengths [N], their Jacobian, and their weights [N]


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", a, b)


def _weight(lengths: np.ndarray, tolerance: float) -> np.ndarray:
    """Geman-McClure's: a residual of several tolerances is no match at all."""
    return (1 + (lengths / tolerance) ** 2 / 2) ** -2


def _pose_motion(points: np.ndarray, directions: np.ndarray) -> np.ndarray:
    return np.column_stack([np.cross(points, directions), directions, _dot(points, directions)])


def _beyond_outline(view: Relative, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far [N] points lie outside a silhouette, and the way [N, 3] out of it."""
    row, column, depth = view.camera.project(points)
    pixel = pixel_of(row, column, view.mask.shape)
    down, right = view.outward[:, pixel[0], pixel[1]]
    aside = down * (row - pixel[0]).clip(-1, 1) + right * (column - pixel[1]).clip(-1, 1)
    ways = np.stack([right, down], 1) @ view.camera.axes[:2]
    if view.camera.pinhole:
        ways -= (_dot(ways, points - view.camera.position) / np.maximum(depth, 0.1))[
            :, None
        ] * view.camera.axes[2]
    return (view.outline[pixel] + aside) * view.camera.width(depth), ways


def _between_views(views: list[Relative], cloud: Cloud, some: Cloud, tolerance: float) -> Iterator[Residuals]:
    for number, view in enumerate(views):
        others = some.at(np.flatnonzero(some.view != number))

        # A point may not lie outside a silhouette, and one that is seen edge-on near its outline lies on it.
        gaps, ways = _beyond_outline(view, others.points)
        on_rim = (_dot(others.normals, ways) > 0.95) & (gaps > -2 * tolerance)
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
            (_dot(own.normals, other.normals) > 0.8) & (_dot(apart, apart) < (4 * tolerance + 0.02) ** 2)
        )
        own, other = own.at(rows), other.at(rows)
        gaps = _dot(apart[rows], own.normals)
        motion = other.motion(own.normals, len(views)) - own.motion(own.normals, len(views))
        yield gaps, motion, _weight(gaps, tolerance)


def _to_scan(
    views: list[Relative],
    targets: Cloud,
    tree: cKDTree,
    scan: np.ndarray,
    sensor: np.ndarray,
    tolerance: float,
) -> Iterator[Residuals]:
    """The scan lies on the views' surface where that faces the sensor, and within every silhouette."""
    distances, nearest = tree.query(scan, eps=0.3)
    own = targets.at(nearest)
    gaps, motion = _dot(scan - own.points, own.normals), -own.motion(own.normals, len(views))
    motion[:, -7:] = _pose_motion(scan, own.normals)
    yield gaps, motion, _weight(gaps, tolerance) * _weight(distances, tolerance + 0.015)

    for view in views:
        gaps, ways = _beyond_outline(view, scan)
        rows = np.flatnonzero(gaps > 0.002)
        motion = np.zeros((len(rows), 3 * len(views) + 7))
        motion[:, -7:] = _pose_motion(scan[rows], ways[rows])
        yield gaps[rows], motion, _weight(gaps[rows], tolerance) ** 0.5


def _facing(cloud: Cloud, rows: np.ndarray, sensor: np.ndarray) -> tuple[Cloud, cKDTree]:
    some = cloud.at(rows)
    facing = np.flatnonzero(_dot(some.normals, sensor - some.points) > 0)
    some = some.at(facing) if len(facing) else some
    return some, cKDTree(some.points, balanced_tree=False)


def _step(residuals: list[Residuals], tolerance: float, moved: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """The change of the unknowns, which have `moved` from where they are expected. No spread holds one still."""
    gaps, motion, weights = map(np.concatenate, zip(*residuals, strict=True))
    free = spread > 0
    motion, stiffness = motion[:, free], tolerance**2 / INDEPENDENT / spread[free] ** 2
    weighted, step = motion.T * weights, np.zeros(len(spread))
    step[free] = np.linalg.solve(
        weighted @ motion + np.diag(stiffness), -weighted @ gaps - stiffness * moved[free]
    )
    return step


def _slid(scan: np.ndarray, tree: cKDTree, first: Camera) -> Pose:
    """The best pose among those that leave the scan's image in the model's input camera as it is."""
    poses = [
        Pose(scale=1 + slide / 2, shift=-slide / 2 * first.position)
        if first.pinhole
        else Pose(shift=slide * first.axes[2])
        for slide in np.linspace(-0.3, 0.3, 31)
    ]
    return min(poses, key=lambda pose: tree.query(pose(scan[:200]), eps=0.5)[0].clip(max=0.05).mean())


def fit(
    views: list[Relative],
    scan: np.ndarray,
    sensor: np.ndarray,
    first: Camera | None,
    rng: np.random.Generator,
) -> Pose:
    """Refine the views' laws in place. With `first`, the camera that they were generated from, find the pose too."""
    scan, count, pose = scan[:SCAN_SAMPLES].astype(np.float64), len(views), Pose()
    ends = np.cumsum([0] + [len(view.values) for view in views])
    samples, targets = (
        rng.integers(ends[:-1], ends[1:], (size, count)).ravel() for size in (SAMPLES, TARGETS)
    )
    moved, laws, still = np.zeros(3 * count + 7), np.tile(LAW_SPREAD, count), np.zeros(7)

    def advance(residuals: list[Residuals], tolerance: float, spread: np.ndarray) -> Pose:
        step = _step(residuals, tolerance, moved, spread)
        moved[:] += step
        for view, change in zip(views, step[:-7].reshape(-1, 3), strict=True):
            view.law = np.maximum(view.law + change, (-np.inf, 0, -1))
        return pose.stepped(step[-7:])

    if first is not None:
        for tolerance in TOLERANCES[::2]:
            cloud = Cloud.of(views)
            advance(
                [*_between_views(views, cloud, cloud.at(samples), tolerance)],
                tolerance,
                np.append(laws, still),
            )
        facing, tree = _facing(Cloud.of(views), targets, sensor)
        pose = _slid(scan, tree, first)
        for tolerance in POSE_TOLERANCES:
            residuals = [*_to_scan(views, facing, tree, pose(scan), pose(sensor), tolerance)]
            pose = advance(residuals, tolerance, np.append(0 * laws, POSE_SPREAD))
    for tolerance in TOLERANCES if first is None else TOLERANCES[4:]:
        cloud = Cloud.of(views)
        residuals = [
            *_between_views(views, cloud, cloud.at(samples), tolerance),
            *_to_scan(views, *_facing(cloud, targets, pose(sensor)), pose(scan), pose(sensor), tolerance),
        ]
        pose = advance(residuals, tolerance, np.append(laws, still if first is None else POSE_SPREAD))
    return pose
