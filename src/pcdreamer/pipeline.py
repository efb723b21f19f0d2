"""The whole way from a scan to its object."""

from dataclasses import replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from numpy.typing import ArrayLike

from pcdreamer.completion import Completion
from pcdreamer.consolidate import consolidate
from pcdreamer.dream import BuiltinPrior, Prior
from pcdreamer.errors import InputError
from pcdreamer.frame import frame
from pcdreamer.fuse import fuse
from pcdreamer.model import BUILTIN, Model, pick_device
from pcdreamer.scan import MAX_POINTS, Scan

MAX_RESULT = 2_000_000


@lru_cache(maxsize=2)
def _load(folder: Path, device: torch.device, stamps: tuple[int, ...]) -> Model:
    return Model.load(folder).to(device)


def load_model(folder: str | PathLike[str] | None = None, device: str = "auto") -> Model:
    """The model in a folder, or the built-in one. It stays loaded until its files change."""
    folder = Path(folder or BUILTIN).absolute()
    return _load(folder, pick_device(device), tuple(f.stat().st_mtime_ns for f in folder.glob("*.safetensors")))


def _numbers(name: str, values: ArrayLike | torch.Tensor) -> np.ndarray:
    if isinstance(values, torch.Tensor):
        values = values.detach().cpu().double().numpy()
    try:
        return np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers: {error}") from error


def _vector(name: str, values: ArrayLike | torch.Tensor | None) -> np.ndarray | None:
    if values is None:
        return None
    vector = _numbers(name, values)
    if vector.shape != (3,) or not np.isfinite(vector).all():
        raise InputError(f"{name} must be three finite numbers")
    if name == "up" and not vector.any():
        raise InputError("up must not be zero")
    return vector


def _checked(given: Scan | ArrayLike | torch.Tensor) -> Scan:
    """A scan of finite float64 points."""
    points = _numbers("points", given.points if isinstance(given, Scan) else given)
    if points.ndim != 2 or points.shape[1] != 3:
        raise InputError(f"points must have the shape [N, 3], not {list(points.shape)}")
    if len(points) > MAX_POINTS:
        raise InputError(f"{len(points):,} points are more than the limit of {MAX_POINTS:,}")
    scan = given if isinstance(given, Scan) else Scan(points)
    columns = {"points": points, "colours": scan.colours, "normals": scan.normals}
    finite = np.isfinite(points)
    rows = slice(None) if finite.all() else finite.all(1)
    for name, column in columns.items():
        if column is not None and np.shape(column) != points.shape:
            raise InputError(f"{name} must have the points' shape, not {list(np.shape(column))}")
    kept = {name: np.asarray(column)[rows] for name, column in columns.items() if column is not None}
    return replace(scan, camera=_vector("camera", scan.camera), up=_vector("up", scan.up), **kept)  # type: ignore[arg-type]


def complete(
    points: Scan | ArrayLike | torch.Tensor,
    camera: ArrayLike | torch.Tensor | None = None,
    up: ArrayLike | torch.Tensor | None = None,
    *,
    count: int = 16_384,
    seed: int = 0,
    device: str = "auto",
    model: str | PathLike[str] | None = None,
    prior: Literal["builtin", "none"] | Prior = "builtin",
    keep_all: bool = False,
) -> Completion:
    """Complete one partial scan of an object.

    Args:
        points: [N, 3] in any frame and unit, or a `Scan`. Rows that are not finite are ignored.
        camera: where the sensor stood, in the same frame. By default it is worked out.
        up: the object's upward direction. By default it is worked out.
        count: the rows of the result.
        seed: picks the sample of points; the same input and seed give the same result.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        model: a folder that `pcdreamer train` wrote, in place of the built-in weights.
        prior: what dreams the views. `none` uses the scan alone.
        keep_all: return every input point besides the new ones, instead of thinning them.

    Raises:
        InputError: the scan or an option cannot be used.
    """
    scan, camera, up = _checked(points), _vector("camera", camera), _vector("up", up)
    if not (isinstance(count, int | np.integer) and 1 <= count <= MAX_RESULT):
        raise InputError(f"the result can have from 1 to {MAX_RESULT:,} points, not {count}")
    if not (isinstance(seed, int | np.integer) and seed >= 0):
        raise InputError(f"the seed must be a whole number from 0 up, not {seed}")
    if isinstance(prior, str) and prior not in ("builtin", "none"):
        raise InputError(f"unknown prior {prior!r}; choose builtin or none")
    networks = load_model(model, device)
    dreamer = BuiltinPrior(networks.dreamer) if prior == "builtin" else None if isinstance(prior, str) else prior

    # Each stage draws its own random numbers, so that swapping one leaves the others as they were.
    framing, dreaming, fusing, consolidating = np.random.default_rng(seed).spawn(4)
    with torch.inference_mode():
        framed = frame(networks, scan, camera, up, count, framing)
        views = None if dreamer is None else dreamer.dream(framed, dreaming)
        coarse = fuse(networks.fuser, framed, views, fusing)
        result = consolidate(networks.judge, framed, coarse, count, consolidating)
    return result.with_observed(scan.points, scan.colours) if keep_all else result
