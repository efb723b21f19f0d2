"""The whole way from a scan to its object."""

from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from numpy.typing import ArrayLike

from pcdreamer.checks import checked_scan, checked_vector
from pcdreamer.completion import Completion
from pcdreamer.consolidate import consolidate
from pcdreamer.dream import BuiltinPrior, Prior
from pcdreamer.errors import InputError
from pcdreamer.frame import frame
from pcdreamer.fuse import fuse
from pcdreamer.model import BUILTIN, Model, pick_device
from pcdreamer.scan import Scan

MAX_RESULT = 2_000_000


@lru_cache(maxsize=2)
def _load(folder: Path, device: torch.device, stamps: tuple[int, ...]) -> Model:
    return Model.load(folder).to(device)


def load_model(folder: str | PathLike[str] | None = None, device: str = "auto") -> Model:
    """The model in a folder, or the built-in one. It stays loaded until its files change."""
    folder = Path(folder or BUILTIN).absolute()
    return _load(
        folder, pick_device(device), tuple(f.stat().st_mtime_ns for f in folder.glob("*.safetensors"))
    )


class Completer:
    """The checked options of `complete` and their loaded model, for any number of scans."""

    def __init__(
        self,
        *,
        camera: ArrayLike | torch.Tensor | None,
        up: ArrayLike | torch.Tensor | None,
        count: int,
        seed: int,
        device: str,
        model: str | PathLike[str] | None,
        prior: Literal["builtin", "none"] | Prior,
        keep_all: bool,
    ) -> None:
        if not (isinstance(count, int | np.integer) and 1 <= count <= MAX_RESULT):
            raise InputError(f"the result can have from 1 to {MAX_RESULT:,} points, not {count}")
        if not (isinstance(seed, int | np.integer) and seed >= 0):
            raise InputError(f"the seed must be a whole number from 0 up, not {seed}")
        if isinstance(prior, str) and prior not in ("builtin", "none"):
            raise InputError(f"unknown prior {prior!r}; choose builtin or none")
        self.camera, self.up = checked_vector("camera", camera), checked_vector("up", up)
        self.count, self.seed, self.keep_all = count, seed, keep_all
        self.model = load_model(model, device)
        priors = {"builtin": BuiltinPrior(self.model.dreamer), "none": None}
        self.prior = priors[prior] if isinstance(prior, str) else prior

    @torch.inference_mode()
    def __call__(self, points: Scan | ArrayLike | torch.Tensor) -> Completion:
        scan = checked_scan(points)
        # Each stage draws its own random numbers, so that swapping one leaves the others as they were.
        framing, dreaming, fusing, consolidating = np.random.default_rng(self.seed).spawn(4)
        with torch.autocast(self.model.device.type, enabled=False):
            framed = frame(self.model, scan, self.camera, self.up, self.count, framing)
            views = None if self.prior is None else self.prior.dream(framed, dreaming)
            coarse = fuse(self.model.fuser, framed, views, fusing)
            result = consolidate(self.model.judge, framed, coarse, self.count, consolidating)
        return result.with_observed(scan.points, scan.colours) if self.keep_all else result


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
    return Completer(
        camera=camera,
        up=up,
        count=count,
        seed=seed,
        device=device,
        model=model,
        prior=prior,
        keep_all=keep_all,
    )(points)
