"""Earth mover's distance."""

from typing import Any

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from torch import Tensor

from pcdreamer.errors import InputError
from pcdreamer.geometry import take
from pcdreamer.metrics import auction
from pcdreamer.metrics.clouds import Cloud, measured, on_threads

EXACT = 1024  # points, up to which the best matching is found


def _match(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return linear_sum_assignment(cdist(a, b))[1] if len(a) <= EXACT else auction.match(a, b)


def _mean_move(a: Tensor, b: Tensor) -> Tensor:
    if a.shape != b.shape:
        raise InputError(
            f"EMD matches one to one, so it needs equal sizes, not {a.shape[1]} and {b.shape[1]}"
        )
    if not (a.isfinite().all() and b.isfinite().all()):
        raise InputError("some coordinates are not finite")
    batches = [batch.detach().cpu().double().numpy() for batch in (a, b)]
    partners = torch.from_numpy(np.stack(on_threads(_match, *batches))).to(a.device)
    return torch.linalg.vector_norm(a - take(b, partners), dim=-1).mean(1)


def emd(a: Cloud, b: Cloud) -> Any:
    """The mean distance under the best one-to-one matching of two clouds of one size.

    Above 1,024 points the answer can be up to 2% too high, and is never too low. It is found on the CPU.
    """
    return measured(_mean_move, a, b)
