"""One step of training, and the state that steps leave."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.cuda import CUDAGraph

from pcdreamer.training.processes import Processes
from pcdreamer.training.recipe import Recipe

EAGER_STEPS = 3  # CUDA libraries must have chosen their kernels before a step can be recorded


@contextmanager
def _without_denormals() -> Iterator[None]:
    """Far from the surface, chances and their gradients are so small that a CPU takes its slow path."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


class Recording(NamedTuple):
    """A step as two graphs, between which processes exchange gradients; and the tensors that it reuses."""

    backward: CUDAGraph
    update: CUDAGraph
    batch: Any
    losses: dict[str, Tensor]


class Stepper:
    """Trains a model one batch at a time. On CUDA, a step that allows it is recorded and then replayed."""

    def __init__(self, recipe: Recipe, processes: Processes) -> None:
        self.recipe, self.model, self.processes = recipe, recipe.model, processes
        self.device = processes.device
        recipe.losses.to(self.device).train()
        self.optimisers = recipe.optimisers(torch.zeros((), device=self.device))
        self.taken = 0
        self.recording: Recording | None = None

    def __call__(self, batch: Any, step: int) -> dict[str, Tensor]:
        """The losses of the whole batch, of which this process has a part."""
        torch.manual_seed(self.recipe.config.seed * 2**32 + step)
        for optimiser in self.optimisers.values():
            for group in optimiser.param_groups:
                group["lr"].fill_(self.recipe.learning_rate(step))
        self.taken += 1
        if self.recording is None:
            moved = batch._make(part.to(self.device, non_blocking=True) for part in batch)
            if self.device.type != "cuda" or not self.recipe.recordable or self.taken <= EAGER_STEPS:
                losses = self.backward(moved)
                self.processes.average([*self.gradients(), *losses.values()])
                self.update()
                return losses
            self.recording = self.record(moved)
        for slot, part in zip(self.recording.batch, batch, strict=True):
            slot.copy_(part, non_blocking=True)
        self.recording.backward.replay()
        self.processes.average([*self.gradients(), *self.recording.losses.values()])
        self.recording.update.replay()
        return self.recording.losses

    def record(self, batch: Any) -> Recording:
        """Recording runs nothing. The gradients that it allocates stay in place for every replay."""
        backward, update = CUDAGraph(), CUDAGraph()
        with torch.cuda.graph(backward, capture_error_mode="thread_local"):
            losses = self.backward(batch)
        with torch.cuda.graph(update, pool=backward.pool(), capture_error_mode="thread_local"):
            self.update()
        return Recording(backward, update, batch, losses)

    @_without_denormals()
    def backward(self, batch: Any) -> dict[str, Tensor]:
        self.model.zero_grad()
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.recipe.config.bf16):
            losses = self.recipe.losses(batch)
        torch.stack(list(losses.values())).sum().backward()
        return {name: loss.detach() for name, loss in losses.items()}

    def gradients(self) -> list[Tensor]:
        return [weight.grad for weight in self.model.parameters() if weight.grad is not None]

    def update(self) -> None:
        for gradient in self.gradients():
            gradient.nan_to_num_(0, 0, 0)  # One degenerate example must not end a run.
        if self.recipe.clip:
            for network in self.model.children():
                torch.nn.utils.clip_grad_norm_(network.parameters(), self.recipe.clip)
        for optimiser in self.optimisers.values():
            optimiser.step()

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
