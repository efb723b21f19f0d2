"""The oriented box around a cloud."""

from typing import NamedTuple

import numpy as np

from pcdreamer.surface.cells import square_to

SAMPLE = 20_000  # Only this many points choose the axes.
FARTHEST = 1e4  # diagonals; anything beyond is as good as infinitely far


class Box(NamedTuple):
    """An upright box, in the scan's own frame and units."""

    centre: np.ndarray  # [3]
    axes: np.ndarray  # [3, 3], right-handed unit rows: across, up, and the side most towards the camera
    size: np.ndarray  # [3], the full lengths along them

    @property
    def diagonal(self) -> float:
        """Its length, or 1 for the box of a single point, so that one can always divide by it."""
        return float(np.linalg.norm(self.size)) or 1.0

    def enter(self, points: np.ndarray) -> np.ndarray:
        """Points [N, 3] as float32 along the box's axes, from its centre, in diagonals."""
        return (
            ((points - self.centre) @ (self.axes.T / self.diagonal))
            .clip(-FARTHEST, FARTHEST)
            .astype(np.float32)
        )

    def turn(self, directions: np.ndarray) -> np.ndarray:
        return directions @ self.axes.T.astype(np.float32)

    def leave(self, points: np.ndarray) -> np.ndarray:
        return points @ (self.axes * self.diagonal) + self.centre


def upright_box(points: np.ndarray, up: np.ndarray, camera: np.ndarray) -> Box:
    """The box around points [N, 3] that stands along `up` and has the smallest footprint."""
    offsets = points - points[0]
    up = up / np.linalg.norm(up)
    level = square_to(up)
    plan = level @ offsets[:: len(points) // SAMPLE + 1].T
    best = 0.0
    for step in np.radians([3, 0.2]):
        angles = best + step * np.arange(-15, 16)
        turned = (plan[0] + 1j * plan[1]) * np.exp(-1j * angles)[:, None]
        best = angles[np.argmin(np.ptp(turned.real, axis=1) * np.ptp(turned.imag, axis=1))]
    angles = best + np.pi / 2 * np.arange(4)
    sides = np.column_stack([np.cos(angles), np.sin(angles)]) @ level
    front = sides[np.argmax(sides @ (camera - points[0] - offsets.mean(0)))]
    axes = np.array([np.cross(up, front), up, front])
    along = axes @ offsets.T
    low, high = along.min(1), along.max(1)
    return Box(points[0] + (low + high) / 2 @ axes, axes, high - low)
