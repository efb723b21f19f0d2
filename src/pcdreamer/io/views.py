"""Folders of views: this package's own layout, with views.json, and the two of the paper's authors."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from pcdreamer.depth import pinhole
from pcdreamer.errors import InputError
from pcdreamer.frame import FramedScan
from pcdreamer.io.depth import as_pfm, read_labels, read_values
from pcdreamer.io.files import AnyPath, naming, reading, write_atomically
from pcdreamer.multiview.rigs import FRAMES
from pcdreamer.views import Camera, Views

FORMAT_VERSION = 1
INDEX = "views.json"
MAX_VIEWS = 64
MAX_SIDE = 256  # A larger image is cropped to its object, and thinned if that is still larger.
KINDS = ("metric", "relative", "relative_inverse")

_WONDER3D = ("front", "front_right", "right", "back", "left", "front_left")
# In this order, since a folder with all 21 of SV3D's frames also has the last layout's names.
_AUTHORS: tuple[tuple[Literal["wonder3d", "sv3d"], list[str]], ...] = (
    ("wonder3d", [f"depth_000_{name}.pfm" for name in _WONDER3D]),
    ("sv3d", [f"{frame:02d}.pfm" for frame in FRAMES]),
    ("wonder3d", [f"{view:02d}.pfm" for view in range(6)]),
)


@dataclass(frozen=True)
class Posed:
    """What views.json describes, in a framed scan's coordinates."""

    kind: str  # one of KINDS
    cameras: list[Camera]
    images: list[np.ndarray]  # each [H, W] float32; inf where empty
    trusts: list[np.ndarray]  # each [H, W] float32


def check_room(folder: Path, inputs: list[Path], *extras: str) -> None:
    """Refuse a folder in which views and `extras` would replace an input, or another program's views."""
    with naming(folder):
        if folder.exists() and not folder.is_dir():
            raise InputError("is a file, and views need a folder")
        names = [INDEX, *extras, *(f"{view:02d}.pfm" for view in range(MAX_VIEWS))]
        taken = [path for name in names for path in (folder / name, folder / "trust" / name) if path.exists()]
        for path in taken:
            if any(source.exists() and source.samefile(path) for source in inputs):
                raise InputError(f"{path.name} is an input, so it is not overwritten; choose another output")
        if taken and not (folder / "trust" / "00.pfm").exists():
            raise InputError(f"has a {taken[0].name} that `dream` did not write; choose another output")


def write_views(folder: AnyPath, framed: FramedScan, views: Views) -> None:
    """Save views with their cameras in the scan's own frame and units. `read_views` gives them back."""
    folder, unit, entries = Path(folder), _unit(framed), []
    with naming(folder / INDEX):  # Until the new one is written, it would describe the wrong images.
        (folder / INDEX).unlink(missing_ok=True)
    for view, camera in enumerate(views.cameras()):
        name, depth = f"{view:02d}.pfm", views.depth[view]
        write_atomically(folder / "trust" / name, as_pfm(views.trust[view]))
        write_atomically(folder / name, as_pfm(np.where(np.isfinite(depth), depth, 0)))
        camera = camera.moved(framed.axes / unit, unit, framed.centre)
        entry: dict[str, Any] = {"file": name, "trust": f"trust/{name}", "depth_scale": unit}
        entry |= {"position": camera.position.tolist(), "axes": camera.axes.tolist()}
        if camera.pinhole:
            entry["intrinsics"] = [1 / camera.pixel] * 2 + camera.principal.tolist()
        else:
            entry |= {"pixel_width": camera.pixel, "principal": camera.principal.tolist()}
        entries.append(entry)
    for view in range(len(entries), MAX_VIEWS):  # of an earlier, larger set
        if (trust := folder / "trust" / f"{view:02d}.pfm").exists():
            with naming(folder):
                (folder / trust.name).unlink(missing_ok=True)
                trust.unlink()
    index = {
        "format_version": FORMAT_VERSION,
        "depth": "metric",
        "scan_quantiles": _quantiles(framed).tolist(),
        "views": entries,
    }
    write_atomically(folder / INDEX, json.dumps(index, indent=1).encode())


def read_views(folder: AnyPath, framed: FramedScan) -> Posed:
    """The views that a folder's views.json lists."""
    path = Path(folder) / INDEX
    with reading(path, [".json"]) as (file, _):
        try:
            index = json.load(file)
        except (ValueError, RecursionError) as error:
            raise InputError(f"is not valid JSON ({error})") from error
        _check_index(index, framed)
    read = []
    for number, entry in enumerate(index["views"]):
        with naming(f"{path}, view {number}"):
            read.append(_read_view(path.parent, entry, index["depth"] == "metric", framed))
    return Posed(index["depth"], *map(list, zip(*read, strict=True)))


def authors_layout(folder: Path) -> tuple[Literal["wonder3d", "sv3d"], list[Path]] | None:
    """The model whose six files a folder holds under the names of the paper's code, and those files."""
    if (folder / "trust").is_dir():  # Our own folder, which has lost its index, has such names too.
        return None
    for model, names in _AUTHORS:
        if all((folder / name).is_file() for name in names):
            return model, [folder / name for name in names]
    return None


def _unit(framed: FramedScan) -> float:
    return float(np.linalg.norm(framed.axes[0]))


def _quantiles(framed: FramedScan) -> np.ndarray:
    """Tells scans apart, yet survives a change of file format or of the points' order."""
    return np.quantile(framed.source.points, [0.1, 0.3, 0.7, 0.9], axis=0)


def _check_index(index: Any, framed: FramedScan) -> None:
    version = index.get("format_version") if isinstance(index, dict) else None
    if not isinstance(version, int) or version < 1:
        raise InputError(f'needs "format_version": {FORMAT_VERSION}')
    if version > FORMAT_VERSION:
        raise InputError(f"has format version {version}; this release reads {FORMAT_VERSION}, so upgrade it")
    if index.get("depth") not in KINDS:
        raise InputError(f'"depth" must be one of {", ".join(KINDS)}')
    if not (isinstance(index.get("views"), list) and 1 <= len(index["views"]) <= MAX_VIEWS):
        raise InputError(f'"views" must be a list of 1 to {MAX_VIEWS} views')
    if "scan_quantiles" in index:
        stored = _numbers(index, "scan_quantiles", 4, 3)
        if np.abs(stored - _quantiles(framed)).max() > 0.02 * np.linalg.norm(np.ptp(stored, axis=0)):
            raise InputError('was dreamed for another scan (to use it anyway, remove its "scan_quantiles")')


def _numbers(entry: dict[str, Any], key: str, *shape: int) -> np.ndarray:
    try:
        values = np.array(entry[key], np.float64)
    except (KeyError, TypeError, ValueError, OverflowError):
        values = np.array(np.nan)
    if values.shape != shape or not np.isfinite(values).all():
        wanted = "x".join(map(str, shape)) + " numbers" if shape else "a number"
        raise InputError(f'"{key}" must be {wanted}')
    return values


def _positive(entry: dict[str, Any], key: str) -> float:
    if (value := float(_numbers(entry, key))) <= 0:
        raise InputError(f'"{key}" must be above 0')
    return value


def _file(folder: Path, entry: dict[str, Any], key: str) -> Path:
    name = entry.get(key)
    if not isinstance(name, str) or "\0" in name or Path(name).anchor or ".." in Path(name).parts:
        raise InputError(f'"{key}" must name a file inside the folder')
    return folder / name


def _read_view(
    folder: Path, entry: Any, metric: bool, framed: FramedScan
) -> tuple[Camera, np.ndarray, np.ndarray]:
    if not isinstance(entry, dict):
        raise InputError("must be an object with a file and a camera")
    stored, unit = read_values(_file(folder, entry, "file")), _unit(framed)
    mask = read_labels(_file(folder, entry, "mask")) != 0 if "mask" in entry else stored != 0
    trust = read_values(_file(folder, entry, "trust")) if "trust" in entry else np.ones(stored.shape)
    if not stored.shape == mask.shape == trust.shape:
        raise InputError("its depth, mask and trust differ in size")
    mask &= np.isfinite(stored) & ((stored > 0) | (not metric))
    if not ((trust[mask] >= 0) & (trust[mask] <= 1)).all():
        raise InputError("its trust must lie between 0 and 1")
    if mask.all() and not metric:
        raise InputError('relative depth needs a "mask", or a background of 0')
    scale = _positive({"depth_scale": 1} | entry, "depth_scale") / unit if metric else 1
    with np.errstate(over="ignore"):
        image = np.where(mask, stored.astype(np.float64) * scale, np.inf).astype(np.float32)

    camera, rows = _camera(entry, stored.shape)
    camera = camera._replace(position=camera.position - framed.centre)
    camera = camera.moved(np.linalg.inv(framed.axes) * unit, 1 / unit, 0)
    # What was zero when it was written is so again, and the round trip then changes no bit.
    position, axes = (np.where(np.abs(part) < 1e-7, 0, part) for part in camera[:2])
    camera = camera._replace(position=position, axes=axes)
    image, trust = image[rows], trust[rows].astype(np.float32)
    if max(image.shape) <= MAX_SIDE:
        return camera, image, trust
    camera, window = camera.around(np.isfinite(image), MAX_SIDE - 10)
    return camera, image[window], trust[window]


def _camera(entry: dict[str, Any], shape: tuple[int, ...]) -> tuple[Camera, np.ndarray]:
    """A view's camera, and the rows of its image that make the pixels square."""
    position, axes, rows = _numbers(entry, "position", 3), _numbers(entry, "axes", 3, 3), np.arange(shape[0])
    if np.abs(axes @ axes.T - np.eye(3)).max() > 0.01 or np.linalg.det(axes) < 0:
        raise InputError('"axes" must be right-handed unit vectors: right, down and forward')
    if ("intrinsics" in entry) == ("pixel_width" in entry):
        raise InputError('needs either "intrinsics" (pinhole) or "pixel_width" (orthographic)')
    if "pixel_width" in entry:
        principal = _numbers({"principal": (np.array(shape[::-1]) - 1) / 2} | entry, "principal", 2)
        return Camera(position, axes, _positive(entry, "pixel_width"), principal, False), rows
    fx, fy, cx, cy = pinhole(_numbers(entry, "intrinsics", 4))
    if not 0.25 <= fy / fx <= 4:
        raise InputError("its two focal lengths differ by more than four times")
    rows = np.rint(np.arange(0, shape[0] - 0.5, fy / fx)).astype(int)
    return Camera(position, axes, 1 / fx, np.array([cx, cy * (fx / fy)]), True), rows
