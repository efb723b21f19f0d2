"""The paper's presets: its network and its HyperCD loss, on a dataset's pairs of clouds."""

from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.optim import AdamW, Optimizer
from torch.utils.data import Dataset

from pcdreamer.datasets import Item, open_dataset
from pcdreamer.errors import InputError
from pcdreamer.geometry import nearest, take
from pcdreamer.metrics import chamfer_l1, chamfer_l2
from pcdreamer.nets.fuser import NEAR
from pcdreamer.paper.inputs import prepared, resampled, views_of
from pcdreamer.paper.model import PaperModel
from pcdreamer.paper.network import Inputs, Network
from pcdreamer.paper.placement import Placement
from pcdreamer.training.config import PaperConfig
from pcdreamer.training.processes import Processes
from pcdreamer.training.recipe import Recipe, Review

MEASURED = 32  # objects show how a dataset places them
REVIEWED = 16  # objects are scored at each checkpoint


class Batch(NamedTuple):
    """The network's `Inputs`, and the true surfaces [B, M, 3]."""

    points: Tensor
    depth: Tensor
    colour: Tensor
    poses: Tensor
    truth: Tensor


@lru_cache(maxsize=2)
def _order(seed: int, epoch: int, size: int) -> np.ndarray:
    return np.random.default_rng([seed, 0, epoch]).permutation(size)


class Batches(Dataset[Batch]):
    """Each epoch has every object once. An example depends only on the seed and its place in the run."""

    def __init__(self, items: Sequence[Item], config: PaperConfig, places: slice = slice(None)) -> None:
        self.items, self.config, self.places = items, config, places

    def __getitem__(self, step: int) -> Batch:
        config, examples = self.config, []
        for number in range(step * config.batch, (step + 1) * config.batch)[self.places]:
            epoch, place = divmod(number, len(self.items))
            item = self.items[_order(config.seed, epoch, len(self.items))[place]]
            rng = np.random.default_rng([config.seed, 1, number])
            pair = item.load(rng)
            inputs = prepared(pair.partial, partial(views_of, item, config), config, rng)
            examples.append((*inputs, resampled(pair.complete, config.truth, rng)))
        return Batch(*map(torch.stack, zip(*examples, strict=True)))


def hyper(distance: Tensor) -> Tensor:
    """arcosh(1 + distance), exact for small distances and with a finite slope at 0."""
    return (distance + (distance * (distance + 2) + 1e-12).sqrt()).log1p()


class Losses(nn.Module):
    def __init__(self, network: Network, chamfer: str) -> None:
        super().__init__()
        self.network, self.chamfer = network, {"l1": chamfer_l1, "l2": chamfer_l2}[chamfer]

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        said, truth = self.network(Inputs(*batch[:-1])), batch.truth
        coarse = said.coarse.detach()
        gaps = (coarse - take(truth, nearest(coarse, truth)[..., 0])).norm(dim=-1)
        near = gaps < NEAR * (truth.amax(1) - truth.amin(1)).norm(dim=-1, keepdim=True)
        return {
            "coarse": hyper(self.chamfer(said.coarse, truth)).mean(),
            "dense": hyper(self.chamfer(said.dense, truth)).mean(),
            "confidence": cross_entropy(said.logits, near.float()),
        }


def _some(items: Sequence[Item], count: int) -> Sequence[Item]:
    """Up to `count` items, from all over a list that is sorted by category."""
    return items[:: -(-len(items) // count)]


class PaperRecipe(Recipe):
    config: PaperConfig
    model: PaperModel
    batches: Batches

    def __init__(self, model: PaperModel, config: PaperConfig) -> None:
        self.model, self.config, self.losses = model, config, Losses(model.network, config.chamfer)
        if model.network.images is not None:
            model.network.images.backbone.requires_grad_(not config.freeze_backbone)

    def read(self, data: Path, processes: Processes) -> None:
        processes.share("batch", self.config.batch)
        dataset = open_dataset(data)
        if not (items := dataset.items("train")):
            raise InputError(f"{data}: has no train split")
        self.batches = Batches(items, self.config, processes.places)
        held = dataset.items("val")
        self.reviewed, self.reviewed_split = _some(held or items, REVIEWED), "val" if held else "train"
        views = views_of(items[0], self.config, False) if self.model.needs_views else None
        self.model.placement = Placement.of(
            [item.load() for item in _some(items, MEASURED)], views, dataset.radius
        )

    @property
    def examples(self) -> int:
        return self.config.batch

    @property
    def steps(self) -> int:
        return self.config.steps or -(-self.config.epochs * len(self.batches.items) // self.config.batch)

    def described(self) -> dict[str, Any]:
        return self.model.described()

    def optimisers(self, rate: Tensor) -> dict[str, Optimizer]:
        weights = [weight for weight in self.model.parameters() if weight.requires_grad]
        decay = self.config.weight_decay
        return {"adam": AdamW(weights, rate, weight_decay=decay, fused=True, capturable=rate.is_cuda)}

    def decay(self, step: int) -> float:
        epoch = step * self.config.batch // len(self.batches.items)
        return self.config.decay ** (epoch // self.config.decay_epochs)

    def review(self, run: Path) -> Review:
        cases = [(item.load(), self.model.predict(item)) for item in self.reviewed]
        figures = {
            f"{self.reviewed_split}/{metric.__name__}_x1000": 1000
            * float(np.mean([float(metric(result, pair.complete)) for pair, result in cases]))
            for metric in (chamfer_l1, chamfer_l2)
        }
        pair, result = cases[0]
        return Review(figures, pair.partial, result, pair.complete)
