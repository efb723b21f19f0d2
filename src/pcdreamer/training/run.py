"""A resumable training run in a folder."""

import json
import time
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch.utils.data import DataLoader

from pcdreamer.errors import InputError
from pcdreamer.io import MESH_SUFFIXES, write_atomically
from pcdreamer.model import FORMAT_VERSION, Model, ModelConfig, pick_device
from pcdreamer.training.config import TrainConfig
from pcdreamer.training.data import Batches
from pcdreamer.training.optimise import Stepper

CHECKPOINT = "checkpoint.safetensors"
REPORT_SECONDS = 20
SAVE_SECONDS = 120


def _described(checkpoint: Path) -> dict[str, Any]:
    try:
        with safe_open(checkpoint, "pt") as file:
            described = json.loads(file.metadata()["run"])
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{checkpoint}: not a training checkpoint: {error}") from error
    if described["format_version"] != FORMAT_VERSION:
        raise InputError(
            f"{checkpoint}: this release cannot read format version {described['format_version']}"
        )
    return described


def _save(run: Path, stepper: Stepper, step: int) -> None:
    described = {
        "format_version": FORMAT_VERSION,
        "step": step,
        "model": asdict(stepper.model.config),
        "training": asdict(stepper.config),
    }
    write_atomically(run / CHECKPOINT, save(stepper.state(), {"run": json.dumps(described)}))
    stepper.model.save(run)


def _begin(
    run: Path, start: Path | None, settings: dict[str, Any], device: torch.device
) -> tuple[Stepper, int]:
    """The run as it was left, or else a new one; and its next step."""
    if (run / CHECKPOINT).exists():
        described = _described(run / CHECKPOINT)
        config = TrainConfig(**described["training"] | settings)
        if config.learners != TrainConfig(**described["training"]).learners:
            raise InputError(f"{run}: a run keeps its networks; begin another with --from {run}")
        stepper = Stepper(Model(ModelConfig(**described["model"])), config, device)
        stepper.restore(load_file(run / CHECKPOINT))
        return stepper, described["step"]
    if (run / "config.json").exists():
        raise InputError(f"{run}: holds a config.json but no run to resume; train into another folder")
    config = TrainConfig(**settings)
    torch.manual_seed(config.seed)
    return Stepper(Model.load(start) if start else Model(ModelConfig()), config, device), 0


def train(
    meshes: Path,
    run: Path,
    *,
    start: Path | None = None,
    device: str = "auto",
    workers: int = 0,
    minutes: float = float("inf"),
    **settings: Any,
) -> None:
    """Train on a folder of meshes until the run's last step, or for `minutes`.

    A new run begins with the model in `start`, or with random weights. `settings` are fields of TrainConfig;
    a resumed run keeps those that are not given.
    """
    began = time.monotonic()
    stepper, first = _begin(run, start, settings, pick_device(device))
    config, on_cuda = stepper.config, stepper.device.type == "cuda"
    if first >= config.steps:
        print(f"{run}: already at step {first}; give more --steps to go on")
        return
    batches = Batches(
        [
            (p, "".join(p.relative_to(meshes).parent.parts[:1]))
            for p in sorted(meshes.rglob("*"))
            if p.suffix.lower() in MESH_SUFFIXES
        ],
        config,
    )
    batches[first]  # Compiles the simulator once, before the workers start.
    loader = DataLoader(
        batches, None, sampler=range(first, config.steps), num_workers=workers, pin_memory=on_cuda
    )
    torch.backends.cudnn.benchmark = True

    totals: dict[str, Any] = defaultdict(float)
    reported = saved = time.monotonic()
    since = first
    for done, batch in enumerate(loader, first + 1):
        for name, loss in stepper(batch, done - 1).items():
            totals[name] += loss
        if on_cuda and done % 8 == 0:
            torch.cuda.synchronize()  # Keeps the clock honest and the queue of pinned batches short.
        now = time.monotonic()
        last = done == config.steps or now - began > 60 * minutes
        if last or now - reported > REPORT_SECONDS:
            means = "  ".join(f"{name} {total / (done - since):.3f}" for name, total in totals.items())
            rate = (done - since) * config.shapes * config.scans / (now - reported)
            print(f"step {done}/{config.steps}  {rate:.0f} scans/s  {means}", flush=True)
            totals.clear()
            reported, since = now, done
        if last or now - saved > SAVE_SECONDS:
            _save(run, stepper, done)
            saved = now
        if last:
            break
