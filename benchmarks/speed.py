"""Time the whole product on simulated scans, and print tables. It needs no data and about three minutes."""

import os
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from timing import baseline, cold, seconds, warm

import pcdreamer
from pcdreamer import io, metrics, shapes
from pcdreamer.io import solids
from pcdreamer.model import BUILTIN, Model, pick_dtype
from pcdreamer.pipeline import Completer
from pcdreamer.preview import picture
from pcdreamer.sensor import photograph
from pcdreamer.training.config import TrainConfig
from pcdreamer.training.default import DefaultRecipe
from pcdreamer.training.optimise import Stepper
from pcdreamer.training.processes import Processes

CAMERA = np.array([1.0, 0.8, 1.6], np.float32)
CPU = torch.device("cpu")


def scan(seed: int, count: int) -> np.ndarray:
    """Turned and moved, so that its viewpoint must be estimated."""
    rng = np.random.default_rng(seed)
    points = photograph(shapes.generate(rng), CAMERA, min(4 * count**0.5, 1500)).scan().points
    points = points @ Rotation.random(random_state=seed).as_matrix() + rng.normal(0, 3, 3)
    return points[rng.integers(len(points), size=count)] + 3e-4 * rng.standard_normal((count, 3))


def report(what: str, action: Callable[[int], object], repeats: int) -> None:
    own, beside = warm(action, repeats)
    print(f"| {what} | {1000 * own:,.0f} ms | {own / beside:.2f} |", flush=True)


def time_api(folder: Path) -> None:
    print("| Warm, in Python | Time | Over the baseline |\n|---|---|---|")
    print(f"| The baseline | {1000 * statistics.median(baseline() for _ in range(7)):.0f} ms | 1 |")
    for count, repeats in ((500, 30), (5000, 30), (300_000, 15), (20_000_000, 1)):
        scans = [scan(seed, count) for seed in range(repeats + 1)]
        report(f"`complete`, {count:,} points", lambda i, scans=scans: pcdreamer.complete(scans[i]), repeats)
    scans = [scan(seed, 5000) for seed in range(31)]
    for what, options, repeats in (
        ("in float32", {"precision": "float32"}, 30),
        ("500,000 out", {"count": 500_000}, 3),
    ):
        report(
            f"`complete`, 5,000 points, {what}",
            lambda i, o=options: pcdreamer.complete(scans[i], **o),
            repeats,
        )
    report("`sample`, 8 of 5,000 points", lambda i: pcdreamer.sample(scans[i], 8), 3)

    made = [Completer().stages(points) for points in scans[:6]]
    report("Writing a result as PLY, with normals", lambda i: made[i].result.write(folder / "result.ply"), 5)
    report("A result's mesh", lambda i: made[i].result.mesh(), 5)
    report("A result's preview", lambda i: picture(made[i]), 5)
    pairs = [(each.result.points, each.framed.source.points) for each in made]
    report("`chamfer_l1` of a result and its scan", lambda i: metrics.chamfer_l1(*pairs[i]), 5)
    large = scan(0, 2_000_000)
    for suffix in (".ply", ".pcd", ".laz", ".xyz"):
        io.write(path := folder / f"large{suffix}", large)
        report(f"`read`, 2,000,000 points of {suffix}", lambda _, path=path: pcdreamer.read(path), 2)


def time_commands(folder: Path) -> None:
    def report_process(what: str, *arguments: object, repeats: int = 3) -> None:
        own, peak, beside = cold(*arguments, repeats=repeats)
        print(f"| {what} | {own:.2f} s | {own / beside:.2f} | {peak:,.0f} MB |", flush=True)

    print("\n| Cold, a whole process | Time | Over `import torch` | Peak memory |\n|---|---|---|---|")
    report_process("`import torch`", "-c", "import torch")
    report_process("`pcdreamer --help`", "-m", "pcdreamer", "--help", repeats=1)
    complete = ("-m", "pcdreamer", "complete", "-o", folder / "out")
    for count, repeats in ((5000, 5), (300_000, 3), (2_000_000, 3), (20_000_000, 1)):
        io.write(folder / "scan.ply", scan(0, count))
        report_process(f"`complete`, {count:,} points", *complete, folder / "scan.ply", repeats=repeats)
    for seed in range(50):
        io.write(folder / "scans" / f"{seed}.ply", scan(seed, 5000))
    extras = ("--mesh", folder / "mesh.glb", "--preview", folder / "preview.png")
    report_process("`complete`, with a mesh and a preview", *complete, folder / "scans/0.ply", *extras)
    report_process("`complete`, a folder of 50 scans", *complete, folder / "scans", repeats=1)


def time_training(folder: Path) -> None:
    print("\n| Training, in one process | Scans a second |\n|---|---|")
    solids.write(folder / "meshes/one.ply", *shapes.generate(np.random.default_rng(0)))
    bf16 = pick_dtype("auto", CPU) == torch.bfloat16
    for what, networks in (
        ("Every network", TrainConfig.networks),
        ("Locator and dreamer", "locator,dreamer"),
    ):
        recipe = DefaultRecipe(Model.load(BUILTIN), TrainConfig(networks=networks, generated=1, bf16=bf16))
        recipe.read(folder / "meshes", Processes(CPU))
        stepper = Stepper(recipe, Processes(CPU))
        steps = [seconds(lambda i=i, s=stepper: s(s.recipe.batches[i], i)) for i in range(5)]
        print(f"| {what} | {recipe.examples / statistics.median(steps[2:]):.1f} |", flush=True)


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # pip compiles what it installs.
    print(f"{torch.get_num_threads()} threads; on this CPU, `auto` is {pick_dtype('auto', CPU)}.\n")
    with tempfile.TemporaryDirectory() as temporary:
        for section in (time_api, time_commands, time_training):
            section(Path(temporary))
