"""The robust fit of relative views to one another, to their silhouettes and to the scan.

The unknowns are each view's law and, for a generated orbit, the similarity between it and the scan: the model
chose the orbit's centre, and its idea of upright need not be ours. The cameras stay still while the scan
moves among them. Each Gauss-Newton step matches points anew, and tolerates less than the one before.
"""

from copy import copy
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from pcdreamer.multiview.picture import closed_depth
from pcdreamer.multiview.relative import Relative
from pcdreamer.multiview.residuals import Cloud, Residuals, between_views, to_scan, within_sight
from pcdreamer.views import Camera, looking_from

SAMPLES = 2400  # of the views' points are compared with the other views
TARGETS = 9000  # of the views' points are what the scan is matched to
SCAN_SAMPLES = 1200
TOLERANCES = np.geomspace(0.03, 0.005, 10)
FIRST_TOLERANCES = np.geomspace(0.045, 0.008, 9)
POSE_TOLERANCES = np.geomspace(0.06, 0.01, 8)
# How far the unknowns are expected to move from their first values.
LAW_SPREAD = np.array([0.05, 0.1, 0.2])
POSE_SPREAD = np.array([0.15, 0.15, 0.15, 0.05, 0.05, 0.05, 0.04])  # turn, shift, log of scale
INDEPENDENT = 0.05  # Neighbouring residuals err alike, so each counts as this share of a measurement.
WELL_PLACED = 0.004  # Where the scan lies this near to the views on average, no other pose is tried.
CLEARLY_BETTER = 0.6  # Another pose must leave less than this share of the expected one's misfit.


class Pose(NamedTuple):
    """Takes the scan's coordinates to the cameras': `point @ turn * scale + shift`."""

    turn: np.ndarray = np.eye(3)
    scale: float = 1.0
    shift: np.ndarray = np.zeros(3)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return points @ self.turn * self.scale + self.shift

    def undone(self, camera: Camera) -> Camera:
        return camera.moved(self.turn.T, 1 / self.scale, -self.shift @ self.turn.T / self.scale)

    def slid(self, camera: Camera, distance: float) -> "Pose":
        """Farther from a camera, with the same image in it."""
        if camera.pinhole:
            grow = 1 + distance / np.linalg.norm(camera.position)
            return Pose(self.turn, self.scale * grow, camera.position + (self.shift - camera.position) * grow)
        return self._replace(shift=self.shift + distance * camera.axes[2])

    def stepped(self, step: np.ndarray) -> "Pose":
        turn, scale = Rotation.from_rotvec(step[:3]).as_matrix().T, np.exp(step[6])
        return Pose(self.turn @ turn, self.scale * scale, self.shift @ turn * scale + step[3:6])


class _Sight:
    """The scan's silhouette, as the sensor saw it."""

    def __init__(self, scan: np.ndarray, sensor: np.ndarray) -> None:
        distance = float(np.linalg.norm(sensor))
        axes = looking_from(sensor[None].astype(np.float32))[0].astype(np.float64)
        camera = Camera(sensor, axes, 0.008 / max(distance, 0.5), np.full(2, 99.5), True)
        self.view = Relative(camera, -closed_depth(camera, scan, 200), None, False)

    def at(self, pose: Pose) -> Relative:
        view = copy(self.view)
        view.camera = view.camera.moved(*pose)
        return view


def _step(residuals: list[Residuals], tolerance: float, moved: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """The change of the unknowns, which have `moved` from their first values. A spread of 0 holds one."""
    gaps, motion, weights = map(np.concatenate, zip(*residuals, strict=True))
    free = spread > 0
    motion, stiffness = motion[:, free], tolerance**2 / INDEPENDENT / spread[free] ** 2
    weighted, step = motion.T * weights, np.zeros(len(spread))
    step[free] = np.linalg.solve(
        weighted @ motion + np.diag(stiffness), -weighted @ gaps - stiffness * moved[free]
    )
    return step


def _placed(
    views: list[Relative], targets: Cloud, scan: np.ndarray, sensor: np.ndarray, first: Camera, sight: _Sight
) -> Pose:
    """The scan's pose among views whose laws are held."""
    spread = np.append(np.zeros(3 * len(views)), 2 * POSE_SPREAD)

    some = targets.at(np.arange(600))

    def settled(start: Pose) -> tuple[float, Pose]:
        facing, tree = targets.facing(start(sensor))
        slid = [start.slid(first, slide) for slide in np.linspace(-0.3, 0.3, 16)]
        pose = min(slid, key=lambda pose: tree.query(pose(scan[:60]), eps=1)[0].clip(max=0.06).mean())
        for tolerance in POSE_TOLERANCES:
            residuals = [
                *to_scan(views, facing, tree, pose(scan), tolerance),
                within_sight(len(views), some, sight.at(pose), tolerance),
            ]
            pose = pose.stepped(_step(residuals, tolerance, 0 * spread, spread)[-7:])
        distances, nearest = tree.query(pose(scan))
        above = np.abs(((pose(scan) - facing.points[nearest]) * facing.normals[nearest]).sum(1))
        return float((np.maximum(above, distances - 0.02) / pose.scale).clip(max=0.05).mean()), pose

    misfit, pose = settled(Pose())
    if misfit < WELL_PLACED:
        return pose
    # The model stood the object up otherwise, or drew more of it than its input showed.
    tilts = [tilt for tilt in product((-1, -0.5, 0, 0.5, 1), repeat=2) if 0 < np.linalg.norm(tilt) <= 1]
    turns = Rotation.from_rotvec(np.array(tilts) @ first.axes[::2]).as_matrix()
    starts = [Pose(turn) for turn in turns] + [Pose(scale=scale) for scale in (0.55, 0.75, 1.3)]
    least, other = min(map(settled, starts), key=lambda found: found[0])
    return other if least < CLEARLY_BETTER * misfit else pose


def fit(
    views: list[Relative],
    scan: np.ndarray,
    sensor: np.ndarray,
    first: Camera | None,
    rng: np.random.Generator,
) -> Pose:
    """Refine the views' laws in place. Given the camera that they were generated from, find the pose too."""
    sight = None if first is None else _Sight(scan, sensor)
    scan, count, pose = scan[:SCAN_SAMPLES].astype(np.float64), len(views), Pose()
    ends = np.cumsum([0] + [len(view.values) for view in views])
    samples, targets = (
        rng.integers(ends[:-1], ends[1:], (size // count, count)).ravel() for size in (SAMPLES, TARGETS)
    )
    moved, laws, still = np.zeros(3 * count + 7), np.tile(LAW_SPREAD, count), np.zeros(7)

    def advance(residuals: list[Residuals], tolerance: float, spread: np.ndarray) -> Pose:
        step = _step(residuals, tolerance, moved, spread)
        moved[:] += step
        for view, change in zip(views, step[:-7].reshape(-1, 3), strict=True):
            view.law = np.maximum(view.law + change, (-np.inf, 0, -1))
        return pose.stepped(step[-7:])

    if first is not None and sight is not None:
        for tolerance in FIRST_TOLERANCES:
            cloud = Cloud.of(views)
            advance(
                [*between_views(views, cloud, cloud.at(samples), tolerance)],
                tolerance,
                np.append(laws, still),
            )
        pose = _placed(views, Cloud.of(views).at(targets), scan[:300], sensor, first, sight)
    for tolerance in TOLERANCES if first is None else TOLERANCES[3:]:
        cloud = Cloud.of(views)
        residuals = [
            *between_views(views, cloud, cloud.at(samples), tolerance),
            *to_scan(views, *cloud.at(targets).facing(pose(sensor)), pose(scan), tolerance),
        ]
        if sight is not None:
            residuals.append(within_sight(count, cloud.at(samples), sight.at(pose), tolerance))
        pose = advance(residuals, tolerance, np.append(laws, still if first is None else POSE_SPREAD))
    return pose
