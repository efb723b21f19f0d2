"""A model, or the unchanged scans, on a dataset's items."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from pcdreamer import paper
from pcdreamer.datasets import Item, Pair
from pcdreamer.dream import Prior
from pcdreamer.evaluation.scoring import Scale, Score, box_diagonal, compare
from pcdreamer.io.files import naming
from pcdreamer.pipeline import Completer

if TYPE_CHECKING:
    from pcdreamer.paper.model import PaperModel


@dataclass(frozen=True)
class Unchanged:
    def __call__(self, item: Item, pair: Pair) -> np.ndarray:
        return pair.partial


@dataclass(frozen=True)
class Pipeline:
    """What `complete` does, with as many points as the truth has."""

    model: Path | None
    device: str
    prior: Literal["builtin", "none"] | Prior
    seed: int
    hints: bool  # whether it is told the camera and up that the dataset knows

    def completer(self, **options: Any) -> Completer:
        return Completer(model=self.model, device=self.device, prior=self.prior, seed=self.seed, **options)

    def __call__(self, item: Item, pair: Pair) -> np.ndarray:
        told = {"camera": pair.camera, "up": pair.up} if self.hints else {}
        return self.completer(count=len(pair.complete), **told)(pair.partial).points


@dataclass(frozen=True)
class Paper:
    model: Path
    device: str

    @cached_property
    def network(self) -> "PaperModel":
        return paper.load(self.model, self.device)

    def __call__(self, item: Item, pair: Pair) -> np.ndarray:
        return self.network.predict(item)


def score_item(method: Unchanged | Pipeline | Paper, scale: Scale, with_emd: bool, item: Item) -> Score:
    pair = item.load()
    with naming(f"{item.folder}/{item.name}"):
        result, truth = method(item, pair), pair.complete
        unit = box_diagonal(truth) if scale == "box" else 1.0
        figures = compare(result, truth, unit, with_emd)
    return Score(item.name, item.category, item.level, unit, len(result), len(truth), figures)
