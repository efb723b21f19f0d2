"""Refine: the scan's outline, flats and mirror images correct the coarse cloud, add to it and trim it."""

import numpy as np
import torch

from pcdreamer.evidence import Evidence, gather
from pcdreamer.fuse import Coarse
from pcdreamer.nets.dreamer import POINTS
from pcdreamer.nets.locator import Located
from pcdreamer.nets.refiner import Refiner
from pcdreamer.surface.cells import dots
from pcdreamer.web import Web

WORTH_ADDING = 0.5  # the confidence that a point needs if only a mirror gives it
SPURIOUS = 0.15  # A point with a greater chance of being so is dropped,
SPURIOUS_CLOSING = 0.45  # but one that would leave a hole needs this,
SPURIOUS_BENEATH = 0.25  # or this on an underside, where many things are open.
FEWEST_KEPT = 0.25  # This share of the unsettled points always stays.
EVENINGS = 4  # means over neighbouring points, for a move that is in doubt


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
    seeds, first = np.concatenate([evidence.settled, evidence.points]), len(evidence.settled)
    seeds[first:, 6] = logits.cpu().numpy()
    confidence = (1 + np.tanh(seeds[:, 6] / 2)) / 2
    moves = np.pad(dots(moved.cpu().numpy() - seeds[first:, :3], seeds[first:, 3:6]), (first, 0))
    moves = Web.of(seeds[:, :3], seeds[:, 3:6]).evened(moves, confidence, EVENINGS)
    seeds[:, :3] += moves[:, None] * seeds[:, 3:6]
    kept = (np.arange(len(seeds)) < len(coarse.points)) | (confidence > WORTH_ADDING)
    beneath = evidence.points[:, 4] < -0.5
    closing = np.where(beneath, SPURIOUS_BENEATH, SPURIOUS_CLOSING)
    excess = spurious.sigmoid().cpu().numpy() - np.where(evidence.closing, closing, SPURIOUS)
    if len(excess):
        kept[first:] &= excess <= max(np.quantile(excess, FEWEST_KEPT), 0)
    seeds = seeds.compress(kept, 0)
    needed = np.pad(evidence.closing & ~beneath, (first, 0))
    return Coarse(seeds[:, :3], seeds[:, 3:6], confidence[kept], needed[kept])
