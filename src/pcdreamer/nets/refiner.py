"""Weighs a scan's fine evidence on each dreamed point."""

import torch
from torch import Tensor, nn
from torch.nn import Linear

from pcdreamer.evidence import MIRROR, OWN, SCAN
from pcdreamer.evidence.context import CONTEXT
from pcdreamer.evidence.seeds import PAIR

WIDTH = 32


def idle_weights() -> dict[str, Tensor]:
    """Those with which a refiner ignores context and finds nothing spurious, as format version 2 did."""
    return {
        "context.weight": torch.zeros(2 * WIDTH, CONTEXT),
        "spurious.weight": torch.zeros(1, WIDTH),
        "spurious.bias": torch.full([1], -4.0),
    }


class Refiner(nn.Module):
    """Untrained, it changes nothing.

    Its layers are PyTorch's own, in float32: oneDNN would compile them anew for each number of points.
    """

    def __init__(self) -> None:
        super().__init__()
        self.own, self.scan = Linear(OWN, 2 * WIDTH), Linear(SCAN, 2 * WIDTH, bias=False)
        self.pair, self.mirror = Linear(PAIR, WIDTH, bias=False), Linear(MIRROR, WIDTH, bias=False)
        self.heard, self.pull = Linear(WIDTH, WIDTH), Linear(WIDTH, 1, bias=False)
        self.verdict = nn.Sequential(Linear(WIDTH, WIDTH), nn.GELU(), last := Linear(WIDTH, 2))
        self.context, self.spurious = Linear(CONTEXT, 2 * WIDTH, bias=False), Linear(WIDTH, 1)
        self.load_state_dict(idle_weights(), strict=False)
        for weight in (*self.pull.parameters(), *last.parameters()):
            nn.init.zeros_(weight)

    def forward(
        self, points: Tensor, own: Tensor, context: Tensor, scan: Tensor, pairs: Tensor, mirrors: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The points [N, 3] moved along their normals, and the logits [N] of being right and being spurious.

        A spurious point is wrong where the true surface nearest to it has been found without it.
        It takes the parts of an `Evidence`, but `mirrors` as [K, 1 or N, MIRROR]. One of zeros is ignored.
        """
        alone, asking = (self.own(own) + self.context(context) + self.scan(scan)).split(WIDTH, -1)
        heard = self.heard((self.pair(pairs) + self.mirror(mirrors)).add_(asking).relu_()).relu_()
        heard = heard * (mirrors[..., :1] > 0)
        first, activation, last = self.verdict
        weighed = activation(first((alone + heard.sum(0)).relu()))
        free, doubt = last(weighed).float().unbind(-1)
        pulls = self.pull(heard)[..., 0].float()
        moves = 0.005 * free + 0.01 * (pulls * pairs[..., 0]).sum(0) / (1 + pulls.abs().sum(0))
        moved = points[:, :3] + moves[:, None] * points[:, 3:6]
        return moved, points[:, 6] + doubt, self.spurious(weighed)[..., 0].float()
