"""Compare a GPU's results with the CPU's, and time one scan and a large folder on it. It needs no data."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from speed import scan
from timing import seconds

import pcdreamer
from pcdreamer import io, metrics

SCANS, COPIES = 20, 100
DEVICE = sys.argv[1] if len(sys.argv) > 1 else "cuda"


def compare(scans: list[np.ndarray]) -> None:
    def results(**options: object) -> list[pcdreamer.Completion]:
        return [pcdreamer.complete(points, precision="float32", **options) for points in scans]

    own = results(device=DEVICE)
    for what, others in (
        ("a second run", results(device=DEVICE)),
        ("the CPU's", results(device="cpu")),
        ("another seed's", results(device=DEVICE, seed=1)),
    ):
        gaps = [
            1000 * float(metrics.chamfer_l1(a.points, b.points)) / a.box().diagonal
            for a, b in zip(own, others, strict=True)
        ]
        print(f"| CD-L1 to {what}: median and greatest | {np.median(gaps):.2f}, {max(gaps):.2f} |")
    times = [seconds(lambda points=points: pcdreamer.complete(points, device=DEVICE)) for points in scans]
    print(f"| A warm `complete` | {1000 * statistics.median(times):.0f} ms |", flush=True)


def time_folder(scans: list[np.ndarray], folder: Path) -> None:
    for number, points in enumerate(scans):
        io.write(first := folder / f"scans/0-{number}.ply", points)
        for copy in range(1, COPIES):
            shutil.copy(first, folder / f"scans/{copy}-{number}.ply")
    command = ["-m", "pcdreamer", "complete", folder / "scans", "-o", folder / "out", "--device", DEVICE]
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE) as process:
        times = [time.perf_counter() for _ in process.stdout]
    assert process.returncode == 0
    half = len(times) // 2
    print(f"| A folder of {len(times):,} scans, as a whole process | {time.perf_counter() - began:.1f} s |")
    print(f"| Scans a second, over its second half | {half / (times[-1] - times[-1 - half]):.0f} |")


if __name__ == "__main__":
    print(f"| {'CPU' if DEVICE == 'cpu' else torch.cuda.get_device_name(DEVICE)} | |\n|---|---|")
    made = [scan(seed, 5000) for seed in range(SCANS)]
    compare(made)
    with tempfile.TemporaryDirectory() as temporary:
        time_folder(made, Path(temporary))
