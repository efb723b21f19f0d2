"""Making a dataset, or bringing one up to date."""

import json
import sys
import time
from collections import defaultdict
from dataclasses import asdict
from functools import partial
from pathlib import Path

from tqdm import tqdm

from pcdreamer.datasets.caching import AZIMUTHS, Cache, ViewTask
from pcdreamer.datasets.folder import find_meshes, is_made
from pcdreamer.datasets.items import SPLITS
from pcdreamer.datasets.made import Made, Manifest, Record, Settings, ViewSettings, open_benchmark, views_path
from pcdreamer.datasets.objects import Task, prepare, read_upright
from pcdreamer.datasets.pcn import INDEX_NAMES
from pcdreamer.datasets.synsets import category_of
from pcdreamer.datasets.workers import each
from pcdreamer.errors import InputError
from pcdreamer.io import write_atomically
from pcdreamer.io.files import naming
from pcdreamer.model import pick_device

SAVE_EVERY = 10  # seconds
VIEW_SIZES = range(16, 1025)


def build(
    source: Path,
    root: Path,
    settings: Settings,
    views: ViewSettings | Path | None = None,
    *,
    workers: int = 1,
    device: str = "auto",
) -> Made:
    """Make `root` from a folder of meshes, or from PCN or ShapeNet-55, whose clouds stay where they are.

    `views` says which to cache, or is a folder of the authors' views. Work that is done is not done again.
    """
    wanted = _planned(source, settings, views)
    manifest = _resumed(root, wanted)
    tasks = [] if manifest.benchmark else _tasks(source, manifest)
    cache = manifest.views and Cache(manifest.views, Made(root, manifest).radius, device)
    if cache:
        cache.completer()  # A missing model is refused before anything is written.
    manifest.finished = False
    manifest.save(root)
    if tasks:
        _prepare_all(source, root, manifest, tasks, workers)
    dataset = Made(root, manifest)
    if cache:
        prior = cache.settings.prior
        alone = prior != "true" and (prior != "builtin" or pick_device(device).type != "cpu")
        for cause in filter(
            None, each(cache, _lacking_views(source, dataset), 1 if alone else workers, "scan")
        ):
            tqdm.write(f"blank views for {cause}", file=sys.stderr)
    if settings.recipe == "paper":
        _write_index(root, manifest.objects)
    manifest.finished = True
    manifest.save(root)
    return dataset


def _planned(source: Path, settings: Settings, views: ViewSettings | Path | None) -> Manifest:
    """An empty manifest for what was asked, if that makes sense."""
    with naming(source):
        if not source.is_dir():
            raise InputError("no such folder")
    if is_made(source):
        raise InputError(f"{source}: is a dataset already; give the folder that it was made from")
    if not (settings.val >= 0 and settings.test >= 0 and settings.val + settings.test <= 1):
        raise InputError("--val and --test are shares from 0 to 1, and together at most 1")
    manifest = Manifest(settings)
    if isinstance(views, ViewSettings):
        if not (1 <= views.count <= len(AZIMUTHS) and views.size in VIEW_SIZES):
            raise InputError(
                f"there can be 1 to {len(AZIMUTHS)} views, of {VIEW_SIZES[0]} to {VIEW_SIZES[-1]} pixels"
            )
        manifest.views = views
    elif views is not None:
        if not views.is_dir():
            raise InputError(f"{views}: is no folder of views, nor builtin, wonder3d, sv3d or true")
        manifest.authors_views = str(views.resolve())
    if open_benchmark(source) is not None:
        manifest.benchmark = str(source.absolute())
        if views is None or settings != Settings(seed=settings.seed):
            raise InputError(f"{source}: is ready for `train` as it is; only --views can be added to it")
        if manifest.views and manifest.views.prior == "true":
            raise InputError(f"{source}: has no meshes, which true views are drawn from")
    return manifest


def _resumed(root: Path, wanted: Manifest) -> Manifest:
    """What `root` holds so far, if it was begun in the same way."""
    if not is_made(root):
        with naming(root):
            if root.exists() and any(not path.name.startswith(".") for path in root.iterdir()):
                raise InputError("holds other files; choose a new or empty folder")
        return wanted
    found = Manifest.load(root)
    pairs: list[tuple[dict, dict]] = [(asdict(found.settings), asdict(wanted.settings))]
    pairs.append(({"source": found.benchmark or "meshes"}, {"source": wanted.benchmark or "meshes"}))
    if found.views is not None and next(root.glob("*/views/*/*.npz"), None):
        asked = asdict(wanted.views) if wanted.views else {"prior": None}
        pairs.append(
            (
                {f"views' {k}": v for k, v in asdict(found.views).items()},
                {f"views' {k}": v for k, v in asked.items()},
            )
        )
    for old, new in pairs:
        for key, value in old.items():
            if new[key] != value:
                raise InputError(
                    f"{root}: was made with the {key} {value}, not {new[key]}; "
                    "give the same options, or choose another folder"
                )
    found.views, found.authors_views = wanted.views, wanted.authors_views
    return found


def _tasks(source: Path, manifest: Manifest) -> list[Task]:
    files, splits = find_meshes(source), {}
    if (like := manifest.settings.split_like) is not None:
        if (benchmark := open_benchmark(Path(like))) is None:
            raise InputError(f"{like}: is not laid out as PCN or ShapeNet-55")
        splits = {(item.folder, item.model): split for split in SPLITS for item in benchmark.items(split)}
        files = [file for file in files if (file.folder, file.name) in splits]
        if not files:
            raise InputError(f"{source}: has none of the objects of {like}, as TAXONOMY/MODEL")
        if len(files) < len(splits):
            print(f"{source} lacks {len(splits) - len(files):,} of the objects of {like}", file=sys.stderr)
    known = {(record.folder, record.name): record for record in manifest.absent + manifest.objects}
    tasks = [
        Task(f, f.path.relative_to(source).as_posix(), splits.get(f[1:]), known.get(f[1:])) for f in files
    ]
    if manifest.objects and not any(task.before for task in tasks):
        raise InputError(f"{source}: has none of the meshes that the output was made from; choose another")
    return tasks


def _prepare_all(source: Path, root: Path, manifest: Manifest, tasks: list[Task], workers: int) -> None:
    earlier = {(record.folder, record.name): record for record in manifest.absent + manifest.objects}
    manifest.objects, manifest.skipped, saved = [], [], time.monotonic()

    def save() -> None:
        manifest.absent = list(earlier.values())
        manifest.save(root)

    job = partial(prepare, root, manifest.settings, manifest.views is not None)
    try:
        for result in each(job, tasks, workers, "mesh"):
            if isinstance(result, str):
                manifest.skipped.append(result)
                tqdm.write(f"skipped {result}", file=sys.stderr)
            else:
                manifest.objects.append(result)
                earlier.pop((result.folder, result.name), None)
            if time.monotonic() > saved + SAVE_EVERY:
                save()
                saved = time.monotonic()
    finally:
        save()
    if not manifest.objects:
        raise InputError(f"{source}: none of its meshes can be used")


def _lacking_views(source: Path, dataset: Made) -> list[ViewTask]:
    manifest, tasks = dataset.manifest, []
    true = manifest.objects if manifest.views and manifest.views.prior == "true" else []
    meshes = {
        (r.folder, r.name): partial(read_upright, source / r.source, manifest.settings.up) for r in true
    }
    for split in SPLITS:
        for item in dataset.scans(split):
            if not (path := views_path(dataset.path, split, item.folder, item.name)).exists():
                tasks.append(ViewTask(item, path, meshes.get((item.folder, item.name))))
    return tasks


def _write_index(root: Path, records: list[Record]) -> None:
    """The list by which other programs read PCN's layout."""
    names: dict[str, dict[str, list[str]]] = defaultdict(lambda: {split: [] for split in SPLITS})
    for record in records:
        names[record.folder][record.split].append(record.name)
    index = [{"taxonomy_id": f, "taxonomy_name": category_of(f), **lists} for f, lists in names.items()]
    write_atomically(root / INDEX_NAMES[0], json.dumps(index, indent=1).encode() + b"\n")
