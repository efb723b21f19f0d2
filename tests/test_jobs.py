import json
import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from threading import Barrier, current_thread, main_thread
from types import SimpleNamespace

import psutil
import pytest
import torch

from pcdreamer.cli import processes
from pcdreamer.cli.jobs import Jobs
from pcdreamer.errors import InputError


@pytest.fixture
def jobs():
    with closing(Jobs(as_json=True)) as jobs:
        yield jobs


def test_jobs_run_alone_until_one_has_succeeded_and_when_they_ask_to(jobs):
    in_main = []

    def job():
        in_main.append(current_thread() is main_thread())
        if len(in_main) == 1:
            raise InputError("bad")
        return []

    for alone in (False, False, False, True):
        jobs.add(Path("a"), job, alone)
    assert in_main == [True, True, False, True] and jobs.failed


def test_two_jobs_run_side_by_side(jobs, capsys):
    meeting = Barrier(2, timeout=30)
    jobs.add(Path("first"), list, alone=False)
    for name in "ab":
        jobs.add(Path(name), lambda name=name: [{name: meeting.wait() < 2}], alone=False)
    jobs.finish()
    assert capsys.readouterr().out.splitlines() == ['{"a": true}', '{"b": true}']


def test_what_a_job_wrote_before_it_failed_is_reported(jobs, capsys):
    def job():
        yield {"output": "first"}
        raise InputError("disk full")

    jobs.add(Path("a"), job, alone=False)
    assert capsys.readouterr().out.splitlines() == [
        '{"output": "first"}',
        '{"input": "a", "error": "disk full"}',
    ]


@pytest.mark.parametrize(
    ("files", "workers", "cores", "gigabytes", "expected"),
    [
        (80, None, 16, 64, []),
        (150, None, 16, 64, [5]),
        (9000, None, 2, 64, []),
        (9000, None, 64, 9, [4]),
        (9000, None, 64, 500, [16]),
        (9000, 1, 64, 500, []),
        (3, 8, 2, 1, [3]),
    ],
)
def test_processes_start_where_they_pay_and_fit(
    jobs, monkeypatch, files, workers, cores, gigabytes, expected
):
    counts = []
    monkeypatch.setattr(processes, "cores", lambda: cores)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=gigabytes << 30))
    monkeypatch.setattr(processes, "started", lambda count, _: counts.append(count) or jobs.pool)
    jobs.share(files, workers, torch.device("cpu"), {})
    assert counts == expected


def test_a_killed_process_fails_its_file_and_the_rest_go_on(jobs, capsys):
    jobs.pool = ProcessPoolExecutor(1, get_context("spawn"))
    jobs.add(Path("first"), list, alone=False)
    jobs.add(Path("fatal"), partial(os._exit, 1), alone=False)
    jobs.finish()
    jobs.add(Path("last"), partial(list, [{"output": "last"}]), alone=False)
    jobs.finish()
    fatal, last = map(json.loads, capsys.readouterr().out.splitlines())
    assert fatal["input"] == "fatal" and "killed" in fatal["error"] and last == {"output": "last"}
