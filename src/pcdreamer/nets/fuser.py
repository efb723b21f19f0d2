"""Attention between a scan's patches and the dreamed points, and the confidence in what it gives."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from pcdreamer.geometry import neighbourhoods, spread, take
from pcdreamer.nets.dreamer import POINTS
from pcdreamer.nets.layers import (
    Attention,
    Linear,
    Norm,
    PatchEncoder,
    Position,
    camera_features,
    head,
    mlp,
    transformer,
)
from pcdreamer.nets.locator import Located

SUPPORT = 4096  # points of the scan, and of the views, that neighbourhoods are cut from
PATCHES = 128
GUESSES = 16  # points for each patch token, when there are no views
REACH = 0.06  # the farthest that a point is moved along any axis
NEAR = 0.02  # confidence is the chance of lying this close to the true surface


class Fused(NamedTuple):
    seeds: Tensor  # [B, M, 3], the points before they were moved
    points: Tensor  # [B, M, 3]
    features: Tensor  # [B, M, C]


def heights(offsets: Tensor, normals: Tensor) -> Tensor:
    """How far [B, M, 8] neighbours [B, M, K, 3] stand out along each point's normal, at two scales."""
    height = (offsets * normals[:, :, None]).sum(-1)
    aside = (offsets.square().sum(-1) - height.square()).clamp(min=0).sqrt()
    ahead = (height * (-200 * aside).softmax(-1)).sum(-1)
    summary = torch.stack([ahead, height.amin(-1), height.amax(-1), aside.amin(-1)], -1)
    return torch.cat([(100 * summary).tanh(), (20 * summary).tanh()], -1)


class Fuser(nn.Module):
    """Moves dreamed points into agreement with the scan and one another, or guesses them without views."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.position, self.facts = Position(width), Linear(7, width)
        self.scan_patch, self.view_patch = PatchEncoder(width, 32), PatchEncoder(width, 32)
        self.blanks = nn.Parameter(0.5 * torch.randn(PATCHES, width))
        self.blocks = transformer(width, depth)
        self.guess_centre, self.guess_offsets = Linear(width, 3), Linear(width, 3 * GUESSES)
        self.near_scan, self.near_seeds = PatchEncoder(width, 16), PatchEncoder(width, 16)
        self.own, self.heights = Linear(5, width), mlp(8, width, width)
        self.attend = nn.ModuleList(Attention(width, expansion=2) for _ in range(2))
        self.norm, self.move = Norm(width), head(width, width, 4)

    def tokens(self, points: Tensor, encoder: PatchEncoder) -> Tensor:
        centres = points[:, :PATCHES]
        return encoder(neighbourhoods(centres, points[:, : 8 * PATCHES], 16)) + self.position(centres)

    def forward(self, scan: Located, dreamed: Tensor | None, count: int) -> Fused:
        """Fuse the first `count` of the dreamed points [B, M, 7]: position, normal and trust, shuffled."""
        seen = take(scan.points, spread(scan.points[:, :POINTS], scan.kept[:, :POINTS], SUPPORT))
        facts = self.facts(torch.cat([camera_features(scan.camera), scan.half.log() + 1], -1))[:, None]
        if dreamed is None:
            others = self.blanks.expand(len(seen), -1, -1)
        else:
            others = self.tokens(dreamed[..., :3], self.view_patch)
        tokens = torch.cat([self.tokens(seen, self.scan_patch), others], 1) + facts
        # Views already hold the shape, and blocks after the first add nothing to them.
        tokens = self.blocks(tokens) if dreamed is None else self.blocks[-1](self.blocks[0](tokens))

        if dreamed is None:
            blanks = tokens[:, PATCHES:]
            offsets = self.guess_offsets(blanks).float().unflatten(-1, (GUESSES, 3))
            seeds = (0.3 * self.guess_centre(blanks).float()[:, :, None] + 0.03 * offsets).flatten(1, 2)
            seeds = support = seeds * (2 * scan.half[:, None])
            own = seeds.new_zeros(*seeds.shape[:2], 5)
        else:
            seeds, support = dreamed[:, :count, :3], dreamed[:, :SUPPORT, :3]
            normals, trust = dreamed[:, :count, 3:].split([3, 1], -1)
            own = torch.cat([normals, 3 * trust, torch.ones_like(trust)], -1)

        start = seeds.detach()
        beside = neighbourhoods(start, seen, 8)
        features = self.position(start) + self.own(own) + self.near_scan(beside)
        features = features + self.heights(heights(beside, own[..., :3]))
        around = neighbourhoods(start, support.detach(), 10)
        features = (features + self.near_seeds(around)).float()
        for block in self.attend:
            features = block(features, tokens)
        features = self.norm(features)
        free, outward = (REACH * (0.2 * self.move(features).float()).tanh()).split([3, 1], -1)
        # A dreamed point that could slide would crowd into safe places and tear the surface.
        return Fused(seeds, start + (free if dreamed is None else outward * normals), features)


class Judge(nn.Module):
    """The logit [B, M] that each fused point lies within NEAR of the true surface."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.logit = head(width, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        return self.logit(features)[..., 0].float()
