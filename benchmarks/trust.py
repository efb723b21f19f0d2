"""Measure confidence and samples: trust.py SCANS TRUTHS [--diagram FILE.png] [--samples N] [--cases N].

TRUTHS holds each scan's whole surface under the same name, and a cases.json with each one's "diagonal".
"""

import argparse
import json
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial import cKDTree
from scipy.stats import rankdata

import pcdreamer
from pcdreamer.metrics import chamfer_l1
from pcdreamer.nets.fuser import NEAR

BINS = 10


def reliability(confidence: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Each bin's share of the points, mean confidence and share that is right; [3, bins that have any]."""
    bins = (confidence * BINS).astype(int).clip(max=BINS - 1)
    counts, said, found = (np.bincount(bins, each) for each in (None, confidence, right))
    used = counts > 0
    return np.stack([counts[used] / len(bins), said[used] / counts[used], found[used] / counts[used]])


def diagram(table: np.ndarray, path: Path) -> None:
    image = Image.new("RGB", (960, 960), "white")
    draw = ImageDraw.Draw(image)

    def at(x: float, y: float) -> tuple[float, float]:
        return 110 + 800 * x, 860 - 800 * y

    for tick in np.linspace(0, 1, 6):
        draw.line([at(tick, 0), at(tick, 1)], "gainsboro", 2)
        draw.line([at(0, tick), at(1, tick)], "gainsboro", 2)
        draw.text(at(tick, -0.03), f"{tick:.1f}", "black", anchor="mm", font_size=26)
        draw.text(at(-0.05, tick), f"{tick:.1f}", "black", anchor="mm", font_size=26)
    draw.text(at(0.5, -0.085), "Confidence (bars: share of new points)", "black", anchor="mm", font_size=28)
    draw.text(at(0.5, 1.04), "Share within 2% of the true surface", "black", anchor="mm", font_size=28)
    for share, said, _ in table.T:
        left = min(int(said * BINS), BINS - 1) / BINS
        draw.rectangle([at(left + 0.005, share), at(left + 1 / BINS - 0.005, 0)], (190, 215, 245))
    draw.line([at(0, 0), at(1, 1)], "grey", 2)
    draw.line([at(*place) for place in table[1:].T], (235, 130, 30), 6)
    for x, y in (at(*place) for place in table[1:].T):
        draw.ellipse([x - 9, y - 9, x + 9, y + 9], (235, 130, 30))
    image.reduce(2).save(path)


def main(scans: Path, truths: Path, picture: Path | None, samples: int, cases: int | None) -> None:
    confidence, right, figures = [], [], []
    for name, facts in list(json.loads((truths / "cases.json").read_text()).items())[:cases]:
        scan, truth = (pcdreamer.read(folder / f"{name}.ply").points for folder in (scans, truths))
        result, unit = pcdreamer.complete(scan), facts["diagonal"]
        new = result.missing()
        confidence.append(new.confidence)
        right.append(cKDTree(truth).query(new.points)[0] < NEAR * unit)
        if samples:
            drawn = pcdreamer.sample(scan, samples)
            errors = [chamfer_l1(each.points, truth) for each in drawn]
            gaps, seen = cKDTree(drawn[1].points).query(drawn[0].points)[0], drawn[0].observed
            default = chamfer_l1(result.points, truth)
            row = default, np.mean(errors), min(errors), gaps[seen].mean(), gaps[~seen].mean()
            figures.append(np.array(row) * 1000 / unit)

    said, found = np.concatenate(confidence), np.concatenate(right)
    table = reliability(said, found)
    area = (rankdata(said)[found].mean() - (found.sum() + 1) / 2) / (~found).sum()
    print(f"AUC {area:.3f}, calibration error {table[0] @ np.abs(table[1] - table[2]):.3f}")
    if figures:
        line = "CD-L1: default {:.2f}, a sample {:.2f}, the best {:.2f}; apart: seen {:.2f}, new {:.2f}"
        print(line.format(*np.mean(figures, axis=0)))
    if picture:
        diagram(table, picture)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", type=Path)
    parser.add_argument("truths", type=Path)
    parser.add_argument("--diagram", dest="picture", type=Path)
    parser.add_argument("--samples", type=int, default=0)
    parser.add_argument("--cases", type=int)
    main(**vars(parser.parse_args()))
