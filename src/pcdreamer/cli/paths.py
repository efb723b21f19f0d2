"""Which files a command reads, and where each result goes."""

import glob
import os
from collections.abc import Collection, Iterable
from itertools import count
from pathlib import Path

from pcdreamer import io
from pcdreamer.errors import InputError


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


class Destination:
    """Gives each result a file of its own, and never one of the inputs."""

    def __init__(self, output: str, scans: list[Path], others: Iterable[Path], single: bool) -> None:
        self.path = Path(output)
        named_folder = os.path.isdir(output) or output.endswith(("/", os.sep))  # noqa: PTH112
        suffix = self.path.suffix.lower()
        self.is_file = not named_folder and bool(suffix in io.OUTPUT_SUFFIXES or (single and suffix))
        self.require_room(1 if single else 2)
        io.check_writable(self.path if self.is_file else self.path / "any.ply")
        self.inputs = {_identity(path) for path in (*scans, *others)} - {None}
        self.stems = {path.stem.casefold() for path in scans}
        self.taken: set[str] = set()  # folded, as many file systems do

    def require_room(self, results: int) -> None:
        if self.is_file and results > 1:
            raise InputError(f"{self.path}: several results need a folder, not one file")

    def claim(self, stem: str) -> Path:
        """OUT itself, or OUT/<stem>.ply; a stem met before gets -2, -3 and so on."""
        if stem.casefold() in self.taken:
            names = (f"{stem}-{number}" for number in count(2))
            stem = next(
                name for name in names if not (name.casefold() in self.taken or name.casefold() in self.stems)
            )
        self.taken.add(stem.casefold())
        path = self.path if self.is_file else self.path / f"{stem}.ply"
        if _identity(path) in self.inputs:
            raise InputError(f"{path}: is an input, so it is not overwritten; choose another output")
        return path
