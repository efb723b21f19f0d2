"""What a scan says of a dreamed surface, more finely than a prior's grid can: the refiner's input.

It speaks through its own points, the rays that reached them, its flats and its mirror images, and the
dreamed surface adds each point's context.
"""

from typing import NamedTuple

import numpy as np

from pcdreamer.evidence.context import ALIKE_WITHIN, context
from pcdreamer.evidence.flats import flats
from pcdreamer.evidence.rays import Rays, contradictions
from pcdreamer.evidence.seeds import GAP, HEIGHT, LOGIT, PAIR, SLACK, Seeds, soft
from pcdreamer.evidence.symmetry import fit_planes, mapped, reflections
from pcdreamer.kernels import kernel
from pcdreamer.sampling import keep_apart
from pcdreamer.surface.cells import unit

OWN, SCAN, MIRROR = 14 + PAIR, 10, 15  # the widths of the features below
IMAGES = 4  # of a point, at most: in three mirrors and a half turn
ON_SURFACE = 0.01
SETTLED = 0.005  # A seen seed this near to the scan needs no refining, since the scan will replace it.
SYMMETRIC = 0.5  # A mirror must put this share of the seen surface on the dreamed one.
ADDED_LOGIT = -2.0  # A point that only a mirror gives is doubted until the refiner says otherwise.
SOLID = 0.03  # What is thinner along a ray is a sheet.
SAMPLE = 256  # points by which a mirror is fitted and judged


class Evidence(NamedTuple):
    """The N points are the unsettled seeds, then those images of seen seeds that miss the dreamed surface."""

    settled: np.ndarray  # [S, 7], like `points`
    points: np.ndarray  # [N, 7], position, normal and the logit of the confidence so far
    own: np.ndarray  # [N, OWN]
    context: np.ndarray  # [N, CONTEXT], zero for images
    scan: np.ndarray  # [SCAN], how dense, noisy and whole the scan is
    pairs: np.ndarray  # [K, N, PAIR], what each point's images meet
    mirrors: np.ndarray  # [K, MIRROR], how well each mirror holds, and how firmly the scan places it
    closing: np.ndarray  # [N] bool, on a thick solid, behind a front that the scan shows, or beyond a cut


def gather(scan: np.ndarray, camera: np.ndarray, cut: np.ndarray, dreamed: np.ndarray) -> Evidence:
    """The evidence on seeds [M, 7] (position, normal, logit) from a scan's distinct, shuffled points."""
    rays, chance = Rays(scan, camera), float(np.linalg.norm(cut))
    seeds = Seeds(dreamed, scan, rays)
    table, seen = seeds.table, seeds.seen
    confidence = 1 / (1 + np.exp(-table[:, LOGIT]))
    matrices, mirrors = _mirrors(fit_planes(scan[:SAMPLE], seeds, confidence * (1 + 3 * seen)), seeds, rays)
    pairs, misfits = seeds.pairs(*_oriented(table, matrices))

    settled = seen & (table[:, GAP] < SETTLED)
    rest, added = np.flatnonzero(~settled), _images(table, matrices, seen & (misfits > ON_SURFACE))
    added_pairs = seeds.pairs(*_oriented(added, np.insert(matrices, 0, np.eye(4), 0)))[0]
    points = np.concatenate([table.take(rest, 0)[:, :7], added])
    met = np.concatenate([seeds.met.take(rest, 1), rays.meet(added[:, :3], added[:, 3:6])], 1)
    beyond = (points[:, :3] - camera) @ unit(cut[None])[0]
    own = _own(points, len(rest), met, beyond, chance, flats(points, table, scan))

    sizes = np.log(np.array([rays.pitch, *np.quantile(seeds.noise[seen], [0.5, 0.9])]) + 2e-3) + 5
    wrong = _shares(contradictions(*seeds.met.compress(seen, 1)))
    around = np.pad(context(seeds, pairs, mirrors[:, 1]).take(rest, 0), [(0, len(added)), (0, 0)])
    behind = (met[0] < 0) & (met[1] < -SOLID) & (met[2] < 0)
    return Evidence(
        settled=table.compress(settled, 0)[:, :7],
        points=points,
        own=np.concatenate([own, np.concatenate([seeds.own_pairs(rest), added_pairs[0]])], 1),
        context=around,
        scan=np.array([*sizes, chance, 3 * seen.mean(), confidence.mean(), *wrong], np.float32),
        pairs=np.concatenate([pairs.take(rest, 1), added_pairs[1:]], 1),
        mirrors=mirrors,
        closing=(around[:, ALIKE_WITHIN] > 0) | behind | ((beyond > 0) & (chance > 0.5)),
    )


def _oriented(points: np.ndarray, matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The images [K, N, 3] of the positions and the normals in points [N, 6 or more]."""
    return mapped(points[:, :3], matrices), points[:, 3:6] @ matrices[:, :3, :3]


def _shares(events: list[np.ndarray]) -> np.ndarray:
    """How often each happens along the last axis, on a scale that tells small shares apart."""
    return 2 * np.sqrt(np.mean(events, -1))


def _mirrors(planes: np.ndarray, seeds: Seeds, rays: Rays) -> tuple[np.ndarray, np.ndarray]:
    """The matrices and features of those that hold of three mirrors and the upright ones' half turn."""
    matrices, planes = reflections(planes), planes[[0, 1, 2, 0]]
    matrices = np.stack([*matrices, matrices[0] @ matrices[2]])
    rows = np.flatnonzero(seeds.seen)
    sample = seeds.table[rows[:: len(rows) // SAMPLE + 1]]
    images, normals = _oriented(sample, matrices)
    pairs, misfits = seeds.pairs(images, normals)
    met = rays.meet(images.reshape(-1, 3), normals.reshape(-1, 3)).reshape(3, *misfits.shape)
    overlap = (pairs[..., -1] > 0) & (misfits < ON_SURFACE)
    pinned = overlap * (planes[:, :3] @ sample[:, 3:6].T) ** 2
    exact = overlap & (np.abs(pairs[..., 0] / 100 - sample[:, HEIGHT]) < 0.001)
    features = [
        *(misfits < np.array([ON_SURFACE, 0.002, 0.005, 0.025])[:, None, None]).mean(-1),
        *_shares([*contradictions(*met), overlap, pinned, exact]),
        np.abs(planes[:, :3] @ unit(rays.camera[None])[0]),
        np.tanh(50 * np.abs(planes[:, 3])),
        *np.eye(4)[[1, 3]],
    ]
    holding = features[0] > SYMMETRIC
    return matrices[holding], np.array(features, np.float32).T[holding]


def _images(seeds: np.ndarray, matrices: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Well spaced images [A, 7] of the `wanted` [K, M] seeds, each first moved onto the scan."""
    mirror, rows = np.nonzero(wanted)
    seeds, matrices = seeds[rows], matrices[mirror]
    normals = np.einsum("ni,nij->nj", seeds[:, 3:6], matrices[:, :3, :3])
    points = np.einsum("ni,nij->nj", seeds[:, :3], matrices[:, :3, :3]) + matrices[:, 3, :3]
    points += seeds[:, HEIGHT, None] * normals
    images = np.column_stack([points, normals, np.full(len(rows), ADDED_LOGIT, np.float32)])
    return images[keep_apart(points, SLACK)]


@kernel()
def _own(
    points: np.ndarray, seeds: int, met: np.ndarray, beyond: np.ndarray, cut: float, flats: np.ndarray
) -> np.ndarray:
    """The features [N, OWN - PAIR] of points, of which the first are `seeds`."""
    features = np.empty((len(points), OWN - PAIR), np.float32)
    for row, own in enumerate(features):
        outside, through = met[0, row], met[1, row] * (met[0, row] < 0.003)
        own[0], own[1], own[2], own[3] = points[row, LOGIT] / 2, row >= seeds, points[row, 4], met[2, row]
        own[4], own[5] = soft(300 * outside), soft(50 * outside)
        own[6], own[7] = soft(300 * through), soft(40 * through)
        own[8] = cut * (1 + soft(60 * beyond[row])) / 2
        own[9], own[10], own[11] = 200 * flats[row, 0], soft(flats[row, 1] / 500), flats[row, 2] ** 8
        own[12], own[13] = soft(300 * flats[row, 3]), soft(40 * flats[row, 3])
    return features
