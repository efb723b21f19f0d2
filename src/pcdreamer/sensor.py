"""Simulated scans of a mesh, with the faults of real sensors. The mesh has y up and a diagonal of 1."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter, maximum_filter, minimum_filter, uniform_filter

from pcdreamer.mesh import Mesh
from pcdreamer.render import rasterise


class SimulatedScan(NamedTuple):
    points: np.ndarray  # [N, 3] float32, in the mesh's frame
    stray: np.ndarray  # [N] bool
    camera: np.ndarray  # [3]
    up: np.ndarray  # [3], the top of the image
    cut: np.ndarray = np.zeros(3, np.float32)  # the normal of the plane beyond which all was hidden, if any


@dataclass
class DepthImage:
    """A pinhole image that the faults below edit in place."""

    camera: np.ndarray  # [3]
    axes: np.ndarray  # [3, 3], rows: right, down, forward
    columns: np.ndarray  # [W], each column's x / z
    rows: np.ndarray  # [H, 1], each row's y / z
    depth: np.ndarray  # [H, W], inf where nothing was measured
    face: np.ndarray  # [H, W], -1 beside the object
    stray: np.ndarray  # [H, W] bool
    cut: np.ndarray = field(default_factory=lambda: np.zeros(3, np.float32))

    def along_rays(self, vectors: np.ndarray) -> np.ndarray:
        """The dot product of each pixel's ray (at depth 1) with vectors [..., 3] in the camera's axes."""
        return vectors[..., 0] * self.columns + vectors[..., 1] * self.rows + vectors[..., 2]

    def drop(self, pixels: np.ndarray) -> bool:
        """Lose the pixels, unless that would leave too little of the object."""
        left = np.isfinite(self.depth) & ~self.stray & ~pixels
        if enough := bool(np.count_nonzero(left) > 0.45 * np.count_nonzero(self.face >= 0)):
            self.depth[pixels] = np.inf
        return enough

    def scan(self) -> SimulatedScan:
        row, column = seen = np.nonzero(np.isfinite(self.depth))
        z = self.depth[seen]
        local = np.stack([self.columns[column] * z, self.rows[row, 0] * z, z], 1)
        points = local @ self.axes + self.camera
        return SimulatedScan(points, self.stray[seen], self.camera, -self.axes[1], self.cut)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def random_camera(rng: Generator) -> np.ndarray:
    """Mostly where a person or robot would stand; sometimes close, overhead or below."""
    low, high = ((-5, 55), (55, 88), (-50, -5))[np.searchsorted([0.86, 0.95], rng.random())]
    rise, turn = np.radians(rng.uniform(low, high)), rng.uniform(0, 2 * np.pi)
    distance = log_uniform(rng, 1.0, 6.0) if rng.random() < 0.8 else rng.uniform(0.55, 1.0)
    direction = [np.cos(rise) * np.sin(turn), np.sin(rise), np.cos(rise) * np.cos(turn)]
    return (distance * np.array(direction)).astype(np.float32)


def photograph(mesh: Mesh, camera: np.ndarray, pixels: float, margin: int = 6) -> DepthImage:
    """A clean image from a level camera, in which the object's longer side spans `pixels`."""
    x, y, z = -camera / np.linalg.norm(camera)
    level = np.hypot(x, z)
    axes = np.array(
        [[-z / level, 0, x / level], [x * y / level, -level, z * y / level], [x, y, z]], np.float32
    )
    local = (mesh.vertices - camera) @ axes.T
    across, down = local[:, 0] / local[:, 2], local[:, 1] / local[:, 2]
    pitch = max(np.ptp(across), np.ptp(down)) / pixels
    columns, rows = (
        np.arange(side.min() - (margin + 0.37) * pitch, side.max() + margin * pitch, pitch, dtype=np.float32)
        for side in (across, down)
    )
    screen = np.stack([(across - columns[0]) / pitch, (down - rows[0]) / pitch, -1 / local[:, 2]], 1)
    inverse, face = rasterise(screen.astype(np.float32), mesh.faces, len(rows), len(columns))
    depth = np.where(face >= 0, -1 / inverse, np.float32(np.inf))
    return DepthImage(camera, axes, columns, rows[:, None], depth, face, np.zeros(depth.shape, bool))


@lru_cache(maxsize=4096)
def _bumps(pixels: int, knots: int) -> np.ndarray:
    weights = np.exp(-((np.linspace(0, knots - 1, pixels)[:, None] - np.arange(knots)) ** 2))
    return (weights / np.linalg.norm(weights, axis=1, keepdims=True)).astype(np.float32)


def _smooth_noise(image: DepthImage, rng: Generator, knots: int) -> np.ndarray:
    """Noise of unit variance with about `knots` bumps across the image."""
    height, width = image.depth.shape
    return _bumps(height, knots) @ rng.standard_normal((knots, knots), np.float32) @ _bumps(width, knots).T


def _lose_grazing(image: DepthImage, mesh: Mesh, rng: Generator) -> None:
    normals = (mesh.facets()[0] @ image.axes.T).take(image.face, axis=0)
    limit = rng.uniform(0.05, 0.35) + 0.06 * _smooth_noise(image, rng, 16)
    image.drop(np.abs(image.along_rays(normals)) < limit)


def _fatten(image: DepthImage, mesh: Mesh, rng: Generator) -> None:
    """Block matching spreads near surfaces over their surroundings."""
    nearest = minimum_filter(image.depth, 3)
    spills = (nearest < image.depth - 0.04) & (_smooth_noise(image, rng, 16) > rng.uniform(-2, 0.5))
    image.depth[spills] = nearest[spills]


def _eat_edges(image: DepthImage, mesh: Mesh, rng: Generator) -> None:
    edges = maximum_filter(image.depth, rng.integers(2, 6)) > image.depth + 0.06
    image.drop(edges & (_smooth_noise(image, rng, 20) > rng.uniform(-1.5, 0.5)))


def _blurred(depth: np.ndarray, smooth: Callable[[np.ndarray], np.ndarray]) -> tuple[np.ndarray, ...]:
    """Which pixels were measured, their depth with 0 for the rest, and its smooth mean over those alone."""
    seen = np.isfinite(depth)
    sharp = np.where(seen, depth, 0)
    return seen, sharp, smooth(sharp) / (smooth(seen.astype(np.float32)) + 1e-9)


def _blur(image: DepthImage, mesh: Mesh, rng: Generator) -> None:
    """Creases are rounded, and pixels on a step either stay sharp or fly between its two sides."""
    seen, sharp, blurred = _blurred(image.depth, partial(uniform_filter, size=int(rng.choice([3, 3, 5]))))
    flying = seen & (np.abs(blurred - sharp) > 0.025)
    moved = seen & (~flying | (_smooth_noise(image, rng, 20) > rng.uniform(0, 4)))
    image.depth[moved] = blurred[moved]
    image.stray |= moved & flying


def _lose_patches(image: DepthImage, mesh: Mesh, rng: Generator) -> None:
    """Shiny spots return nothing."""
    image.drop(_smooth_noise(image, rng, int(rng.choice([5, 8, 16, 30]))) > rng.uniform(0.5, 1.8))


def _lose_part(image: DepthImage, mesh: Mesh, rng: Generator) -> None:
    """A dark part returns nothing. Files keep a part's faces together."""
    start, length = rng.random() * len(mesh.faces), rng.uniform(0.03, 0.25) * len(mesh.faces)
    image.drop((image.face >= start) & (image.face < start + length))


def _background(image: DepthImage, mesh: Mesh, rng: Generator) -> np.ndarray:
    """The depth of the floor, and often of whatever stands behind the object."""
    fall = np.maximum(-image.along_rays(image.axes[:, 1]), 1e-6)
    height = image.camera[1] - mesh.vertices[:, 1].min()
    gap = log_uniform(rng, 0.05, 2.5)
    behind = ((mesh.vertices - image.camera) @ image.axes[2]).max() + gap
    behind = behind + rng.uniform(0, min(gap / 2, 0.15)) * _smooth_noise(image, rng, 6)
    floor = height / fall if height > 0 else np.full_like(fall, np.inf)
    return np.minimum(floor, behind) if rng.random() < 0.6 else np.where(floor < behind, floor, np.inf)


def _smear(image: DepthImage, mesh: Mesh, rng: Generator) -> None:
    """Time-of-flight pixels and smoothed depth mix the outline with the background, which draws a veil."""
    solid = image.face >= 0
    scene = np.where(solid, image.depth, _background(image, mesh, rng))
    seen, sharp, mixed = _blurred(scene, partial(gaussian_filter, sigma=log_uniform(rng, 0.35, 1.3)))
    if rng.random() < 0.4:
        mixed += (mixed - sharp) * rng.uniform(-1, 1, sharp.shape)
    mask = maximum_filter(solid, rng.integers(1, 6))
    mask = np.roll(mask, rng.integers(-1, 2, 2) * (rng.random() < 0.5), (0, 1))
    mask &= seen & (_smooth_noise(image, rng, int(rng.choice([8, 20, 50]))) > rng.uniform(-3, 0.7))
    stray = mask & (~solid | (np.abs(mixed - sharp) > 0.025))
    if np.count_nonzero(stray) < 0.5 * np.count_nonzero(np.isfinite(image.depth)):
        image.depth[mask] = mixed[mask]
        image.stray |= stray


def _bleed(image: DepthImage, mesh: Mesh, rng: Generator) -> None:
    """A mask that is too large or misplaced lets in the floor, and whatever stands behind."""
    solid = image.face >= 0
    if rng.random() < 0.12:
        mask = maximum_filter(solid, rng.integers(9, 25))
    else:
        mask = np.roll(maximum_filter(solid, rng.integers(1, 6)), rng.integers(-3, 4, 2), (0, 1))
        mask &= _smooth_noise(image, rng, 6) > rng.uniform(-2, 0.8)
    background = _background(image, mesh, rng)
    mask &= ~solid & np.isinf(image.depth)
    if rng.random() < 0.5:  # The projector's shadow leaves a gap beside the object.
        mask &= ~np.roll(solid, rng.integers(-2, 3, 2), (0, 1))
    if np.count_nonzero(mask) < 0.6 * np.count_nonzero(np.isfinite(image.depth)):
        image.depth[mask], image.stray[mask] = background[mask], True


def _neighbour(image: DepthImage, mesh: Mesh, rng: Generator) -> None:
    """Along the mask's edge, a ribbon shows the top or the side of something that stands close behind."""
    solid, width = image.face >= 0, int(rng.integers(1, 5))
    ribbon = np.roll(maximum_filter(solid, width + 1), rng.integers(-2, 3, 2), (0, 1)) & ~solid
    beside = minimum_filter(np.where(solid, image.depth, np.inf), width + 6)
    ribbon &= np.isfinite(beside) & np.isinf(image.depth)
    if not ribbon.any():
        return
    row, column = rng.choice(np.argwhere(ribbon))
    middle = beside[row, column] + log_uniform(rng, 0.06, 0.5)
    slopes = image.along_rays(image.axes[:, 1] if rng.random() < 0.6 else rng.normal(size=3))
    plane = middle * slopes[row, column] / np.where(slopes == 0, 1e-9, slopes)
    rows, columns = np.ogrid[-row : len(solid) - row, -column : len(image.columns) - column]
    ribbon &= np.hypot(rows, columns) < rng.uniform(0.1, 0.6) * np.sqrt(solid.size)
    ribbon &= (plane > beside + 0.02) & (np.abs(plane - middle) < rng.uniform(0.1, 0.4))
    if np.count_nonzero(ribbon) < 0.1 * np.count_nonzero(np.isfinite(image.depth)):
        image.depth[ribbon], image.stray[ribbon] = plane[ribbon], True


def _clutter(image: DepthImage, mesh: Mesh, rng: Generator) -> None:
    """Scraps of other things, in front of the object or behind it, slip in at the mask's edge."""
    solid = image.face >= 0
    edge = np.argwhere(maximum_filter(solid, 3) & ~solid)
    depths = (mesh.vertices - image.camera) @ image.axes[2]
    rows, columns = np.ogrid[: len(image.rows), : len(image.columns)]
    for row, column in edge[rng.integers(len(edge), size=rng.integers(1, 4))]:
        height, width = rng.uniform(0.008, 0.05, 2) * np.sqrt(solid.size)
        scrap = ((rows - row) / height) ** 2 + ((columns - column) / width) ** 2 <= 1
        gap, in_front = log_uniform(rng, 0.05, 0.8), rng.random() < 0.5
        scrap &= in_front | ~solid
        image.depth[scrap] = max(depths.min() - gap, depths.min() / 2) if in_front else depths.max() + gap
        image.stray[scrap] = True


def _occlude(image: DepthImage, mesh: Mesh, rng: Generator) -> None:
    """The image's border or something in front hides one side, or a band."""
    angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.85 else rng.integers(4) * np.pi / 2
    cosine, sine = np.float32(np.cos(angle)), np.float32(np.sin(angle))
    side = cosine * image.columns + sine * image.rows
    if rng.random() < 0.25:
        side = side + rng.uniform(0, 0.15) * np.ptp(side) * _smooth_noise(image, rng, 4)
    own = np.isfinite(image.depth) & ~image.stray
    ranked = np.sort(side[own])
    share = rng.triangular(0.02, 0.18, 0.38)
    start = 0 if rng.random() < 0.88 else rng.uniform(0, 1 - share)
    low, high = (
        ranked[int(start * len(ranked))] if start else -np.inf,
        ranked[int((start + share) * len(ranked))],
    )
    front = image.depth[own].min()
    if image.drop((side >= low) & (side < high)) and not start:
        image.cut = np.array([-cosine, -sine, high], np.float32) @ image.axes / np.hypot(1, high)
        if rng.random() < 0.12:  # The mask takes in a ribbon of the occluder.
            width = rng.uniform(0.5, 4) * (image.columns[1] - image.columns[0])
            ribbon = own & (side < high) & (side > high - width)
            depth = front - log_uniform(rng, 0.05, 0.6) + 0.03 * _smooth_noise(image, rng, 3)
            image.depth[ribbon], image.stray[ribbon] = depth.clip(front / 2)[ribbon], True


def _ripple(image: DepthImage, mesh: Mesh, rng: Generator) -> None:
    image.depth += rng.uniform(0, 0.011) * _smooth_noise(image, rng, int(rng.choice([3, 5, 8])))
    image.depth += rng.uniform(0, 0.006) * _smooth_noise(image, rng, int(rng.choice([12, 20, 30])))


def _jitter(image: DepthImage, mesh: Mesh, rng: Generator) -> None:
    image.depth += log_uniform(rng, 0.0007, 0.006) * rng.standard_normal(image.depth.shape, np.float32)


def _quantise(image: DepthImage, mesh: Mesh, rng: Generator) -> None:
    step = log_uniform(rng, 0.002, 0.018)
    image.depth = np.round(image.depth / step) * step


def _scatter(image: DepthImage, mesh: Mesh, rng: Generator) -> None:
    """Single pixels land far along their rays."""
    wrong = rng.random(image.depth.shape, np.float32) < log_uniform(rng, 0.002, 0.04)
    shift = rng.uniform(-rng.uniform(0, 0.3), log_uniform(rng, 0.15, 1.5), np.count_nonzero(wrong))
    image.depth[wrong] += shift
    image.stray[wrong] |= np.abs(shift) > 0.02


def _scan_lines(image: DepthImage, mesh: Mesh, rng: Generator) -> None:
    """LiDAR measures only some rows."""
    skipped = np.arange(len(image.depth)) % rng.integers(3, 9) > 0
    if np.count_nonzero(np.isfinite(image.depth[~skipped])) > 50:
        image.depth[skipped] = np.inf


# Each fault with its chance on a real sensor, in the order in which they act.
FAULTS = (
    (_lose_grazing, 0.5),
    (_fatten, 0.2),
    (_eat_edges, 0.45),
    (_blur, 0.4),
    (_lose_patches, 0.3),
    (_lose_part, 0.12),
    (_smear, 0.4),
    (_neighbour, 0.4),
    (_bleed, 0.45),
    (_clutter, 0.15),
    (_occlude, 0.65),
    (_ripple, 0.65),
    (_jitter, 0.6),
    (_quantise, 0.3),
    (_scatter, 0.25),
    (_scan_lines, 0.05),
)
_UNAVOIDABLE = (_occlude, _jitter, _scatter)


def depth_scan(mesh: Mesh, rng: Generator, *, faulty: bool) -> SimulatedScan:
    """What one depth camera at a random place measures. A sliver seen edge-on can give no points."""
    pixels = log_uniform(rng, 50, 170) if faulty else rng.uniform(90, 180)
    image = photograph(mesh, random_camera(rng), pixels)
    if faulty and np.count_nonzero(image.face >= 0) > 100:
        good_sensor = rng.random() < 0.4  # It has a little noise, but things get in its way as often.
        for fault, chance in FAULTS:
            if rng.random() < chance * (0.15 if good_sensor and fault not in _UNAVOIDABLE else 1):
                fault(image, mesh, rng)
    return image.scan()
