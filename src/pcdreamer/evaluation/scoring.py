"""One result against its truth."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch

from pcdreamer import metrics
from pcdreamer.errors import InputError
from pcdreamer.metrics.distances import Gaps

POINTS = 16_384

Scale = Literal["stored", "box", "cases"]


@dataclass(frozen=True)
class Score:
    name: str
    category: str
    level: str  # ShapeNet-55's easy, median or hard
    unit: float  # what both clouds were divided by
    points: int  # in the result as it was given
    truth_points: int
    figures: dict[str, float]  # as they are reported: the distances times 1000

    @property
    def thinned(self) -> bool:
        return self.points > max(POINTS, self.truth_points)


def at_most(points: np.ndarray, count: int) -> np.ndarray:
    return (
        points if len(points) <= count else points[np.random.default_rng(0).permutation(len(points))[:count]]
    )


def box_diagonal(truth: np.ndarray) -> float:
    if not (diagonal := float(np.linalg.norm(np.ptp(truth, axis=0)))):
        raise InputError("all the truth's points are the same, so it has no size")
    return diagonal


def compare(result: np.ndarray, truth: np.ndarray, unit: float, with_emd: bool) -> dict[str, float]:
    """The reported figures of two clouds [N, 3] and [M, 3], in units of `unit`."""
    if not np.isfinite(result).all():
        raise InputError("the result has coordinates that are not finite")
    # More points would lower the distances without being a better answer.
    result = at_most(result, max(POINTS, len(truth)))
    result, truth = (cloud.astype(np.float64) / unit for cloud in (result, truth))
    gaps = Gaps.between(torch.from_numpy(result)[None], torch.from_numpy(truth)[None])
    figures = {
        "cd_l1": 1000 * gaps.chamfer_l1().item(),
        "cd_l2": 1000 * gaps.chamfer_l2().item(),
        "f_score": gaps.f_score().item(),
        "dcd": gaps.dcd().item(),
        "nc": metrics.normal_consistency(result, truth),
    }
    if with_emd:
        count = min(len(result), len(truth), POINTS)
        figures["emd"] = 1000 * metrics.emd(at_most(result, count), at_most(truth, count))
    return figures
