"""Which voxels a cloud encloses.

The winding number fills the solid parts and bridges holes. Sheets, wires and patches with wrong normals
enclose nothing, so a thin layer around every point is added.
"""

from typing import NamedTuple

import numpy as np

from pcdreamer.kernels import kernel
from pcdreamer.surface.cells import dots
from pcdreamer.surface.cloud import Cloud

INSIDE = 0.55  # Beside a lone sheet, the winding number comes up to 0.5.
SPACING = 1.25  # voxels between points, and the radius of the layer around each
CROWDED = 0.55  # Pinholes close where points are this dense, as a share of the middle of a sheet.
SIGHT = 0.1  # This much of the way from an observed point to the camera is kept clear,
GRAZING = 0.3  # unless the cosine of its angle to the normal is lower.
CRUMB = 0.004  # Loose parts with less than this share of the points are dropped,
LONG = 0.08  # unless they are this long, like a thin leg that the cloud does not join to its table.
BORDER = 5  # voxels around the cloud
ROUGH_VOXELS = 200_000
SKIN = 0.35  # the thickness, in spacings, that a mesh gives to points that enclose nothing


class Grid(NamedTuple):
    corner: np.ndarray  # [3], the centre of the first voxel
    step: float
    shape: tuple[int, ...]

    @classmethod
    def around(cls, points: np.ndarray, step: float) -> "Grid":
        """For points that are centred on the origin."""
        half = np.ceil(np.abs(points.T).max(1) / step).astype(int) + BORDER
        return cls((-step * half).astype(np.float32), step, tuple(2 * half + 1))

    def enter(self, points: np.ndarray) -> np.ndarray:
        return (points - self.corner) / np.float32(self.step)


def winding(cloud: Cloud, grid: Grid) -> np.ndarray:
    """How often the surface wraps around each voxel: 1 inside, 0 outside, and smooth across holes.

    It solves the Poisson equation whose source is the normals' divergence, along each axis's eigenvectors.
    """
    field = np.zeros(grid.shape, np.float32)
    _add_divergence(field, grid.enter(cloud.points), cloud.normals * cloud.areas[:, None] / grid.step**2)
    values, vectors = [], []
    for side in grid.shape:
        second = 2 * np.eye(side) - np.eye(side, k=1) - np.eye(side, k=-1)
        second[0, 0] = second[-1, -1] = 2 - np.exp(-5 * grid.step)  # The field fades as if space went on.
        value, vector = np.linalg.eigh(second)
        values.append(value.astype(np.float32))
        vectors.append(vector.astype(np.float32))
    for vector in vectors:
        field = np.tensordot(field, vector, (0, 0))
    stiffness = values[0][:, None, None] + values[1][:, None] + values[2]
    field *= np.exp(-0.125 * (cloud.spacing / grid.step) ** 2 * stiffness) / stiffness
    for vector in vectors:
        field = np.tensordot(field, vector, (0, 1))
    return field


def rough_volume(cloud: Cloud) -> float:
    """About the volume of the cloud's mesh, from a coarse grid."""
    extents = 2 * np.abs(cloud.points.T).max(1) + 0.05
    grid = Grid.around(cloud.points, float(extents.prod() / ROUGH_VOXELS) ** (1 / 3))
    field = winding(cloud, grid)
    # Only voxels at the surface are partly full: the air in an open bin can come near 0.5 too.
    full = np.where(_balls(grid, grid.enter(cloud.points)), (2 * field - 0.5).clip(0, 1), field > INSIDE)
    return float(np.hypot(full.sum() * grid.step**3, SKIN * cloud.spacing * cloud.areas.sum()))


def enclosed(cloud: Cloud, grid: Grid) -> np.ndarray:
    """The solid voxels. They hold no cavity, and their surface does not touch itself."""
    from scipy import ndimage

    places, wide = grid.enter(cloud.points), 2.5 * SPACING
    solid = (winding(cloud, grid) > INSIDE) | _balls(grid, places)
    solid |= _spread(grid.shape, places, cloud.areas / grid.step**2, wide) > CROWDED * np.pi / 2 * wide**2

    # Nothing new may cover what was observed.
    faced = cloud.observed & (dots(cloud.normals, cloud.facing) > GRAZING)
    ways = np.arange(wide, SIGHT / grid.step, SPACING, dtype=np.float32)[:, None, None] * cloud.facing[faced]
    solid &= ~_balls(grid, (places[faced] + ways).reshape(-1, 3))
    solid |= _balls(grid, places[cloud.observed])
    solid = np.pad(solid[2:-2, 2:-2, 2:-2], 2)

    parts, count = ndimage.label(solid, np.ones((3, 3, 3)))
    part = parts[tuple(np.rint(places).astype(int).T)]
    weight = np.bincount(part, np.where(cloud.observed, 20, 1), count + 1)
    lengths = [0] + [max(span.stop - span.start for span in box) for box in ndimage.find_objects(parts)]
    weight[0] = 0
    long = (weight > 0) & (np.array(lengths) * grid.step > LONG)
    solid = (long | (weight >= min(CRUMB * len(places), weight.max())))[parts]
    while True:
        spaces = ndimage.label(~solid)[0]
        solid = spaces != spaces[0, 0, 0]
        if not _mend_pinches(solid, _PINCHES):
            return solid


def _pinches() -> np.ndarray:
    """For each way to fill 2x2x2 voxels, one more to fill if the surface touches itself there, or -1."""
    table = np.full(256, -1, np.int8)
    for code in range(1, 255):
        full = {corner for corner in range(8) if code >> corner & 1}
        for side in (full, set(range(8)) - full):
            for a in side:
                for b in side:
                    between = {a ^ bit for bit in (1, 2, 4) if (a ^ b) & bit}
                    if not between & side and (len(between) == 2 or (len(between) == 3 and len(side) == 2)):
                        table[code] = min(between) if side is full else a
    return table


_PINCHES = _pinches()


@kernel()
def _mend_pinches(solid: np.ndarray, table: np.ndarray) -> bool:
    """One sweep of filling voxels where the surface touches itself. Returns whether there were any."""
    changed = False
    for i in range(solid.shape[0] - 1):
        for j in range(solid.shape[1] - 1):
            for k in range(solid.shape[2] - 1):
                code = 0
                for corner in range(8):
                    code |= solid[i + (corner >> 2), j + (corner >> 1 & 1), k + (corner & 1)] << corner
                while table[code] >= 0:
                    corner = table[code]
                    solid[i + (corner >> 2), j + (corner >> 1 & 1), k + (corner & 1)] = changed = True
                    code |= 1 << corner
    return changed


@kernel()
def _add_divergence(field: np.ndarray, places: np.ndarray, normals: np.ndarray) -> None:
    for row in range(len(places)):
        for axis in range(3):
            di, dj, dk = int(axis == 0), int(axis == 1), int(axis == 2)
            x, y, z = places[row, 0] - di / 2, places[row, 1] - dj / 2, places[row, 2] - dk / 2
            for corner in range(8):
                i, j, k = int(x) + (corner >> 2), int(y) + (corner >> 1 & 1), int(z) + (corner & 1)
                flow = normals[row, axis] * (1 - abs(x - i)) * (1 - abs(y - j)) * (1 - abs(z - k))
                field[i, j, k] += flow
                field[i + di, j + dj, k + dk] -= flow


def _balls(grid: Grid, places: np.ndarray) -> np.ndarray:
    return _spread(grid.shape, places, np.ones(len(places), np.float32), SPACING) > 0


@kernel()
def _spread(shape: tuple[int, ...], places: np.ndarray, weights: np.ndarray, radius: float) -> np.ndarray:
    """At each voxel, the sum over places [N, 3] of weights times 1 - (distance / radius)², if positive."""
    sums = np.zeros(shape, np.float32)
    for row in range(len(places)):
        x, y, z = places[row, 0], places[row, 1], places[row, 2]
        for i in range(max(int(x - radius) + 1, 0), min(int(x + radius) + 1, shape[0])):
            for j in range(max(int(y - radius) + 1, 0), min(int(y + radius) + 1, shape[1])):
                for k in range(max(int(z - radius) + 1, 0), min(int(z + radius) + 1, shape[2])):
                    share = 1 - ((i - x) ** 2 + (j - y) ** 2 + (k - z) ** 2) / (radius * radius)
                    sums[i, j, k] += weights[row] * max(share, 0)
    return sums
