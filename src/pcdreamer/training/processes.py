"""The processes that torchrun starts for one run. Each takes an equal part of every batch."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed

from pcdreamer.datasets.workers import cores
from pcdreamer.errors import InputError
from pcdreamer.model import pick_device
from pcdreamer.training.config import flag

MOST_WORKERS = 16


@dataclass(frozen=True)
class Processes:
    device: torch.device
    rank: int = 0  # The first process alone writes and reports.
    count: int = 1

    @property
    def places(self) -> slice:
        """This process's examples in a batch. They interleave, so that a batch's start is shared too."""
        return slice(self.rank, None, self.count)

    @property
    def workers(self) -> int:
        """How many processes should make batches for this one: the spare cores, if a GPU does the steps."""
        spare = cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 2
        return min(max(spare, 1), MOST_WORKERS) if self.device.type == "cuda" else 0

    def share(self, name: str, total: int) -> int:
        if total % self.count:
            raise InputError(f"{flag(name)} must be a multiple of the {self.count} processes, not {total}")
        return total // self.count

    def average(self, tensors: list[Tensor]) -> None:
        """Replace each tensor with its mean over the processes."""
        if self.count > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors]) / self.count
            distributed.all_reduce(flat)
            parts = flat.split([tensor.numel() for tensor in tensors])
            torch._foreach_copy_(tensors, [p.view_as(t) for p, t in zip(parts, tensors, strict=True)])

    def greatest(self, *numbers: float) -> list[float]:
        """The greatest of each number over the processes, so that they all decide alike."""
        values = torch.tensor(numbers, dtype=torch.float64)
        if self.count > 1:
            distributed.all_reduce(values, distributed.ReduceOp.MAX)
        return values.tolist()


@contextmanager
def joined(device_name: str) -> Iterator[Processes]:
    """This process among those that the environment names, each with a GPU of its own if they use GPUs."""
    device, count = pick_device(device_name), int(os.environ.get("WORLD_SIZE", 1))
    if device.type == "cuda":
        if device.index is None:
            device = pick_device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}")
        torch.cuda.set_device(device)  # Graphs are recorded on the current device.
    if count == 1:
        yield Processes(device)
        return
    distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    try:
        yield Processes(device, distributed.get_rank(), count)
    finally:
        distributed.destroy_process_group()
