"""Completing many files with one model. A bad file is reported and the rest go on."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from pcdreamer import io
from pcdreamer.cli import priors
from pcdreamer.cli.inputs import reader
from pcdreamer.cli.jobs import AT_ONCE, Job, Jobs
from pcdreamer.cli.paths import Destination, Output, expand
from pcdreamer.cli.summary import summary
from pcdreamer.errors import InputError
from pcdreamer.io import solids
from pcdreamer.io.depth import DEPTH_SUFFIXES
from pcdreamer.io.files import naming
from pcdreamer.scan import Scan

if TYPE_CHECKING:
    from pcdreamer.pipeline import Stages

HEAVY = 1_000_000  # With more points than this, in and out, a scan has the memory to itself.


def _write(stages: "Stages", paths: dict[str, Path], missing_only: bool, least: float) -> dict[str, Any]:
    """Write a result's files, and return its summary."""
    result = stages.result.confident(least) if least else stages.result
    result = result.missing() if missing_only else result
    if "mesh" in paths:  # first, since its format may be refused
        result.mesh().write(paths["mesh"])
    result.write(paths["output"])
    if "preview" in paths:
        from pcdreamer.preview import picture

        io.write_atomically(paths["preview"], picture(replace(stages, result=result)))
    return {kind: str(path) for kind, path in paths.items()} | summary(result, meshed="mesh" in paths)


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
    **options: Any,
) -> int:
    """The `complete` command; `options` choose the prior, or are `Completer`'s. Returns the exit status.

    `started` is called after each object, when everything has been loaded.
    """
    read = reader(intrinsics, mask, depth_scale)
    if not 0 <= min_confidence <= 1:
        raise InputError(f"--min-confidence must be from 0 to 1, not {min_confidence}")

    jobs, found = Jobs(ThreadPoolExecutor(AT_ONCE), as_json), []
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

    from pcdreamer.pipeline import Completer

    prior = priors.take(options)
    complete = Completer(prior=prior, **options)
    tags = [""]
    if samples is not None:
        complete.check_samples(samples)
        tags = [f"-sample-{number + 1}" for number in range(samples)]

    def job(path: Path, scan: Scan, label: int | None) -> Job:
        stem = destination.claim(path.stem if label is None else f"{path.stem}-{label}")
        targets, own = [destination.paths(stem, tag) for tag in tags], copy(complete)
        own.prior = priors.of_scan(complete.prior, stem, single and label is None)

        def run() -> Iterator[dict[str, Any]]:
            with naming(path if label is None else f"{path}, label {label}"):
                made = [own.stages(scan)] if samples is None else own.samples(scan, samples)
            labelled = {} if label is None else {"label": label}
            for stages, files in zip(made, targets, strict=True):
                yield {"input": str(path)} | _write(stages, files, missing_only, min_confidence) | labelled

        return run

    in_turn = single or not isinstance(prior, str)  # The large models take all that a machine has.
    with jobs.pool:
        for path in tqdm(paths, unit="file", leave=False, disable=True if single else None):
            with jobs.trying(path):
                scans = read(path)
                destination.require_room(len(scans))
                for label, scan in scans.items():
                    alone = in_turn or len(scan.points) + len(tags) * complete.count > HEAVY
                    with jobs.trying(path):
                        jobs.add(path, job(path, scan, label if len(scans) > 1 else None), alone)
                    started()
        jobs.finish()
    return int(jobs.failed)
