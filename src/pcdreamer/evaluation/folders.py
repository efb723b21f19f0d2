"""A folder of results against a folder of truths."""

import json
import math
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pcdreamer import io
from pcdreamer.datasets.folder import NO_CATEGORY, files_under
from pcdreamer.datasets.synsets import category_of
from pcdreamer.errors import InputError
from pcdreamer.evaluation.report import is_report
from pcdreamer.evaluation.scoring import POINTS, Scale, Score, box_diagonal, compare
from pcdreamer.io.files import naming, parsing
from pcdreamer.io.meshes import read_surface

INDEX = "cases.json"


class Case(NamedTuple):
    name: str
    category: str
    diagonal: float | None
    result: Path
    truth: Path


class _Clouds:
    """A folder's files, by their paths within it, without suffixes."""

    def __init__(self, root: Path) -> None:
        self.root, self.files = root, defaultdict(list)
        for path in files_under(root, io.SCAN_SUFFIXES):
            if not is_report(path):
                self.files[path.relative_to(root).with_suffix("").as_posix()].append(path)

    def only(self, name: str) -> Path:
        first, *others = self.files[name]
        if others:
            raise InputError(f"{first} and {others[0].name} could both be the case {name}; remove one")
        return first

    def require(self, names: list[str], what: str) -> None:
        if missing := [name for name in names if name not in self.files]:
            more = f" and {len(missing) - 3:,} more" if len(missing) > 3 else ""
            raise InputError(f"{self.root}: has no {what} for {', '.join(missing[:3])}{more}")


def _index(path: Path) -> dict[str, tuple[str | None, float | None]]:
    """Each listed case's category and diagonal."""
    with naming(path):
        text, listed = path.read_bytes(), {}
        with parsing(".list of cases"):
            for name, facts in json.loads(text).items():
                category, diagonal = facts.get("category"), facts.get("diagonal")
                if diagonal is not None and not 0 < diagonal < math.inf:
                    raise InputError(f"the diagonal of {name} must be above 0")
                listed[name] = None if category is None else str(category), diagonal
    return listed


def find_cases(results: Path, truths: Path) -> list[Case]:
    """Every truth with its result: two files, or files of one name in two folders."""
    with naming(results):
        if results.is_file() and truths.is_file():
            return [Case(truths.stem, NO_CATEGORY, None, results, truths)]
    found, wanted = _Clouds(results), _Clouds(truths)
    listed = (
        _index(truths / INDEX) if (truths / INDEX).exists() else dict.fromkeys(wanted.files, (None, None))
    )
    if not listed:
        raise InputError(f"{truths}: holds no truths ({', '.join(io.SCAN_SUFFIXES)})")
    wanted.require(list(listed), "truth")
    # `complete` writes its results side by side, whatever subfolders the scans were in.
    names = [name.rpartition("/")[2] for name in listed]
    if len(set(names)) < len(names) or any("/" in name and name in found.files for name in listed):
        names = list(listed)
    found.require(names, "result")
    cases = []
    for (name, (category, diagonal)), result in zip(listed.items(), names, strict=True):
        category = category or (category_of(name.partition("/")[0]) if "/" in name else NO_CATEGORY)
        cases.append(Case(name, category, diagonal, found.only(result), wanted.only(name)))
    return cases


def _points(path: Path, seed: int) -> np.ndarray:
    """A cloud as it is. A mesh's vertices are no sample of its surface, so that is drawn."""
    mesh = read_surface(path)
    return io.read(path).points if mesh is None else mesh.sample(POINTS, np.random.default_rng(seed))[0]


def score_files(scale: Scale, with_emd: bool, case: Case) -> Score:
    result, truth = _points(case.result, 1), _points(case.truth, 0)
    with naming(case.truth):
        unit = 1.0 if scale == "stored" else box_diagonal(truth) if scale == "box" else case.diagonal
        if unit is None:
            raise InputError(f"no {INDEX} gives its diagonal; choose another --scale")
    return Score(
        case.name, case.category, "", unit, len(result), len(truth), compare(result, truth, unit, with_emd)
    )
