"""The closed solids that every shape is built from.

Lengths are in metres and angles in radians. X is to the side, Y is up and an object faces +Z.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from math import cos, pi, sin, sqrt

import numpy as np

Point = Sequence[float]
Points = Sequence[Point] | np.ndarray
QUARTER = pi / 2


class Part:
    """Any number of closed solids. Methods return new parts, and `+` puts two parts together."""

    __slots__ = ("faces", "vertices")

    def __init__(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        self.vertices = vertices
        self.faces = faces

    def __add__(self, other: "Part") -> "Part":
        faces = np.concatenate((self.faces, other.faces + len(self.vertices)))
        return Part(np.concatenate((self.vertices, other.vertices)), faces)

    def at(self, x: float = 0, y: float = 0, z: float = 0) -> "Part":
        return Part(np.add(self.vertices, (x, y, z)), self.faces)

    def scaled(self, x: float = 1, y: float = 1, z: float = 1) -> "Part":
        return Part(self.vertices * (x, y, z), self.faces)

    def pitched(self, angle: float) -> "Part":
        """Turned about X; a positive angle tips the top forwards."""
        c, s = cos(angle), sin(angle)
        return Part(self.vertices @ ((1, 0, 0), (0, c, s), (0, -s, c)), self.faces)

    def yawed(self, angle: float) -> "Part":
        """Turned about Y; a positive angle swings the front towards +X."""
        c, s = cos(angle), sin(angle)
        return Part(self.vertices @ ((c, 0, -s), (0, 1, 0), (s, 0, c)), self.faces)

    def rolled(self, angle: float) -> "Part":
        """Turned about Z; a positive angle lifts the +X side."""
        c, s = cos(angle), sin(angle)
        return Part(self.vertices @ ((c, s, 0), (-s, c, 0), (0, 0, 1)), self.faces)

    def forwards(self) -> "Part":
        """Laid down so that what pointed up points along +Z."""
        return self.pitched(QUARTER)

    def sideways(self) -> "Part":
        """Laid down so that what pointed up points along +X."""
        return self.rolled(-QUARTER)

    def bent(self, curvature: float) -> "Part":
        """With both sides pulled forwards along a parabola."""
        vertices = self.vertices.copy()
        vertices[:, 2] += curvature * vertices[:, 0] ** 2
        return Part(vertices, self.faces)

    def mirrored(self) -> "Part":
        """Together with its reflection from right to left."""
        return self + self.scaled(x=-1)

    def both_ends(self) -> "Part":
        """Together with its reflection from front to back."""
        return self + self.scaled(z=-1)

    def corners(self) -> "Part":
        """Reflected into all four quadrants of the floor."""
        return self.mirrored().both_ends()

    def row(self, count: int, x: float = 0, y: float = 0, z: float = 0) -> "Part":
        """Copies a step (x, y, z) apart, centred on the original in X and Z and rising from it in Y."""
        middle = (count - 1) / 2
        steps = [[((i - middle) * x, i * y, (i - middle) * z)] for i in range(count)]
        return self._copies(np.add(self.vertices, steps))

    def ringed(self, count: int) -> "Part":
        """Copies spaced evenly around the Y axis."""
        return self._copies(self.vertices @ _ring_turns(count))

    def _copies(self, vertices: np.ndarray) -> "Part":
        starts = np.arange(len(vertices), dtype=np.int32) * len(self.vertices)
        return Part(vertices.reshape(-1, 3), (self.faces + starts[:, None, None]).reshape(-1, 3))


NOTHING = Part(np.empty((0, 3)), np.empty((0, 3), np.int32))


def join(parts: Iterable[Part]) -> Part:
    return sum(parts, NOTHING)


@cache
def _ring_turns(count: int) -> np.ndarray:
    axes = Part(np.eye(3), NOTHING.faces)
    return np.array([axes.yawed(2 * pi * i / count).vertices for i in range(count)])


@cache
def _skin_faces(rings: int, sides: int, loop: bool) -> np.ndarray:
    here = np.arange(rings * sides).reshape(rings, sides)
    beside = np.roll(here, -1, 1)
    above, across = np.roll(here, -1, 0), np.roll(beside, -1, 0)
    bands = np.stack((here, beside, across, here, across, above), -1)
    if loop:
        return bands.reshape(-1, 3).astype(np.int32)
    caps = [np.stack((here[end], beside[end], np.full(sides, here.size - end)), -1) for end in (0, -1)]
    return np.concatenate((bands[:-1].reshape(-1, 3), *caps)).astype(np.int32)


def loft(rings: np.ndarray, loop: bool = False) -> Part:
    """A skin over rings [R, N, 3], either capped at the end rings' centres or joined into a loop."""
    count, sides, _ = rings.shape
    vertices = rings.reshape(-1, 3)
    if not loop:
        vertices = np.concatenate((vertices, rings[:: count - 1].sum(1) / sides))
    return Part(vertices, _skin_faces(count, sides, loop))


@cache
def circle(sides: int, squareness: float = 2) -> np.ndarray:
    """An outline [N, 2] from -1 to 1: round at squareness 2, boxier above. Four sides make a square."""
    angles = (np.arange(sides) + 0.5) * 2 * pi / sides
    points = np.stack((np.sin(angles), np.cos(angles)), 1)
    points = np.sign(points) * np.abs(points) ** (2 / squareness)
    return points / points[:, 1].max()


ROUND = circle(32)
SQUARE = circle(4)


def rectangle(width: float, depth: float, corner: float = 0) -> np.ndarray:
    """A centred outline whose corners have the given radius, or the largest that fits."""
    if corner <= 0:
        return SQUARE * (width / 2, depth / 2)
    corner = min(corner, 0.499 * width, 0.499 * depth)
    arcs = circle(24 if corner > 0.2 * min(width, depth) else 12)
    return np.sign(arcs) * (width / 2 - corner, depth / 2 - corner) + arcs * corner


def stack(levels: Points, outline: np.ndarray = ROUND, loop: bool = False) -> Part:
    """A loft up the Y axis through copies of an outline, given as (x scale, z scale, y, z shift)."""
    table = np.asarray(levels, float)
    rings = np.empty((len(table), len(outline), 3))
    rings[..., ::2] = table[:, None, :2] * outline
    rings[..., 1] = table[:, 2:3]
    rings[..., 2] += table[:, 3:]
    return loft(rings, loop)


def hull(stations: Points, outline: np.ndarray = ROUND) -> Part:
    """A loft along the Z axis through copies of an outline, given as (z, half width, bottom, top)."""
    levels = [(half, (top - bottom) / 2, z, -(top + bottom) / 2) for z, half, bottom, top in stations]
    return stack(levels, outline * (1, -1)).forwards()


def lathe(profile: Points, outline: np.ndarray = ROUND, loop: bool = False) -> Part:
    """A profile of (radius, y) swept around the Y axis along an outline."""
    return stack([(radius, radius, y, 0) for radius, y in profile], outline, loop)


def vessel(profile: Points, wall: float, outline: np.ndarray = ROUND, floor: float = 0) -> Part:
    """A hollow lathe, open at the top. Its inner floor is at height `floor`, or one wall thick."""
    outer = np.asarray(profile, float)
    normals = _tangents(outer)[:, ::-1] * (-1, 1)
    inner = np.maximum(outer + wall * normals, (0.2 * wall, max(floor, outer[0, 1] + wall)))
    return lathe(outer.tolist() + inner[::-1].tolist(), outline)


def sleeve(profile: Sequence[Point], wall: float, outline: np.ndarray = ROUND) -> Part:
    """A hollow lathe, open at both ends."""
    return lathe([*profile, *((radius - wall, y) for radius, y in reversed(profile))], outline, loop=True)


def torus(radius: float, thickness: float, outline: np.ndarray = ROUND, sides: int = 6) -> Part:
    """A level ring around the origin; `thickness` is the radius of its section."""
    return lathe((circle(sides) * thickness + (radius, 0)).tolist(), outline, loop=True)


def prism(outline: Points, height: float) -> Part:
    """An outline in (x, z), all of it in sight of its centre, extruded upwards."""
    return lathe(((1, 0), (1, height)), np.asarray(outline, float))


def plate(outline: Points, width: float) -> Part:
    """A side view in (z, y), all of it in sight of its centre, extruded to both sides."""
    return prism(np.asarray(outline, float)[:, ::-1], width).rolled(QUARTER).at(x=width / 2)


def cylinder(radius: float, height: float, sides: int = 16) -> Part:
    return lathe(((radius, 0), (radius, height)), circle(sides))


_CUBE = np.array([(x, y, z) for y in (0, 1) for x, z in SQUARE / 2])
_CUBE_FACES = np.array(
    [*_skin_faces(2, 4, False)[:8], (0, 1, 2), (0, 2, 3), (4, 5, 6), (4, 6, 7)], dtype=np.int32
)
_ARCS = circle(12)
_EDGE_SPREAD = np.array((0.26, 0.73, 1, 1, 0.73, 0.26))[:, None, None] * _ARCS
_EDGE_RISE = np.array((0, 0.27, 0.74, -0.74, -0.27, 0))[:, None]
_UPPER = np.array((0, 0, 0, 1, 1, 1))[:, None]


def box(width: float, height: float, depth: float, edge: float = 0) -> Part:
    """A box standing on the origin, with all its edges rounded to the radius `edge`."""
    if edge <= 0:
        return Part(_CUBE * (width, height, depth), _CUBE_FACES)
    edge = min(edge, width / 2, height / 2, depth / 2)
    rings = np.empty((*_EDGE_SPREAD.shape[:2], 3))
    rings[..., ::2] = np.sign(_ARCS) * (width / 2 - edge, depth / 2 - edge) + _EDGE_SPREAD * edge
    rings[..., 1] = _UPPER * height + _EDGE_RISE * edge
    return loft(rings)


def slab(width: float, height: float, depth: float, corner: float = 0) -> Part:
    """A box standing on the origin, with only its upright edges rounded."""
    return prism(rectangle(width, depth, corner), height) if corner > 0 else box(width, height, depth)


@cache
def _ball(sides: int, squareness: float, fullness: float) -> Part:
    meridian = circle(sides, fullness)[: sides // 2]
    return lathe(meridian / 2, circle(sides, squareness))


def blob(
    width: float, height: float, depth: float, squareness: float = 2, fullness: float = 2, sides: int = 12
) -> Part:
    """A superellipsoid around the origin; `squareness` shapes its plan and `fullness` its side view."""
    return _ball(sides, squareness, fullness).scaled(width, height, depth)


def _tangents(path: np.ndarray) -> np.ndarray:
    steps = path[1:] - path[:-1]
    steps /= np.sqrt((steps * steps).sum(1, keepdims=True)) + 1e-12
    tangents = np.concatenate((steps, steps[-1:]))
    tangents[1:-1] += steps[:-1]
    return tangents / (np.sqrt((tangents * tangents).sum(1, keepdims=True)) + 1e-12)


def tube(path: Points, radius: float, end: float | None = None, sides: int = 8, wide: float = 1) -> Part:
    """A bar along a path, tapering from `radius` to `end`, and `wide` times as broad in X as it is thick."""
    points = np.asarray(path, float)
    tangents = _tangents(points).tolist()
    growth = 0 if end is None else (end - radius) / (len(points) - 1)
    ux, uy, uz = (1.0, 0.0, 0.0) if abs(tangents[0][0]) < 0.8 else (0.0, 0.0, 1.0)
    frames = []
    for i, (tx, ty, tz) in enumerate(tangents):
        along = ux * tx + uy * ty + uz * tz
        ux, uy, uz = ux - along * tx, uy - along * ty, uz - along * tz
        scale = (radius + i * growth) / (sqrt(ux * ux + uy * uy + uz * uz) + 1e-12)
        ux, uy, uz = ux * scale, uy * scale, uz * scale
        frames.append(
            ((ux * wide, uy * wide, uz * wide), (ty * uz - tz * uy, tz * ux - tx * uz, tx * uy - ty * ux))
        )
    return loft(circle(sides) @ np.array(frames) + points[:, None])


def sheet(grid: np.ndarray, thickness: Point | np.ndarray) -> Part:
    """A curved panel: a grid [R, C, 3] and its copy moved by `thickness`, joined at the edges."""
    rings = np.concatenate((grid, (grid + thickness)[:, ::-1]), 1)
    return Part(rings.reshape(-1, 3), _sheet_faces(*grid.shape[:2]))


@cache
def _sheet_faces(rows: int, columns: int) -> np.ndarray:
    sides = 2 * columns
    front = np.arange(columns - 1)
    back = sides - 1 - front
    edge = np.stack((front, front + 1, back - 1, front, back - 1, back), -1).reshape(-1, 3)
    bands = _skin_faces(rows, sides, False)[: -2 * sides]
    return np.concatenate((bands, edge, edge + (rows - 1) * sides)).astype(np.int32)


@cache
def _corner_cuts(count: int, rounds: int) -> np.ndarray:
    weights = np.eye(count)
    for _ in range(rounds):
        cuts = np.stack((3 * weights[:-1] + weights[1:], weights[:-1] + 3 * weights[1:]), 1) / 4
        weights = np.concatenate((weights[:1], cuts.reshape(-1, count)[1:-1], weights[-1:]))
    return weights


def smooth(path: Points, rounds: int = 2) -> np.ndarray:
    """A flowing curve with the same ends as a path, made by cutting its corners again and again."""
    return _corner_cuts(len(path), rounds) @ np.asarray(path, float)


def fillet(path: Points, radius: float) -> np.ndarray:
    """A path whose straight runs stay straight and whose corners become bends of about this radius."""
    points = np.asarray(path, float)
    corners = points[1:-1, None]
    arms = np.stack((points[:-2], points[2:]), 1) - corners
    arms *= np.minimum(radius / (np.sqrt((arms * arms).sum(2, keepdims=True)) + 1e-12), 0.45)
    bends = corners + ((1, 0), (0.25, 0.25), (0, 1)) @ arms
    return np.concatenate((points[:1], bends.reshape(-1, points.shape[1]), points[-1:]))
