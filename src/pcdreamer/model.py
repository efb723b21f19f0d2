"""The networks as one model, and the folder that stores it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from pcdreamer.errors import InputError
from pcdreamer.io import write_atomically
from pcdreamer.nets.dreamer import Dreamer
from pcdreamer.nets.fuser import Fuser, Judge
from pcdreamer.nets.locator import Locator, Viewfinder

FORMAT_VERSION = 1
BUILTIN = Path(__file__).parent / "weights"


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
    def load(cls, folder: str | PathLike[str]) -> "Model":
        """The model in a folder, on the CPU and in float32."""
        folder = Path(folder)
        described = read_config(folder)
        # Loading leaves the caller's random numbers alone.
        with loading(folder / "config.json"), torch.random.fork_rng(devices=[]):
            model = cls(ModelConfig(**described["model"]))
        for name, network in model.named_children():
            with loading(path := folder / f"{name}.safetensors"):
                network.load_state_dict(load_file(path))
        return model.eval()


@contextmanager
def loading(path: Path) -> Iterator[None]:
    """Raise whatever is wrong with a file of a model's folder as an `InputError`."""
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())[:200]
        raise InputError(f"{path}: cannot load the model: {cause}") from error


def read_config(folder: Path) -> dict[str, Any]:
    with loading(folder / "config.json"):
        described = json.loads((folder / "config.json").read_bytes())
        if (version := described["format_version"]) != FORMAT_VERSION:
            raise ValueError(f"its format version is {version}, and this release reads {FORMAT_VERSION}")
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
