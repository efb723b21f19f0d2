"""The metrics that follow from each point's nearest neighbour in the other cloud."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pcdreamer.geometry import nearest_by_products, take
from pcdreamer.metrics.clouds import Cloud, measured, on_threads
from pcdreamer.tree import Tree


def partners_by_trees(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """The nearest row of b [B, M, 3] for each of a [B, N, 3], and the other way round, on the CPU."""
    trees, count = on_threads(Tree.of, [*a.double().numpy(), *b.double().numpy()]), len(a)
    found = [rows[:, 0] for _, rows in on_threads(Tree.nearest_to, trees[count:] + trees[:count], trees)]
    return torch.from_numpy(np.stack(found[:count])), torch.from_numpy(np.stack(found[count:]))


def partners_by_products(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """The same on a GPU, where the search is precise only near the origin."""
    middle = b.mean(1, keepdim=True)
    a, b = a - middle, b - middle
    return nearest_by_products(a, b, 1)[..., 0], nearest_by_products(b, a, 1)[..., 0]


class Way(NamedTuple):
    """From each point of one cloud to the nearest of the other."""

    partner: Tensor  # [B, N]
    distance: Tensor  # [B, N], differentiable, with a gradient of 0 where it is 0


class Gaps(NamedTuple):
    """One search, from which each metric [B] follows."""

    there: Way
    back: Way

    @classmethod
    def between(cls, a: Tensor, b: Tensor) -> "Gaps":
        search = partners_by_trees if a.device.type == "cpu" else partners_by_products
        there, back = search(a.detach(), b.detach())
        return cls(
            Way(there, torch.linalg.vector_norm(a - take(b, there), dim=-1)),
            Way(back, torch.linalg.vector_norm(b - take(a, back), dim=-1)),
        )

    def chamfer_l1(self) -> Tensor:
        return (self.there.distance.mean(1) + self.back.distance.mean(1)) / 2

    def chamfer_l2(self) -> Tensor:
        return self.there.distance.square().mean(1) + self.back.distance.square().mean(1)

    def f_score(self, threshold: float = 0.01) -> Tensor:
        precision, recall = ((way.distance < threshold).to(way.distance.dtype).mean(1) for way in self)
        return 2 * precision * recall / (precision + recall).clamp(min=1e-30)

    def dcd(self, alpha: float = 1000) -> Tensor:
        def one_way(way: Way, other: Way) -> Tensor:
            ones = torch.ones_like(way.partner)
            sharing = (
                torch.zeros_like(other.partner).scatter_add_(1, way.partner, ones).gather(1, way.partner)
            )
            sizes = way.partner.shape[1] / other.partner.shape[1]
            return 1 - ((-alpha * way.distance.square()).exp() * sizes / sharing).mean(1)

        return (one_way(self.there, self.back) + one_way(self.back, self.there)) / 2


def chamfer_l1(a: Cloud, b: Cloud) -> Any:
    """(mean d(a, B) + mean d(b, A)) / 2, where d is the Euclidean distance to the nearest point."""
    return measured(lambda a, b: Gaps.between(a, b).chamfer_l1(), a, b)


def chamfer_l2(a: Cloud, b: Cloud) -> Any:
    """mean d(a, B)² + mean d(b, A)², not halved."""
    return measured(lambda a, b: Gaps.between(a, b).chamfer_l2(), a, b)


def f_score(a: Cloud, b: Cloud, *, threshold: float = 0.01) -> Any:
    """The harmonic mean of the shares of d(a, B) and of d(b, A) under `threshold`, in the clouds' unit."""
    return measured(lambda a, b: Gaps.between(a, b).f_score(threshold), a, b)


def dcd(a: Cloud, b: Cloud, *, alpha: float = 1000) -> Any:
    """Density-aware Chamfer: the mean of both directions of mean(1 - exp(-alpha d²) r / n).

    n counts the points that share that nearest neighbour; r is the querying cloud's size over the other's.
    """
    return measured(lambda a, b: Gaps.between(a, b).dcd(alpha), a, b)
