"""PCN's layout: SPLIT/partial/TAXONOMY/MODEL/NN.pcd and SPLIT/complete/TAXONOMY/MODEL.pcd."""

import json
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from pcdreamer import io
from pcdreamer.datasets.images import AuthorsViews
from pcdreamer.datasets.items import SPLITS, Y_UP, Dataset, Item, Pair
from pcdreamer.datasets.synsets import category_of
from pcdreamer.io.files import naming, parsing

INDEX_NAMES = ("PCN.json", "ShapeNet.json")


def complete_path(root: Path, split: str, folder: str, name: str) -> Path:
    return root / split / "complete" / folder / f"{name}.pcd"


def scan_path(root: Path, split: str, folder: str, name: str) -> Path:
    """The first of an object's renderings."""
    return root / split / "partial" / folder / name / "00.pcd"


def read_pair(
    root: Path, split: str, folder: str, name: str, camera: list[float] | None, rng: Generator | None
) -> Pair:
    scan = scan_path(root, split, folder, name)
    if rng is not None and (renderings := sorted(scan.parent.glob("[0-9]*.pcd"))):
        scan = renderings[rng.integers(len(renderings))]
    seen, whole = (
        io.read(path).points.astype(np.float32) for path in (scan, complete_path(root, split, folder, name))
    )
    return Pair(seen, whole, None if camera is None else np.array(camera, np.float32), Y_UP)


class Pcn(Dataset):
    """The objects that its JSON index lists. The download has no index; then it is all that are on disk."""

    def __init__(self, path: Path) -> None:
        self.path, self.views = path, AuthorsViews.find(path)
        self.index = next((path / name for name in INDEX_NAMES if (path / name).exists()), None)

    @staticmethod
    def recognises(path: Path) -> bool:
        return any((path / s / "complete").is_dir() and (path / s / "partial").is_dir() for s in SPLITS)

    def _listed(self, split: str) -> list[tuple[str, str, str]]:
        """Each object's folder, category and name."""
        if self.index is None:
            files = sorted(self.path.glob(f"{split}/complete/*/[!.]*.pcd"))
            return [(file.parent.name, category_of(file.parent.name), file.stem) for file in files]
        with naming(self.index):
            text = self.index.read_bytes()
            with parsing(".pcn index"):
                return [
                    (str(taxonomy["taxonomy_id"]), str(taxonomy["taxonomy_name"]), str(name))
                    for taxonomy in json.loads(text)
                    for name in taxonomy.get(split, ())
                ]

    def _items(self, split: str) -> list[Item]:
        return [
            Item(
                name,
                category,
                folder,
                partial(read_pair, self.path, split, folder, name, None),
                partial(self.views.read, folder, name) if self.views else None,
                varies=split == "train",
            )
            for folder, category, name in self._listed(split)
        ]
