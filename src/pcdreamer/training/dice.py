"""Random tensors in which each row depends on its own seed alone, however a batch is split."""

from math import prod

import torch
from torch import Tensor


def _scrambled(keys: Tensor) -> Tensor:
    """SplitMix64's output function. The constants are signed, and the masks make the shifts logical."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9 - 2**64), (27, 0x94D049BB133111EB - 2**64)):
        keys = (keys ^ ((keys >> shift) & (2 ** (64 - shift) - 1))) * factor
    return keys ^ ((keys >> 31) & (2**33 - 1))


class Dice:
    """Draws for examples with int64 `seeds` [B]. It is plain arithmetic, which a CUDA graph can replay."""

    def __init__(self, seeds: Tensor, purpose: int) -> None:
        """Dice with different purposes are independent."""
        self.seeds, self.drawn = _scrambled(seeds + purpose), 0

    def uniform(self, *shape: int) -> Tensor:
        """[B, *shape], strictly between 0 and 1."""
        places = torch.arange(self.drawn, self.drawn + prod(shape), device=self.seeds.device)
        self.drawn += len(places)
        bits = _scrambled(self.seeds[:, None] + places * (0x9E3779B97F4A7C15 - 2**64)) & (2**23 - 1)
        return ((bits.float() + 0.5) / 2**23).view(len(self.seeds), *shape)

    def normal(self, *shape: int) -> Tensor:
        return (2 * self.uniform(*shape) - 1).erfinv() * 2**0.5
