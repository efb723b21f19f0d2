"""The networks as one model, and the folder that stores it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from llvmlite.binding import get_host_cpu_features
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn
from torch.overrides import TorchFunctionMode

from pcdreamer.errors import InputError
from pcdreamer.io import write_atomically
from pcdreamer.nets.dreamer import Dreamer
from pcdreamer.nets.fuser import Fuser, Judge
from pcdreamer.nets.layers import has_avx512
from pcdreamer.nets.locator import Locator, Viewfinder
from pcdreamer.nets.refiner import Refiner, idle_weights

FORMAT_VERSION = 3
# Version 1 has no refiner, and gets the built-in one, which suits any weights. Version 2's lacks two layers.
READABLE = (1, 2, 3)
BUILTIN = Path(__file__).parent / "weights"
_EXACT = ("answer", "cuts", "guess_centre", "guess_offsets")


@dataclass(frozen=True)
class ModelConfig:
    locator_width: int = 128
    locator_depth: int = 4
    dreamer_width: int = 32
    dreamer_depth: int = 5
    fuser_width: int = 96
    fuser_depth: int = 4


class Model(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.viewfinder = Viewfinder(config.locator_width, config.locator_depth)
        self.locator = Locator(config.locator_width, config.locator_depth)
        self.dreamer = Dreamer(config.dreamer_width, config.dreamer_depth)
        self.fuser = Fuser(config.fuser_width, config.fuser_depth)
        self.judge = Judge(config.fuser_width)
        self.refiner = Refiner()

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def save(self, folder: Path) -> None:
        """Write one float16 file for each network, then the config."""
        for name, network in self.named_children():
            tensors = {key: value.half().contiguous().cpu() for key, value in network.state_dict().items()}
            write_atomically(folder / f"{name}.safetensors", save(tensors))
        described = {"format_version": FORMAT_VERSION, "model": asdict(self.config)}
        write_atomically(folder / "config.json", json.dumps(described, indent=2).encode() + b"\n")

    @classmethod
    def load(cls, folder: str | PathLike[str], dtype: torch.dtype = torch.float32) -> "Model":
        """The model in a folder, on the CPU. Norms, and the layers that give places, stay in float32."""
        folder = Path(folder)
        described = read_config(folder)
        with loading(folder / "config.json"), _Undrawn():
            model = cls(ModelConfig(**described["model"]))
        for name, network in model.named_children():
            exact = tuple(
                f"{prefix}."
                for prefix, module in network.named_modules()
                if isinstance(module, nn.LayerNorm) or prefix.endswith(_EXACT) or name == "refiner"
            )
            source = BUILTIN if name == "refiner" and described["format_version"] == 1 else folder
            with loading(path := source / f"{name}.safetensors"):
                tensors = {
                    key: value.to(torch.float32 if key.startswith(exact) else dtype, copy=True)
                    for key, value in read_weights(path).items()
                }
                if name == "refiner" and described["format_version"] == 2:
                    tensors |= idle_weights()
                network.load_state_dict(tensors, assign=True)
        return model.eval()


class _Undrawn(TorchFunctionMode):
    """Leaves new weights blank. That is quicker, and leaves the caller's random numbers alone."""

    def __torch_function__(self, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        if func in (nn.init.uniform_, nn.init.kaiming_uniform_):
            return None
        return (torch.zeros if func is torch.randn else func)(*args, **kwargs or {})


@contextmanager
def loading(path: Path) -> Iterator[None]:
    """Raise whatever is wrong with a file of a model's folder as an `InputError`."""
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())[:200]
        raise InputError(f"{path}: cannot load the model: {cause}") from error


def read_weights(path: Path) -> dict[str, torch.Tensor]:
    """A file's tensors. Those of a run that diverged are refused."""
    tensors = load_file(path)
    if path.parent != BUILTIN and not all(value.isfinite().all() for value in tensors.values()):
        raise ValueError("some of its weights are not finite")
    return tensors


def read_config(folder: Path) -> dict[str, Any]:
    with loading(folder / "config.json"):
        described = json.loads((folder / "config.json").read_bytes())
        if (version := described["format_version"]) not in READABLE:
            raise ValueError(
                f"its format version is {version}, and this release reads up to {FORMAT_VERSION}"
            )
    return described


def pick_device(name: str) -> torch.device:
    """`auto`, `cpu`, `cuda` or `cuda:N` as a device that exists."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu" or (name == "cuda" and torch.cuda.is_available()):
        return torch.device(name)
    cards = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if name not in cards:
        raise InputError(
            f"device {name!r} is not available; choose from {', '.join(['auto', 'cpu', *cards])}"
        )
    return torch.device(name)


@cache
def _has_bfloat16() -> bool:
    """Other CPUs emulate it, many times slower than float32."""
    if not has_avx512() or not torch.backends.mkldnn.is_available():
        return False
    return torch.ops.mkldnn._is_mkldnn_bf16_supported() and get_host_cpu_features().get("avx512bf16", False)


def pick_dtype(precision: str, device: torch.device) -> torch.dtype:
    """What the networks compute in: `auto` is bfloat16 on a CPU that has it."""
    if precision == "auto":
        precision = "bfloat16" if device.type == "cpu" and _has_bfloat16() else "float32"
    if precision not in ("float32", "bfloat16"):
        raise InputError(f"unknown precision {precision!r}; choose auto, float32 or bfloat16")
    return getattr(torch, precision)
