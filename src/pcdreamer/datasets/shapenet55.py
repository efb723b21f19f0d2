"""ShapeNet-55 and -34: whole clouds in shapenet_pc/TAXONOMY-MODEL.npy, cropped as PoinTr's protocol says."""

from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from numpy.random import Generator

from pcdreamer import io
from pcdreamer.datasets.images import AuthorsViews
from pcdreamer.datasets.items import Y_UP, Dataset, Item, Pair
from pcdreamer.datasets.recipes import PAPER_POINTS
from pcdreamer.datasets.synsets import category_of
from pcdreamer.errors import InputError
from pcdreamer.io.files import naming
from pcdreamer.kernels import kernel

CLOUDS = "shapenet_pc"
LEVELS = {"easy": 0.25, "median": 0.5, "hard": 0.75}  # the share that is cropped away
CORNERS = list(product((1, -1), repeat=3))  # The protocol leaves them √3 from the origin.
CROPS = list(product(LEVELS, range(len(CORNERS))))


@kernel(fastmath=True)
def farthest_points(points: np.ndarray, count: int) -> np.ndarray:
    """Indices [count] of points [N, 3] float32: the first, and then always the farthest from those taken."""
    x, y, z = points[:, 0].copy(), points[:, 1].copy(), points[:, 2].copy()
    taken, gaps = np.zeros(count, np.int64), np.full(len(x), 1e30, np.float32)
    ranks = gaps.view(np.int32)  # They order as the floats do, and their maximum is a vector operation.
    for place in range(1, count):
        u, v, w = points[taken[place - 1]]
        for i in range(len(x)):
            gaps[i] = min(gaps[i], (x[i] - u) ** 2 + (y[i] - v) ** 2 + (z[i] - w) ** 2)
        widest = np.int32(0)
        for i in range(len(x)):
            widest = max(widest, ranks[i])
        while ranks[taken[place]] != widest:
            taken[place] += 1
    return taken


def _crop(clouds: Path, file: str, level: str, corner: int, rng: Generator | None) -> Pair:
    whole = io.read(clouds / file).points
    whole = whole - whole.mean(0)
    if not whole.any():
        raise InputError(f"{clouds / file}: all its points are the same")
    whole = (whole / np.linalg.norm(whole, axis=1).max()).astype(np.float32)
    centre, share = np.array(CORNERS[corner], float), LEVELS[level]
    if rng is not None:
        centre, share = rng.normal(size=3), rng.uniform(LEVELS["easy"], LEVELS["hard"])
        centre /= np.linalg.norm(centre)
    left = whole[np.argsort(np.linalg.norm(whole - centre, axis=1))[int(len(whole) * share) :]]
    return Pair(left[farthest_points(left, min(PAPER_POINTS, len(left)))], whole, None, Y_UP)


class ShapeNet55(Dataset):
    """`path` holds the clouds' folder, the lists, or both."""

    radius = 1.0

    def __init__(self, path: Path) -> None:
        self.path = path
        self.clouds = (path if (path / CLOUDS).is_dir() else path.absolute().parent) / CLOUDS
        self.views = AuthorsViews.find(self.clouds.parent)
        self.lists = next((f for f in (path, path / "ShapeNet-55") if _has_lists(f)), path)
        if not _has_lists(self.lists):
            raise InputError(f"{path}: has {CLOUDS}, but no train.txt or test.txt, here or in ShapeNet-55")

    @staticmethod
    def recognises(path: Path) -> bool:
        return (path / CLOUDS).is_dir() or (_has_lists(path) and (path.absolute().parent / CLOUDS).is_dir())

    def _listed(self, split: str) -> list[tuple[str, str]]:
        path = self.lists / f"{split}.txt"
        if not path.exists():
            return self._listed("test") if split == "val" else []  # The benchmark validates on its test set.
        with naming(path):
            files = path.read_text("utf-8-sig", errors="replace").split()
        return [file.removesuffix(".npy").partition("-")[::2] for file in files]

    def _items(self, split: str) -> list[Item]:
        items = []
        for number, (folder, model) in enumerate(self._listed(split)):
            file = f"{folder}-{model}.npy"
            images = partial(self.views.read, folder, model) if self.views else None
            # Stepping by 7 goes through all 24 crops, and mixes the levels from the start.
            for level, corner in CROPS if split == "test" else [CROPS[7 * number % len(CROPS)]]:
                name = model if split == "train" else f"{model}-{level}-{corner}"
                pairs = partial(_crop, self.clouds, file, level, corner)
                items.append(Item(name, category_of(folder), folder, pairs, images, split == "train", level))
        return items


def _has_lists(folder: Path) -> bool:
    return (folder / "train.txt").exists() or (folder / "test.txt").exists()
