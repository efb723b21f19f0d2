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
    features: Tensor  # [M, C], what the fuser knows of each point


def fuse(network: Fuser, scan: FramedScan, views: Views | None, rng: np.random.Generator) -> Coarse:
    """Without views, or with empty ones, the network guesses from the scan alone."""
    dreamed = None
    if views is not None and len(pixels := views.back_project()):
        pixels = pixels[np.resize(rng.permutation(len(pixels)), 6 * POINTS)]
        chosen = pixels[rng.permutation(thin(pixels[:, :3], POINTS))]
        dreamed = torch.from_numpy(chosen)[None].to(scan.located.points.device)
    fused = network(scan.located, dreamed, POINTS)
    return Coarse(fused.points[0].cpu().numpy(), fused.features[0])
