"""The views that the paper's network reads: our cache's files, and the authors' folders of PFM images."""

import io
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from pcdreamer.datasets.items import Images
from pcdreamer.errors import InputError
from pcdreamer.io import write_atomically
from pcdreamer.io.files import parsing, reading

SIDE = 224
_WONDER3D = {"front": 0, "front_right": 45, "right": 90, "back": 180, "left": 270, "front_left": 315}
# Each layout's files with their azimuths, and its elevation.
_LAYOUTS: tuple[tuple[dict[str, float], float], ...] = (
    ({f"depth_000_{name}.pfm": azimuth for name, azimuth in _WONDER3D.items()}, 0),
    ({f"{frame:02d}.pfm": (frame + 1) * 360 / 21 for frame in (0, 2, 5, 11, 16, 19)}, 5),
    ({f"{number:02d}.pfm": azimuth for number, azimuth in enumerate(_WONDER3D.values())}, 0),
)


def directions(azimuths: list[float], elevation: float = 0) -> np.ndarray:
    """Unit vectors [V, 3] at these degrees from +z towards +x, and up towards +y."""
    turn, rise = np.radians(azimuths), np.radians(np.full(len(azimuths), elevation))
    return np.stack([np.sin(turn) * np.cos(rise), np.sin(rise), np.cos(turn) * np.cos(rise)], 1, dtype="f4")


def resized(image: np.ndarray, side: int) -> np.ndarray:
    """An image [H, W] as float32 [side, side]."""
    return np.asarray(
        Image.fromarray(image.astype(np.float32)).resize((side, side), Image.Resampling.BILINEAR)
    )


def write_cached(path: Path, depth: np.ndarray, colour: np.ndarray, poses: np.ndarray) -> None:
    """Save depth [V, S, S] and colour [V, S, S, 3], both in [0, 1], with their poses [V, 3]."""
    out = io.BytesIO()
    np.savez_compressed(
        out,
        depth=np.rint(depth * 65535).astype(np.uint16),
        colour=np.rint(colour * 255).astype(np.uint8),
        poses=poses.astype(np.float32),
    )
    write_atomically(path, out.getvalue())


def read_cached(path: Path, colour: bool) -> Images:
    with reading(path, [".npz"]) as (file, suffix), parsing(suffix), np.load(file) as arrays:
        images = arrays["colour" if colour else "depth"]
        return images / np.float32(np.iinfo(images.dtype).max), arrays["poses"]


def _read_pfm(path: Path) -> np.ndarray:
    """A depth image [SIDE, SIDE] in [0, 1]. One that is outside that range is stretched to it."""
    with reading(path, [".pfm"]) as (file, suffix), parsing(suffix):
        data = file.read()
        if not (header := re.match(rb"P([fF])\s+(\d+)\s+(\d+)\s+(\S+)\r?\s", data)):
            raise ValueError("it has no header")
        kind, width, height, scale = header.groups()
        values = np.frombuffer(data, "<f4" if float(scale) < 0 else ">f4", offset=header.end())
        image = values.reshape(int(height), int(width), 3 if kind == b"F" else 1)[::-1, :, 0]
        image = np.nan_to_num(image, posinf=0, neginf=0)
        if image.min() < -0.01 or image.max() > 1.01:
            image = (image - image.min()) / max(np.ptp(image), 1e-30)
        return resized(image, SIDE).clip(0, 1)


@dataclass(frozen=True)
class AuthorsViews:
    """Depth images in ROOT/TAXONOMY/MODEL/."""

    roots: tuple[Path, ...]  # Having several is an error only once views are needed.

    @classmethod
    def find(cls, data: Path, given: Path | None) -> "AuthorsViews | None":
        """The given folder, or else what a dataset's folder holds under `views` or a name with `imgs`."""
        found = [given] if given else [*data.glob("views"), *sorted(data.glob("*imgs*"))]
        roots = tuple(path for path in found if given or path.is_dir())
        return cls(roots) if roots else None

    def read(self, folder: str, name: str, colour: bool) -> Images:
        if len(self.roots) > 1:
            raise InputError(
                f"{self.roots[0].parent}: has several folders of views "
                f"({', '.join(root.name for root in self.roots)}); choose with `pcdreamer dataset --views`"
            )
        place = self.roots[0] / folder / name
        if colour:
            raise InputError(f"{place}: PFM views hold depth, and no colour")
        for files, elevation in _LAYOUTS:
            if all((place / file).exists() for file in files):
                images = np.stack([_read_pfm(place / file) for file in files])
                return images, directions(list(files.values()), elevation)
        raise InputError(f"{place}: has no full set of six PFM views, such as depth_000_front.pfm or 00.pfm")
