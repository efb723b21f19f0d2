"""Consolidate: drop doubtful points, merge with the scan, and upsample to an even surface."""

import numpy as np

from pcdreamer.completion import Completion
from pcdreamer.errors import InputError
from pcdreamer.frame import FramedScan
from pcdreamer.fuse import Coarse
from pcdreamer.sampling import keep_apart, thin
from pcdreamer.spreading import spread_out
from pcdreamer.surface.cells import dots, unit
from pcdreamer.tree import Tree
from pcdreamer.web import Web

DOUBTFUL = 0.15  # Points below this confidence are dropped unless they are needed,
MOST_DROPPED = 0.25  # but never more than this share.
BESIDE_SCAN = 0.006  # Nearer to the scan than this, the scan knows better.
CANDIDATES = 1.5  # for each point of the result, in each sweep


def consolidate(scan: FramedScan, coarse: Coarse, count: int, rng: np.random.Generator) -> Completion:
    confidence = coarse.confidence
    trusted = coarse.needed | (confidence >= min(DOUBTFUL, np.quantile(confidence, MOST_DROPPED)))
    measured, dreamed = _merge(scan, np.column_stack([coarse.points, coarse.normals, confidence])[trusted])
    seeds = np.concatenate([measured, dreamed])

    web = Web.of(seeds[:, :3], seeds[:, 3:6]).smoothed()
    shares = np.repeat([1, 2], [len(measured), len(dreamed)])  # The scan has points of its own to offer.
    sweeps = 2 if count > 10_000 else 5  # Small results can afford to be more even.
    new, parent = web.densify(shares, int(sweeps * CANDIDATES * count) + 1000, sweeps, rng)
    new, allowed = scan.settle(new)
    new, parent = new.compress(allowed, 0), parent[allowed]
    if len(scan.points) + len(new) < count:
        raise InputError("the depth frame shows empty space wherever the object could be")

    # The scan's points come first, so that new ones only fill the gaps between them.
    chosen = thin(np.concatenate([scan.points, new]), count)
    seen, fresh = np.split(chosen, [np.searchsorted(chosen, len(scan.points))])
    seen, fresh = seen[np.argsort(scan.rows[seen])], fresh - len(scan.points)
    rows, new, parent = scan.rows[seen], new.take(fresh, 0), parent[fresh]
    slid, allowed = scan.settle(spread_out(scan.points[seen], new, web.across.take(parent, 0)))
    new = np.where(allowed[:, None], slid, new)
    facing = np.concatenate([_to_camera(scan, scan.points[seen]), seeds[parent, 3:6]])
    colours = scan.source.colours
    if colours is not None:
        colours = colours[np.concatenate([rows, scan.rows[_nearby(scan.points, new)]])]
    return Completion(
        points=np.concatenate([scan.source.points[rows], scan.to_source(new)]),
        confidence=np.concatenate([np.ones(len(rows), np.float32), seeds[parent, 6]]),
        observed=np.arange(count) < len(rows),
        colours=colours,
        assumed=scan.assumed,
        facing=(facing @ (scan.axes / np.linalg.norm(scan.axes[0]))).astype(np.float32),
    )


def _nearby(seen: np.ndarray, points: np.ndarray) -> np.ndarray:
    return Tree.of(seen).nearest(points)[1][:, 0]


def _to_camera(scan: FramedScan, points: np.ndarray) -> np.ndarray:
    return unit(scan.located.camera[0].cpu().numpy() - points)


def _merge(scan: FramedScan, seeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The thinned scan as seeds [M, 7] (position, normal, confidence), and the seeds not beside it."""
    points, tree = seeds[:, :3], Tree.of(seeds[:, :3])
    spacing = np.nan_to_num(np.median(tree.nearest(points[::8], 2)[0][:, 1]), posinf=0)
    seen = scan.points[keep_apart(scan.points, max(0.9 * float(spacing), 1e-3))]
    gaps = Tree.of(scan.points[:8192]).nearest_to(tree, reach=BESIDE_SCAN)[0][:, 0]
    far_side = dots(seeds[:, 3:6], _to_camera(scan, points)) < -0.1  # of a board, however thin
    measured = np.column_stack([seen, _to_camera(scan, seen), np.ones(len(seen), np.float32)])
    return measured, seeds[np.isinf(gaps) | far_side]
