"""Completing many files with one model. A bad file is reported and the rest go on."""

from collections.abc import Callable
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from pcdreamer import io
from pcdreamer.cli import priors
from pcdreamer.cli.inputs import reader
from pcdreamer.cli.jobs import Job, Jobs
from pcdreamer.cli.paths import Destination, Output, expand
from pcdreamer.errors import InputError
from pcdreamer.io import solids
from pcdreamer.io.depth import DEPTH_SUFFIXES
from pcdreamer.scan import Scan

HEAVY = 1_000_000  # With more points than this, in and out, a scan has the memory to itself.
MOST_WORKERS = 60  # Windows can wait on no more.


def complete_files(
    inputs: list[str],
    output: str,
    *,
    started: Callable[[], None],
    mesh: str | None,
    preview: str | None,
    intrinsics: str | None,
    mask: str | None,
    depth_scale: float | None,
    samples: int | None,
    min_confidence: float,
    missing_only: bool,
    as_json: bool,
    workers: int | None,
    **options: Any,
) -> int:
    """The `complete` command; `options` choose the prior, or are `Completer`'s. Returns the exit status.

    `started` is called after each object, when everything has been loaded.
    """
    read = reader(intrinsics, mask, depth_scale)
    if not 0 <= min_confidence <= 1:
        raise InputError(f"--min-confidence must be from 0 to 1, not {min_confidence}")
    if workers is not None and not 1 <= workers <= MOST_WORKERS:
        raise InputError(f"--workers must be from 1 to {MOST_WORKERS}, not {workers}")

    jobs, found = Jobs(as_json), []
    for pattern in inputs:
        with jobs.trying(pattern):
            found += expand(pattern, io.SCAN_SUFFIXES if intrinsics is None else DEPTH_SUFFIXES)
    if not found:
        return 1
    paths = list(dict.fromkeys(found))
    single = len(paths) == 1 and not any(map(Path.is_dir, map(Path, inputs)))
    outputs = {"output": Output(output, io.OUTPUT_SUFFIXES, ".ply", single)}
    if mesh is not None:
        outputs["mesh"] = Output(mesh, solids.SUFFIXES, ".glb", single)
    if preview is not None:
        outputs["preview"] = Output(preview, [".png"], ".png", single)
    destination = Destination(outputs, paths, [Path(mask)] if mask else [])
    destination.require_room(1 if single else 2)

    from pcdreamer.cli.work import Work
    from pcdreamer.pipeline import Completer

    prior = priors.take(options)
    complete, work = Completer(prior=prior, **options), Work(options, samples, missing_only, min_confidence)
    tags = [""]
    if samples is not None:
        complete.check_samples(samples)
        tags = [f"-sample-{number + 1}" for number in range(samples)]

    def job(path: Path, scan: Scan, label: int | None) -> Job:
        stem = destination.claim(path.stem if label is None else f"{path.stem}-{label}")
        own = priors.of_scan(prior, stem, single and label is None)
        return partial(work, path, label, scan, own, [destination.paths(stem, tag) for tag in tags])

    in_turn = single or not isinstance(prior, str)  # The large models take all that a machine has.
    share = cache(partial(jobs.share, len(paths), workers, complete.model.device, options))
    with closing(jobs):
        for path in tqdm(paths, unit="file", leave=False, disable=True if single else None):
            with jobs.trying(path):
                scans = read(path)
                destination.require_room(len(scans))
                for label, scan in scans.items():
                    alone = in_turn or len(scan.points) + len(tags) * complete.count > HEAVY
                    if not alone:
                        share()  # once, and never for a batch that would leave the processes idle
                    with jobs.trying(path):
                        jobs.add(path, job(path, scan, label if len(scans) > 1 else None), alone)
                    started()
        jobs.finish()
    return int(jobs.failed)
