"""The paper's network on a user's scan: into its dataset's frame, and back."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from pcdreamer.completion import Completion
from pcdreamer.consolidate import consolidate
from pcdreamer.datasets.caching import render, tiles
from pcdreamer.datasets.items import Images
from pcdreamer.errors import InputError
from pcdreamer.frame import FramedScan
from pcdreamer.fuse import POINTS, Coarse
from pcdreamer.mesh import Mesh
from pcdreamer.metrics.distances import Gaps
from pcdreamer.paper.inputs import prepared
from pcdreamer.paper.model import PaperModel
from pcdreamer.sampling import thin
from pcdreamer.views import Views


class _Attempt(NamedTuple):
    misfit: float  # the mean distance from the scan to the coarse cloud
    points: np.ndarray  # [M, 3], in the framed scan's coordinates
    confidence: np.ndarray  # [M]


def _attempt(
    model: PaperModel, scan: np.ndarray, dreamed: Mesh, matrix: np.ndarray, shift: np.ndarray, rng: Generator
) -> _Attempt:
    def views(colour: bool) -> Images:
        placed = Mesh((dreamed.vertices @ matrix.T + shift).astype(np.float32), dreamed.faces)
        poses = np.array(model.placement.poses, np.float32)
        return render(placed, poses, model.placement.radius, model.placement.view_side)[colour], poses

    inputs = prepared(scan @ matrix.T + shift, views, model.sizes, rng)
    said = model.infer(inputs)
    misfit = Gaps.between(inputs.points[None], said.coarse[None]).there.distance.mean().item()
    points = (said.dense.numpy() - shift) @ np.linalg.inv(matrix).T
    return _Attempt(misfit, points.astype(np.float32), said.confidence.float().cpu().numpy())


def complete(
    model: PaperModel, scan: FramedScan, views: Views | None, count: int, rng: Generator
) -> tuple[Coarse, Completion]:
    """Of the ways that the object may face, the one whose coarse cloud best fits the scan is kept."""
    if views is not None and any(np.isfinite(depth).any() for depth in views.depth):
        dreamed = tiles(views)
        whole = np.concatenate([scan.points, dreamed.vertices])
    elif views is None and model.needs_views:
        raise InputError("this model needs views, so its prior cannot be `none`")
    else:  # The framed box stands in for the object.
        dreamed = Mesh(np.empty((0, 3), np.float32), np.empty((0, 3), np.int32))
        half = scan.located.half[0].cpu().numpy()
        whole = np.stack([half, -half]) / (2 * np.linalg.norm(half))
    entrances = model.placement.entrances(whole, scan.located.camera[0].cpu().numpy())
    attempts = [_attempt(model, scan.points, dreamed, *entrance, rng) for entrance in entrances]
    best = min(attempts, key=lambda attempt: attempt.misfit)

    # The network moves the scan's points too, and gives a fixed number. `consolidate` mends both.
    order = rng.permutation(len(best.points))
    rows = order[thin(best.points[order], min(POINTS, len(order) // 2))]
    coarse = Coarse(best.points[rows], np.zeros((len(rows), 3), np.float32), best.confidence[rows])
    return coarse, consolidate(scan, coarse, count, rng)
