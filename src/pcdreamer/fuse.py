"""Fuse: the scan's patches and the views become a coarse, complete cloud."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pcdreamer.frame import FramedScan
from pcdreamer.nets.fuser import Fuser
from pcdreamer.sampling import thin
from pcdreamer.views import Views

POINTS = 4096


@dataclass(frozen=True)
class Coarse:
    """A sparse cloud of the whole object, in a framed scan's coordinates."""

    points: np.ndarray  # [M, 3] float32
    normals: np.ndarray  # [M, 3] float32, outward; zero where they are not known
    features: Tensor  # [M, C], what the fuser knows of each point


def seeds_of(views: Views, rng: np.random.Generator) -> np.ndarray:
    """An even, shuffled sample [POINTS, 7] of the back-projected pixels; [0, 7] if the views are empty."""
    pixels = views.back_project()
    if not len(pixels):
        return pixels
    pixels = pixels[np.resize(rng.permutation(len(pixels)), 6 * POINTS)]
    return pixels[rng.permutation(thin(pixels[:, :3], POINTS))]


def fuse(network: Fuser, scan: FramedScan, views: Views | None, rng: np.random.Generator) -> Coarse:
    """Without views, or with empty ones, the network guesses from the scan alone."""
    if views is None or not len(seeds := seeds_of(views, rng)):
        fused = network(scan.located, None, POINTS)
        normals = np.zeros((fused.points.shape[1], 3), np.float32)
    else:
        fused = network(scan.located, torch.from_numpy(seeds)[None].to(scan.located.points.device), POINTS)
        normals = seeds[:, 3:6]
    return Coarse(fused.points[0].cpu().numpy(), normals, fused.features[0])
