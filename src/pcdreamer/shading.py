"""Clouds and depth views drawn as lit surfaces, without a screen."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from scipy import ndimage
from scipy.spatial import cKDTree

from pcdreamer.render import rasterise
from pcdreamer.sampling import keep_apart
from pcdreamer.views import Views

OBSERVED, NEW, DREAMED = (92, 160, 240), (255, 182, 92), (186, 166, 232)
WIDTH = 1.1  # of a picture, in the cloud's units
FINER = 2  # Discs are drawn this much finer than the picture, to smooth their edges.
MOST = 60_000  # A picture cannot show more points of one kind.

_HEXAGON = np.array([(np.cos(turn), np.sin(turn)) for turn in np.arange(6) * np.pi / 3], np.float32)
_FAN = np.array([(0, 1, 2), (0, 2, 3), (0, 3, 4), (0, 4, 5)], np.int32)


def some(rows: np.ndarray, count: int = MOST) -> np.ndarray:
    """All of `rows`, or always the same `count` of them if there are more."""
    return rows if len(rows) <= count else np.random.default_rng(0).choice(rows, count, replace=False)


def lit(normals: np.ndarray) -> np.ndarray:
    """The brightness [N], 0 to 1, of surfaces whose normals [N, 3] are given in a camera's axes."""
    away = normals * np.sign(normals[:, 2:])
    return (0.38 + 0.46 * (away @ (0.42, 0.72, 0.55)).clip(0) + 0.26 * away[:, 2]).clip(max=1)


def tinted(colours: ArrayLike, light: np.ndarray) -> np.ndarray:
    """Colours under a brightness [N], as RGB [N, 3]. Shadows grow richer, so that orange is never brown."""
    colours = np.asarray(colours)
    return (colours * light[:, None] ** (1.7 - colours / 255)).astype(np.uint8)


def across(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The surface's axes [N, 3, 3] at each point, as columns with the normal first, and its spacing [N]."""
    gaps, near = cKDTree(points, balanced_tree=False).query(points, range(1, min(10, len(points)) + 1))
    patches = points[near] - points[near].mean(1, keepdims=True)
    spread = patches.transpose(0, 2, 1) @ patches
    return np.linalg.eigh(spread[near].sum(1))[1], gaps[:, -1] / 1.75


@dataclass(frozen=True)
class Discs:
    """A cloud that has y up and lies within ±WIDTH / 2, as small discs along its surface."""

    corners: np.ndarray  # [N, 6, 3]
    normals: np.ndarray  # [N, 3]; towards the sensor where observed, if its place is known
    observed: np.ndarray  # [N] bool
    lift: np.ndarray  # [N], how far a disc wins over those beside it from its front, and loses from behind
    side: int

    @classmethod
    def of(
        cls, points: np.ndarray, observed: np.ndarray, side: int, sensor: np.ndarray | None = None
    ) -> "Discs":
        pixel, inside = WIDTH / side, np.abs(points).max(1, initial=0) < WIDTH
        rows = np.concatenate([some(np.flatnonzero(kind & inside)) for kind in (observed, ~observed)])
        rows = rows[keep_apart(points[rows], 1.5 * pixel)]
        points, observed = points[rows].astype(np.float32), observed[rows]
        axes, radii = across(points) if len(rows) else (np.zeros((0, 3, 3)), np.zeros(0))
        for kind in (observed, ~observed):  # A stray point stays as small as the rest of its kind.
            if kind.any():
                radii[kind] = radii[kind].clip(max=min(1.5 * np.median(radii[kind]), WIDTH / 40))
        radii = np.maximum(1.1 * radii, pixel).astype(np.float32)
        corners = points[:, None] + radii[:, None, None] * (_HEXAGON @ axes[:, :, 1:].transpose(0, 2, 1))
        normals, lift = axes[:, :, 0], np.zeros(len(rows), np.float32)
        if sensor is not None:
            normals = normals * np.where(((sensor - points) * normals).sum(1, keepdims=True) < 0, -1, 1)
            lift = 0.8 * radii * observed
        return cls(corners, normals, observed, lift, side)

    def image(self, turn: np.ndarray, ground: float | None = None) -> np.ndarray:
        """RGB [side, side, 3] on white, along axes [3, 3], with a shadow at the height of `ground`."""
        fine, normals = FINER * self.side, self.normals @ turn.T
        screen = self.corners @ turn.T
        screen[..., 2] += (self.lift * np.sign(normals[:, 2]))[:, None]
        screen = ((screen.reshape(-1, 3) / WIDTH + 0.5) * fine).astype(np.float32)
        faces = (6 * np.arange(len(normals), dtype=np.int32)[:, None, None] + _FAN).reshape(-1, 3)
        depth, face = rasterise(screen, faces, fine, fine)

        light = lit(normals) * np.where((self.lift > 0) & (normals[:, 2] > 0), 0.78, 1)
        colours = np.full((len(normals) + 1, 4), 255, np.uint8)
        colours[:-1, :3], colours[-1] = tinted(np.where(self.observed[:, None], OBSERVED, NEW), light), 0
        drawn = Image.frombytes("RGBa", (fine, fine), colours.view(np.uint32)[face // len(_FAN)].tobytes())
        pixels = np.asarray(drawn.reduce(FINER), np.float32)
        paper = 1 if ground is None else self._shadow(turn, ground)[..., None]
        body = pixels[..., :3] * _openness(depth[::FINER, ::FINER] / fine)[..., None]
        return (body + (255 - pixels[..., 3:]) * paper).astype(np.uint8)

    def _shadow(self, turn: np.ndarray, ground: float) -> np.ndarray:
        """The paper's brightness [side, side] under a light straight above."""
        fallen = self.corners[:, 0] * (1, 0, 1) + (0, ground, 0)
        column, row = ((fallen @ turn[:2].T / WIDTH + 0.5) * self.side).astype(int).clip(0, self.side - 1).T
        under = np.zeros((self.side, self.side), np.float32)
        under[row, column] = 1
        under = ndimage.maximum_filter(under, self.side // 60 + 1)
        return 1 - 0.13 * ndimage.gaussian_filter(under, self.side / 70, mode="constant")


def _openness(depth: np.ndarray) -> np.ndarray:
    """Less than 1 in creases and behind edges, where a pixel of depth [S, S] lies beyond those around it."""
    shown = np.isfinite(depth)
    depth, light = np.where(shown, depth, 0), np.ones_like(depth)
    for reach in (len(depth) / 200, len(depth) / 45):
        total, weight = (ndimage.gaussian_filter(a, reach, truncate=2) for a in (depth, shown.astype("f")))
        sunk = (depth - total / (weight + 1e-6)) * len(depth) / reach
        light *= 1 - 0.22 * np.tanh(0.6 * (sunk - 0.15).clip(0))
    return light


def view_images(views: Views, side: int) -> list[Image.Image]:
    """Each dreamed view as an RGBA image [side, side]."""
    step = max(views.depth.shape[1] // side, 1)
    views = Views(
        views.depth[:, ::step, ::step], views.trust[:, ::step, ::step], views.axes, views.pixel * step
    )
    shown = np.isfinite(views.depth)
    normals = np.einsum("nij,nj->ni", views.axes[np.nonzero(shown)[0]], views.back_project()[:, 3:6])
    pixels = np.zeros((*shown.shape, 4), np.uint8)
    pixels[shown, :3], pixels[shown, 3] = tinted(DREAMED, lit(normals)), 255
    return [Image.fromarray(view).resize((side, side), Image.Resampling.LANCZOS) for view in pixels]
