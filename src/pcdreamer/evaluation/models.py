"""A model, or the unchanged scans, on a dataset's items."""

import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from pcdreamer.datasets import Item, Pair
from pcdreamer.dream import Prior
from pcdreamer.evaluation.scoring import Scale, Score, box_diagonal, compare
from pcdreamer.io.files import naming, parsing
from pcdreamer.pipeline import Completer


def is_paper_run(folder: Path) -> bool:
    with naming(folder / "config.json"):
        text = (folder / "config.json").read_bytes()
        with parsing(".json"):
            return json.loads(text).get("kind") == "paper"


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

    def __call__(self, item: Item, pair: Pair) -> np.ndarray:
        return _paper_network(self.model, self.device, _stamps(self.model)).predict(item)


def _stamps(folder: Path) -> tuple[int, ...]:
    return tuple(file.stat().st_mtime_ns for file in sorted(folder.glob("*.safetensors")))


@lru_cache(maxsize=1)
def _paper_network(folder: Path, device: str, stamps: tuple[int, ...]) -> Any:
    from pcdreamer import paper

    return paper.load(folder, device)


def score_item(method: Unchanged | Pipeline | Paper, scale: Scale, with_emd: bool, item: Item) -> Score:
    pair = item.load()
    with naming(f"{item.folder}/{item.name}"):
        result, truth = method(item, pair), pair.complete
        unit = box_diagonal(truth) if scale == "box" else 1.0
        figures = compare(result, truth, unit, with_emd)
    return Score(item.name, item.category, item.level, unit, len(result), len(truth), figures)
