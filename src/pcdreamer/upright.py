"""Which way is up, by the habits of the programs that write scans.

The shape alone can mislead. But a file's axes are seldom arbitrary: they are a world's, with y or z up, or
a level sensor's. A close fit to one of those is hardly chance.
"""

import numpy as np

from pcdreamer.scan import Scan
from pcdreamer.viewpoint import SAMPLE, degrees, lies_ahead, on_pixel_rays, on_robot_rays

X, Y, Z = np.eye(3)
WORLD_UPS = (Y, Z)
SENSORS = ((Z, -Y), (-Z, Y), (X, Z))  # forward and top, in OpenCV, OpenGL and ROS
EXACT_FIT = 200.0  # its odds against an arbitrary pose
# The usual errors, in degrees: of a box's axis, of a sensor's aim at the object, and of its level.
AXIS, AIM, ROLL = 1.0, 13.0, 7.0
SURENESS = 3.0  # the logit of a side that the viewfinder is sure of


def _y_falls(listed: np.ndarray) -> bool:
    """Whether points in their file's order run as an image's pixels do, with x rising and y falling."""
    run = listed[len(listed) // 2 :][:SAMPLE]
    run = run[run[:, 2] > 0]
    if len(run) < 50:
        return False
    steps = np.diff(run[:, :2] / run[:, 2:], axis=0)
    least = np.median(np.abs(steps).max(1)) / 3  # Less is rounding, within one row or column.
    rising, falling = (steps > least).sum(0), (steps < -least).sum(0)
    return bool(rising[0] > 3 * falling[0] and falling[1] > 3 * rising[1])


def image_top(scan: Scan, camera: np.ndarray | None, points: np.ndarray) -> np.ndarray | None:
    """The file's own up, or the image's top in a camera's own frame. `points` are a sample of the scan."""
    if scan.up is not None or camera is None or camera.any():
        return scan.up
    if lies_ahead(points):
        return Y if _y_falls(scan.points) else -Y
    if on_robot_rays(points):
        return Z
    return Y if lies_ahead(points, -Z) and on_pixel_rays(points) else None


def _odds(sides: np.ndarray, view: np.ndarray) -> np.ndarray:
    fits = [1 / (1 + (degrees(sides, up) / AXIS) ** 2) for up in WORLD_UPS]
    for forward, top in SENSORS:
        roll = degrees(sides - np.outer(sides @ forward, forward), top)
        fits.append(np.exp(-((degrees(view, forward) / AIM) ** 2) / 2) / (1 + (roll / ROLL) ** 2) ** 2)
    return 1 + EXACT_FIT * np.sum(fits, 0)


def likelier_up(axes: np.ndarray, guess: np.ndarray, view: np.ndarray) -> np.ndarray | None:
    """A side of a box that is likelier to be up than the second of its `axes` [3, 3], if there is one.

    `guess` is the viewfinder's up, which is short when it is unsure, and `view` points away from the sensor.
    """
    sides = np.concatenate([axes, -axes])
    odds = _odds(sides, view)
    best = np.argmax(np.log(odds) + SURENESS * sides @ guess)
    return sides[best] if odds[best] > 2 * odds[1] else None
