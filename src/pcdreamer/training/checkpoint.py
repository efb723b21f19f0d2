"""How a run begins: from its checkpoint, from another model or from nothing. And how it is saved."""

import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from pcdreamer.errors import InputError
from pcdreamer.io import write_atomically
from pcdreamer.model import BUILTIN, FORMAT_VERSION, READABLE, Model, ModelConfig
from pcdreamer.nets.refiner import idle_weights
from pcdreamer.paper import is_paper
from pcdreamer.training.config import FINE_TUNING, PaperConfig, Settings, TrainConfig, configured, flag
from pcdreamer.training.default import DefaultRecipe
from pcdreamer.training.optimise import Stepper
from pcdreamer.training.processes import Processes
from pcdreamer.training.recipe import Recipe
from pcdreamer.training.refining import RefinerRecipe

CHECKPOINT = "checkpoint.safetensors"


@dataclass
class Run:
    folder: Path
    preset: str
    stepper: Stepper
    step: int  # the next one
    minutes: float | None  # the time limit of this sitting

    def save(self, minutes_left: float | None) -> None:
        """The checkpoint comes first, since it alone is needed to resume."""
        recipe = self.stepper.recipe
        described = {
            "format_version": FORMAT_VERSION,
            "preset": self.preset,
            "step": self.step,
            "minutes_left": None if recipe.steps else minutes_left,
            "training": asdict(recipe.config),
            **recipe.described(),
        }
        write_atomically(self.folder / CHECKPOINT, save(self.stepper.state(), {"run": json.dumps(described)}))
        self.export()

    def export(self) -> None:
        """Write the model, and clear away what a process that was killed while writing has left."""
        self.stepper.model.save(self.folder)
        for leftover in self.folder.glob(f".{'[0-9a-f]' * 32}.tmp"):
            leftover.unlink()


def _recipe(config: Settings, start: Path | None, described: dict[str, Any] | None) -> Recipe:
    """A recipe with the model in `start`, or a blank one as `described`, or else a new one."""
    torch.manual_seed(config.seed)
    if isinstance(config, TrainConfig):
        sizes = ModelConfig(**described["model"]) if described else ModelConfig()
        kind = RefinerRecipe if "refiner" in config.learners else DefaultRecipe
        return kind(Model.load(start) if start else Model(sizes), config)
    from pcdreamer.paper.model import PaperModel
    from pcdreamer.training.paper import PaperRecipe

    assert isinstance(config, PaperConfig)
    resnet = described["resnet"] if described else None
    return PaperRecipe(PaperModel.load(start, config) if start else PaperModel(config, resnet), config)


def begin(
    folder: Path,
    preset: str | None,
    start: Path | None,
    minutes: float | None,
    settings: dict[str, Any],
    processes: Processes,
) -> Run:
    """The run as it was left, or else a new one."""
    if (folder / CHECKPOINT).exists():
        return _resume(folder, preset, minutes, settings, processes)
    if (folder / "config.json").exists():
        raise InputError(f"{folder}: holds a config.json but no run to resume; train into another folder")
    if folder.is_file():
        raise InputError(f"{folder}: is a file, not a folder")
    preset, defaults = preset or "default", {}
    if start and is_paper(start) == (preset == "default"):
        needed = "paper-pcn or paper-shapenet55" if preset == "default" else "default"
        raise InputError(f"{start}: not a model of the preset {preset}; it may need --preset {needed}")
    if preset == "default":
        defaults = (FINE_TUNING if start else {}) | ({} if minutes is None else {"steps": 0})
    elif start:
        from pcdreamer.paper.model import description

        defaults = asdict(description(start)[0])
    recipe = _recipe(configured(preset, defaults | settings), start, None)
    return Run(folder, preset, Stepper(recipe, processes), 0, minutes)


def _resume(
    folder: Path, preset: str | None, minutes: float | None, settings: dict[str, Any], processes: Processes
) -> Run:
    path = folder / CHECKPOINT
    try:
        with safe_open(path, "pt") as file:
            described = json.loads(file.metadata()["run"])
        version, step, stored = (described[key] for key in ("format_version", "step", "training"))
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: not a training checkpoint: {error}") from error
    if version not in READABLE:
        raise InputError(f"{path}: this release cannot read format version {version}")
    own = described.get("preset", "default")
    if preset not in (None, own):
        raise InputError(f"{folder}: holds a run of the preset {own}; train into another folder")
    before, config = configured(own, stored), configured(own, stored | settings)
    for each in fields(config):
        if each.metadata["fixed"] and getattr(config, each.name) != (kept := getattr(before, each.name)):
            raise InputError(f"{folder}: this run keeps {flag(each.name)} {kept}; train into another folder")
    stepper = Stepper(_recipe(config, None, described), processes)
    tensors = load_file(path)
    if version < 3 and own == "default":
        refiner = load_file(BUILTIN / "refiner.safetensors") if version == 1 else idle_weights()
        tensors |= {f"model/refiner.{name}": value for name, value in refiner.items()}
    stepper.restore(tensors)
    if minutes is None and not config.steps:
        minutes = described.get("minutes_left")
    return Run(folder, own, stepper, step, minutes)
