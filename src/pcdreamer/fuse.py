"""Fuse: the scan's patches and the views become a coarse, complete cloud."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import embedding_bag

from pcdreamer.nets.fuser import Fuser, Judge
from pcdreamer.nets.locator import Located
from pcdreamer.sampling import thin
from pcdreamer.tree import Tree
from pcdreamer.views import Views
from pcdreamer.web import Web

POINTS = 4096
ANCHORS = 512  # The network moves and describes only these. The points between them follow.
FOLLOWED = 3  # anchors by each point
EVENINGS = 3  # means over neighbouring anchors, for a move that is in doubt


@dataclass(frozen=True)
class Coarse:
    """A sparse cloud of the whole object, in a framed scan's coordinates."""

    points: np.ndarray  # [M, 3] float32
    normals: np.ndarray  # [M, 3] float32, outward; zero where they are not known
    confidence: np.ndarray  # [M] float32, the chance of lying near the true surface
    needed: np.ndarray | bool = False  # [M], those whose loss would leave a hole in plain sight


def seeds_of(views: Views, rng: np.random.Generator) -> np.ndarray:
    """An even, shuffled sample [POINTS, 7] of the back-projected pixels; [0, 7] if the views are empty.

    The first ANCHORS are even too.
    """
    pixels = views.back_project()
    if not len(pixels):
        return pixels
    pixels = pixels.take(np.resize(rng.permutation(len(pixels)), 6 * POINTS), 0)
    seeds = pixels.take(rng.permutation(thin(pixels[:, :3], POINTS)), 0)
    later = np.ones(POINTS, bool)
    later[thin(seeds[:, :3], ANCHORS)] = False
    return seeds.take(np.argsort(later, kind="stable"), 0)


def _following(seeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The anchors [POINTS, FOLLOWED] that each seed follows, and their weights, which favour its own side."""
    gaps, near = Tree.of(seeds[:ANCHORS, :3]).nearest(seeds[:, :3], FOLLOWED)
    alike = np.einsum("nkc,nc->nk", seeds[:ANCHORS, 3:6].take(near, 0), seeds[:, 3:6])
    weights = 1 / (gaps**2 + 8e-4 * (1 - alike).clip(0) + 1e-6) ** 2
    return near, weights / weights.sum(1, keepdims=True)


def fuse(
    network: Fuser, judge: Judge, scan: Located, views: Views | None, rng: np.random.Generator
) -> Coarse:
    """Without views, or with empty ones, the network guesses from the scan alone."""
    if views is None or not len(seeds := seeds_of(views, rng)):
        fused = network(scan, None, POINTS)
        points = fused.points[0].cpu().numpy()
        return Coarse(points, np.zeros_like(points), judge(fused.features[0]).sigmoid().cpu().numpy())
    following = _following(seeds)
    dreamed, near, weights = (torch.from_numpy(part).to(scan.points.device) for part in (seeds, *following))
    fused = network(scan, dreamed[None], ANCHORS)
    outward = ((fused.points - fused.seeds)[0] * dreamed[:ANCHORS, 3:6]).sum(-1)
    features = embedding_bag(near, fused.features[0].float(), mode="sum", per_sample_weights=weights)
    confidence = judge(features).sigmoid().cpu().numpy()
    web = Web.of(seeds[:ANCHORS, :3], seeds[:ANCHORS, 3:6])
    moves = web.evened(outward.cpu().numpy(), confidence[:ANCHORS], EVENINGS)
    moves = (moves.take(following[0]) * following[1]).sum(1, keepdims=True)
    return Coarse(seeds[:, :3] + moves * seeds[:, 3:6], seeds[:, 3:6], confidence)
