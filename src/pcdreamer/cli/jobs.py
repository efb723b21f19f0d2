"""A batch's work, of which two pieces may run side by side. Outcomes are reported in the order of asking."""

import json
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from pcdreamer.cli.summary import in_words
from pcdreamer.errors import InputError

AT_ONCE = 2  # Much of a scan's time is spent on one core. More than two only wait for Python's lock.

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
    def __init__(self, pool: Executor, as_json: bool) -> None:
        self.pool, self.as_json, self.failed = pool, as_json, False
        self.loaded = False  # The first job to succeed imports much, which two threads must not do at once.
        self.waiting: deque[tuple[Path, Callable[[], Outcome]]] = deque()

    def add(self, source: Path, job: Job, alone: bool) -> None:
        alone = alone or not self.loaded
        outcome = partial(_outcome, job)
        self.waiting.append((source, outcome if alone else self.pool.submit(outcome).result))
        self.finish(0 if alone else AT_ONCE - 1)

    def finish(self, left: int = 0) -> None:
        """Wait for all but the last `left` jobs, and report them."""
        while len(self.waiting) > left:
            source, outcome = self.waiting.popleft()
            summaries, error = outcome()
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
