"""A batch's work, of which two pieces may run side by side. Outcomes are reported in the order of asking."""

import json
import sys
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tqdm import tqdm

from pcdreamer.cli.summary import in_words
from pcdreamer.errors import InputError

AT_ONCE = 2  # Much of a scan's time is spent on one core. More than two only wait for Python's lock.

Job = Callable[[], list[dict[str, Any]]]  # It writes results, and returns their summaries.


class Jobs:
    def __init__(self, pool: Executor, as_json: bool) -> None:
        self.pool, self.as_json, self.failed = pool, as_json, False
        self.loaded = False  # The first job to succeed imports much, which two threads must not do at once.
        self.waiting: deque[tuple[Path, Job]] = deque()

    def add(self, source: Path, job: Job, alone: bool) -> None:
        alone = alone or not self.loaded
        self.waiting.append((source, job if alone else self.pool.submit(job).result))
        self.finish(0 if alone else AT_ONCE - 1)

    def finish(self, left: int = 0) -> None:
        """Wait for all but the last `left` jobs, and report them."""
        while len(self.waiting) > left:
            source, job = self.waiting.popleft()
            try:
                for facts in job():
                    tqdm.write(json.dumps(facts) if self.as_json else in_words(facts))
                    sys.stdout.flush()
                self.loaded = True
            except InputError as error:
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
