"""Which side of each point is the outside, roughly."""

from itertools import product

import numpy as np

from pcdreamer.surface.cells import dots, square_to, unit

HIDDEN = 2.5  # pixels behind the nearest point
ALL_ROUND = 0.25  # A scan with this share hidden from its camera was not taken from there alone.
_LINES = unit(np.array([line for line in product((-1, 0, 1), repeat=3) if line > (0, 0, 0)], np.float32))


class Sight:
    """What hides what among points [N, 3] that are centred and have a diagonal of 1."""

    def __init__(self, points: np.ndarray, facing: np.ndarray, camera: np.ndarray, spacing: float) -> None:
        self.points, self.camera, self.pixel = points, camera, 2 * spacing
        self.side = int(2 / self.pixel) + 2
        rays = points[self._at_camera(points, unit(facing))] - camera
        pixels = self._pixels(square_to(camera) @ unit(rays).T * np.linalg.norm(camera))
        ranges = np.sqrt(dots(rays, rays))
        self.all_round = (self._behind(pixels, ranges, pixels, ranges) > HIDDEN).sum() > ALL_ROUND * len(rays)

    def hints(self, points: np.ndarray, facing: np.ndarray) -> np.ndarray:
        """`facing` [M, 3] at unit length, with the most open side in place of zero or of a false camera."""
        facing = unit(facing)
        unknown = dots(facing, facing) < 0.5
        if self.all_round:
            within = (np.abs(points) <= np.abs(self.points.T).max(1) + self.pixel).all(1)
            unknown |= within & self._at_camera(points, facing)
        if unknown.any():
            facing[unknown] = self._open_sides(points[unknown])
        return facing

    def _at_camera(self, points: np.ndarray, facing: np.ndarray) -> np.ndarray:
        return dots(unit(self.camera - points), facing) > 0.998

    def _open_sides(self, points: np.ndarray) -> np.ndarray:
        """The mean of the directions [M, 3] from which each of points [M, 3] can be seen."""
        votes = 1e-3 * points + np.float32(1e-6)  # What is hidden all round faces away from the middle.
        for line in _LINES:
            across = square_to(line)
            theirs, ours = self._pixels(across @ self.points.T), self._pixels(across @ points.T)
            for ahead in (line, -line):
                votes -= (
                    np.exp(-self._behind(theirs, self.points @ ahead, ours, points @ ahead))[:, None] * ahead
                )
        return unit(votes)

    def _pixels(self, places: np.ndarray) -> np.ndarray:
        column, row = ((places.clip(-1, 1) + 1) / self.pixel).astype(np.intp)
        return column * self.side + row

    def _behind(self, drawn: np.ndarray, depths: np.ndarray, asked: np.ndarray, at: np.ndarray) -> np.ndarray:
        """By how many pixels the depths `at` some pixels exceed the least of the `depths` drawn there."""
        nearest = np.full(self.side**2, np.inf, depths.dtype)
        np.minimum.at(nearest, drawn, depths)
        return (at - nearest[asked]).clip(0) / self.pixel
