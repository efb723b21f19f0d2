"""Processes that share a large batch. Threads cannot keep a GPU or many cores busy, for Python's lock."""

import gc
import os
import signal
from concurrent.futures import Executor, ProcessPoolExecutor
from multiprocessing import get_context, parent_process
from threading import Thread
from typing import Any

import psutil
import torch

from pcdreamer.datasets.workers import cores
from pcdreamer.pipeline import Completer

MOST = 16
MEMORY = 2 << 30  # bytes to allow each process, on the host and on a GPU


def affordable(wanted: int, device: torch.device) -> int:
    """How many processes the cores and the free memory allow."""
    free = psutil.virtual_memory().available
    if device.type == "cuda":
        free = min(free, torch.cuda.mem_get_info(device)[0])
    return min(wanted, cores(), free // MEMORY, MOST)


def _end_with_parent() -> None:
    parent = parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _begin(threads: int, options: dict[str, Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The command hears it, and lets the begun scans finish.
    Thread(target=_end_with_parent, daemon=True).start()
    torch.set_num_threads(threads)
    Completer(**options)
    gc.freeze()


def started(count: int, options: dict[str, Any]) -> Executor:
    """Processes that are already loading the model of `Completer`'s options."""
    pool = ProcessPoolExecutor(count, get_context("spawn"), _begin, (max(cores() // count, 1), options))
    for _ in range(count):
        pool.submit(int)  # Each job that finds no idle process starts one.
    return pool
