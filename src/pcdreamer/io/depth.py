"""Depth images, with their masks and camera files."""

import json
import os
import re
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from pcdreamer.depth import DepthFrame, check_pixels, pinhole
from pcdreamer.errors import InputError
from pcdreamer.io.files import AnyPath, naming, reading
from pcdreamer.scan import Scan

DEPTH_SUFFIXES = (".png", ".pfm", ".npy")
_MASK_SUFFIXES = (".png", ".npy")
_DIMMEST_SOFT_MASK = 32  # a mask whose values all lie below this holds label numbers, not brightness


def read_depth(
    path: AnyPath,
    *,
    intrinsics: AnyPath | ArrayLike,
    mask: AnyPath | None = None,
    depth_scale: float | None = None,
) -> dict[int, Scan]:
    """A scan for each label of the mask. A single object, or the whole image, has label 1.

    `intrinsics` are four numbers, the text "fx,fy,cx,cy", or Open3D's or BOP's JSON file. Stored values
    are multiplied by `depth_scale`, which defaults to the scale in that file, or else to 1.
    """
    stored = read_values(path)
    camera: Any = intrinsics
    scale = 1.0
    if isinstance(camera, os.PathLike) or (isinstance(camera, str) and camera.lower().endswith(".json")):
        camera, scale = _read_camera(camera, Path(path), stored.shape)

    with naming(path), np.errstate(over="ignore", invalid="ignore"):
        scale = scale if depth_scale is None else _scale(depth_scale)
        frame = DepthFrame(stored.astype(np.float64) * scale, _parse(camera))
        if not frame.depth.any():
            raise InputError("no pixel has a measured depth")
    if mask is None:
        return {1: frame.scan()}

    labels = read_labels(mask)
    with naming(mask):
        scans = frame.scans(labels)
        if not scans:
            raise InputError("the mask is empty")
    return scans if len(scans) > 1 else {1: scans.popitem()[1]}


def read_values(path: AnyPath) -> np.ndarray:
    """The stored numbers [H, W] of a depth image."""
    with reading(path, DEPTH_SUFFIXES) as (file, suffix):
        stored, palette = _read_image(file, suffix)
        if palette is not None or stored.ndim == 3 or stored.itemsize == 1:
            raise InputError("is an 8-bit or colour picture, not depth (use 16-bit grey PNG, PFM or NPY)")
    return stored


def read_labels(path: AnyPath) -> np.ndarray:
    """A mask image's labels [H, W], with 0 for the background."""
    with reading(path, _MASK_SUFFIXES) as (file, suffix):
        return _labels(*_read_image(file, suffix))


def as_pfm(image: np.ndarray) -> bytes:
    """A PFM file of an image [H, W]. Its rows run upward, and the negative scale means little-endian."""
    return b"Pf\n%d %d\n-1.0\n" % image.shape[::-1] + image[::-1].astype("<f4").tobytes()


def _read_image(file: BinaryIO, suffix: str) -> tuple[np.ndarray, np.ndarray | None]:
    """The [H, W] or [H, W, channels] values and, if these index a palette, their [H, W, 4] colours."""
    try:
        return (_read_npy(file), None) if suffix == ".npy" else _read_picture(file, suffix)
    except InputError:
        raise
    except Exception as error:  # the decoders raise many types on a damaged file
        raise InputError(f"is truncated or not a valid {suffix[1:].upper()} image ({error})") from error


def _read_npy(file: BinaryIO) -> np.ndarray:
    # A memory map never unpickles, and reads nothing but the header until the size is checked.
    array = np.lib.format.open_memmap(file.name, mode="r")
    image = array.squeeze() if array.ndim > 2 else array
    if image.ndim < 2 or image.shape[2:] not in [(), (3,), (4,)] or not image.size:
        raise InputError(f"an array of shape {array.shape} is not an image")
    if image.dtype.kind not in "biuf":
        raise InputError(f"holds {image.dtype}, not real numbers")
    check_pixels(*image.shape[:2])
    return np.array(image)


def _read_picture(file: BinaryIO, suffix: str) -> tuple[np.ndarray, np.ndarray | None]:
    from PIL.PngImagePlugin import PngImageFile
    from PIL.PpmImagePlugin import PpmImageFile

    image = PngImageFile(file) if suffix == ".png" else PpmImageFile(file)
    check_pixels(image.height, image.width)
    return np.asarray(image), np.asarray(image.convert("RGBA")) if image.mode == "P" else None


def _parse(intrinsics: Any) -> ArrayLike:
    try:
        return [float(word) for word in intrinsics.split(",")] if isinstance(intrinsics, str) else intrinsics
    except ValueError as error:
        raise InputError(f"intrinsics must be fx,fy,cx,cy or a .json file, not {intrinsics!r}") from error


def _scale(value: Any) -> float:
    if not (isinstance(value, int | float | np.number) and 0 < value < np.inf):
        raise InputError(f"the depth scale must be a number above 0, not {value!r}")
    return float(value)


def _read_camera(path: AnyPath, image: Path, shape: tuple[int, ...]) -> tuple[ArrayLike, float]:
    """The intrinsics for a depth image, and the factor that its stored values are multiplied by."""
    with reading(path, [".json"]) as (file, _):
        try:
            camera = json.load(file)
        except (ValueError, RecursionError) as error:
            raise InputError(f"is not valid JSON ({error})") from error
        if isinstance(camera, dict) and camera and all(key.isdecimal() for key in camera):
            camera = _entry_for(image, camera)

        match camera:
            case {"intrinsic_matrix": [*values]} if len(values) == 9:
                intrinsics = pinhole([values[row::3] for row in range(3)])
            case {"cam_K": [*values]} if len(values) == 9:
                intrinsics = pinhole([values[:3], values[3:6], values[6:]])
            case {"fx": fx, "fy": fy, "cx": cx, "cy": cy}:
                intrinsics = pinhole([fx, fy, cx, cy])
            case _:
                raise InputError("needs intrinsic_matrix or cam_K with nine numbers, or fx, fy, cx and cy")

        height, width = camera.get("height", shape[0]), camera.get("width", shape[1])
        if (height, width) != shape:
            raise InputError(f"is for {width!r}x{height!r} pixels but {image.name} has {shape[1]}x{shape[0]}")
        scale = _scale(camera.get("depth_scale", 1))
        # Open3D divides by its depth scale, where BOP multiplies.
        return intrinsics, 1 / scale if "intrinsic_matrix" in camera else scale


def _entry_for(image: Path, scene: dict[str, Any]) -> Any:
    """The entry of BOP's scene_camera.json for the last number in the image's name."""
    numbers = re.findall(r"\d+", image.stem)
    for key, camera in scene.items():
        if numbers and key.lstrip("0") == numbers[-1].lstrip("0"):
            return camera
    raise InputError(f"has no entry for {image.name} (entries go by the number in the image's name)")


def _labels(values: np.ndarray, palette: np.ndarray | None) -> np.ndarray:
    """A mask image's [H, W] labels, with 0 for the background."""
    pixels = np.atleast_3d(values if palette is None else palette)
    if pixels.dtype.kind == "f":
        pixels = np.nan_to_num(pixels.astype(np.float64), posinf=0, neginf=0)
        pixels = np.rint(pixels * 255 if np.abs(pixels).max() <= 1 else pixels)
    opaque = None
    if pixels.shape[2] in (2, 4):
        pixels, alpha = pixels[..., :-1], pixels[..., -1]
        if alpha.min() < alpha.max() / 2:
            opaque = alpha >= alpha.max() / 2
            pixels = pixels * opaque[..., None]

    brightness = pixels.max(axis=2)
    labels = brightness if (pixels == pixels[..., :1]).all() else _number_colours(pixels)
    if (hardened := _harden(pixels, labels, opaque)) is not None:
        return hardened
    # An optimiser may reorder a palette, so that index 0 is an object and another is the background.
    if palette is not None and (brightness.all() or not brightness[values == 0].any()):
        labels = values
    return labels if labels.any() or opaque is None else opaque


def _number_colours(pixels: np.ndarray) -> np.ndarray:
    """Labels from 1 in the order of (red, green, blue), with 0 for black."""
    base = int(pixels.max()) + 1
    codes = pixels.astype(np.int64) @ np.array([base * base, base, 1])
    return np.searchsorted(np.union1d(codes, [0]), codes)


def _harden(pixels: np.ndarray, labels: np.ndarray, opaque: np.ndarray | None) -> np.ndarray | None:
    """The one object of a mask with soft edges, or None if the mask's values are true labels.

    The values of a soft edge lie beside brighter ones and are too thin to fill a 3x3 block anywhere.
    """
    brightness = pixels.max(axis=2).astype(np.float64)
    peak = brightness.max()
    marked = labels != 0
    count = len(np.unique(labels[marked]))
    if count < 2 or peak < _DIMMEST_SOFT_MASK:
        return None

    from scipy.ndimage import maximum_filter, minimum_filter

    flat = marked & (minimum_filter(labels, size=3) == maximum_filter(labels, size=3))
    beside_brighter = marked & (maximum_filter(brightness, size=3) > brightness)
    if len(np.setdiff1d(labels[beside_brighter], labels[flat])) < count / 2:
        return None
    if opaque is not None and flat.sum() < opaque.sum() / 2:
        return opaque  # a photograph cut out by its alpha channel
    fills = pixels[flat & (brightness > peak / 4)]
    if len(fills) and np.ptp(fills, axis=0).max() > peak / 4:
        raise InputError("the mask has several labels with soft edges (save it without smoothing)")
    return brightness >= peak / 2
