"""Each multi-view model's cameras: the one that its input is rendered from, and those of its views."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from pcdreamer.views import DISTANCE, Camera, looking_from

Name = Literal["wonder3d", "sv3d"]

SIDES = {"wonder3d": 256, "sv3d": 576}
ELEVATION = 5.0  # of SV3D's orbit, in degrees above the object's horizon
FIELD_OF_VIEW = 33.8  # SV3D's, in degrees
FRAMES = [0, 2, 5, 11, 16, 19]  # those of SV3D's 21 that the paper keeps
SHARE = 0.75  # of Wonder3D's image that the object's longer side takes
# In degrees from the input, towards the camera's own right.
AZIMUTHS: dict[Name, list[float]] = {
    "wonder3d": [0, 45, 90, 180, -90, -45],
    "sv3d": [(frame + 1) * 360 / 21 for frame in FRAMES],
}


@dataclass(frozen=True)
class Rig:
    """A model's input camera, for an image 1 wide, and the orbit that starts there.

    The orbit's centre is put in the origin's plane. The model picks its own, which only the fit can find.
    """

    name: Name
    camera: Camera

    @classmethod
    def facing(cls, name: Name, sensor: np.ndarray, shown: np.ndarray, whole: np.ndarray) -> "Rig":
        """The rig that centres the points `shown` [N, 3], and keeps a guess at the `whole` in every frame.

        Wonder3D looks along the sensor's line of sight. SV3D's elevation is absolute, so it looks from the
        sensor's side, but at the height of its orbit.
        """
        direction, pinhole = sensor / (np.linalg.norm(sensor) + 1e-12), name == "sv3d"
        if pinhole:
            turn, rise = np.arctan2(sensor[0], sensor[2]), np.radians(ELEVATION)
            direction = np.array([np.sin(turn) * np.cos(rise), np.sin(rise), np.cos(turn) * np.cos(rise)])
        axes = looking_from(direction[None].astype(np.float32))[0].astype(np.float64)
        width = 2 * np.tan(np.radians(FIELD_OF_VIEW) / 2) if pinhole else 1.0
        camera = Camera(-DISTANCE * axes[2], axes, width, np.zeros(2), pinhole)
        for _ in range(3):  # In perspective, a step aside also changes the outline.
            image = np.array(camera.project(shown)[1::-1])
            middle = (image.min(1) + image.max(1)) / 2 * camera.width(np.array(DISTANCE))
            camera = camera._replace(position=camera.position + middle @ axes[:2])
        if not pinhole:
            reach = np.linalg.norm(((whole - camera.position) @ axes.T - (0, 0, DISTANCE))[:, ::2], axis=1)
            camera = camera._replace(
                pixel=max(np.ptp(image, axis=1).max() / SHARE, 2 * reach.max(initial=1e-3))
            )
        return cls(name, camera)

    @property
    def centre(self) -> np.ndarray:
        return self.camera.position - (self.camera.position @ self.camera.axes[2]) * self.camera.axes[2]

    def input(self, side: int) -> Camera:
        return self.camera._replace(pixel=self.camera.pixel / side, principal=np.full(2, (side - 1) / 2))

    def views(self, side: int) -> list[Camera]:
        """Wonder3D circles its image's vertical, and SV3D the object's."""
        from scipy.spatial.transform import Rotation

        pole = -self.camera.axes[1] if self.name == "wonder3d" else np.array([0.0, 1, 0])
        turns = Rotation.from_rotvec(np.outer(AZIMUTHS[self.name], pole), degrees=True).as_matrix()
        return [self.input(side).moved(turn.T, 1, self.centre - self.centre @ turn.T) for turn in turns]
