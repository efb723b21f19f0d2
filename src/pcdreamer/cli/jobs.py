"""A batch's work, of which pieces may run side by side. Outcomes are reported in the order of asking."""

import json
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from pcdreamer.cli.summary import in_words
from pcdreamer.errors import InputError

if TYPE_CHECKING:
    import torch

THREADS = 2  # Much of a scan's time is spent on one core. More than two only wait for Python's lock.
FILES_EACH = 30  # A process repays its start with about this many.

Job = Callable[[], Iterable[dict[str, Any]]]  # It writes results, and yields each one's summary.
Outcome = tuple[list[dict[str, Any]], InputError | None]


def _outcome(job: Job) -> Outcome:
    """The summaries of what a job wrote, also if it then failed."""
    summaries: list[dict[str, Any]] = []
    try:
        summaries.extend(job())
    except InputError as error:
        return summaries, error
    return summaries, None


class Jobs:
    def __init__(self, as_json: bool) -> None:
        self.pool: Executor = ThreadPoolExecutor(THREADS)
        self.at_once, self.as_json, self.failed = THREADS, as_json, False
        self.loaded = False  # The first job to succeed imports much, which two threads must not do at once.
        self.waiting: deque[tuple[Path, Callable[[], Outcome]]] = deque()

    def share(self, files: int, workers: int | None, device: "torch.device", options: dict[str, Any]) -> None:
        """Hand the jobs to `workers` processes, or by default to as many as beat the threads."""
        if workers is None and files // FILES_EACH <= THREADS:
            return
        from pcdreamer.cli import processes

        count = min(workers, files) if workers else processes.affordable(files // FILES_EACH, device)
        if count > (1 if workers else THREADS):
            self.pool, self.at_once = processes.started(count, options), 2 * count

    def close(self) -> None:
        self.pool.shutdown(cancel_futures=True)

    def add(self, source: Path, job: Job, alone: bool) -> None:
        alone = alone or not self.loaded
        outcome: Callable[[], Outcome] = partial(_outcome, job)
        if not alone:
            with suppress(BrokenExecutor):  # After one process was killed, this one does the rest.
                outcome = self.pool.submit(outcome).result
        self.waiting.append((source, outcome))
        self.finish(0 if alone else self.at_once - 1)

    def finish(self, left: int = 0) -> None:
        """Wait for all but the last `left` jobs, and report them."""
        while len(self.waiting) > left:
            source, outcome = self.waiting.popleft()
            try:
                summaries, error = outcome()
            except BrokenExecutor:
                summaries, error = [], InputError(f"{source}: a worker was killed; try fewer --workers")
            for facts in summaries:
                tqdm.write(json.dumps(facts) if self.as_json else in_words(facts))
                sys.stdout.flush()
            if error is None:
                self.loaded = True
            else:
                self._fail(source, error)

    @contextmanager
    def trying(self, source: str | Path) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.finish()
            self._fail(source, error)

    def _fail(self, source: str | Path, error: InputError) -> None:
        self.failed = True
        tqdm.write(f"pcdreamer: {error}", file=sys.stderr)
        if self.as_json:
            tqdm.write(json.dumps({"input": str(source), "error": str(error)}))
