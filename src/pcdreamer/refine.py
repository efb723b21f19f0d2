"""Refine: the scan's outline, flats and mirror images correct the coarse cloud, add to it and trim it."""

import numpy as np
import torch

from pcdreamer.evidence import Evidence, gather
from pcdreamer.fuse import Coarse
from pcdreamer.nets.dreamer import POINTS
from pcdreamer.nets.locator import Located
from pcdreamer.nets.refiner import Refiner

WORTH_ADDING = 0.5  # the confidence that a point needs if only a mirror gives it
SPURIOUS = 0.15  # A point with a greater chance of being so is dropped,
SPURIOUS_CLOSING = 0.45  # but one that would leave a hole needs this,
SPURIOUS_BENEATH = 0.25  # or this on an underside, where many things are open.
FEWEST_KEPT = 0.25  # This share of the unsettled points always stays.


def evidence_on(coarse: Coarse, scan: Located, points: np.ndarray) -> Evidence:
    """`points` [N, 3] are the distinct ones that are kept of the scan, which is a batch of one."""
    confidence = coarse.confidence.clip(1e-3, 1 - 1e-3)
    seeds = np.column_stack([coarse.points, coarse.normals, np.log(confidence / (1 - confidence))])
    return gather(points[:POINTS], scan.camera[0].cpu().numpy(), scan.cut[0].cpu().numpy(), seeds)


def refine(network: Refiner, scan: Located, points: np.ndarray, coarse: Coarse) -> Coarse:
    """A cloud without normals, as the fuser guesses one without views, stays as it is."""
    if not coarse.normals.any():
        return coarse
    evidence = evidence_on(coarse, scan, points)
    features = evidence.own, evidence.context, evidence.scan, evidence.pairs, evidence.mirrors[:, None]
    given = evidence.points, *features
    moved, logits, spurious = network(*(torch.from_numpy(part).to(scan.camera.device) for part in given))
    refined = np.column_stack([moved.cpu().numpy(), evidence.points[:, 3:6], logits.cpu().numpy()])
    seeds = np.concatenate([evidence.settled, refined])
    confidence = (1 + np.tanh(seeds[:, 6] / 2)) / 2
    kept = (np.arange(len(seeds)) < len(coarse.points)) | (confidence > WORTH_ADDING)
    beneath = evidence.points[:, 4] < -0.5
    closing = np.where(beneath, SPURIOUS_BENEATH, SPURIOUS_CLOSING)
    excess = spurious.sigmoid().cpu().numpy() - np.where(evidence.closing, closing, SPURIOUS)
    if len(excess):
        kept[len(evidence.settled) :] &= excess <= max(np.quantile(excess, FEWEST_KEPT), 0)
    seeds = seeds.compress(kept, 0)
    needed = np.pad(evidence.closing & ~beneath, (len(evidence.settled), 0))
    return Coarse(seeds[:, :3], seeds[:, 3:6], confidence[kept], needed[kept])
