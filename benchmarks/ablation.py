"""Complete a folder of scans with stages left out: ablation.py SCANS OUT writes OUT/<variant>/<stem>.ply."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from pcdreamer import io
from pcdreamer.consolidate import consolidate
from pcdreamer.dream import BuiltinPrior
from pcdreamer.frame import frame
from pcdreamer.fuse import fuse, seeds_of
from pcdreamer.pipeline import complete, load_model
from pcdreamer.sampling import thin

COUNT = 16_384


@torch.inference_mode()
def variants(path: Path) -> dict[str, np.ndarray]:
    model, scan = load_model(), io.read(path)

    def rng(stage: int) -> np.random.Generator:
        """The numbers that `complete` gives this stage."""
        return np.random.default_rng(0).spawn(4)[stage]

    def certain(features: torch.Tensor) -> torch.Tensor:
        return torch.full_like(features[:, 0], 9)

    framed = frame(model, scan, None, None, COUNT, rng(0))
    views = BuiltinPrior(model.dreamer).dream(framed, rng(1))
    pixels = rng(1).permutation(views.back_project()[:, :3])
    coarse = fuse(model.fuser, framed, views, rng(2))
    unmoved = replace(coarse, points=seeds_of(views, rng(2))[:, :3])
    return {
        "no-views": complete(scan, prior="none").points,
        "views-alone": framed.to_source(pixels[thin(pixels, COUNT)]),
        "no-fuser": consolidate(certain, framed, unmoved, COUNT, rng(3)).points,
        "no-confidence": consolidate(certain, framed, coarse, COUNT, rng(3)).points,
        "whole": consolidate(model.judge, framed, coarse, COUNT, rng(3)).points,
    }


if __name__ == "__main__":
    scans, out = map(Path, sys.argv[1:])
    for path in sorted(scans.glob("*.ply")):
        for name, points in variants(path).items():
            io.write(out / name / path.name, points)
