"""The networks between a scan's depth image and the inverse depth of new views."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Literal, Protocol

import numpy as np
import torch

from pcdreamer.diffusion.layouts import LAYOUTS
from pcdreamer.diffusion.sources import Sources
from pcdreamer.errors import InputError

if TYPE_CHECKING:
    from pcdreamer.diffusion.loading import Loader

STEPS, MAX_STEPS = 50, 999  # The schedules of training end there.
EXTRA = ("diffusers", "transformers", "accelerate")


class Networks(Protocol):
    """Images are float32 in [0, 1], with their channels last."""

    def paint(self, control: np.ndarray, seed: int) -> np.ndarray:
        """A colour image [512, 512, 3] of a depth image [512, 512], in which near is 1 and background 0."""

    def wonder3d(self, image: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Colour views and normal maps, each [6, 256, 256, 3], of an object on white [256, 256, 3]."""

    def sv3d(self, image: np.ndarray, elevation: float, seed: int) -> np.ndarray:
        """An orbit [21, 576, 576, 3] of an object on white [576, 576, 3], seen from `elevation` degrees."""

    def inverse_depth(self, images: np.ndarray) -> np.ndarray:
        """[V, S, S] of images [V, S, S, 3]. Larger is nearer, and each view has its own scale and shift."""


class Pretrained:
    """The real networks. Each call loads its model, runs it and frees it; only then is the extra imported."""

    def __init__(
        self, sources: Sources, prompt: str | None, device: torch.device, steps: int | None = None
    ) -> None:
        if steps is not None and not (isinstance(steps, int | np.integer) and 1 <= steps <= MAX_STEPS):
            raise InputError(f"diffusion can take from 1 to {MAX_STEPS} steps, not {steps}")
        self.sources, self.prompt, self.device, self.steps = sources, prompt, device, int(steps or STEPS)
        self.dtype = torch.float16 if device.type == "cuda" else torch.float32
        self._wanted: dict[str, str] = {}

    def check(self, model: Literal["wonder3d", "sv3d"]) -> None:
        """Refuse what can be refused without the network. The first call then downloads the whole chain."""
        self._want("stable_diffusion", "controlnet", model, "depth_anything")

    def paint(self, control: np.ndarray, seed: int) -> np.ndarray:
        with self._running("stable_diffusion", "controlnet") as (base, guide):
            from pcdreamer.diffusion.controlnet import paint

            return _finite(paint(base, guide, control, self.prompt, self.steps, _generator(seed)), base)

    def wonder3d(self, image: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        with self._running("wonder3d") as (load,):
            from pcdreamer.diffusion.wonder3d import draw

            normals, colours = np.split(_finite(draw(load, image, self.steps, _generator(seed)), load), 2)
            return colours, normals

    def sv3d(self, image: np.ndarray, elevation: float, seed: int) -> np.ndarray:
        with self._running("sv3d") as (load,):
            from pcdreamer.diffusion.sv3d import draw

            return _finite(draw(load, image, elevation, self.steps, _generator(seed)), load)

    def inverse_depth(self, images: np.ndarray) -> np.ndarray:
        with self._running("depth_anything") as (load,):
            from pcdreamer.diffusion.depth_anything import inverse_depth

            # It is small, and half precision would leave terraces in the depth.
            return _finite(inverse_depth(replace(load, dtype=torch.float32), images), load)

    def _want(self, *names: str) -> None:
        if missing := [package for package in EXTRA if not find_spec(package)]:
            raise InputError(
                f'{missing[0]} is not installed; in a clone of pcdreamer, run: pip install ".[diffusion]"'
            )
        from pcdreamer.diffusion.hub import find

        for name in names:
            self._wanted[name] = str(getattr(self.sources, name))
            find(name, self._wanted[name])

    @contextmanager
    def _running(self, *names: str) -> Iterator[list["Loader"]]:
        self._want(*names)
        from pcdreamer.diffusion.hub import fetch

        folders = fetch(self._wanted)
        from pcdreamer.diffusion.loading import Loader, quiet

        try:
            with quiet(), torch.inference_mode():
                yield [Loader(folders[name], self.device, self.dtype) for name in names]
        except (MemoryError, RuntimeError) as error:
            # On a CPU, PyTorch raises a plain RuntimeError.
            if not isinstance(error, MemoryError | torch.OutOfMemoryError) and "CPUAllocator" not in str(
                error
            ):
                raise
            raise InputError(
                f"{LAYOUTS[names[0]].title} ran out of memory on {self.device}; "
                "close other programs, or choose another --device"
            ) from error
        finally:
            gc.collect()
            torch.cuda.empty_cache()


def _generator(seed: int) -> torch.Generator:
    """On the CPU, so that a seed gives the same noise on every device."""
    return torch.Generator().manual_seed(int(seed))


def _finite(values: np.ndarray, load: "Loader") -> np.ndarray:
    if not np.isfinite(values).all():
        raise InputError(
            f"{load.folder}: the model's output is not finite; get a fresh copy, or try another --device"
        )
    return values
