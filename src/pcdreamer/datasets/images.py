"""The views that the paper's network reads: our cache's files, and the authors' folders of PFM images."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from pcdreamer.datasets.items import Images
from pcdreamer.errors import InputError
from pcdreamer.io import write_atomically
from pcdreamer.io.depth import read_values
from pcdreamer.io.files import parsing, reading
from pcdreamer.io.views import authors_layout
from pcdreamer.multiview.rigs import AZIMUTHS, ELEVATION

SIDE = 224


def directions(azimuths: ArrayLike, elevation: float = 0) -> np.ndarray:
    """Unit vectors [V, 3] at these degrees from +z towards +x, and up towards +y."""
    turn, rise = np.radians(azimuths), np.radians(np.full(np.shape(azimuths), elevation))
    return np.stack([np.sin(turn) * np.cos(rise), np.sin(rise), np.cos(turn) * np.cos(rise)], 1, dtype="f4")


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
    image = np.nan_to_num(read_values(path).astype(np.float32), posinf=0, neginf=0)
    if image.min() < -0.01 or image.max() > 1.01:
        image = (image - image.min()) / max(np.ptp(image), 1e-30)
    return np.asarray(Image.fromarray(image).resize((SIDE, SIDE), Image.Resampling.BILINEAR)).clip(0, 1)


@dataclass(frozen=True)
class AuthorsViews:
    """Depth images in ROOT/TAXONOMY/MODEL/."""

    roots: tuple[Path, ...]  # Having several is an error only once views are needed.

    @classmethod
    def find(cls, data: Path) -> "AuthorsViews | None":
        """What a dataset's folder holds under `views`, or a name with `imgs` as in the authors' code."""
        roots = tuple(path for path in (data / "views", *sorted(data.glob("*imgs*"))) if path.is_dir())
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
        if (layout := authors_layout(place)) is None:
            raise InputError(f"{place}: has not the six .pfm files of Wonder3D or SV3D")
        model, files = layout
        poses = directions(AZIMUTHS[model], ELEVATION if model == "sv3d" else 0)
        return np.stack([_read_pfm(path) for path in files]), poses
