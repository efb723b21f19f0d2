"""Where a scan's object stands: on a floor, before walls, and apart from other things."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pcdreamer.kernels import kernel
from pcdreamer.planes import Plane

MARGIN = 0.012  # of the scan's extent, around a thing, for what the sample missed of it
OBJECT, FLOOR, BACKGROUND = range(3)


@kernel()
def _sort(points: np.ndarray, normals: np.ndarray, levels: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """For each point, the kind of the first plane that it is not above."""
    found = np.zeros(len(points), np.uint8)
    for row in range(len(points)):
        x, y, z = points[row, 0], points[row, 1], points[row, 2]
        for plane in range(len(normals)):
            if x * normals[plane, 0] + y * normals[plane, 1] + z * normals[plane, 2] <= levels[plane]:
                found[row] = kinds[plane]
                break
    return found


@dataclass(frozen=True)
class Setting:
    """Planes that all face the object."""

    floor: Plane | None = None
    walls: tuple[Plane, ...] = ()
    fence: tuple[Plane, ...] = ()  # It shuts out other things, but the object may go on beyond it.

    def __bool__(self) -> bool:
        return bool(self.solid or self.fence)

    @property
    def solid(self) -> tuple[Plane, ...]:
        return (self.floor, *self.walls) if self.floor else self.walls

    def sort(self, points: np.ndarray) -> np.ndarray:
        """What each point is: OBJECT, FLOOR or BACKGROUND."""
        planes = self.solid + self.fence
        normals = np.array([plane.normal for plane in planes]).reshape(-1, 3)
        levels = np.array([plane.point @ plane.normal + plane.thickness for plane in planes])
        kinds = np.array([FLOOR if plane is self.floor else BACKGROUND for plane in planes], int)
        return _sort(points, normals, levels, kinds)

    def fenced(self, thing: np.ndarray, ground: Plane) -> "Setting":
        """The same with a fence around the points of a thing on this ground, in a scan that spans about 1."""
        ways = np.vstack([ground.around, ground.normal])
        reach = (thing @ ways.T).max(0) + MARGIN
        return replace(
            self, fence=tuple(Plane(far * way, -way, 0) for far, way in zip(reach, ways, strict=True))
        )

    def mapped(self, move: Callable[[Plane], Plane]) -> "Setting":
        walls, fence = (tuple(map(move, part)) for part in (self.walls, self.fence))
        return Setting(self.floor and move(self.floor), walls, fence)

    def placed(self, middle: np.ndarray, extent: float) -> "Setting":
        return self.mapped(lambda plane: plane.placed(middle, extent))
