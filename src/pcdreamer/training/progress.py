"""What a run shows: a bar or plain lines, and TensorBoard's curves and pictures."""

import sys
import time
from collections import defaultdict
from importlib.util import find_spec
from typing import Any

import numpy as np
from torch import Tensor

from pcdreamer.errors import InputError
from pcdreamer.training.checkpoint import Run
from pcdreamer.training.recipe import Review

LINE_SECONDS = 20
BAR_SECONDS = 2
PICTURE_SIDE = 192


def check_tensorboard() -> None:
    if find_spec("tensorboardX") is None:
        raise InputError("curves need tensorboardX: run `pip install tensorboardX`, or pass --no-tensorboard")


def picture(review: Review) -> np.ndarray:
    """The scan, the result and the truth side by side, from two sides; RGB [H, W, 3]."""
    from pcdreamer.preview import shaded

    low, high = review.truth.min(0), review.truth.max(0)
    directions, columns = np.array([[1, 0.7, 1], [-1, 0.7, -1]]), []
    for cloud in (review.scan, review.result, review.truth):
        points = (np.unique(cloud, axis=0) - (low + high) / 2) / np.linalg.norm(high - low)
        observed = np.full(len(points), cloud is review.scan)
        columns.append(np.vstack(shaded(points, observed, directions, PICTURE_SIDE)))
    return np.hstack(columns)


class Progress:
    """Averages the losses between reports, so that a GPU is not waited for at every step."""

    def __init__(self, run: Run, tensorboard: bool, shown: bool) -> None:
        self.run, self.recipe, self.shown = run, run.stepper.recipe, shown
        self.totals: dict[str, Any] = defaultdict(float)
        self.since, self.reported = run.step, time.monotonic()
        self.bar: Any = None
        self.board: Any = None
        if shown and sys.stderr.isatty():
            from tqdm import tqdm

            self.bar = tqdm(
                initial=run.step, total=self.recipe.steps or None, unit="step", dynamic_ncols=True
            )
        if shown and tensorboard:
            from tensorboardX import SummaryWriter

            # What a killed run logged after its last checkpoint is hidden.
            self.board = SummaryWriter(
                str(run.folder.absolute() / "logs"), purge_step=run.step + 1, flush_secs=20
            )

    def add(self, losses: dict[str, Tensor], last: bool) -> None:
        if not self.shown:
            return
        for name, loss in losses.items():
            self.totals[name] += loss
        if self.bar is not None:
            self.bar.total = self.recipe.steps or None
            self.bar.update()
        if last or time.monotonic() - self.reported > (LINE_SECONDS if self.bar is None else BAR_SECONDS):
            self.report()

    def report(self) -> None:
        step, now = self.run.step, time.monotonic()
        means = {name: float(total) / (step - self.since) for name, total in self.totals.items()}
        speed = (step - self.since) * self.recipe.examples / max(now - self.reported, 1e-9)
        if self.bar is None:
            losses = "  ".join(f"{name} {mean:.3f}" for name, mean in means.items())
            print(f"step {step}/{self.recipe.steps or '?'}  {speed:.0f} scans/s  {losses}", flush=True)
        else:
            self.bar.set_postfix_str(f"loss {sum(means.values()):.3f}")
        if self.board is not None:
            curves = {f"loss/{name}": mean for name, mean in (means | {"total": sum(means.values())}).items()}
            curves |= {"run/learning_rate": self.recipe.learning_rate(step - 1), "run/scans_a_second": speed}
            for name, value in curves.items():
                self.board.add_scalar(name, value, step)
        self.totals.clear()
        self.since, self.reported = step, now

    def review(self) -> None:
        if self.board is None:
            return
        try:
            review = self.recipe.review(self.run.folder)
        except InputError as error:  # An untrained model may make nothing of a scan.
            print(f"no sample at step {self.run.step}: {error}", file=sys.stderr)
            return
        for name, value in review.figures.items():
            self.board.add_scalar(name, value, self.run.step)
        self.board.add_image("scan_result_truth", picture(review), self.run.step, dataformats="HWC")

    def close(self) -> None:
        for output in (self.bar, self.board):
            if output is not None:
                output.close()
