"""Where a scan's rays passed, and where they stopped."""

import numpy as np

from pcdreamer.surface.cells import dots
from pcdreamer.tree import Tree


class Rays:
    """The rays from a camera to a scan's shuffled points, as they cross a sphere through the object."""

    def __init__(self, points: np.ndarray, camera: np.ndarray) -> None:
        self.camera, self.radius = camera, max(float(np.linalg.norm(camera)), 0.3)
        directions, self.depths = self._towards(points)
        self.tree = Tree.of(self.radius * directions)
        self.pitch = float(np.median(self.tree.nearest(self.radius * directions[:256], 4)[0][:, -1]))

    def _towards(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rays = points - self.camera
        depths = np.sqrt(dots(rays, rays)) + 1e-9
        return rays / depths[:, None], depths

    def meet(self, points: np.ndarray, normals: np.ndarray, grouped: bool = False) -> np.ndarray:
        """How far each point lies outside the outline and ahead of the scan, and faces the camera; [3, N]."""
        directions, depths = self._towards(points)
        gaps, near = self.tree.nearest(self.radius * directions, grouped=grouped)
        ahead = self.depths.take(near[:, 0]) - depths
        return np.stack([gaps[:, 0] - self.pitch, ahead, -dots(directions, normals)])


def contradictions(outside: np.ndarray, ahead: np.ndarray, facing: np.ndarray) -> list[np.ndarray]:
    """Which points lie where no ray met the object, or where a ray passed: by a little and by a lot."""
    through = ahead * facing.clip(0.2) * (outside < 0)
    return [outside > 0, outside > 0.01, through > 0.003, through > 0.01]
