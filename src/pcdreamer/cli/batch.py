"""Completing many files with one model. A bad file is reported and the rest go on."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from pcdreamer import io
from pcdreamer.cli.paths import Destination, expand
from pcdreamer.cli.summary import in_words, summary
from pcdreamer.errors import InputError
from pcdreamer.io.depth import DEPTH_SUFFIXES, read_depth
from pcdreamer.io.files import naming
from pcdreamer.scan import Scan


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


def _read_points(path: Path) -> dict[int, Scan]:
    if path.suffix.lower() in set(DEPTH_SUFFIXES) - set(io.SCAN_SUFFIXES):
        raise InputError(f"{path}: a depth image needs --intrinsics")
    return {1: io.read(path)}


def complete_files(
    inputs: list[str],
    output: str,
    *,
    intrinsics: str | None,
    mask: str | None,
    depth_scale: float | None,
    missing_only: bool,
    as_json: bool,
    **options: Any,
) -> int:
    """The `complete` command; `options` are those of `pcdreamer.complete`. Returns the exit status."""
    read: Callable[[Path], dict[int, Scan]] = _read_points
    if intrinsics is not None:
        read = partial(read_depth, intrinsics=intrinsics, mask=mask, depth_scale=depth_scale)
    elif mask is not None or depth_scale is not None:
        raise InputError("--mask and --depth-scale are for depth images, which need --intrinsics")

    report, found = Reporter(as_json), []
    for pattern in inputs:
        with report.trying(pattern):
            found += expand(pattern, io.SCAN_SUFFIXES if intrinsics is None else DEPTH_SUFFIXES)
    if not found:
        return 1
    paths = list(dict.fromkeys(found))
    single = len(paths) == 1 and not any(map(Path.is_dir, map(Path, inputs)))
    destination = Destination(output, paths, [Path(mask)] if mask else [], single)

    from pcdreamer.pipeline import Completer

    complete = Completer(**options)
    for path in tqdm(paths, unit="file", leave=False, disable=True if single else None):
        with report.trying(path):
            scans = read(path)
            destination.require_room(len(scans))
            for label, scan in scans.items():
                several = len(scans) > 1
                with report.trying(path):
                    target = destination.claim(f"{path.stem}-{label}" if several else path.stem)
                    with naming(f"{path}, label {label}" if several else path):
                        result = complete(scan)
                    result = result.missing() if missing_only else result
                    result.write(target)
                    report.done(summary(path, target, result) | ({"label": label} if several else {}))
    return int(report.failed)
