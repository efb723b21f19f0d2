"""Posed depth views: what every prior dreams and the fuser reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from numba import njit

from pcdreamer.geometry import facing
from pcdreamer.kernels import kernel
from pcdreamer.mesh import Mesh
from pcdreamer.render import rasterise_both_ways

DISTANCE = 2.0  # from each camera's plane to the object's centre
STEEPEST = 6.0  # A greater slope between two pixels is an edge, not a surface.

# Towards a cube's faces and corners. The corners see walls that lie along the axes, such as a mug's inside.
DIRECTIONS = np.array([d for d in product((1, 0, -1), repeat=3) if np.count_nonzero(d) in (1, 3)], np.float32)


def looking_from(directions: np.ndarray) -> np.ndarray:
    """The axes [V, 3, 3] (right, down, forward) of upright cameras that stand in `directions` [V, 3]."""
    forward = torch.from_numpy(-directions)
    return facing(forward, forward.new_tensor([0, -1, 0]).expand_as(forward)).numpy()


class Camera(NamedTuple):
    """An orthographic or pinhole camera with square pixels."""

    position: np.ndarray  # [3]
    axes: np.ndarray  # [3, 3], rows: right, down, forward
    pixel: float  # a pixel's width; a pinhole's is taken at a depth of 1
    principal: np.ndarray  # [2], the column and row that lie straight ahead
    pinhole: bool

    def rays(self, row: np.ndarray, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the rays of pixels [N] start, and their steps for one unit of depth; both [N, 3]."""
        aside = ((np.stack([column, row], 1) - self.principal) * self.pixel) @ self.axes[:2]
        if self.pinhole:
            return np.broadcast_to(self.position, aside.shape), self.axes[2] + aside
        return self.position + aside, np.broadcast_to(self.axes[2], aside.shape)

    def project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The row, column and depth [N] of points [N, 3]."""
        x, y, depth = self.axes @ (points - self.position).T
        width = self.width(depth)
        return y / width + self.principal[1], x / width + self.principal[0], depth

    def width(self, depth: np.ndarray) -> np.ndarray:
        """A pixel's width at each depth."""
        return self.pixel * (np.maximum(depth, 1e-6) if self.pinhole else np.ones_like(depth))

    def moved(self, turn: np.ndarray, scale: float, shift: np.ndarray | float) -> "Camera":
        """This camera once every point has become `scale * point @ turn + shift`. Depths scale too."""
        pixel = self.pixel if self.pinhole else self.pixel * scale
        return self._replace(
            position=self.position @ turn * scale + shift, axes=self.axes @ turn, pixel=pixel
        )

    def around(self, mask: np.ndarray, side: int) -> tuple["Camera", tuple[slice, slice]]:
        """A window in which a mask spans at most `side` pixels and has a margin, and that window's camera."""
        rows, columns = (np.flatnonzero(mask.any(axis)) if mask.any() else [0] for axis in (1, 0))
        stride = int(max(rows[-1] - rows[0], columns[-1] - columns[0])) // side + 1
        top, left = (max(int(first) - 4 * stride, 0) for first in (rows[0], columns[0]))
        window = slice(top, rows[-1] + 5 * stride, stride), slice(left, columns[-1] + 5 * stride, stride)
        principal = (self.principal - (left, top)) / stride
        return self._replace(pixel=self.pixel * stride, principal=principal), window

    def surface(self, depth: np.ndarray) -> np.ndarray:
        """Position and outward normal [N, 6] of each finite pixel of a depth image, row by row."""
        place = np.array([self.position, *self.axes, [*self.principal, self.pixel]], float)
        return _surface(np.ascontiguousarray(depth, np.float32), place, bool(self.pinhole))


@njit(inline="always")
def _slope(before: float, here: float, after: float, width: float) -> float:
    """Towards the likelier neighbour; level where both lie across an edge, as on a wire."""
    least = (after - here if abs(after - here) < abs(here - before) else here - before) / width
    return least if abs(least) < STEEPEST else 0.0


@kernel(error_model="numpy")
def _surface(depth: np.ndarray, camera: np.ndarray, pinhole: bool) -> np.ndarray:
    """`camera` [5, 3] is the position, the axes, and the principal point with the pixel's width."""
    position, right, down, forward = camera[0], camera[1], camera[2], camera[3]
    (rows, columns), pixel = depth.shape, camera[4, 2]
    padded = np.full((rows + 2, columns + 2), np.inf, np.float32)
    count = 0
    for row in range(rows):
        for column in range(columns):
            if np.isfinite(depth[row, column]):
                padded[row + 1, column + 1] = depth[row, column]
                count += 1
    surface, count = np.empty((count, 6), np.float32), 0
    for row in range(rows):
        for column in range(columns):
            z = padded[row + 1, column + 1]
            if z == np.inf:
                continue
            x, y = (column - camera[4, 0]) * pixel, (row - camera[4, 1]) * pixel
            spread = z if pinhole else 1.0
            width = pixel * max(spread, 1e-6)
            u = _slope(padded[row + 1, column], z, padded[row + 1, column + 2], width)
            v = _slope(padded[row, column + 1], z, padded[row + 2, column + 1], width)
            w = -1 - (u * x + v * y) * pinhole
            scale = 1 / np.sqrt(u * u + v * v + w * w)
            for i in range(3):
                surface[count, i] = position[i] + spread * (x * right[i] + y * down[i]) + z * forward[i]
                surface[count, 3 + i] = scale * (u * right[i] + v * down[i] + w * forward[i])
            count += 1
    return surface


@dataclass(frozen=True)
class Views:
    """Square depth images in a framed scan's coordinates.

    Without the last three fields they are orthographic and centred on the origin, from DISTANCE away.
    """

    depth: np.ndarray  # [V, S, S] float32, along forward from the camera; inf if empty
    trust: np.ndarray  # [V, S, S] float32, 0 to 1: how sure the prior is of each pixel
    axes: np.ndarray  # [V, 3, 3], rows: right, down, forward
    pixel: np.ndarray  # [V], a pixel's width
    position: np.ndarray | None = None  # [V, 3]; this and the next two are as in `Camera`
    principal: np.ndarray | None = None  # [V, 2]
    pinhole: np.ndarray | None = None  # [V] bool

    @classmethod
    def of_cameras(
        cls, cameras: Sequence[Camera], depths: Sequence[np.ndarray], trusts: Sequence[np.ndarray]
    ) -> "Views":
        """Images of any sizes, padded below and on the right to one square."""
        side = max(max(depth.shape) for depth in depths)
        depth, trust = (np.full((len(cameras), side, side), blank, np.float32) for blank in (np.inf, 0))
        for view, (height, width) in enumerate(map(np.shape, depths)):
            depth[view, :height, :width], trust[view, :height, :width] = depths[view], trusts[view]
        position, axes, pixel, principal, pinhole = (
            np.array(field, np.float32) for field in zip(*cameras, strict=True)
        )
        return cls(
            depth, np.where(np.isfinite(depth), trust, 0), axes, pixel, position, principal, pinhole > 0
        )

    @classmethod
    def of_mesh(cls, mesh: Mesh, trust: np.ndarray, side: int) -> "Views":
        """A mesh from all DIRECTIONS, filling each image; `trust` [F] is given for each face."""
        axes = looking_from(DIRECTIONS[: len(DIRECTIONS) // 2])  # The rest are their opposites, in reverse.
        screens = torch.from_numpy(axes) @ torch.from_numpy(mesh.vertices).T  # [V, 3, N]
        reach = screens[:, :2].abs().amax((1, 2)) if len(mesh.vertices) else screens.new_zeros(len(axes))
        pixels = reach.clamp(min=1e-3) * 2 / side
        screens[:, :2].div_(pixels[:, None, None]).add_((side - 1) / 2)
        images = [rasterise_both_ways(screen.numpy(), mesh.faces, side) for screen in screens.mT.contiguous()]
        depth, faces = (
            np.concatenate([pairs[:, 0], pairs[::-1, 1, :, ::-1]])
            for pairs in map(np.stack, zip(*images, strict=True))
        )
        axes = np.concatenate([axes, axes[::-1] * np.array([[-1], [1], [-1]], np.float32)])
        pixels = torch.cat([pixels, pixels.flip(0)])
        trust = np.append(trust, np.float32(0))  # An empty pixel's face is -1.
        return cls(depth + DISTANCE, trust.take(faces), axes, pixels.numpy())

    def cameras(self) -> list[Camera]:
        middle = np.full(2, (self.depth.shape[1] - 1) / 2, np.float32)
        return [
            Camera(
                -DISTANCE * axes[2] if self.position is None else self.position[view],
                axes,
                float(self.pixel[view]),
                middle if self.principal is None else self.principal[view],
                self.pinhole is not None and bool(self.pinhole[view]),
            )
            for view, axes in enumerate(self.axes)
        ]

    def back_project(self) -> np.ndarray:
        """Position, outward normal and trust [N, 7] of every pixel that shows something."""
        surfaces = [camera.surface(depth) for camera, depth in zip(self.cameras(), self.depth, strict=True)]
        return np.column_stack([np.concatenate(surfaces), self.trust[np.isfinite(self.depth)]])
