"""Distances between points and a sampled true surface, less what the sampling alone would leave."""

import torch
from torch import Tensor

from pcdreamer.geometry import nearest, take
from pcdreamer.nets.fuser import NEAR

COVERED = 2048  # of the true points
RIVALS = 8  # nearest points, among which one that faces likewise is sought


def length(vectors: Tensor) -> Tensor:
    return (vectors.square().sum(-1) + 1e-8).sqrt()


def to_disc(offsets: Tensor, normals: Tensor, radius: float) -> Tensor:
    height = (offsets * normals).sum(-1)
    beyond = (length(offsets - height[..., None] * normals) - radius).relu()
    return length(torch.stack([height, beyond], -1))


def closest(queries: Tensor, support: Tensor, facings: tuple[Tensor, Tensor] | None) -> Tensor:
    """Each query's nearest row [B, M] of `support`. Given the `facings` of both, a row that faces likewise
    is preferred, so that the hidden side of a board is not drawn to its seen side.
    """
    if facings is None:
        return nearest(queries, support)[..., 0]
    near = nearest(queries, support, RIVALS)
    apart = take(support.detach(), near) - queries.detach()[:, :, None]
    turned = NEAR * (take(facings[1], near) - facings[0][:, :, None])
    return near.gather(2, (apart.square() + turned.square()).sum(-1).argmin(-1, keepdim=True))[..., 0]


def to_surface(points: Tensor, truth: Tensor, normals: Tensor, facing: Tensor | None = None) -> Tensor:
    rows = closest(points, truth, None if facing is None else (facing, normals))
    return to_disc(points - take(truth, rows), take(normals, rows), 0.008)


def from_surface(points: Tensor, truth: Tensor, normals: Tensor, facing: Tensor | None = None) -> Tensor:
    truth, normals = truth[:, :COVERED], normals[:, :COVERED]
    rows = closest(truth, points, None if facing is None else (normals, facing))
    return to_disc(take(points, rows) - truth, normals, 0.015)


def surface_gaps(
    points: Tensor, truth: Tensor, normals: Tensor, facing: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    return to_surface(points, truth, normals, facing), from_surface(points, truth, normals, facing)
