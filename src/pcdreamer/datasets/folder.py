"""A plain folder of meshes."""

import os
from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from numpy.random import Generator

from pcdreamer.datasets.items import Dataset, Item, Pair
from pcdreamer.datasets.recipes import default_pair, rng_for
from pcdreamer.datasets.synsets import category_of
from pcdreamer.errors import InputError
from pcdreamer.io import MESH_SUFFIXES, read_mesh
from pcdreamer.io.files import naming

MANIFEST = "dataset.json"
NO_CATEGORY = "uncategorised"
_SHAPENET_ENDINGS = (("models", "model_normalized"), ("model",))


class MeshFile(NamedTuple):
    path: Path
    folder: str  # the first subfolder, which is the category
    name: str


def is_made(path: Path) -> bool:
    """Other tools have files of the manifest's name too."""
    with naming(path / MANIFEST):
        if not (path / MANIFEST).is_file():
            return False
        with (path / MANIFEST).open("rb") as file:
            return b'"format_version"' in file.read(100)


def files_under(root: Path, suffixes: Collection[str]) -> Iterator[Path]:
    """Files in a fixed order, also through links. Hidden files and datasets made within are left out."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}") from error

    seen = {root.resolve()}
    for parent, folders, files in os.walk(root, onerror=refuse, followlinks=True):
        places = {Path(parent, f).resolve(): f for f in sorted(folders, reverse=True) if f[0] != "."}
        folders[:] = sorted(
            folder for place, folder in places.items() if not (place in seen or is_made(place))
        )
        seen.update(places)
        for file in sorted(files):
            if file[0] != "." and Path(file).suffix.lower() in suffixes:
                yield Path(parent, file)


def find_meshes(root: Path) -> list[MeshFile]:
    """One file for each object. Files that differ only in their suffix are exports of one object."""
    objects: dict[Path, Path] = {}
    for path in files_under(root, MESH_SUFFIXES):
        objects.setdefault(path.relative_to(root).with_suffix(""), path)
    if not objects:
        raise InputError(f"{root}: holds no mesh ({', '.join(MESH_SUFFIXES)}), and is no dataset")
    found = []
    for stem, path in objects.items():
        parts = stem.parts
        for ending in _SHAPENET_ENDINGS:
            if len(parts) > len(ending) and parts[-len(ending) :] == ending:
                parts = parts[: -len(ending)]
        folder, *rest = parts if len(parts) > 1 else (NO_CATEGORY, *parts)
        found.append(MeshFile(path, folder, "-".join(rest)))
    # Names must differ even on a file system that ignores case.
    uses = Counter(f"{file.folder}/{file.name}".casefold() for file in found)
    return [
        file
        if uses[f"{file.folder}/{file.name}".casefold()] == 1
        else file._replace(name=f"{file.name}-{rng_for(stem.as_posix()).bytes(4).hex()}")
        for stem, file in zip(objects, found, strict=True)
    ]


def _simulate(file: MeshFile, rng: Generator | None) -> Pair:
    mesh = read_mesh(file.path)
    with naming(file.path):
        return default_pair(mesh, rng or rng_for(file.folder, file.name))


def simulated(file: MeshFile) -> Item:
    """A training item whose scans are made from its mesh as they are needed."""
    return Item(file.name, category_of(file.folder), file.folder, partial(_simulate, file), varies=True)


class MeshFolder(Dataset):
    """All of it is the train split."""

    def __init__(self, path: Path) -> None:
        self.path, self.files = path, find_meshes(path)

    def _items(self, split: str) -> list[Item]:
        return [simulated(file) for file in self.files if split == "train"]

    def _meshes(self, split: str) -> list[tuple[Path, str]]:
        return [(file.path, category_of(file.folder)) for file in self.files if split == "train"]
