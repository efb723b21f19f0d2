"""The whole way from a scan to its object."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from pcdreamer import paper
from pcdreamer.checks import checked_scan, checked_vector
from pcdreamer.completion import Completion
from pcdreamer.consolidate import consolidate
from pcdreamer.dream import SAMPLING_STEPS, BuiltinPrior, Prior
from pcdreamer.errors import InputError
from pcdreamer.frame import FramedScan, frame
from pcdreamer.fuse import Coarse, fuse
from pcdreamer.model import BUILTIN, Model, pick_device, pick_dtype
from pcdreamer.priors import StoredViews, make_prior
from pcdreamer.refine import refine
from pcdreamer.scan import Scan
from pcdreamer.selection import select
from pcdreamer.views import Views

MAX_RESULT = 2_000_000
MAX_SAMPLES = 100
FRAMING, DREAMING, FUSING, CONSOLIDATING = range(4)

Points = Scan | ArrayLike | torch.Tensor


@cache
def _spare_forks() -> None:
    """OpenMP's threads do not survive a fork, so a child that asked for them would wait for ever."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


@lru_cache(maxsize=3)
def _load(folder: Path, device: torch.device, dtype: torch.dtype, stamps: tuple[int, ...]) -> Any:
    _spare_forks()
    # After freeing so large a block, glibc keeps memory for the next scan, which saves a sixth of its time.
    np.empty(31 << 20, np.uint8)
    return paper.load(folder, device) if paper.is_paper(folder) else Model.load(folder, dtype).to(device)


def _loaded(folder: str | os.PathLike[str], device: str, precision: str) -> Any:
    """What a folder holds. It stays loaded until its files change."""
    folder, place = Path(folder).absolute(), pick_device(device)
    stamps = tuple(file.stat().st_mtime_ns for file in folder.glob("*.safetensors"))
    return _load(folder, place, pick_dtype(precision, place), stamps)


def load_model(
    folder: str | os.PathLike[str] | None = None, device: str = "auto", precision: str = "auto"
) -> Model:
    """The model in a folder. The paper's network can neither frame nor dream, so it gets the built-in one."""
    return _loaded(folder if folder and not paper.is_paper(folder) else BUILTIN, device, precision)


@dataclass(frozen=True)
class Stages:
    """What each stage made of one scan."""

    framed: FramedScan
    views: Views | None
    coarse: Coarse
    result: Completion


class Completer:
    """The checked options of `complete` and their loaded model, for any number of scans."""

    def __init__(
        self,
        *,
        camera: ArrayLike | torch.Tensor | None = None,
        up: ArrayLike | torch.Tensor | None = None,
        count: int = 16_384,
        seed: int = 0,
        device: str = "auto",
        precision: str = "auto",
        model: str | os.PathLike[str] | None = None,
        prior: str | Prior = "builtin",
        keep_all: bool = False,
        floor: bool = True,
    ) -> None:
        if not (isinstance(count, int | np.integer) and 1 <= count <= MAX_RESULT):
            raise InputError(f"the result can have from 1 to {MAX_RESULT:,} points, not {count}")
        if not (isinstance(seed, int | np.integer) and seed >= 0):
            raise InputError(f"the seed must be a whole number from 0 up, not {seed}")
        if isinstance(prior, str):
            prior = make_prior(prior, device=device, precision=precision, model=model)
        self.camera, self.up = checked_vector("camera", camera), checked_vector("up", up)
        self.count, self.seed, self.keep_all, self.floor = count, seed, keep_all, floor
        self.model = load_model(model, device, precision)
        self.paper = _loaded(model, device, precision) if model and paper.is_paper(model) else None
        priors = {"builtin": BuiltinPrior(self.model.dreamer), "none": None}
        self.prior = priors[prior] if isinstance(prior, str) else prior

    def __call__(self, points: Points) -> Completion:
        return self.stages(points).result

    def stages(self, points: Points) -> Stages:
        framed = self.frame(points)
        return self.finish(framed, self.dream(framed))

    def check_samples(self, number: int) -> None:
        if not (isinstance(number, int | np.integer) and 1 <= number <= MAX_SAMPLES):
            raise InputError(f"there can be from 1 to {MAX_SAMPLES} samples, not {number}")
        if number * self.count > 10 * MAX_RESULT:
            raise InputError(f"the samples can have {10 * MAX_RESULT:,} points in all")
        if self.prior is None or isinstance(self.prior, StoredViews):
            raise InputError("samples are drawn from a prior, so they need builtin, wonder3d or sv3d")

    def samples(self, points: Points, number: int) -> list[Stages]:
        """Different plausible completions. Asking for more adds to those that fewer would give."""
        self.check_samples(number)
        assert self.prior is not None
        framed, prior = self.frame(points), self.prior
        if isinstance(prior, BuiltinPrior):
            prior = replace(prior, steps=SAMPLING_STEPS)
        with self._running():
            dreamed = [prior.dream(framed, rng) for rng in self.rng(DREAMING).spawn(number)]
        return [self.finish(framed, views) for views in dreamed]

    def frame(self, points: Points) -> FramedScan:
        with self._running():
            scan, rng = checked_scan(points), self.rng(FRAMING)
            return frame(
                self.model, select(scan, self.camera, self.up, self.count, rng, seek_floor=self.floor)
            )

    def dream(self, framed: FramedScan) -> Views | None:
        with self._running():
            return None if self.prior is None else self.prior.dream(framed, self.rng(DREAMING))

    def finish(self, framed: FramedScan, views: Views | None) -> Stages:
        with self._running():
            if self.paper is not None:
                coarse, result = self.paper.complete(framed, views, self.count, self.rng(FUSING))
            else:
                model = self.model
                coarse = fuse(model.fuser, model.judge, framed.located, views, self.rng(FUSING))
                coarse = refine(model.refiner, framed.located, framed.points, coarse)
                result = consolidate(framed, coarse, self.count, self.rng(CONSOLIDATING))
        if self.keep_all:
            result = result.with_observed(framed.source.points, framed.source.colours)
        return Stages(framed, views, coarse, result)

    def rng(self, stage: int) -> np.random.Generator:
        """Each stage draws its own random numbers, so that swapping one leaves the others as they were."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=[stage]))

    @contextmanager
    def _running(self) -> Iterator[None]:
        with torch.inference_mode(), torch.autocast(self.model.device.type, enabled=False):
            yield


def complete(
    points: Points,
    camera: ArrayLike | torch.Tensor | None = None,
    up: ArrayLike | torch.Tensor | None = None,
    *,
    count: int = 16_384,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    model: str | os.PathLike[str] | None = None,
    prior: str | Prior = "builtin",
    keep_all: bool = False,
    floor: bool = True,
) -> Completion:
    """Complete one partial scan of an object.

    Args:
        points: [N, 3] in any frame and unit, or a `Scan`. Rows that are not finite, or masked, are ignored.
        camera: where the sensor stood, in the same frame. By default it is worked out.
        up: the object's upward direction. By default it is worked out.
        count: the rows of the result.
        seed: picks the sample of points; the same input and seed give the same result.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        precision: `float32` or `bfloat16`. `auto` is bfloat16 on a CPU that has it.
        model: a folder that `pcdreamer train` wrote, in place of the built-in weights.
        prior: what dreams the views: `builtin`, `wonder3d`, `sv3d`, `none` for the scan alone, or what
            `make_prior` gives.
        keep_all: return every input point besides the new ones, instead of thinning them.
        floor: remove a floor, walls and neighbours. Turn it off where a part of the object is taken for one.

    Raises:
        InputError: the scan or an option cannot be used.
    """
    return Completer(
        camera=camera,
        up=up,
        count=count,
        seed=seed,
        device=device,
        precision=precision,
        model=model,
        prior=prior,
        keep_all=keep_all,
        floor=floor,
    )(points)


def sample(
    points: Points,
    samples: int,
    camera: ArrayLike | torch.Tensor | None = None,
    up: ArrayLike | torch.Tensor | None = None,
    **options: Any,
) -> list[Completion]:
    """Draw different plausible completions of one scan. The options are those of `complete`."""
    return [stages.result for stages in Completer(camera=camera, up=up, **options).samples(points, samples)]
