from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier, current_thread, main_thread

import pytest

from pcdreamer.cli.jobs import AT_ONCE, Jobs
from pcdreamer.errors import InputError


@pytest.fixture
def jobs():
    with ThreadPoolExecutor(AT_ONCE) as pool:
        yield Jobs(pool, as_json=True)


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
