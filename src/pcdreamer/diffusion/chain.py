"""The networks between a scan's depth image and the inverse depth of new views."""

from typing import Literal, Protocol

import numpy as np
import torch

from pcdreamer.diffusion.sources import Sources


class Networks(Protocol):
    """Images are float32 in [0, 1], with their channels last."""

    def paint(self, control: np.ndarray, seed: int) -> np.ndarray:
        """A colour image [512, 512, 3] of a depth image [512, 512], in which near is 1 and background 0."""

    def wonder3d(self, image: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Colour views and normal maps, each [6, 256, 256, 3], of an object centred on white [256, 256, 3]."""

    def sv3d(self, image: np.ndarray, elevation: float, seed: int) -> np.ndarray:
        """An orbit [21, 576, 576, 3] of an object on white [576, 576, 3], seen from `elevation` degrees."""

    def inverse_depth(self, images: np.ndarray) -> np.ndarray:
        """[V, S, S] of images [V, S, S, 3]. Larger is nearer, and each view has its own scale and shift."""


class Pretrained:
    def __init__(
        self, sources: Sources, prompt: str | None, device: torch.device, steps: int | None = None
    ) -> None:
        self.sources, self.prompt, self.device, self.steps = sources, prompt, device, steps

    def check(self, model: Literal["wonder3d", "sv3d"]) -> None:
        raise NotImplementedError

    def paint(self, control: np.ndarray, seed: int) -> np.ndarray:
        raise NotImplementedError

    def wonder3d(self, image: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        raise NotImplementedError

    def sv3d(self, image: np.ndarray, elevation: float, seed: int) -> np.ndarray:
        raise NotImplementedError

    def inverse_depth(self, images: np.ndarray) -> np.ndarray:
        raise NotImplementedError
