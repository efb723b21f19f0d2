"""The refiner's recipe. Evidence costs a whole completion and a step next to nothing, so it is kept."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.optim import AdamW, Optimizer
from torch.utils.data import Dataset
from tqdm import trange

from pcdreamer.checks import checked_vector
from pcdreamer.dream import BuiltinPrior
from pcdreamer.errors import InputError
from pcdreamer.evidence import IMAGES
from pcdreamer.frame import frame
from pcdreamer.fuse import Coarse, fuse
from pcdreamer.model import Model
from pcdreamer.nets.fuser import NEAR
from pcdreamer.nets.locator import Located
from pcdreamer.refine import evidence_on
from pcdreamer.scan import Scan
from pcdreamer.selection import select
from pcdreamer.surface.cells import unit
from pcdreamer.training.config import TrainConfig
from pcdreamer.training.data import Batch, Batches
from pcdreamer.training.default import DefaultRecipe
from pcdreamer.training.gaps import closest, from_surface, to_disc
from pcdreamer.training.processes import Processes

KEPT = 5  # One in this many of a scan's points goes into the pool.
BATCH = 1024  # points
HOPELESS = 0.03  # Beyond this gap, a point counts ever less: no small move would mend it.
FOUND = 0.008  # A true point this near to the cloud needs no other,
ASTRAY = 0.015  # so a point this far from it is spurious.


class Rows(NamedTuple):
    """The `Evidence` on N points of any scans, with zeros for mirrors that do not hold, and their truth."""

    points: Tensor  # [N, 7]
    own: Tensor  # [N, OWN]
    context: Tensor  # [N, CONTEXT]
    scan: Tensor  # [N, SCAN]
    pairs: Tensor  # [N, IMAGES, PAIR]
    mirrors: Tensor  # [N, IMAGES, MIRROR]
    aim: Tensor  # [N, 6], the nearest true point that faces likewise, and its normal
    nearest: Tensor  # [N, 6], the nearest of all
    found: Tensor  # [N] bool, whether the scan or the coarse cloud has that one


def _rows(model: Model, batch: Batch) -> Rows:
    """Some of the evidence as completing gathers it, for a batch of one scan."""
    rng = np.random.default_rng(int(batch.seed))
    scan, camera, up, truth = (
        part[0].double().numpy() for part in (batch.points, batch.told_camera, batch.told_up, batch.surface)
    )
    framed = frame(model, select(Scan(scan, camera=camera, up=checked_vector("up", up)), None, None, 1, rng))
    surface = torch.from_numpy(
        np.hstack([framed.from_source(truth[:, :3]), truth[:, 3:] @ unit(framed.axes).T])
    ).float()
    views = BuiltinPrior(model.dreamer).dream(framed, rng)
    coarse = fuse(model.fuser, model.judge, framed.located, views, rng)
    return _labelled(coarse, framed.located, framed.points, surface, rng)


def _labelled(coarse: Coarse, located: Located, scan: np.ndarray, surface: Tensor, rng: Generator) -> Rows:
    """Rows for a coarse cloud, given the scan's points and the true `surface` [T, 6]."""
    evidence = evidence_on(coarse, located, scan)
    kept = rng.permutation(len(evidence.points))[::KEPT]
    spare = [(0, IMAGES - len(evidence.mirrors)), (0, 0), (0, 0)]
    features = (
        evidence.own[kept],
        evidence.context[kept],
        np.tile(evidence.scan, (len(kept), 1)),
        np.pad(evidence.pairs[:, kept], spare).swapaxes(0, 1),
        np.pad(evidence.mirrors[:, None].repeat(len(kept), 1), spare).swapaxes(0, 1),
    )
    points = torch.from_numpy(evidence.points[kept])
    aim, nearest = (
        surface[closest(points[None, :, :3], surface[None, :, :3], facings)[0]]
        for facings in ((points[None, :, 3:6], surface[None, :, 3:]), None)
    )
    cloud = torch.from_numpy(np.concatenate([scan, coarse.points]))
    found = from_surface(cloud[None], nearest[None, :, :3], nearest[None, :, 3:])[0] < FOUND
    return Rows._make([points, *(torch.from_numpy(part).half() for part in features), aim, nearest, found])


class Pool(Dataset[Rows]):
    """It follows from the seed and the other networks, so a resumed run gathers the same one."""

    def __init__(self, model: Model, batches: Batches, share: slice) -> None:
        config, found = batches.config, []
        self.seed, self.share = config.seed, share
        for step in trange(config.pool, desc="gathering", leave=False, unit="scan", disable=None):
            with torch.inference_mode(), suppress(InputError):  # A sliver's scan can have too few points.
                found.append(_rows(model, batches[step]))
        if not sum(len(rows.points) for rows in found):
            raise InputError("the scans of these meshes leave the refiner nothing to learn from")
        self.rows = Rows(*map(torch.cat, zip(*found, strict=True)))

    def __getitem__(self, step: int) -> Rows:
        drawn = np.random.default_rng([self.seed, step]).integers(len(self.rows.points), size=BATCH)
        return Rows(*(part[drawn[self.share]] for part in self.rows))


class RefinerLosses(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, rows: Rows) -> dict[str, Tensor]:
        own, context, scan, pairs, mirrors = (part.float() for part in rows[1:6])
        # Exact facts of a whole scan would let the network know it again, and recall its error.
        scan = scan + 0.3 * torch.randn_like(scan)
        mirrors = mirrors + 0.1 * torch.randn_like(mirrors) * (mirrors[..., :1] > 0)
        moved, logits, spurious = self.model.refiner(
            rows.points, own, context, scan, pairs.transpose(0, 1), mirrors.transpose(0, 1)
        )
        gaps = to_disc(moved - rows.aim[:, :3], rows.aim[:, 3:], 0.013)
        misses = to_disc(moved.detach() - rows.nearest[:, :3], rows.nearest[:, 3:], 0.008)
        return {
            "gap": 10 * (gaps / HOPELESS).log1p().mean(),
            "confidence": cross_entropy(logits, (misses < NEAR).float()),
            "spurious": cross_entropy(spurious, ((misses > ASTRAY) & rows.found).float()),
        }


class RefinerRecipe(DefaultRecipe):
    def __init__(self, model: Model, config: TrainConfig) -> None:
        self.model, self.config, self.losses = model, config, RefinerLosses(model)
        model.requires_grad_(False).refiner.requires_grad_(True)

    def read(self, data: Path, processes: Processes) -> None:
        self.simulated = Batches(self.meshes(data), replace(self.config, shapes=1, scans=1))
        self.batches = Pool(self.model, self.simulated, processes.places)

    @property
    def examples(self) -> int:
        return BATCH

    def optimisers(self, rate: Tensor) -> dict[str, Optimizer]:
        weights, decay = self.model.refiner.parameters(), self.config.weight_decay
        return {"adam": AdamW(weights, rate, weight_decay=decay, fused=True, capturable=rate.is_cuda)}
