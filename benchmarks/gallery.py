"""Draw scans, results and true shapes from behind: gallery.py SCANS TRUTHS gallery.png.

A fixed seed picks up to 18 objects. The three worst of the whole folder come last.
"""

import sys
from pathlib import Path

import numpy as np

from pcdreamer import io, metrics
from pcdreamer.pipeline import Completer, Stages
from pcdreamer.preview import shaded, sheet

ACROSS, RANDOM_ROWS, SIDE = 3, 6, 170


def diagonal(stages: Stages, truth: np.ndarray) -> float:
    """Of the true shape's box, along the axes that the scan was given."""
    framed = stages.framed
    return float(np.linalg.norm(np.ptp(framed.from_source(truth), axis=0)) * np.linalg.norm(framed.axes[0]))


def images(stages: Stages, truth: np.ndarray) -> list[np.ndarray]:
    framed, result = stages.framed, stages.result
    clouds = [framed.points, framed.from_source(result.points), framed.from_source(truth)]
    low, high = np.concatenate(clouds).min(0), np.concatenate(clouds).max(0)
    x, _, z = framed.located.camera[0].cpu().numpy()
    turn = np.arctan2(x, z) + np.radians(125)
    direction = np.array([[np.sin(turn), 0.45, np.cos(turn)]])
    observed = [np.ones(len(framed.points)), result.observed, np.zeros(len(truth))]
    fitted = [
        ((cloud - (low + high) / 2) / np.linalg.norm(high - low)).astype(np.float32) for cloud in clouds
    ]
    return [shaded(cloud, seen, direction, SIDE)[0] for cloud, seen in zip(fitted, observed, strict=True)]


def main(scans: Path, truths: Path, out: Path) -> None:
    completer, names = Completer(), sorted(path.name for path in scans.glob("*.ply"))

    def case(name: str) -> tuple[Stages, np.ndarray]:
        return completer.stages(io.read(scans / name)), io.read(truths / name).points

    def error(stages: Stages, truth: np.ndarray) -> float:
        return metrics.chamfer_l1(stages.result.points, truth) / diagonal(stages, truth)

    drawn = np.random.default_rng(0).permutation(names)[: ACROSS * RANDOM_ROWS].tolist()
    worst = sorted(names, key=lambda name: error(*case(name)))[-ACROSS:]
    cells = [image for name in drawn + worst for image in images(*case(name))]
    captions = [words for name in drawn + worst for words in (f"scan {Path(name).stem}", "result", "truth")]
    io.write_atomically(out, sheet(cells, captions, 3 * ACROSS))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
