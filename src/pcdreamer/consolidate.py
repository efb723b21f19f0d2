"""Consolidate: drop doubtful points, merge with the scan, and upsample to an even surface."""

import numpy as np
from scipy.spatial import cKDTree

from pcdreamer.completion import Completion
from pcdreamer.frame import FramedScan
from pcdreamer.fuse import Coarse
from pcdreamer.nets.fuser import Judge
from pcdreamer.sampling import densify, keep_apart, thin

DOUBTFUL = 0.15  # Points below this confidence are dropped,
MOST_DROPPED = 0.25  # but never more than this share.
BESIDE_SCAN = 0.012  # Nearer to the scan than this, the scan knows better.
CANDIDATES = 4  # for each point of the result


def consolidate(judge: Judge, scan: FramedScan, coarse: Coarse, count: int, rng: np.random.Generator) -> Completion:
    confidence = judge(coarse.features).sigmoid().cpu().numpy()
    trusted = confidence >= min(DOUBTFUL, np.quantile(confidence, MOST_DROPPED))
    return merge(scan, coarse.points[trusted], confidence[trusted], count, rng)


def merge(
    scan: FramedScan, points: np.ndarray, confidence: np.ndarray, count: int, rng: np.random.Generator
) -> Completion:
    """Exactly `count` even points from the scan and from the surface that it spans with `points`."""
    seen, rows = scan.points, scan.rows
    spacing = np.median(cKDTree(points).query(points[::8], 2)[0][:, 1])
    anchors = seen[keep_apart(seen, max(0.9 * spacing, 1e-3))]
    apart = np.isinf(cKDTree(seen[:8192], balanced_tree=False).query(points, distance_upper_bound=BESIDE_SCAN)[0])
    confidence = np.concatenate([np.ones(len(anchors), np.float32), confidence[apart]])
    new, parent = densify(np.concatenate([anchors, points[apart]]), CANDIDATES * count, rng)

    new, allowed = scan.settle(new)
    new, parent = new[allowed], parent[allowed]
    chosen = thin(np.concatenate([seen, new]), count)
    rows, fresh = np.sort(rows[chosen[chosen < len(seen)]]), chosen[chosen >= len(seen)] - len(seen)
    return Completion(
        points=np.concatenate([scan.source.points[rows], scan.to_source(new[fresh])]),
        confidence=np.concatenate([np.ones(len(rows), np.float32), confidence[parent[fresh]]]),
        observed=np.arange(count) < len(rows),
        colours=None,
        assumed=scan.assumed,
    )
