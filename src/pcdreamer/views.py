"""Posed depth views: what every prior dreams and the fuser reads."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch

from pcdreamer.geometry import facing
from pcdreamer.mesh import Mesh
from pcdreamer.render import rasterise

DISTANCE = 2.0  # from each camera's plane to the object's centre
STEEPEST = 6.0  # A greater slope between two pixels is an edge, not a surface.

# Towards a cube's faces and corners. The corners see walls that lie along the axes, such as a mug's inside.
DIRECTIONS = np.array([d for d in product((1, 0, -1), repeat=3) if np.count_nonzero(d) in (1, 3)], np.float32)


def looking_from(directions: np.ndarray) -> np.ndarray:
    """The axes [V, 3, 3] (right, down, forward) of upright cameras that stand in `directions` [V, 3]."""
    forward = torch.from_numpy(-directions)
    return facing(forward, forward.new_tensor([0, -1, 0]).expand_as(forward)).numpy()


@dataclass(frozen=True)
class Views:
    """Square orthographic depth images in a framed scan's coordinates, each centred on the origin."""

    depth: (
        np.ndarray
    )  # [V, S, S] float32, along forward, from a plane DISTANCE before the origin; inf if empty
    trust: np.ndarray  # [V, S, S] float32, 0 to 1: how sure the prior is of each pixel
    axes: np.ndarray  # [V, 3, 3], rows: right, down, forward
    pixel: np.ndarray  # [V], a pixel's width

    @classmethod
    def of_mesh(cls, mesh: Mesh, trust: np.ndarray, side: int) -> "Views":
        """A mesh from all DIRECTIONS, filling each image; `trust` [F] is given for each face."""
        axes, depths, faces, pixels = looking_from(DIRECTIONS), [], [], []
        for turn in axes:
            screen = np.einsum("ij,nj->ni", turn, mesh.vertices, optimize=True, order="C")
            pixel = np.abs(screen[:, :2]).max(initial=1e-3) * 2 / side
            screen[:, :2] = screen[:, :2] / pixel + (side - 1) / 2
            depth, face = rasterise(screen, mesh.faces, side, side)
            depths.append(depth + DISTANCE)
            faces.append(face)
            pixels.append(pixel)
        trust = np.append(trust, np.float32(0))  # An empty pixel's face is -1.
        return cls(np.stack(depths), trust[np.stack(faces)], axes, np.array(pixels, np.float32))

    def back_project(self) -> np.ndarray:
        """Position, outward normal and trust [N, 7] of every pixel that shows something."""
        view, row, column = shown = np.nonzero(np.isfinite(self.depth))
        depth, pixel, middle = self.depth[shown], self.pixel[view], (self.depth.shape[1] - 1) / 2
        padded = np.pad(self.depth, ((0, 0), (1, 1), (1, 1)), constant_values=np.inf)

        def slope(down: int, right: int) -> np.ndarray:
            """Towards the likelier neighbour; level where both lie across an edge, as on a wire."""
            after = padded[view, row + 1 + down, column + 1 + right] - depth
            before = depth - padded[view, row + 1 - down, column + 1 - right]
            least = np.where(np.abs(after) < np.abs(before), after, before) / pixel
            return np.where(np.abs(least) < STEEPEST, least, 0)

        points = np.stack([(column - middle) * pixel, (row - middle) * pixel, depth - DISTANCE], 1)
        normals = np.stack([slope(0, 1), slope(1, 0), -np.ones_like(depth)], 1)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        turned = np.stack([points, normals], 1, dtype=np.float32) @ self.axes[view]
        return np.column_stack([turned.reshape(-1, 6), self.trust[shown]])
