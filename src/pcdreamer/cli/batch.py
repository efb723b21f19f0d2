"""Completing many files with one model. A bad file is reported and the rest go on."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from pcdreamer import io
from pcdreamer.cli import priors
from pcdreamer.cli.inputs import reader
from pcdreamer.cli.paths import Destination, Output, expand
from pcdreamer.cli.summary import in_words, summary
from pcdreamer.errors import InputError
from pcdreamer.io import solids
from pcdreamer.io.depth import DEPTH_SUFFIXES
from pcdreamer.io.files import naming

if TYPE_CHECKING:
    from pcdreamer.pipeline import Stages


class Reporter:
    def __init__(self, as_json: bool) -> None:
        self.as_json, self.failed = as_json, False

    def done(self, facts: dict[str, Any]) -> None:
        tqdm.write(json.dumps(facts) if self.as_json else in_words(facts))
        sys.stdout.flush()

    @contextmanager
    def trying(self, source: str | Path) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.failed = True
            tqdm.write(f"pcdreamer: {error}", file=sys.stderr)
            if self.as_json:
                tqdm.write(json.dumps({"input": str(source), "error": str(error)}))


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

    report, found = Reporter(as_json), []
    for pattern in inputs:
        with report.trying(pattern):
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
    shared_prior, tags = complete.prior, [""]
    if samples is not None:
        complete.check_samples(samples)
        tags = [f"-sample-{number + 1}" for number in range(samples)]
    for path in tqdm(paths, unit="file", leave=False, disable=True if single else None):
        with report.trying(path):
            scans = read(path)
            destination.require_room(len(scans))
            for label, scan in scans.items():
                several = len(scans) > 1
                with report.trying(path):
                    stem = destination.claim(f"{path.stem}-{label}" if several else path.stem)
                    targets = [destination.paths(stem, tag) for tag in tags]
                    complete.prior = priors.of_scan(shared_prior, stem, single and not several)
                    with naming(f"{path}, label {label}" if several else path):
                        made = [complete.stages(scan)] if samples is None else complete.samples(scan, samples)
                    for stages, files in zip(made, targets, strict=True):
                        facts = {"input": str(path)} | _write(stages, files, missing_only, min_confidence)
                        report.done(facts | ({"label": label} if several else {}))
                started()
    return int(report.failed)
