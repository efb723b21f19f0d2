"""Weighs a scan's fine evidence on each dreamed point."""

from torch import Tensor, nn
from torch.nn import Linear

from pcdreamer.evidence import MIRROR, OWN, SCAN
from pcdreamer.evidence.seeds import PAIR

WIDTH = 32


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
        for weight in (*self.pull.parameters(), *last.parameters()):
            nn.init.zeros_(weight)

    def forward(
        self, points: Tensor, own: Tensor, scan: Tensor, pairs: Tensor, mirrors: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The points [N, 3], each moved along its normal, and the logits [N] of their confidence.

        It takes the parts of an `Evidence`, but `mirrors` as [K, 1 or N, MIRROR]. One of zeros is ignored.
        """
        alone, asking = (self.own(own) + self.scan(scan)).split(WIDTH, -1)
        heard = self.heard((self.pair(pairs) + self.mirror(mirrors)).add_(asking).relu_()).relu_()
        heard = heard * (mirrors[..., :1] > 0)
        free, doubt = self.verdict((alone + heard.sum(0)).relu()).float().unbind(-1)
        pulls = self.pull(heard)[..., 0].float()
        moves = 0.005 * free + 0.01 * (pulls * pairs[..., 0]).sum(0) / (1 + pulls.abs().sum(0))
        return points[:, :3] + moves[:, None] * points[:, 3:6], points[:, 6] + doubt
