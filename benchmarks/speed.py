"""Time the API and the command line on simulated scans, and print a table. Needs Linux or macOS."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

import pcdreamer
from pcdreamer import io, shapes
from pcdreamer.pipeline import Completer
from pcdreamer.preview import picture
from pcdreamer.sensor import photograph

CAMERA = np.array([1.0, 0.8, 1.6], np.float32)
# A child's peak memory starts from its parent's, so a small process in between takes the measure.
MEASURE = (
    "import resource, subprocess, sys, time; began = time.perf_counter(); "
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def scan(seed: int, count: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    image = photograph(shapes.generate(rng), CAMERA, min(4 * count**0.5, 1500))
    points = (image.scan().points - image.camera) @ image.axes.T
    return points[rng.integers(len(points), size=count)] + 3e-4 * rng.standard_normal((count, 3), np.float32)


def report(what: str, action: Callable[[int], object], repeats: int) -> None:
    seconds = []
    for repeat in range(repeats + 1):
        began = time.perf_counter()
        action(repeat)
        seconds.append(time.perf_counter() - began)
    print(f"| {what} | {statistics.median(seconds[1:]):.2f} s | |")


def report_process(what: str, *arguments: object) -> None:
    command = [sys.executable, "-c", MEASURE, sys.executable, *map(str, arguments)]
    runs = [subprocess.check_output(command).split() for _ in range(3)]
    seconds, peak = np.median(np.array(runs, float), axis=0)
    print(f"| {what} | {seconds:.2f} s | {peak / (1e6 if sys.platform == 'darwin' else 1e3):.0f} MB |")


def main(folder: Path) -> None:
    print("| | Time | Peak memory |\n|---|---|---|")
    matrix = torch.randn(2048, 2048)
    report("The authors' arithmetic (51.6 GFLOP)", lambda _: [matrix @ matrix for _ in range(3)], 5)
    for count, repeats in ((500, 15), (10_000, 15), (300_000, 15), (20_000_000, 1)):
        scans = [scan(seed, count) for seed in range(repeats + 1)]
        report(f"API, warm, {count:,} points", lambda i, scans=scans: pcdreamer.complete(scans[i]), repeats)
    points = scan(0, 10_000)
    report("API, warm, 500,000 points out", lambda _: pcdreamer.complete(points, count=500_000), 3)
    report("API, warm, with a mesh", lambda _: pcdreamer.complete(points).mesh(), 3)
    report("API, warm, with a preview", lambda _: picture(Completer().stages(points)), 3)
    report("API, warm, 8 samples", lambda _: pcdreamer.sample(points, 8), 3)

    report_process("`import torch` alone", "-c", "import torch")
    report_process("`pcdreamer --help`", "-m", "pcdreamer", "--help")
    complete = ("-m", "pcdreamer", "complete", "-o", folder / "out")
    for count in (10_000, 200_000, 2_000_000, 20_000_000):
        io.write(folder / "scan.ply", scan(0, count))
        report_process(f"Command, cold, {count:,} points", *complete, folder / "scan.ply")
    for seed in range(50):
        io.write(folder / "scans" / f"{seed}.ply", scan(seed, 10_000))
    extras = ("--mesh", folder / "mesh.glb", "--preview", folder / "preview.png")
    report_process("Command, cold, with a mesh and a preview", *complete, folder / "scans/0.ply", *extras)
    report_process("Command, cold, a folder of 50 scans", *complete, folder / "scans")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
