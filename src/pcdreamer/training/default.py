"""The default preset: the built-in networks, on scans that are simulated from meshes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.optim import AdamW, Optimizer

from pcdreamer.datasets import open_dataset
from pcdreamer.errors import InputError
from pcdreamer.model import Model
from pcdreamer.nets.dreamer import MirrorBlock, VoxelHead
from pcdreamer.nets.layers import Attention, PatchEncoder
from pcdreamer.training.config import TrainConfig
from pcdreamer.training.data import Batches
from pcdreamer.training.losses import Losses, VolumeLoss
from pcdreamer.training.muon import Muon
from pcdreamer.training.processes import Processes
from pcdreamer.training.recipe import Recipe, Review


class DefaultRecipe(Recipe):
    config: TrainConfig
    model: Model
    simulated: Batches
    clip = 5.0
    recordable = True

    def __init__(self, model: Model, config: TrainConfig) -> None:
        self.model, self.config = model, config
        self.losses = self.joint = Losses(model, config.learners, config.fused)
        if config.compile:
            torch._dynamo.config.cache_size_limit = 64  # Each block is met in several sizes.
            for module in chain(model.locator.modules(), model.dreamer.modules(), [self.joint.volume_loss]):
                if isinstance(module, Attention | MirrorBlock | PatchEncoder | VoxelHead | VolumeLoss):
                    module.compile(dynamic=False)

    def read(self, data: Path, processes: Processes) -> None:
        processes.share("shapes", self.config.shapes)
        if "fuser" in self.config.learners:
            self.joint.fused = processes.share("fused", min(self.config.fused, self.config.shapes))
        self.batches = self.simulated = Batches(self.meshes(data), self.config, processes.places)

    @staticmethod
    def meshes(data: Path) -> Sequence[tuple[Path, str]]:
        if not (meshes := open_dataset(data).meshes("train")):
            raise InputError(f"{data}: has no meshes to train on; a set of clouds needs a paper --preset")
        return meshes

    @property
    def examples(self) -> int:
        return self.config.shapes * self.config.scans

    def described(self) -> dict[str, Any]:
        return {"model": asdict(self.model.config)}

    def optimisers(self, rate: Tensor) -> dict[str, Optimizer]:
        matrices: dict[torch.Size, list[Tensor]] = defaultdict(list)
        others: list[Tensor] = []
        for name, weight in self.model.named_parameters():
            hidden = name.endswith("weight") and weight.ndim > 1 and min(weight.shape[:2]) >= 32
            if weight.requires_grad:
                (matrices[weight.shape] if hidden else others).append(weight)
        groups = [{"params": group} for group in matrices.values()]
        return {
            "muon": Muon(groups, rate, self.config.weight_decay, self.config.bf16),
            "adam": AdamW(others, rate, (0.9, 0.98), weight_decay=0, fused=True, capturable=rate.is_cuda),
        }

    def decay(self, step: int) -> float:
        return (self.steps - step) / (self.config.decay_share * self.steps) if self.steps else 1

    def review(self, run: Path) -> Review:
        from pcdreamer.pipeline import complete

        batch = self.simulated[0]
        scan = batch.points[0].numpy()
        result = complete(scan, batch.camera[0], (0, 1, 0), count=4096, model=run, device="cpu")
        return Review({}, scan, result.points, batch.surface[0, :, :3].numpy())
