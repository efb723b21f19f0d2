"""Loading a model's components by class, so that no code and no object is ever taken from its files."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import diffusers
import torch
import transformers
from safetensors.torch import load_file

from pcdreamer.diffusion.layouts import TRANSFORMERS, Part, files_in
from pcdreamer.errors import InputError


@dataclass(frozen=True)
class Loader:
    """One model's verified folder, and where and in what precision it is to run."""

    folder: Path
    device: torch.device
    dtype: torch.dtype

    def network(self, kind: Any, part: Part) -> Any:
        weights = self._weights(part)[0]
        options: dict[str, Any] = {}
        if part.weights == TRANSFORMERS:  # By default, or if a config says so, it runs kernels from the hub.
            options = {"use_kernels": False, "attn_implementation": "eager", "weights_only": True}
        with reading(weights):
            network, report = kind.from_pretrained(
                weights.parent,
                dtype=self.dtype,
                variant="fp16" if ".fp16." in weights.name else None,
                use_safetensors=weights.suffix != ".bin",
                local_files_only=True,
                output_loading_info=True,
                **options,
            )
            if missing := report["missing_keys"]:  # Both libraries would go on without them.
                raise ValueError(f"it lacks {min(missing)}")
        return network.to(self.device)

    def helper(self, kind: Any, part: Part) -> Any:
        """A scheduler, tokenizer or image processor."""
        with reading(self.folder / part.path(part.config)):
            return kind.from_pretrained(self.folder / part.folder, local_files_only=True)

    def tensors(self, part: Part) -> dict[str, torch.Tensor]:
        tensors: dict[str, torch.Tensor] = {}
        for path in self._weights(part):
            with reading(path):
                if path.suffix == ".bin":
                    tensors |= torch.load(path, map_location="cpu", weights_only=True)
                elif path.suffix == ".safetensors":
                    tensors |= load_file(path)
        return tensors

    def _weights(self, part: Part) -> list[Path]:
        return [self.folder / name for name in part.files(files_in(self.folder))[1:]]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except UnpicklingError as error:  # PyTorch's own message advises loading it unsafely.
        raise InputError(f"{path}: it holds more than tensors, or is damaged; get a fresh copy") from error
    except Exception as error:  # The libraries share no class for a damaged file.
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(f"{path}: cannot load it ({cause}); get a fresh copy") from error


@contextmanager
def quiet() -> Iterator[None]:
    """Hold back the libraries' own bars and advice, such as to install torchvision."""
    with ExitStack() as stack:
        for logging in (diffusers.utils.logging, transformers.utils.logging):
            stack.callback(logging.set_verbosity, logging.get_verbosity())
            logging.set_verbosity_error()
            if logging.is_progress_bar_enabled():
                stack.callback(logging.enable_progress_bar)
                logging.disable_progress_bar()
        yield
