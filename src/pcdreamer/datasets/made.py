"""A folder that `pcdreamer dataset` made, and the manifest that describes it."""

import json
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path

from pcdreamer.datasets.folder import MANIFEST, MeshFile, simulated
from pcdreamer.datasets.images import AuthorsViews, read_cached
from pcdreamer.datasets.items import Dataset, Item
from pcdreamer.datasets.pcn import Pcn, read_pair
from pcdreamer.datasets.shapenet55 import ShapeNet55
from pcdreamer.datasets.synsets import category_of
from pcdreamer.errors import InputError
from pcdreamer.io import write_atomically
from pcdreamer.io.files import naming, parsing

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Settings:
    """What decides each object's files."""

    recipe: str = "default"
    up: str = "y"
    val: float = 0.1
    test: float = 0.1
    seed: int = 0
    split_like: str | None = None  # a benchmark whose objects and splits are taken over


@dataclass(frozen=True)
class ViewSettings:
    prior: str
    count: int = 6
    size: int = 224
    seed: int = 0
    model: str | None = None
    prompt: str | None = None
    steps: int | None = None
    sources: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Record:
    folder: str
    name: str
    split: str
    camera: list[float] | None  # None where only the mesh is kept
    source: str  # the mesh's path within its folder
    digest: str  # of that file's bytes


@dataclass
class Manifest:
    settings: Settings
    benchmark: str | None = None  # where the clouds lie, if they are PCN's or ShapeNet-55's
    views: ViewSettings | None = None
    authors_views: str | None = None
    finished: bool = False
    objects: list[Record] = field(default_factory=list)
    absent: list[Record] = field(default_factory=list)  # Their meshes are gone; their files are kept.
    skipped: list[str] = field(default_factory=list)  # the causes

    def save(self, root: Path) -> None:
        described = {"format_version": FORMAT_VERSION} | vars(self)
        write_atomically(root / MANIFEST, json.dumps(described, default=asdict).encode() + b"\n")

    @classmethod
    def load(cls, root: Path) -> "Manifest":
        with naming(root / MANIFEST):
            text = (root / MANIFEST).read_bytes()
            with parsing(".dataset"):
                described = json.loads(text)
                if (version := described.pop("format_version")) != FORMAT_VERSION:
                    raise InputError(
                        f"its format version is {version}, and this release reads {FORMAT_VERSION}"
                    )
                described["settings"] = Settings(**described["settings"])
                described["views"] = described["views"] and ViewSettings(**described["views"])
                for key in ("objects", "absent"):
                    described[key] = [Record(**record) for record in described[key]]
                return cls(**described)


def open_benchmark(path: Path) -> Dataset | None:
    """PCN or ShapeNet-55, if the folder is laid out as one of them."""
    if Pcn.recognises(path):
        return Pcn(path)
    return ShapeNet55(path) if ShapeNet55.recognises(path) else None


def mesh_path(root: Path, record: Record) -> Path:
    return root / record.split / "meshes" / record.folder / f"{record.name}.ply"


def views_path(root: Path, split: str, folder: str, name: str) -> Path:
    return root / split / "views" / folder / f"{name}.npz"


class Made(Dataset):
    def __init__(self, path: Path, manifest: Manifest) -> None:
        self.path, self.manifest, self.benchmark = path, manifest, None
        if manifest.benchmark is not None:
            self.benchmark = open_benchmark(Path(manifest.benchmark))
            if self.benchmark is None:
                raise InputError(f"{path}: its clouds are no longer in {manifest.benchmark}")
            self.radius = self.benchmark.radius

    def _item(self, record: Record) -> Item:
        if record.camera is None:
            return simulated(MeshFile(mesh_path(self.path, record), record.folder, record.name))
        pairs = partial(read_pair, self.path, record.split, record.folder, record.name, record.camera)
        return Item(record.name, category_of(record.folder), record.folder, pairs)

    def scans(self, split: str) -> list[Item]:
        """The items without cached views."""
        if self.benchmark is not None:
            return list(self.benchmark.items(split))
        return [self._item(record) for record in self.manifest.objects if record.split == split]

    def _items(self, split: str) -> list[Item]:
        if self.manifest.authors_views is not None:
            read = AuthorsViews((Path(self.manifest.authors_views),)).read
            return [
                replace(item, images=partial(read, item.folder, item.model)) for item in self.scans(split)
            ]
        if self.manifest.views is None:
            return self.scans(split)
        # Views were dreamed from one scan. Beside any other, they would show what that scan could not.
        return [
            replace(
                item,
                images=partial(read_cached, views_path(self.path, split, item.folder, item.name)),
                varies=False,
            )
            for item in self.scans(split)
        ]

    def _meshes(self, split: str) -> list[tuple[Path, str]]:
        kept = self.manifest.objects if self.manifest.settings.recipe == "default" else []
        return [(mesh_path(self.path, r), category_of(r.folder)) for r in kept if r.split == split]
