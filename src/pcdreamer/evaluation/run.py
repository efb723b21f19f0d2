"""The two kinds of evaluation."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np

from pcdreamer.datasets import open_dataset
from pcdreamer.datasets.folder import MeshFolder
from pcdreamer.datasets.made import Made
from pcdreamer.datasets.workers import each
from pcdreamer.dream import Prior
from pcdreamer.errors import InputError
from pcdreamer.evaluation.folders import find_cases, score_files
from pcdreamer.evaluation.models import Paper, Pipeline, Unchanged, score_item
from pcdreamer.evaluation.report import Report
from pcdreamer.evaluation.scoring import Scale
from pcdreamer.model import pick_device
from pcdreamer.paper import is_paper

Case = TypeVar("Case")


def _some(cases: Sequence[Case], limit: int | None) -> tuple[Sequence[Case], str]:
    """Always the same cases, from all over the list, and the words for them."""
    if limit is None or limit >= len(cases):
        return cases, ""
    chosen = np.sort(np.random.default_rng(0).permutation(len(cases))[:limit])
    return [cases[index] for index in chosen], f" ({limit:,} of {len(cases):,} cases)"


def evaluate_folders(
    results: Path,
    truths: Path,
    *,
    scale: Scale | None = None,
    emd: bool = False,
    limit: int | None = None,
    workers: int = 1,
) -> Report:
    """Score files. By default each is scaled by its diagonal in cases.json, or else by its truth's box."""
    cases, share = _some(find_cases(results, truths), limit)
    scale = scale or ("cases" if any(case.diagonal for case in cases) else "box")
    scores = list(each(partial(score_files, scale, emd), cases, workers, "case"))
    return Report(f"{results} against {truths}{share}.", scale, scores)


def evaluate_dataset(
    data: Path,
    *,
    model: Path | None = None,
    scans: bool = False,
    split: str = "test",
    level: str | None = None,
    prior: Literal["builtin", "none"] | Prior = "builtin",
    hints: bool = True,
    seed: int = 0,
    device: str = "auto",
    scale: Scale | None = None,
    emd: bool = False,
    limit: int | None = None,
    workers: int = 1,
) -> Report:
    """Score a model, or with `scans` the scans unchanged. By default objects keep the set's own scale."""
    if scale == "cases":
        raise InputError(f"{data}: a dataset has no cases.json; choose the scale stored or box")
    dataset = open_dataset(data)
    items = [item for item in dataset.items(split) if level in (None, item.level)]
    if not items and isinstance(dataset, MeshFolder):
        raise InputError(f"{data}: has no {split} split; run `pcdreamer dataset` on it, or give TRUTHS too")
    if not items:
        raise InputError(f"{data}: has no {f'{level} ' if level else ''}cases in its {split} split")
    chosen, share = _some(items, limit)

    method: Unchanged | Pipeline | Paper
    if scans:
        if model is not None or prior != "builtin":
            raise InputError("--scans scores the scans unchanged, so it takes no model or prior")
        method, subject = Unchanged(), "The unchanged scans"
    elif model is not None and is_paper(model):
        if prior != "builtin":
            raise InputError(f"{model}: the paper's network reads the dataset's views, so it takes no prior")
        method, subject = Paper(model, device), str(model)
        views = dataset.manifest.views if isinstance(dataset, Made) else None
        if method.network.needs_views and views is not None and views.prior == "true":
            share += "; its views show the true objects, so this is only an upper bound"
    else:
        method, subject = Pipeline(model, device, prior, seed, hints), str(model or "The built-in model")
        method.completer()
        subject += " without views" * (prior == "none") + ", told any known camera and up," * hints
    if not scans and (pick_device(device).type != "cpu" or not isinstance(prior, str)):
        workers = 1
    scale = scale or "stored"
    scores = list(each(partial(score_item, method, scale, emd), chosen, workers, "case"))
    return Report(f"{subject} on the {split} split of {data}{share}.", scale, scores)
