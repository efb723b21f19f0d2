"""Single random choices, several times cheaper than NumPy's general methods."""

from typing import TypeVar

import numpy as np

T = TypeVar("T")


class Dice:
    """Draws plain Python values from a generator. Calling it draws a uniform number."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._random = rng.random

    def __call__(self, low: float, high: float) -> float:
        return low + (high - low) * self._random()

    def chance(self, probability: float) -> bool:
        return self._random() < probability

    def maybe(self, probability: float, low: float, high: float) -> float:
        """A uniform number with the given probability, otherwise zero."""
        return self(low, high) if self.chance(probability) else 0.0

    def count(self, low: int, high: int) -> int:
        """An integer from low to high, both included."""
        return low + int((high - low + 1) * self._random())

    def pick(self, *options: T) -> T:
        """One of the options; repeat an option to make it likelier."""
        return options[int(len(options) * self._random())]
