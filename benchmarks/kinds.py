"""Score scans that are no single depth image: kinds.py MESHES.

Each is in its mesh's own frame, with y up and no camera given.
"""

import sys

import numpy as np
from scenes import read_objects, shoot
from scipy.spatial import cKDTree

from pcdreamer import complete, metrics


def merged(mesh, views, rng):
    return np.concatenate([shoot(mesh, (10, 50), 0, rng).scan().points for _ in range(views)])


def swept(mesh, rng):
    """Every eighth row of an image, as a LiDAR measures."""
    image = shoot(mesh, (5, 25), 0, rng)
    rows = np.flatnonzero(np.isfinite(image.depth).any(1))
    image.depth[np.setdiff1d(rows, rows[:: min(8, len(rows) // 4 + 1)])] = np.inf
    return image.scan().points


def cropped(truth, share, rng):
    """Every other true point, less those nearest to a place on a ball around the object."""
    place, points = rng.normal(size=3), truth[::2]
    distances = np.linalg.norm(points - 0.5 * place / np.linalg.norm(place), axis=1)
    return points[distances >= np.quantile(distances, 1 - share)]


KINDS = {
    "two views": lambda mesh, truth, rng: merged(mesh, 2, rng),
    "four views": lambda mesh, truth, rng: merged(mesh, 4, rng),
    "scan lines": lambda mesh, truth, rng: swept(mesh, rng),
    "half of a cloud": lambda mesh, truth, rng: cropped(truth, 0.5, rng),
    "three quarters": lambda mesh, truth, rng: cropped(truth, 0.75, rng),
    "a whole cloud": lambda mesh, truth, rng: cropped(truth, 1, rng),
}


def main(folder):
    objects = read_objects(folder)
    for title, make in KINDS.items():
        scores = []
        for number, (mesh, truth) in enumerate(objects):
            scan = make(mesh, truth, np.random.default_rng(number))
            result = complete(scan).points
            astray = np.mean(cKDTree(truth).query(result)[0] > 0.02)
            scores.append((*(1000 * metrics.chamfer_l1(cloud, truth) for cloud in (scan, result)), astray))
        means = "CD-L1 of the scan {:5.2f}, of the result {:5.2f}  astray {:.1%}".format(*np.mean(scores, 0))
        print(f"{title:16}{means}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
