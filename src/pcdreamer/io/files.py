"""What all formats share: choosing by suffix, naming the file in errors, and writing safely."""

import os
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pcdreamer.errors import InputError

AnyPath = str | os.PathLike[str]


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
            with temporary.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
