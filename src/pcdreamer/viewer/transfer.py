"""Files between a browser and the readers and writers. A browser's file name never becomes a path."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from pcdreamer import io
from pcdreamer.errors import InputError
from pcdreamer.io import solids
from pcdreamer.io.depth import DEPTH_SUFFIXES
from pcdreamer.pipeline import Stages
from pcdreamer.preview import picture
from pcdreamer.scan import Scan

# What can be downloaded: the label, and the end of the file's name.
FORMATS = {
    **{f"Points ({suffix})": f"completed{suffix}" for suffix in io.OUTPUT_SUFFIXES},
    **{f"Mesh ({suffix})": f"mesh{suffix}" for suffix in solids.SUFFIXES},
    "Picture (.png)": "preview.png",
}


@contextmanager
def _temporary(name: str) -> Iterator[Path]:
    """A private path, which errors in the block do not name."""
    with TemporaryDirectory(prefix="pcdreamer-") as folder:
        path = Path(folder, name)
        try:
            yield path
        except InputError as error:
            raise InputError(str(error).removeprefix(f"{path}: ")) from error


def received(name: str, content: bytes) -> Scan:
    suffix = PurePosixPath(name).suffix.lower()
    if suffix not in io.SCAN_SUFFIXES:
        if suffix in DEPTH_SUFFIXES:
            raise InputError("a depth image needs `pcdreamer complete --intrinsics`")
        raise InputError(f"unsupported suffix {suffix!r} (use {', '.join(io.SCAN_SUFFIXES)})")
    with _temporary(f"scan{suffix}") as path:
        path.write_bytes(content)
        return io.read(path)


def to_send(name: str, stages: Stages, label: str) -> tuple[str, bytes]:
    """The name and content of a download in one of the FORMATS, for a scan of this name."""
    stem, ending = re.sub(r"[^\w-]+", "_", PurePosixPath(name).stem)[:60].strip("_-"), FORMATS[label]
    filename = f"{stem or 'scan'}-{ending}"
    if ending.startswith("preview"):
        return filename, picture(stages)
    with _temporary(ending) as path:
        (stages.result.mesh() if ending.startswith("mesh") else stages.result).write(path)
        return filename, path.read_bytes()
