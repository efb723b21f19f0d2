"""Shaded pictures of clouds, made without a screen."""

import io
from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image, ImageDraw
from scipy.spatial import cKDTree

from pcdreamer.completion import Completion
from pcdreamer.geometry import basis
from pcdreamer.render import rasterise
from pcdreamer.views import looking_from

OBSERVED, NEW = (70, 130, 215), (245, 165, 75)
_HEXAGON = np.array([(np.cos(turn), np.sin(turn)) for turn in np.arange(6) * np.pi / 3])
_FAN = np.array([(0, 1, 2), (0, 2, 3), (0, 3, 4), (0, 4, 5)])


def shaded(points: np.ndarray, observed: np.ndarray, directions: np.ndarray, side: int) -> list[np.ndarray]:
    """One RGB image [side, side, 3] from each direction of a cloud that has y up and lies within ±0.55."""
    gaps, near = cKDTree(points).query(points, min(12, len(points)))
    patches = points[near] - points[near].mean(1, keepdims=True)
    axes = np.linalg.eigh(patches.transpose(0, 2, 1) @ patches)[1]
    radius = max(0.6 * np.median(gaps[:, -1]), 0.8 / side)
    discs = points[:, None] + radius * _HEXAGON @ axes[:, :, 1:].transpose(0, 2, 1)
    faces = (6 * np.arange(len(points))[:, None, None] + _FAN).reshape(-1, 3).astype(np.int32)
    images = []
    for turn in looking_from(directions.astype(np.float32)):
        screen = (discs.reshape(-1, 3) @ turn.T / 1.1 + 0.5) * side
        face = rasterise(screen.astype(np.float32), faces, side, side)[1]
        normals = axes[:, :, 0] @ turn.T
        lit = (normals * np.sign(normals[:, 2:]) @ (0.4, 0.6, 0.7)).clip(0)
        colours = np.where(observed[:, None], OBSERVED, NEW) * (0.35 + 0.65 * lit[:, None])
        images.append(np.vstack([colours, (255, 255, 255)]).astype(np.uint8)[face // len(_FAN)])
    return images


def sheet(rows: Sequence[Sequence[np.ndarray]], captions: Sequence[Sequence[str]]) -> bytes:
    """A PNG file of equal images in rows, each with a caption."""
    side = len(rows[0][0])
    image = Image.fromarray(np.vstack([np.hstack(row) for row in rows]))
    draw = ImageDraw.Draw(image)
    for row, line in enumerate(captions):
        for column, caption in enumerate(line):
            draw.text(
                (column * side + 8, row * side + 6), caption, fill="black", font_size=max(side // 24, 11)
            )
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def around(
    result: Completion, clouds: Sequence[tuple[np.ndarray, np.ndarray]], side: int
) -> list[list[np.ndarray]]:
    """Clouds (points, observed) in a result's frame, each from its camera's side, the right and behind."""
    middle = (result.points.min(0) + result.points.max(0)) / 2
    ahead, up = (
        torch.from_numpy(vector)[None] for vector in (result.assumed.camera - middle, result.assumed.up)
    )
    y, z, x = basis(up, ahead)
    axes = torch.cat([x, y, z]).numpy() / (2 * np.linalg.norm(result.points - middle, axis=1).max())
    directions = np.array([[0.25, 0.4, 1], [1, 0.4, -0.25], [-0.25, 0.4, -1]])
    return [shaded((points - middle) @ axes.T, observed, directions, side) for points, observed in clouds]


def before_and_after(scan: np.ndarray, result: Completion, side: int = 420) -> bytes:
    """A PNG file of a scan above its completion. Observed points are blue and new ones orange."""
    rows = around(result, [(scan, np.ones(len(scan), bool)), (result.points, result.observed)], side)
    return sheet(
        rows, [[f"{what}, {where}" for where in ("front", "side", "back")] for what in ("scan", "completed")]
    )
