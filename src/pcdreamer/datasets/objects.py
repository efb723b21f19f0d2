"""Turning one mesh file into its files in a dataset."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pcdreamer import io
from pcdreamer.datasets.folder import MeshFile
from pcdreamer.datasets.items import SPLITS
from pcdreamer.datasets.made import Record, Settings, mesh_path, views_path
from pcdreamer.datasets.pcn import complete_path, scan_path
from pcdreamer.datasets.recipes import RECIPES, rng_for
from pcdreamer.errors import InputError
from pcdreamer.io import solids
from pcdreamer.io.files import naming
from pcdreamer.mesh import Mesh

# Rotations, one axis a row, that turn each axis upward.
_UPRIGHT = {
    "x": ((0, -1, 0), (1, 0, 0), (0, 0, 1)),
    "y": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "z": ((1, 0, 0), (0, 0, 1), (0, -1, 0)),
}


class Task(NamedTuple):
    file: MeshFile
    source: str  # its path within the folder of meshes
    split: str | None  # where a benchmark decides it
    before: Record | None  # what an earlier run made of it


def read_upright(path: Path, up: str) -> Mesh:
    """A mesh with its axis `up`, such as "z" or "-y", turned to +y."""
    mesh = io.read_mesh(path)
    turn = np.array(_UPRIGHT[up[-1]], np.float32)
    if up[0] == "-":
        turn[1:] *= -1
    return Mesh(mesh.vertices @ turn.T, mesh.faces)


def split_of(mesh: Mesh, settings: Settings) -> str:
    """Drawn from the shape's proportions, so that copies share a split whatever their names and sizes."""
    measures = [*np.sort(np.ptp(mesh.vertices, axis=0)), np.log(mesh.facets()[1].sum(dtype=float) + 1e-30)]
    draw = rng_for(settings.seed, *(round(200 * float(measure) + 0.123) for measure in measures)).random()
    return "test" if draw < settings.test else "val" if draw < settings.test + settings.val else "train"


def _files(root: Path, record: Record, settings: Settings) -> list[Path]:
    place = (root, record.split, record.folder, record.name)
    clouds = [] if record.camera is None else [scan_path(*place), complete_path(*place)]
    return clouds + [mesh_path(root, record)] * (settings.recipe == "default")


def prepare(root: Path, settings: Settings, with_views: bool, task: Task) -> Record | str:
    """Write an object's files, unless they are there. Gives its record, or the cause for skipping it."""
    file, before = task.file, task.before

    def needs_scan(split: str) -> bool:
        return split != "train" or with_views or settings.recipe != "default"

    try:
        with naming(file.path), file.path.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()[:16]
        if before is not None and before.digest == digest and task.split in (None, before.split):
            enough = before.camera is not None or not needs_scan(before.split)
            if enough and all(path.exists() for path in _files(root, before, settings)):
                return replace(before, source=task.source)
        mesh = read_upright(file.path, settings.up)
        split = task.split or split_of(mesh, settings)
        with naming(file.path):  # Every mesh is scanned, so that one that cannot be is skipped in any split.
            pair = RECIPES[settings.recipe](mesh, rng_for(settings.seed, digest))
    except InputError as error:
        return str(error)

    camera = np.asarray(pair.camera).tolist() if needs_scan(split) else None
    record = Record(file.folder, file.name, split, camera, task.source, digest)
    for other in SPLITS:  # What an earlier form of the mesh left.
        with naming(root):
            stale = _files(root, replace(record, split=other, camera=[]), settings)
            for path in [*stale, views_path(root, other, file.folder, file.name)]:
                path.unlink(missing_ok=True)
    if camera is not None:
        io.write(scan_path(root, split, file.folder, file.name), pair.partial)
        io.write(complete_path(root, split, file.folder, file.name), pair.complete)
    if settings.recipe == "default":
        solids.write(mesh_path(root, record), mesh.vertices.astype(np.float64), mesh.faces)
    return record
