"""Clocks for the benchmarks. Needs Linux or macOS."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache

import numpy as np
import torch

# A child's peak memory starts from its parent's, so a small process in between takes the measure.
MEASURE = (
    "import resource, subprocess, sys, time; began = time.perf_counter(); "
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


@cache
def _matrix() -> torch.Tensor:
    return torch.randn(2048, 2048)


def baseline() -> float:
    """The time for the arithmetic of the authors' network: 51.6 GFLOP in float32."""
    matrix = _matrix()
    return seconds(lambda: [matrix @ matrix for _ in range(3)])


def warm(action: Callable[[int], object], repeats: int) -> tuple[float, float]:
    """The median time of an action that has run before, and that of baselines taken between its runs."""
    action(repeats)
    own, beside = [], []
    for repeat in range(repeats):
        if repeat % 5 == 0:
            beside.append(baseline())
        own.append(seconds(lambda repeat=repeat: action(repeat)))
    return statistics.median(own), statistics.median(beside)


def _process(arguments: tuple[object, ...]) -> list[float]:
    command = [sys.executable, "-c", MEASURE, sys.executable, *map(str, arguments)]
    took, peak = map(float, subprocess.check_output(command).split())
    return [took, peak / (1e6 if sys.platform == "darwin" else 1e3)]


def cold(*arguments: object, repeats: int = 3) -> tuple[float, float, float]:
    """Medians of a Python process's time and peak memory in MB, and of `import torch` between its runs."""
    runs = [[*_process(arguments), _process(("-c", "import torch"))[0]] for _ in range(repeats)]
    return tuple(np.median(runs, axis=0))
