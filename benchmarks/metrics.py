"""Time the metrics at 16,384 points, and Chamfer against torch.cdist. Needs about 6 GB of memory."""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from pcdreamer import metrics, shapes

POINTS = 16_384


def by_cdist(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    distances = torch.cdist(a, b)
    return (distances.min(1).values.mean() + distances.min(0).values.mean()) / 2


def both_passes(chamfer: Callable, a: torch.Tensor, b: torch.Tensor) -> None:
    chamfer(a.clone().requires_grad_(), b).backward()


def main(clock: Callable[[], float]) -> None:
    def seconds(action: Callable[[], object], repeats: int) -> float:
        times = []
        for _ in range(repeats + 1):
            began = clock()
            action()
            times.append(clock() - began)
        return statistics.median(times[1:])

    rng = np.random.default_rng(0)
    chair, other = (shapes.generate(rng, "chair") for _ in range(2))
    truth, again, another = (
        torch.from_numpy(rng.permutation(mesh.sample(POINTS, rng)[0])).float()
        for mesh in (chair, chair, other)
    )
    noise = torch.from_numpy(rng.standard_normal((POINTS, 3), np.float32))
    results = {"the same, noisy": again + 0.005 * noise, "another chair": another, "a blob": 0.05 * noise}

    dense = seconds(partial(both_passes, by_cdist, again, truth), 2)  # It does not depend on the shapes.
    print(
        f"Chamfer by torch.cdist, forward and backward, on {torch.get_num_threads()} threads: {dense:.2f} s\n"
    )
    print(
        "| A chair against | `chamfer_l1`, forward and backward | Speed-up | `normal_consistency` | `emd` |"
    )
    print("|---|---|---|---|---|")
    for name, result in results.items():
        ours = seconds(partial(both_passes, metrics.chamfer_l1, result, truth), 15)
        normals = seconds(partial(metrics.normal_consistency, result, truth), 3)
        emd = seconds(partial(metrics.emd, result, truth), 1)
        print(
            f"| {name} | {1000 * ours:.0f} ms | {dense / ours:.0f}x | {1000 * normals:.0f} ms | {emd:.1f} s |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-time", action="store_true", help="count CPU time, for a busy machine")
    main(time.process_time if parser.parse_args().cpu_time else time.perf_counter)
