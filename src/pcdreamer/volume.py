"""The grid in which the built-in prior dreams, and the surface that a grid of logits describes.

The grid spans an object's padded box, so its voxels are not cubes. It holds the logit of being inside the
object grown by GROWTH voxels; without that, sheets and wires would fall between the voxel centres.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from pcdreamer.mesh import Mesh

SIDE = 64
GROWTH = 0.7  # voxels
SOFTNESS = 0.35  # voxels to one unit of logit, where the surface is certain
LEVEL = -0.25  # the logit taken for the surface: under zero, so that thin parts survive some doubt
RIPPLE = 0.25  # Detail of fewer logits than this is the seam between two tokens, and no shape.


def padded_half(size: Tensor) -> Tensor:
    """Half the extents [..., 3] of the grid around a box of the given extents."""
    return 0.575 * size + 0.07 * size.norm(dim=-1, keepdim=True)


def voxel_line(side: int, device: torch.device) -> Tensor:
    return (torch.arange(side, device=device).float() + 0.5) * (2 / side) - 1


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


@cache
def _edges(device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """A cell's 12 edges: their starts and directions [3, 12], and the steps [2, 12] to their two ends."""
    with torch.inference_mode(False):
        corners = torch.tensor(list(product((0, 1), repeat=3)))
        rows, axes = (corners == 0).nonzero().T
        starts, ways = corners[rows].T, torch.eye(3, dtype=torch.long)[axes].T
        ends = torch.tensor([SIDE**2, SIDE, 1]) @ torch.stack([starts, starts + ways])
        return starts.float().to(device), ways.float().to(device), ends.to(device)


def surface_in(logits: Tensor, cells: Tensor) -> Surface:
    """The mean of each cell's edge crossings (surface nets), moved back in by the growth."""
    origins = torch.stack([cells // (SIDE - 1) ** 2, cells // (SIDE - 1) % (SIDE - 1), cells % (SIDE - 1)], 1)
    first = (origins[:, 0] * SIDE + origins[:, 1]) * SIDE + origins[:, 2]
    starts, ways, ends = _edges(logits.device)
    low, high = (
        logits.flatten(1).gather(1, (first[:, None] + end[:, None]).flatten(1)).unflatten(1, (12, -1))
        for end in ends
    )
    crossed = (low > 0) != (high > 0)
    along, weights = torch.where(crossed, low / (low - high), 0), crossed.float()
    with torch.autocast(logits.device.type, enabled=False):
        within = (starts @ weights + ways @ along) / weights.sum(1, keepdim=True).clamp(min=1)
        outward = ways @ (low - high) / 4
    steepness = outward.square().sum(1, keepdim=True).sqrt()
    normals = outward / steepness.clamp(min=1e-12)
    points = (origins + within - GROWTH * normals + 0.5) * (2 / SIDE) - 1
    return Surface(points.mT, normals.mT, (steepness[:, 0] * SOFTNESS).clamp(max=1))


def _blurred(grids: Tensor, reach: int) -> Tensor:
    """Grids [B, S, S, S] under a binomial filter that reaches so many voxels each way."""
    grids = pad(grids, (reach,) * 6, "replicate")
    for axis in (1, 2, 3) * 2 * reach:
        length = grids.shape[axis] - 1
        grids = grids.narrow(axis, 0, length) + grids.narrow(axis, 1, length)
    return grids / 64**reach


def smoothed(logits: Tensor) -> Tensor:
    """Logits [B, S, S, S] without their ripples. Where they change slowly, those would ridge the surface."""
    detail = logits - _blurred(logits, 2)
    return logits - detail / (1 + _blurred(detail.square(), 1) / RIPPLE**2).square()


def closed(logits: Tensor) -> Tensor:
    """Smooth logits that cross zero at LEVEL, with the outermost voxels emptied to close the surface."""
    return pad(smoothed(logits)[:, 1:-1, 1:-1, 1:-1] - LEVEL, (1,) * 6, value=-6.0)


def to_mesh(logits: Tensor, half: Tensor) -> tuple[Mesh, Tensor]:
    """The surface of one closed grid [SIDE, SIDE, SIDE] with half extents [3], and each face's trust."""
    crossed = crossed_cells(logits[None])[0]
    cells = crossed.nonzero()[:, 0]
    surface = surface_in(logits[None], cells[None])
    vertex_of = torch.empty_like(crossed, dtype=torch.int32)
    vertex_of[cells] = torch.arange(len(cells), dtype=torch.int32, device=cells.device)
    strides = [(SIDE - 1) ** 2, SIDE - 1, 1]
    inside, quads = logits > 0, []
    for axis in range(3):
        edges = (inside.narrow(axis, 0, SIDE - 1) != inside.narrow(axis, 1, SIDE - 1)).nonzero()
        cell = (edges * edges.new_tensor(strides)).sum(1)
        u, v = strides[axis - 1], strides[axis - 2]
        quads.append(vertex_of[torch.stack([cell, cell - u, cell - u - v, cell - v], 1)])
    corners = torch.cat(quads)
    faces = torch.cat([corners[:, :3], corners[:, :1], corners[:, 2:]], 1).view(-1, 3)
    mesh = Mesh((surface.points[0] * half).contiguous().cpu().numpy(), faces.cpu().numpy())
    return mesh, surface.trust[0].index_select(0, faces.T.flatten()).view(3, -1).mean(0)
