"""Complete a folder of scans with stages left out: ablation.py SCANS OUT writes OUT/<variant>/<stem>.ply."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from pcdreamer import io
from pcdreamer.consolidate import consolidate
from pcdreamer.fuse import Coarse, fuse, seeds_of
from pcdreamer.pipeline import CONSOLIDATING, FUSING, Completer
from pcdreamer.sampling import thin


@torch.inference_mode()
def variants(path: Path) -> dict[str, np.ndarray]:
    completer = Completer()
    whole = completer.stages(io.read(path))
    framed, count = whole.framed, completer.count
    pixels = completer.rng(FUSING).permutation(whole.views.back_project()[:, :3])
    model, located = completer.model, framed.located
    fused = fuse(model.fuser, model.judge, located, whole.views, completer.rng(FUSING))
    unmoved = replace(fused, points=seeds_of(whole.views, completer.rng(FUSING))[:, :3])

    def unfiltered(coarse: Coarse) -> np.ndarray:
        certain = replace(coarse, confidence=np.ones_like(coarse.confidence))
        return consolidate(framed, certain, count, completer.rng(CONSOLIDATING)).points

    return {
        "no-views": completer.finish(framed, None).result.points,
        "views-alone": framed.to_source(pixels[thin(pixels, min(count, len(pixels)))]),
        "no-fuser": unfiltered(unmoved),
        "no-refiner": unfiltered(fused),
        "no-confidence": unfiltered(whole.coarse),
        "whole": whole.result.points,
    }


if __name__ == "__main__":
    scans, out = map(Path, sys.argv[1:])
    for path in sorted(scans.glob("*.ply")):
        for name, points in variants(path).items():
            io.write(out / name / path.name, points)
