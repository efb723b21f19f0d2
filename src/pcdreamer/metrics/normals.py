"""Normal consistency, which tells a surface from fog."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from pcdreamer.geometry import neighbourhoods
from pcdreamer.metrics.clouds import Cloud, measured
from pcdreamer.metrics.distances import partners_by_trees

NEIGHBOURS = 12


def _oriented(cloud: Tensor, cell: float) -> tuple[Tensor, Tensor]:
    """The first of the points [N, 3] in each cell [1, M, 3], and their plane-fit normals [M, 3]."""
    cells = np.floor(cloud.numpy() / cell)
    order = np.lexsort(cells.T[::-1])
    first = np.append(True, np.diff(cells[order], axis=0).any(1))
    points = cloud[torch.from_numpy(order[first])][None]
    patches = neighbourhoods(points, points, min(NEIGHBOURS, points.shape[1]))[0]
    patches = patches - patches.mean(1, keepdim=True)
    return points, torch.linalg.eigh(patches.mT @ patches).eigenvectors[..., 0]


def _agreement(a: Tensor, b: Tensor, cell: float) -> float:
    (a, ours), (b, theirs) = (_oriented(cloud.detach().cpu().double(), cell) for cloud in (a, b))
    there, back = partners_by_trees(a, b)
    cosines = (ours * theirs[there[0]]).sum(1), (theirs * ours[back[0]]).sum(1)
    return sum(way.abs().mean().item() for way in cosines) / 2


def normal_consistency(a: Cloud, b: Cloud, *, cell: float = 0.01) -> Any:
    """The mean absolute cosine between nearest points' normals, both ways. Fog gets 0.5.

    Each cloud first keeps one point in each `cell`, and its normals are fitted to 12 neighbours.
    """
    return measured(
        lambda a, b: a.new_tensor([_agreement(*pair, cell) for pair in zip(a, b, strict=True)]), a, b
    )
