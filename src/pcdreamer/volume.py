"""The grid in which the built-in prior dreams, and the surface that a grid of logits describes.

The grid spans an object's padded box, so its voxels are not cubes. It holds the logit of being inside the
object grown by GROWTH voxels; without that, sheets and wires would fall between the voxel centres.
"""

from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from pcdreamer.geometry import take
from pcdreamer.mesh import Mesh

SIDE = 64
GROWTH = 0.7  # voxels
SOFTNESS = 0.35  # voxels to one unit of logit, where the surface is certain
LEVEL = -0.2  # the logit taken for the surface: under zero, so that thin parts survive some doubt


def padded_half(size: Tensor) -> Tensor:
    """Half the extents [..., 3] of the grid around a box of the given extents."""
    return 0.575 * size + 0.07 * size.norm(dim=-1, keepdim=True)


def voxel_line(side: int, device: torch.device) -> Tensor:
    return (torch.arange(side, device=device) + 0.5) * (2 / side) - 1


def voxel_centres(side: int, device: torch.device) -> Tensor:
    """The centres [side³, 3] of a grid that spans -1 to 1, with x varying slowest."""
    line = voxel_line(side, device)
    return torch.stack(torch.meshgrid(line, line, line, indexing="ij"), -1).view(-1, 3)


class Surface(NamedTuple):
    """One point for each cell that the surface crosses, in a grid that spans -1 to 1."""

    points: Tensor  # [B, N, 3]
    normals: Tensor  # [B, N, 3], outward, in the grid's stretched space
    trust: Tensor  # [B, N], 0 to 1: how sharply the logits change there


def crossed_cells(logits: Tensor) -> Tensor:
    """Which cells [B, (SIDE - 1)³] between the voxel centres have corners on both sides of the surface."""
    some = every = logits > 0
    for axis in (1, 2, 3):
        some = some.narrow(axis, 0, SIDE - 1) | some.narrow(axis, 1, SIDE - 1)
        every = every.narrow(axis, 0, SIDE - 1) & every.narrow(axis, 1, SIDE - 1)
    return (some & ~every).flatten(1)


def surface_in(logits: Tensor, cells: Tensor) -> Surface:
    """The mean of each cell's edge crossings (surface nets), moved back in by the growth."""
    origins = torch.stack(
        [cells // (SIDE - 1) ** 2, cells // (SIDE - 1) % (SIDE - 1), cells % (SIDE - 1)], -1
    )
    first = (origins[..., 0] * SIDE + origins[..., 1]) * SIDE + origins[..., 2]
    corners = torch.stack([first + (x * SIDE + y) * SIDE + z for x, y, z in product((0, 1), repeat=3)], -1)
    values = take(logits.flatten(1)[..., None], corners).view(*cells.shape, 2, 2, 2)
    offsets = (voxel_centres(2, logits.device) + 0.5).view(2, 2, 2, 3)

    total, count, slopes = torch.zeros_like(origins, dtype=torch.float32), torch.zeros_like(cells), []
    for axis in range(3):
        low, high = (end.flatten(2) for end in values.unbind(2 + axis))
        start, stop = (end.reshape(4, 3) for end in offsets.unbind(axis))
        crossed = (low > 0) != (high > 0)
        along = torch.where(crossed, low / (low - high), 0)
        total += (torch.lerp(start, stop, along[..., None]) * crossed[..., None]).sum(2)
        count += crossed.sum(2)
        slopes.append((low - high).mean(2))
    outward = torch.stack(slopes, -1)
    normals = normalize(outward, dim=-1)
    points = origins + total / count.clamp(min=1)[..., None] - GROWTH * normals
    return Surface((points + 0.5) * (2 / SIDE) - 1, normals, (outward.norm(dim=-1) * SOFTNESS).clamp(max=1))


def closed(logits: Tensor) -> Tensor:
    """Logits that cross zero at LEVEL, with the outermost voxels emptied so that the surface is closed."""
    return pad(logits[:, 1:-1, 1:-1, 1:-1] - LEVEL, (1,) * 6, value=-6.0)


def to_mesh(logits: Tensor, half: Tensor) -> tuple[Mesh, Tensor]:
    """The surface of one closed grid [SIDE, SIDE, SIDE] with half extents [3], and each face's trust."""
    crossed = crossed_cells(logits[None])[0]
    surface = surface_in(logits[None], crossed.nonzero().T)
    vertex_of = crossed.cumsum(0) - 1
    strides = [(SIDE - 1) ** 2, SIDE - 1, 1]
    inside, quads = logits > 0, []
    for axis in range(3):
        edges = (inside.narrow(axis, 0, SIDE - 1) != inside.narrow(axis, 1, SIDE - 1)).nonzero()
        cell = (edges * edges.new_tensor(strides)).sum(1)
        u, v = strides[axis - 1], strides[axis - 2]
        quads.append(vertex_of[torch.stack([cell, cell - u, cell - u - v, cell - v], 1)])
    faces = torch.cat(quads)[:, [0, 1, 2, 0, 2, 3]].view(-1, 3)
    mesh = Mesh((surface.points[0] * half).cpu().numpy(), faces.int().cpu().numpy())
    return mesh, surface.trust[0][faces].mean(1)
