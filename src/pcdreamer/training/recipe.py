"""What a preset gives the trainer."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.utils.data import Dataset

from pcdreamer.training.processes import Processes


class Review(NamedTuple):
    """How a model does on fixed examples. The clouds [N, 3] are those of one of them, with y up."""

    figures: dict[str, float]
    scan: np.ndarray
    result: np.ndarray
    truth: np.ndarray


class Recipe(ABC):
    """A model with its examples, losses, optimisers and schedule."""

    config: Any  # the preset's kind of Settings
    model: Any  # a Module that can `save` itself in a folder
    losses: nn.Module  # maps a batch, a named tuple of tensors, to named means over its examples
    batches: Dataset[Any]  # this process's part of each step's batch
    clip: float | None = None  # the greatest norm of each network's gradient
    recordable = False  # whether a step can be a CUDA graph: fixed shapes, and nothing read by the CPU

    @abstractmethod
    def read(self, data: Path, processes: Processes) -> None:
        """Set `batches`."""

    @property
    @abstractmethod
    def examples(self) -> int:
        """Scans in a whole batch."""

    @abstractmethod
    def described(self) -> dict[str, Any]:
        """What rebuilds the model, but for its weights."""

    @abstractmethod
    def optimisers(self, rate: Tensor) -> dict[str, Optimizer]: ...

    @abstractmethod
    def decay(self, step: int) -> float:
        """The share of the peak learning rate that is left at a step."""

    @abstractmethod
    def review(self, run: Path) -> Review:
        """Try the model, which has just been saved in `run`."""

    @property
    def steps(self) -> int:
        """The run's length, or 0 while the clock has yet to fix it."""
        return self.config.steps

    def learning_rate(self, step: int) -> float:
        return self.config.learning_rate * min((step + 1) / max(self.config.warmup, 1), 1, self.decay(step))
