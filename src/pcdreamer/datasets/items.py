"""What every dataset offers, whatever its layout."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from pcdreamer.errors import InputError

SPLITS = ("train", "val", "test")
Y_UP = np.array([0, 1, 0], np.float32)

Images = tuple[np.ndarray, np.ndarray]


class Pair(NamedTuple):
    """A scan and its whole object, in the set's own frame."""

    partial: np.ndarray  # [N, 3] float32; N differs between items
    complete: np.ndarray  # [M, 3] float32
    camera: np.ndarray | None  # [3]
    up: np.ndarray | None  # [3]


@dataclass(frozen=True, slots=True)
class Item:
    """One case. It holds no data, so it is cheap to list and to send to another process."""

    name: str  # unique within its category and split
    category: str
    folder: str  # the category as it is spelt on disk, such as a ShapeNet synset
    pairs: Callable[[Generator | None], Pair]
    images: Callable[[bool], Images] | None = None
    varies: bool = False  # whether `load` draws from its rng
    level: str = ""  # ShapeNet-55's easy, median or hard

    @property
    def model(self) -> str:
        """The object's name, which its crops share."""
        return self.name.rpartition(f"-{self.level}-")[0] or self.name if self.level else self.name

    def load(self, rng: Generator | None = None) -> Pair:
        """With an rng, a training item draws one of its scans. Otherwise the scan is always the same."""
        return self.pairs(rng if self.varies else None)

    def views(self, colour: bool = False) -> Images | None:
        """Images [V, S, S] or [V, S, S, 3] in [0, 1], and unit directions to their cameras [V, 3]."""
        return None if self.images is None else self.images(colour)


class Dataset(ABC):
    path: Path
    radius = 0.5  # of a ball about the origin that holds each object

    def items(self, split: str) -> Sequence[Item]:
        return self._items(_checked(split))

    def meshes(self, split: str) -> list[tuple[Path, str]]:
        """Mesh files with y up, and their categories. It is empty where the set has only clouds."""
        return self._meshes(_checked(split))

    @abstractmethod
    def _items(self, split: str) -> list[Item]: ...

    def _meshes(self, split: str) -> list[tuple[Path, str]]:
        return []


def _checked(split: str) -> str:
    if split not in SPLITS:
        raise InputError(f"unknown split {split!r}; choose {', '.join(SPLITS)}")
    return split
