"""What all formats share: choosing by suffix, limits, naming the file in errors, and writing safely."""

import io
import os
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from pcdreamer.errors import InputError
from pcdreamer.scan import MAX_POINTS

AnyPath = str | os.PathLike[str]

TRUNCATED = "the file is truncated: it holds less than its header declares"
OVERLONG = "the file holds more than its header declares"


def check_count(points: int) -> None:
    """Refuse too many points. Readers call this before they allocate what a header asks for."""
    if points > MAX_POINTS:
        raise InputError(f"{points:,} points are over the limit of {MAX_POINTS:,}")


def bytes_left(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size - file.tell()


def as_text(file: BinaryIO) -> io.TextIOWrapper:
    return io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace")


@contextmanager
def parsing(suffix: str) -> Iterator[None]:
    """Raise whatever a format's library raises in the block as an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except ImportError as error:
        raise InputError(f"reading it needs a package that is missing: {error}") from error
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        raise InputError(f"not a valid {suffix[1:].upper()} file, or truncated: {cause}") from error


@contextmanager
def naming(path: AnyPath) -> Iterator[None]:
    """Raise any `InputError` or `OSError` of the block as "<path>: <cause>"."""
    try:
        yield
    except (InputError, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(" ".join(f"{os.fspath(path)}: {cause}".splitlines())) from error


def format_of(path: AnyPath, suffixes: Collection[str]) -> str:
    """The lower-case suffix of `path`, which must be one of `suffixes` and not name a folder."""
    if Path(path).is_dir():
        raise InputError("is a folder, not a file")
    suffix = Path(path).suffix.lower()
    if suffix not in suffixes:
        raise InputError(f"unsupported suffix {suffix!r} (use {', '.join(suffixes)})")
    return suffix


@contextmanager
def reading(path: AnyPath, suffixes: Collection[str]) -> Iterator[tuple[BinaryIO, str]]:
    """Open a file that is not empty, and give it with its suffix. Errors in the block name it."""
    with naming(path):
        suffix = format_of(path, suffixes)
        with Path(path).open("rb") as file:
            if not file.peek(1):
                raise InputError("the file is empty")
            yield file, suffix


def write_atomically(path: Path, data: bytes) -> None:
    """Replace `path` with `data` whole or not at all, making any missing folders."""
    with naming(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        # The tempfile module would ignore the umask and make the file private to its owner.
        temporary = path.parent / f".{uuid.uuid4().hex}.tmp"
        try:
            mode = path.stat().st_mode & 0o666 if path.exists() else 0o666  # A private file stays private.
            with open(temporary, "xb", opener=partial(os.open, mode=mode | 0o600)) as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
