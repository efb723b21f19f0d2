"""Scans with their whole objects, for training and scoring. docs/datasets.md gives the layouts."""

from os import PathLike
from pathlib import Path

from pcdreamer.datasets.folder import MeshFolder, is_made
from pcdreamer.datasets.items import SPLITS, Dataset, Item, Pair
from pcdreamer.datasets.made import Made, Manifest, open_benchmark
from pcdreamer.errors import InputError
from pcdreamer.io.files import naming

__all__ = ["SPLITS", "Dataset", "Item", "Pair", "open_dataset"]


def open_dataset(path: str | PathLike[str]) -> Dataset:
    """A folder that `pcdreamer dataset` made, PCN, ShapeNet-55, or a plain folder of meshes."""
    path = Path(path)
    with naming(path):
        if not path.is_dir():
            raise InputError("no such folder")
    if not is_made(path):
        return open_benchmark(path) or MeshFolder(path)
    manifest = Manifest.load(path)
    if not manifest.finished:
        raise InputError(f"{path}: is unfinished; run the `pcdreamer dataset` command that began it again")
    return Made(path, manifest)
