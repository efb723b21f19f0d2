"""Batched operations on clouds and rotations. They stay in float32 under autocast."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from pcdreamer.tree import Tree

PAIRS_AT_ONCE = 1 << 26  # 256 MB of float32


def rotate(vectors: Tensor, axes: Tensor) -> Tensor:
    """The coordinates of vectors [B, N, 3] along the rows of axes [B, 3, 3]."""
    if not torch.is_autocast_enabled(vectors.device.type):  # Turning it off takes as long as the product.
        return vectors @ axes.mT
    with torch.autocast(vectors.device.type, enabled=False):
        return vectors @ axes.mT


def basis(first: Tensor, hint: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Right-handed unit axes [B, 3]: along `first`, as near to `hint` as can be, and the third."""
    first = normalize(first, dim=-1)
    third = torch.linalg.cross(first, normalize(hint, dim=-1))
    least = first.abs().argmin(-1, keepdim=True)
    spare = torch.linalg.cross(first, torch.zeros_like(first).scatter(-1, least, 1.0))
    third = normalize(torch.where(third.norm(dim=-1, keepdim=True) > 1e-4, third, spare), dim=-1)
    return first, torch.linalg.cross(third, first), third


def facing(towards: Tensor, up: Tensor) -> Tensor:
    """Axes [B, 3, 3] whose z is `towards` and whose y is nearest to `up`."""
    z, y, minus_x = basis(towards, up)
    return torch.stack([-minus_x, y, z], 1)


def sight(camera: Tensor) -> Tensor:
    """The axes [B, 3, 3] of a level camera [B, 3] that looks at the origin."""
    return facing(-camera, torch.eye(3, device=camera.device)[1].float().expand_as(camera))


def take(values: Tensor, index: Tensor) -> Tensor:
    """Rows of values [B, N, C] at index [B, ...], as [B, ..., C]."""
    batch, rows, width = values.shape
    flat = index.flatten(1) + torch.arange(0, batch * rows, rows, device=index.device)[:, None]
    return values.reshape(-1, width).index_select(0, flat.flatten()).view(*index.shape, width)


@torch.no_grad()
def nearest(queries: Tensor, support: Tensor, k: int = 1) -> Tensor:
    """For queries [B, M, 3], the indices [B, M, k] of the k nearest of support [B, N, 3], in any order."""
    if queries.device.type == "cpu":
        found = [
            Tree.of(cloud).nearest(asked, k)[1]
            for asked, cloud in zip(queries.detach().numpy(), support.detach().numpy(), strict=True)
        ]
        return torch.from_numpy(np.stack(found))
    return nearest_by_products(queries, support, k)


def nearest_by_products(queries: Tensor, support: Tensor, k: int) -> Tensor:
    """`nearest` as a GPU does it best: by comparing all pairs, for some queries at a time."""
    # |q - s|² less the constant |q|², as one matrix product.
    left = torch.cat([-2 * queries, torch.ones_like(queries[..., :1])], -1)
    right = torch.cat([support, support.square().sum(-1, keepdim=True)], -1)
    rows = max(1, PAIRS_AT_ONCE // (support.shape[0] * support.shape[1]))
    gaps = (rotate(part, right) for part in left.split(rows, dim=1))
    found = [
        g.argmin(-1, keepdim=True) if k == 1 else g.topk(k, largest=False, sorted=False).indices for g in gaps
    ]
    return torch.cat(found, 1)


def neighbourhoods(queries: Tensor, support: Tensor, k: int) -> Tensor:
    """Offsets [B, M, k, 3] from each query to its k nearest points of `support`."""
    return take(support, nearest(queries, support, k)) - queries[:, :, None]


def bounds(points: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
    """The least and greatest coordinates [B, C] among the valid [B, N] of points [B, N, C]."""
    columns, hidden = points.mT.contiguous(), ~valid[:, None]
    return columns.masked_fill(hidden, torch.inf).amin(2), columns.masked_fill(hidden, -torch.inf).amax(2)


def lowest(keys: Tensor, valid: Tensor, count: int) -> Tensor:
    """Indices [B, count] of the lowest valid keys [B, N], in rising order, starting over if they run out."""
    order = keys.masked_fill(~valid, torch.inf).topk(min(count, keys.shape[1]), largest=False).indices
    places = torch.arange(count, device=keys.device) % valid.sum(1, keepdim=True).clamp(min=1)
    return order.gather(1, places)


def spread(points: Tensor, valid: Tensor, count: int) -> Tensor:
    """Indices [B, count] of a roughly even sample of shuffled points [B, N, 3] that lie within ±1.

    Each small cell gives up its first point before any gives its second, so every prefix is even too.
    """
    total = points.shape[1]
    cells = ((points.clamp(-1, 1) + 1) * 50).long()
    cells = ((cells[..., 0] * 101 + cells[..., 1]) * 101 + cells[..., 2]).masked_fill(~valid, -1)
    cells, order = cells.sort(dim=1, stable=True)
    places = torch.arange(total, device=points.device)
    ranks = torch.empty_like(order).scatter_(1, order, places - torch.searchsorted(cells, cells))
    return lowest(ranks.double() * total + places, valid, count)
