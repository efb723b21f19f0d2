"""How a command reads its input files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from pcdreamer import io
from pcdreamer.errors import InputError
from pcdreamer.io.depth import DEPTH_SUFFIXES, read_depth
from pcdreamer.scan import Scan


def _read_points(path: Path) -> dict[int, Scan]:
    if path.suffix.lower() in set(DEPTH_SUFFIXES) - set(io.SCAN_SUFFIXES):
        raise InputError(f"{path}: a depth image needs --intrinsics")
    return {1: io.read(path)}


def reader(
    intrinsics: str | None, mask: str | None, depth_scale: float | None
) -> Callable[[Path], dict[int, Scan]]:
    """What gives a file's scans, by their labels."""
    if intrinsics is not None:
        return partial(read_depth, intrinsics=intrinsics, mask=mask, depth_scale=depth_scale)
    if mask is not None or depth_scale is not None:
        raise InputError("--mask and --depth-scale are for depth images, which need --intrinsics")
    return _read_points
