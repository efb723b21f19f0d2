"""Score scans after what users' tools do to them: spoiled.py SCANS TRUTHS [MODEL].

TRUTHS holds each scan's whole surface under the same name, and a cases.json with each one's "diagonal".
Each scan is turned at random and centred first, so its camera is unknown.
"""

import json
import sys
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from pcdreamer import complete, metrics, read


def voxel_means(points, size):
    owner = np.unique(np.floor(points / size), axis=0, return_inverse=True)[1].ravel()
    return np.column_stack([np.bincount(owner, column) / np.bincount(owner) for column in points.T])


def with_outliers(points, share, rng):
    extra = rng.uniform(points.min(0) - 0.2, points.max(0) + 0.2, (int(share * len(points)), 3))
    return np.concatenate([points, extra])


# Lengths are in units of the object's diagonal.
SPOILERS = {
    "as it is": lambda points, rng: points,
    "voxel means of 2.5%": lambda points, rng: voxel_means(points, 0.025),
    "rounded to 2%": lambda points, rng: np.round(points * 50) / 50,
    "noise of 1%": lambda points, rng: points + rng.normal(0, 0.01, points.shape),
    "5% outliers": lambda points, rng: with_outliers(points, 0.05, rng),
}


def main(scans, truths, model=None):
    cases = json.loads((truths / "cases.json").read_text())
    for title, spoil in SPOILERS.items():
        scores = []
        for number, (name, facts) in enumerate(cases.items()):
            rng = np.random.default_rng(number)
            turn = Rotation.from_quat(rng.normal(size=4)).as_matrix() / facts["diagonal"]
            scan, truth = (read(folder / f"{name}.ply").points @ turn for folder in (scans, truths))
            result = complete(spoil(scan - scan.mean(0), rng), model=model).points + scan.mean(0)
            scores.append((1000 * metrics.chamfer_l1(result, truth), metrics.f_score(result, truth)))
        print("{:22} CD-L1 {:5.2f}  F {:.3f}".format(title, *np.mean(scores, 0)), flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
