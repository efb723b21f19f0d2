"""The training loop, which every preset shares."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import count
from pathlib import Path
from time import monotonic
from typing import Any

import torch
from torch.utils.data import DataLoader

from pcdreamer.errors import InputError
from pcdreamer.training.checkpoint import Run, begin
from pcdreamer.training.processes import joined
from pcdreamer.training.progress import Progress, check_tensorboard

TIMED_SHARE = 0.1  # of a time limit passes, at least, before the speed so far is trusted
WARM_STEPS = 4  # are left out of that speed, since they compile and record


def train(
    data: Path,
    folder: Path,
    *,
    preset: str | None = None,
    start: Path | None = None,
    device: str = "auto",
    workers: int | None = None,
    minutes: float | None = None,
    save_seconds: float = 120,
    tensorboard: bool = True,
    **settings: Any,
) -> None:
    """Train on a dataset or a folder of meshes until the run's last step, or for `minutes`.

    A new run begins with the model in `start`, or with random weights. `settings` are fields of the preset;
    a resumed run keeps those that are not given.
    """
    began = monotonic()
    for name, value in {
        "workers": workers or 0,
        "minutes": minutes or 0,
        "save-seconds": save_seconds,
    }.items():
        if not 0 <= value < float("inf"):
            raise InputError(f"--{name} must be a number from 0 up, not {value}")
    if tensorboard:
        check_tensorboard()
    with joined(device) as processes:
        run = begin(folder, preset, start, minutes, settings, processes)
        recipe = run.stepper.recipe
        latest, earliest = processes.greatest(run.step, -run.step)
        if latest != -earliest:
            raise InputError(f"{folder}: differs between the machines; put it on a disk that they share")
        if run.preset == "default" and not recipe.steps and run.minutes is None:
            raise InputError("the run has no length; give --steps or --minutes")
        recipe.read(data, processes)
        if not 0 < recipe.steps <= run.step:
            _loop(run, began, processes.workers if workers is None else workers, save_seconds, tensorboard)
        elif processes.rank == 0:
            run.export()  # It may have been killed between its last checkpoint and its model.
            print(f"{folder}: already at step {run.step}; give more --steps to go on")


def planned_length(done: int, timed: int, spent: float, left: float, decay_share: float) -> int:
    """The steps of a run that should end in `left` seconds, or 0 while its decay need not begin.

    Of the steps `done`, the last `timed` took `spent` seconds.
    """
    if left <= 0:
        return done
    if not timed or spent < TIMED_SHARE * (spent + left):
        return 0
    steps = done + int(left * timed / spent)
    return steps if done >= (1 - decay_share) * steps else 0


def _plainly(loader: DataLoader[Any]) -> Iterator[Any]:
    """A loader's batches, without the traceback that it wraps around a worker's complaint about a file."""
    try:
        yield from loader
    except InputError as error:
        raise InputError(str(error).strip().rpartition("InputError: ")[2]) from error


def _loop(run: Run, began: float, workers: int, save_seconds: float, tensorboard: bool) -> None:
    recipe, processes, first = run.stepper.recipe, run.stepper.processes, run.step
    on_cuda, leads = processes.device.type == "cuda", processes.rank == 0
    limit = float("inf") if run.minutes is None else 60 * run.minutes
    recipe.batches[first]  # Compiles the simulator once, before the workers start.
    steps = range(first, recipe.steps) if recipe.steps else count(first)
    loader = DataLoader(recipe.batches, None, sampler=steps, num_workers=workers, pin_memory=on_cuda)
    torch.backends.cudnn.benchmark = True

    warm = saved = 0.0  # seconds after `began`
    with closing(Progress(run, tensorboard, shown=leads)) as progress:
        for batch in _plainly(loader):
            losses = run.stepper(batch, run.step)
            run.step += 1
            if on_cuda and run.step % 8 == 0:
                torch.cuda.synchronize()  # Keeps the clock honest and the queue of pinned batches short.
            (now,) = processes.greatest(monotonic() - began)
            due = run.step == 1 or now - saved >= save_seconds
            if not recipe.steps:
                # The length is saved before it first acts on the rate, so the run resumes as it would go on.
                timed = max(run.step - first - WARM_STEPS, 0)
                warm = warm if timed else now
                length = planned_length(run.step, timed, now - warm, limit - now, recipe.config.decay_share)
                recipe.config, due = replace(recipe.config, steps=length), due or length > 0
            last = run.step == recipe.steps or now > limit
            progress.add(losses, last)
            if leads and (last or due):
                run.save((limit - now) / 60)
                saved = monotonic() - began
                if last or run.step > 1:
                    progress.review()
            if last:
                break
    if leads and run.step < recipe.steps:
        print(f"{run.folder}: paused at step {run.step} of {recipe.steps}; train again to go on")
