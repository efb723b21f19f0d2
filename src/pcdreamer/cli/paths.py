"""Which files a command reads, and where each result goes."""

import glob
import os
from collections.abc import Collection, Iterable
from itertools import count
from pathlib import Path

from pcdreamer.errors import InputError
from pcdreamer.io.scans import check_target

STEM = "{stem}"


def expand(pattern: str, suffixes: Collection[str]) -> list[Path]:
    """The files that an argument names. A missing one is kept, for its reader to report."""
    path = Path(pattern)
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on an unreadable or overlong name)
        found = glob.glob(os.path.join(glob.escape(pattern), "*"))  # noqa: PTH118, PTH207
    elif not os.path.lexists(path) and glob.has_magic(pattern):
        found = glob.glob(pattern, recursive=True)  # noqa: PTH207 (Path.glob takes no absolute pattern)
    else:
        return [path]
    files = sorted(file for file in map(Path, found) if file.suffix.lower() in suffixes and file.is_file())
    if not files:
        raise InputError(f"{pattern}: no file here has a suffix that can be read ({', '.join(suffixes)})")
    return files


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every name and link of one file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


class Output:
    """Where one kind of result goes: a file, a folder, or a pattern with {stem} in it."""

    def __init__(self, given: str, suffixes: Collection[str], usual: str, single: bool) -> None:
        named_folder = os.path.isdir(given) or given.endswith(("/", os.sep))  # noqa: PTH112
        suffix = Path(given).suffix.lower()
        named_file = not named_folder and bool(suffix in suffixes or (suffix and (single or STEM in given)))
        self.pattern = Path(given) if named_file else Path(given) / f"{STEM}{usual}"
        self.is_file = STEM not in str(self.pattern)
        check_target(self.path("any", ""), suffixes)

    def path(self, stem: str, tag: str) -> Path:
        path = Path(str(self.pattern).replace(STEM, stem))
        return path.with_stem(path.stem + tag)


class Destination:
    """Gives each result files of its own, and never one of the inputs."""

    def __init__(self, outputs: dict[str, Output], scans: list[Path], others: Iterable[Path]) -> None:
        self.outputs = outputs
        self.inputs = {_identity(path) for path in (*scans, *others)} - {None}
        self.stems = {path.stem.casefold() for path in scans}
        self.taken: set[str] = set()  # folded, as many file systems do
        self.written: set[str] = set()

    def require_room(self, results: int) -> None:
        for output in self.outputs.values():
            if output.is_file and results > 1:
                raise InputError(f"{output.pattern}: several results need a folder, not one file")

    def claim(self, stem: str) -> str:
        """The stem of a result's files; one met before gets -2, -3 and so on."""
        if stem.casefold() in self.taken:
            names = (f"{stem}-{number}" for number in count(2))
            stem = next(
                name for name in names if not (name.casefold() in self.taken or name.casefold() in self.stems)
            )
        self.taken.add(stem.casefold())
        return stem

    def paths(self, stem: str, tag: str = "") -> dict[str, Path]:
        paths = {kind: output.path(stem, tag) for kind, output in self.outputs.items()}
        for path in paths.values():
            if _identity(path) in self.inputs:
                raise InputError(f"{path}: is an input, so it is not overwritten; choose another output")
            if (name := os.path.realpath(path).casefold()) in self.written:
                raise InputError(f"{path}: two results would share this file; choose another output")
            self.written.add(name)
        return paths
