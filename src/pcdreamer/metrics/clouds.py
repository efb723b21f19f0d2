"""What all metrics share: taking arrays or tensors, single or batched, and answering in kind."""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from pcdreamer.errors import InputError
from pcdreamer.scan import floats

Cloud = ArrayLike | Tensor


def _checked(name: str, cloud: Cloud) -> Tensor:
    if not isinstance(cloud, Tensor):
        try:
            cloud = torch.from_numpy(np.array(floats(cloud), order="C"))
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} must be numbers: {error}") from error
    if cloud.ndim not in (2, 3) or cloud.shape[-1] != 3 or not cloud.numel():
        raise InputError(f"{name} must have points, as [N, 3] or [B, N, 3], not {list(cloud.shape)}")
    # Looking at a GPU's values would stall it; there, they make the answer NaN.
    if cloud.device.type == "cpu" and not cloud.isfinite().all():
        raise InputError(f"{name} has coordinates that are not finite")
    return cloud if cloud.is_floating_point() else cloud.double()


def on_threads(job: Callable[..., Any], *columns: Collection) -> list:
    """`map` on as many threads as torch may use."""
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(job, *columns))


def measured(metric: Callable[[Tensor, Tensor], Tensor], a: Cloud, b: Cloud) -> Any:
    """Apply a metric that maps batches of one type, at least float32, to [B]."""
    devices = [cloud.device for cloud in (a, b) if isinstance(cloud, Tensor)]
    if len(set(devices)) > 1:
        raise InputError(f"a is on {devices[0]} and b on {devices[1]}; they must be on one device")
    first, second = _checked("a", a), _checked("b", b)
    if first.shape[:-2] != second.shape[:-2]:
        raise InputError(
            f"a and b must be two clouds, or two batches of one length, "
            f"not {list(first.shape)} and {list(second.shape)}"
        )
    dtype = torch.float64 if torch.float64 in (first.dtype, second.dtype) else torch.float32
    device = devices[0] if devices else first.device
    values = metric(*(cloud.to(device, dtype).reshape(-1, *cloud.shape[-2:]) for cloud in (first, second)))
    values = values.reshape(first.shape[:-2])
    return values if devices else values.numpy() if values.ndim else values.item()
