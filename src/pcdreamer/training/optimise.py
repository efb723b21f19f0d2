"""The optimisers, and one step of them."""

from collections import defaultdict
from itertools import chain
from typing import Any

import torch
from torch import Tensor

from pcdreamer.model import Model
from pcdreamer.nets.dreamer import MirrorBlock, VoxelHead
from pcdreamer.nets.layers import Attention, PatchEncoder
from pcdreamer.training.config import TrainConfig
from pcdreamer.training.data import Batch
from pcdreamer.training.losses import Losses, VolumeLoss

WARMUP_STEPS = 150
EAGER_STEPS = 3  # CUDA libraries must have chosen their kernels before a step can be recorded


def orthogonalise(matrices: Tensor) -> Tensor:
    """Push the singular values of matrices [N, R, C] towards 1, by Muon's Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    x = x.bfloat16() if x.is_cuda else x
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.float()


class Muon(torch.optim.Optimizer):
    """Unlike torch's own Muon, this takes convolutions and treats each group of equal shapes at once."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            weights = group["params"]
            gradients = torch.stack([weight.grad for weight in weights]).flatten(2)
            state = self.state[weights[0]]
            if not state:
                state["momentum"] = torch.zeros_like(gradients)
            update = orthogonalise(gradients.lerp(state["momentum"].lerp_(gradients, 0.05), 0.95))
            update = update.reshape(-1, *weights[0].shape) * (0.2 * max(gradients.shape[1:]) ** 0.5)
            update = (update + group["weight_decay"] * torch.stack(weights)) * group["lr"]
            torch._foreach_sub_(weights, list(update))


def learning_rate(config: TrainConfig, step: int) -> float:
    left = (config.steps - step) / (config.decay_share * config.steps)
    return config.learning_rate * min((step + 1) / WARMUP_STEPS, 1, left)


class Stepper:
    """Trains a model one batch at a time. On CUDA a whole step is recorded once and then replayed."""

    def __init__(self, model: Model, config: TrainConfig, device: torch.device) -> None:
        self.model, self.config, self.device = model, config, device
        self.losses = Losses(model, config.learners, config.fused).to(device).train()
        if config.compile:
            torch._dynamo.config.cache_size_limit = 64  # Each block is met in several sizes.
            for module in chain(model.locator.modules(), model.dreamer.modules(), [self.losses.volume_loss]):
                if isinstance(module, Attention | MirrorBlock | PatchEncoder | VoxelHead | VolumeLoss):
                    module.compile(dynamic=False)
        matrices: dict[torch.Size, list[Tensor]] = defaultdict(list)
        others: list[Tensor] = []
        for name, weight in model.named_parameters():
            hidden = name.endswith("weight") and weight.ndim > 1 and min(weight.shape[:2]) >= 32
            if weight.requires_grad:
                (matrices[weight.shape] if hidden else others).append(weight)
        rate, groups = torch.zeros((), device=device), [{"params": group} for group in matrices.values()]
        self.optimisers = {
            "muon": Muon(groups, {"lr": rate, "weight_decay": config.weight_decay}),
            "adam": torch.optim.AdamW(
                others, rate, (0.9, 0.98), weight_decay=0, fused=True, capturable=device.type == "cuda"
            ),
        }
        self.taken = 0
        self.recorded: tuple[torch.cuda.CUDAGraph, Batch, dict[str, Tensor]] | None = None

    def __call__(self, batch: Batch, step: int) -> dict[str, Tensor]:
        torch.manual_seed(self.config.seed * 2**32 + step)
        for optimiser in self.optimisers.values():
            for group in optimiser.param_groups:
                group["lr"].fill_(learning_rate(self.config, step))
        self.taken += 1
        if self.recorded is None:
            moved = Batch(*(part.to(self.device) for part in batch))
            if self.device.type != "cuda" or self.taken <= EAGER_STEPS:
                return self.descend(moved)
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, capture_error_mode="thread_local"):
                self.recorded = graph, moved, self.descend(moved)
        graph, slots, losses = self.recorded
        for slot, part in zip(slots, batch, strict=True):
            slot.copy_(part, non_blocking=True)
        graph.replay()
        return losses

    def descend(self, batch: Batch) -> dict[str, Tensor]:
        self.model.zero_grad()
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.config.bf16):
            losses = self.losses(batch)
        torch.stack(list(losses.values())).sum().backward()
        for network in self.model.children():
            for weight in network.parameters():
                if weight.grad is not None:
                    weight.grad.nan_to_num_(0, 0, 0)  # One degenerate example must not end a run.
            torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        for optimiser in self.optimisers.values():
            optimiser.step()
        return {name: loss.detach() for name, loss in losses.items()}

    def state(self) -> dict[str, Tensor]:
        """The exact weights and the optimisers' memory, under flat names."""
        tensors = {f"model/{name}": value for name, value in self.model.state_dict().items()}
        for kind, optimiser in self.optimisers.items():
            for index, state in optimiser.state_dict()["state"].items():
                tensors |= {f"{kind}/{index}/{name}": value for name, value in state.items()}
        return {name: value.contiguous().cpu() for name, value in tensors.items()}

    def restore(self, tensors: dict[str, Tensor]) -> None:
        def under(kind: str) -> dict[str, Tensor]:
            return {name.partition("/")[2]: value for name, value in tensors.items() if name.startswith(kind)}

        self.model.load_state_dict(under("model"))
        for kind, optimiser in self.optimisers.items():
            states: dict[int, dict[str, Tensor]] = defaultdict(dict)
            for key, value in under(kind).items():
                index, name = key.split("/")
                states[int(index)][name] = value
            optimiser.load_state_dict(optimiser.state_dict() | {"state": dict(states)})
