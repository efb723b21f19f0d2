"""Finds where an occluder or the image's border cut a scan off, so that the object may go on beyond it.

A cut [B, 3] is a plane through the camera. It points to the hidden side, and its length is its chance.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, normalize

from pcdreamer.geometry import rotate, sight, take
from pcdreamer.nets.layers import Linear, head, silent

DIRECTIONS = 120
STRIPS = (10, 32, 100)  # the outermost points in a direction


def beyond(points: Tensor, cut: Tensor, camera: Tensor) -> Tensor:
    """How far [B, N, 1] points [B, N, 3] lie on the hidden side of a cut."""
    return rotate(points - camera[:, None], normalize(cut, dim=-1)[:, None])


class Cuts(NamedTuple):
    """The planes through the camera that touch a scan, all around its outline."""

    normals: Tensor  # [B, DIRECTIONS, 3]
    logits: Tensor  # [B, DIRECTIONS + 1], of each being the cut, and last of there being none

    def best(self) -> Tensor:
        chances = self.logits.detach().softmax(-1)[:, :-1]
        index = chances.argmax(1, keepdim=True)
        normal = take(self.normals, index)
        alike = rotate(self.normals, normal)[..., 0] > 0.97
        return normal[:, 0] * (chances * alike).sum(1, keepdim=True)


def outline(points: Tensor, kept: Tensor, camera: Tensor) -> tuple[Tensor, Tensor]:
    """Each touching plane's normal [B, DIRECTIONS, 3], and features [B, DIRECTIONS, 33] of the points by it.

    A cut is long, dense and straight in the image, like a box's edge, but it seldom runs along an axis.
    """
    axes = sight(camera)
    rays = rotate(points - camera[:, None], axes)
    distance = camera.norm(dim=-1)[:, None, None].clamp(min=1e-3)
    image = (rays[..., :2] / rays[..., 2:].clamp(min=0.05 * distance) * distance).clamp(-3, 3)
    angles = torch.arange(DIRECTIONS, device=camera.device).float() * (2 * torch.pi / DIRECTIONS)
    ring = torch.stack([angles.cos(), angles.sin()], -1).expand(len(points), -1, -1)
    reach, rows = rotate(ring, image).masked_fill(~kept[:, None], -9).topk(STRIPS[-1])
    normals = rotate(normalize(torch.cat([ring, -reach[..., :1] / distance], -1), dim=-1), axes.mT)

    strip, features = take(points.clamp(-3, 3), rows), [normals.abs(), normals[..., 1:2]]
    along = (take(image, rows) * ring.flip(-1)[:, :, None]).diff()[..., 0]
    for size in STRIPS:
        centred = strip[:, :, :size] - strip[:, :, :size].mean(2, keepdim=True)
        spread = rotate(centred.mT.flatten(0, 1), centred.mT.flatten(0, 1)).view(len(points), -1, 9) / size
        extent = spread[..., ::4].sum(-1, keepdim=True) + 1e-8
        spread = spread / extent
        side = along[..., :size] - along[..., :size].mean(-1, keepdim=True)
        lengths = [
            reach[..., 0] - reach[..., size - 1],
            side.square().mean(-1).sqrt(),
            side.abs().mean(-1),
            extent[..., 0].sqrt(),
        ]
        bend = (1 - spread.square().sum(-1, keepdim=True)).clamp(min=0)
        features += [torch.stack(lengths, -1).add(1e-3).log() + 3.5]
        features += [torch.cat([spread[..., ::4], bend], -1).add(1e-3).log() / 2 + 1]
    features += [3 * strip.mean(2).abs(), 3 * reach[..., :1], distance.log().expand(-1, DIRECTIONS, -1)]
    return normals, torch.cat(features, -1)


class CutFinder(nn.Module):
    """Convolutions around a scan's outline."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.each = Linear(33, width)
        self.around = nn.ModuleList(Linear(4 * width, width) for _ in range(3))
        self.norm, self.logit = nn.LayerNorm(width), head(width, width, 1, bias=-5.0)

    def score(self, features: Tensor) -> Tensor:
        ring = self.each(features)
        for step, mix in zip((1, 2, 6), self.around, strict=True):
            own = gelu(ring)
            whole = own.amax(1, keepdim=True).expand_as(own)
            ring = ring + mix(torch.cat([own, own.roll(step, 1), own.roll(-step, 1), whole], -1))
        logits = self.logit(self.norm(ring))[..., 0].float()
        return torch.cat([logits, torch.zeros_like(logits[:, :1])], 1)

    def forward(self, points: Tensor, kept: Tensor, camera: Tensor) -> Cuts:
        """Points [B, N, 3], which of them are kept and the camera [B, 3], in the object's own coordinates."""
        normals, features = outline(points, kept, camera)
        return Cuts(normals, self.score(features))


class CutHints(nn.Module):
    """What a cut adds to the tokens [B, P, C] of patches near it, and to a box's centre and size [B, 6]."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.marks, self.beyond = silent(16, width), silent(10, 6)

    def forward(self, cut: Tensor, camera: Tensor, centres: Tensor, extents: Tensor) -> tuple[Tensor, Tensor]:
        side = 3 * torch.cat([cut, cut.norm(dim=-1, keepdim=True)], -1)
        rates = 5.0 ** torch.arange(4, device=cut.device).float()
        near = (beyond(centres, cut, camera).abs() * -rates).exp()
        marks = self.marks((near[..., None] * side[:, None, None]).flatten(2))
        return marks, self.beyond(torch.cat([side, 10 * cut * extents, 10 * cut.abs() * extents], -1))
