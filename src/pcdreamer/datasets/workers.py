"""Running one function over many cases, on all cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from pcdreamer.errors import InputError

Case = TypeVar("Case")
Result = TypeVar("Result")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Jobs(Dataset, Generic[Case, Result]):
    def __init__(self, job: Callable[[Case], Result], cases: Sequence[Case]) -> None:
        self.job, self.cases = job, cases

    def __len__(self) -> int:
        return len(self.cases)

    def __getitem__(self, index: int) -> Result | InputError:
        try:
            return self.job(self.cases[index])
        except InputError as error:  # The loader would add a traceback to its message.
            return InputError(str(error))


def _unchanged(result: Any) -> Any:
    return result


def each(job: Callable[[Case], Result], cases: Sequence[Case], workers: int, unit: str) -> Iterator[Result]:
    """The job's results in order, with a progress bar. The first `InputError` ends them."""
    processes = min(workers, len(cases), cores())
    # Its processes keep to one thread each, and end when this one does, however that happens.
    loader = DataLoader(
        _Jobs(job, cases),
        batch_size=None,
        collate_fn=_unchanged,
        num_workers=processes if processes > 1 else 0,
        prefetch_factor=8 if processes > 1 else None,
    )
    with tqdm(loader, unit=unit, leave=False, disable=None) as results:
        for result in results:
            if isinstance(result, InputError):
                raise result
            yield result
