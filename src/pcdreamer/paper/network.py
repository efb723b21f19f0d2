"""The paper's encoders, fuser, confidence filter and upsampler. See docs/paper.md."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, scaled_dot_product_attention

from pcdreamer.datasets.shapenet55 import farthest_points
from pcdreamer.geometry import lowest, nearest_by_products, take
from pcdreamer.nets.layers import Linear, Position, mlp, transformer
from pcdreamer.paper.backbone import Backbone
from pcdreamer.paper.config import Architecture

PATCH_POINTS = 32
EDGES = 8  # of each point of a patch
OFFSET_UNIT = 0.02  # An untrained upsampler stays this near to its points.


class Inputs(NamedTuple):
    """Images are float16 in [0, 1], with V = 0 for a kind that the network does not read."""

    points: Tensor  # [B, N, 3], shuffled
    depth: Tensor  # [B, V, 1, S, S]
    colour: Tensor  # [B, V, 3, S, S]
    poses: Tensor  # [B, views, 3], unit directions to the cameras


class Outputs(NamedTuple):
    coarse: Tensor  # [B, coarse, 3]
    logits: Tensor  # [B, coarse], of each coarse point lying near the true surface
    dense: Tensor  # [B, merged * ratio, 3]
    confidence: Tensor  # [B, merged * ratio], that of the point that each stems from; 1 for the scan's


class EdgeConvolution(nn.Module):
    """DGCNN's layer, over the nearest neighbours in feature space of each point of patches [P, K, C].

    The greatest of A(other - own) + B(own) is that of A(other), plus a term of its own, so no edge is formed.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.other, self.own = Linear(inputs, outputs, bias=False), Linear(inputs, outputs)
        self.norm = nn.LayerNorm(outputs)

    def forward(self, features: Tensor) -> Tensor:
        places = features.detach().float()
        others = take(self.other(features), nearest_by_products(places, places, EDGES))
        return leaky_relu(self.norm(others.amax(2) + self.own(features)), 0.2)


class PointEncoder(nn.Module):
    """A scan as one token [B, patches, width] for each patch."""

    def __init__(self, sizes: Architecture) -> None:
        super().__init__()
        self.patches, self.radius, width = sizes.patches, sizes.radius, sizes.width
        self.first, self.second = EdgeConvolution(3, 32), EdgeConvolution(32, 64)
        self.position, self.join = Position(width), Linear(32 + 64 + width, width)
        self.blocks = transformer(width, sizes.depth)

    def forward(self, points: Tensor) -> Tensor:
        centres = take(points, _farthest(points, self.patches))
        gaps = torch.cdist(centres, points, compute_mode="donot_use_mm_for_euclid_dist").flatten(0, 1)
        order = torch.arange(points.shape[1], device=points.device).float().expand_as(gaps)
        members = lowest(order, gaps <= self.radius, PATCH_POINTS).view(*centres.shape[:2], -1)
        first = self.first(((take(points, members) - centres[:, :, None]) / self.radius).flatten(0, 1))
        shapes = torch.cat([first, self.second(first)], -1).amax(1).unflatten(0, centres.shape[:2])
        return self.blocks(self.join(torch.cat([shapes, self.position(centres)], -1)).float())


class ImageEncoder(nn.Module):
    """Posed images as one token [B, images, width] each."""

    def __init__(self, sizes: Architecture, backbone: Backbone) -> None:
        super().__init__()
        self.backbone, width = backbone, sizes.width
        self.project = nn.Sequential(nn.LayerNorm(backbone.width), Linear(backbone.width, width))
        self.pose, self.join = mlp(3, width, width), Linear(2 * width, width)
        self.blocks = transformer(width, sizes.depth)

    def forward(self, inputs: Inputs) -> Tensor:
        tokens = []
        for images in (inputs.depth, inputs.colour):
            if images.shape[1]:
                features = self.backbone(images.flatten(0, 1).float()).float().unflatten(0, images.shape[:2])
                tokens.append(self.join(torch.cat([self.project(features), self.pose(inputs.poses)], -1)))
        return self.blocks(torch.cat(tokens, 1).float())


class AttentionFuser(nn.Module):
    """Each patch attends to the views, and keeps what it had."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value = (Linear(width, width, bias=False) for _ in range(3))

    def forward(self, patches: Tensor, views: Tensor) -> Tensor:
        return patches + scaled_dot_product_attention(self.query(patches), self.key(views), self.value(views))


class Confidence(nn.Module):
    """Each point's logit [B, M]: the mean of its query's products with all the points' keys."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.point = Position(width)
        self.query, self.key = mlp(2 * width, width, width), Linear(2 * width, width)

    def forward(self, points: Tensor, summary: Tensor) -> Tensor:
        features = _joined(self.point(points), summary)
        products = self.query(features) * self.key(features.mean(1, keepdim=True))
        return products.float().sum(-1) / products.shape[-1] ** 0.5


class Upsampler(nn.Module):
    def __init__(self, width: int, ratio: int) -> None:
        super().__init__()
        self.ratio, self.point, self.offset = ratio, mlp(3, width, width), Linear(2 * width // ratio, 3)

    def forward(self, points: Tensor, fused: Tensor) -> Tensor:
        features = _joined(self.point(points), fused).unflatten(-1, (self.ratio, -1))
        return (points[:, :, None] + OFFSET_UNIT * self.offset(features).float()).flatten(1, 2)


def _joined(features: Tensor, summary: Tensor) -> Tensor:
    return torch.cat([features, summary[:, None].expand_as(features).to(features.dtype)], -1)


def _farthest(points: Tensor, count: int) -> Tensor:
    """Indices [B, count]. Each depends on the last, so even a GPU's clouds are sampled on the CPU."""
    clouds = points.detach().nan_to_num(0, 0, 0).cpu().numpy()
    return torch.from_numpy(np.stack([farthest_points(cloud, count) for cloud in clouds])).to(points.device)


class Network(nn.Module):
    def __init__(self, sizes: Architecture, backbone: Backbone | None) -> None:
        super().__init__()
        self.sizes, width = sizes, sizes.width
        self.points = None if sizes.inputs == "views" else PointEncoder(sizes)
        self.images = None if backbone is None else ImageEncoder(sizes, backbone)
        self.fuser = AttentionFuser(width) if sizes.inputs == "both" else None
        self.decoder = nn.Sequential(
            Linear(width, 4 * width), nn.GELU(), *mlp(4 * width, 8 * width, 3 * sizes.coarse)
        )
        self.confidence, self.upsampler = Confidence(width), Upsampler(width, sizes.ratio)

    def forward(self, inputs: Inputs) -> Outputs:
        tokens = [
            encoder(given)
            for encoder, given in ((self.points, inputs.points), (self.images, inputs))
            if encoder is not None
        ]
        fused = (tokens[0] if self.fuser is None else self.fuser(*tokens)).mean(1)
        with torch.autocast(fused.device.type, enabled=False):  # bfloat16 is too coarse for positions.
            coarse = self.decoder(fused.float()).unflatten(-1, (-1, 3))

        # The filter has a loss of its own, which must not bend the cloud that it judges.
        logits = self.confidence(coarse.detach(), tokens[-1].mean(1).detach())
        best = logits.detach().topk(self.sizes.kept)
        merged = torch.cat([inputs.points, take(coarse, best.indices)], 1)
        trust = torch.cat([torch.ones_like(inputs.points[..., 0]), best.values.sigmoid()], 1)
        chosen = _farthest(merged, self.sizes.merged)
        dense = self.upsampler(take(merged, chosen), fused)
        return Outputs(coarse, logits, dense, trust.gather(1, chosen).repeat_interleave(self.sizes.ratio, 1))
