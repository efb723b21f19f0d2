"""One training step's losses. Each network learns from what the networks before it really give.

So that a batch can be split between processes, each loss is a mean over examples that every shape has equally
many of, and all chance comes from `Dice`.
"""

from collections.abc import Collection
from itertools import permutations, product

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import grid_sample, normalize

from pcdreamer import volume
from pcdreamer.geometry import lowest, rotate, spread, take
from pcdreamer.model import Model
from pcdreamer.nets.cuts import Cuts
from pcdreamer.nets.dreamer import STATE_SIDE, observe
from pcdreamer.nets.fuser import NEAR, SUPPORT
from pcdreamer.nets.layers import camera_features
from pcdreamer.nets.locator import Box, Located, Location, Patches, quartic
from pcdreamer.training.config import NETWORKS, TrainConfig
from pcdreamer.training.data import Batch
from pcdreamer.training.dice import Dice
from pcdreamer.training.flaws import flawed_points
from pcdreamer.training.gaps import length, surface_gaps, to_surface
from pcdreamer.training.targets import STEPS_PER_VOXEL

NOISY_SHARE = 0.12  # of examples have a diffusion state; the rest teach the first step, from nothing
FLAWED_SHARE = 0.3  # of the fuser's views are like the large models', not the built-in prior's
FUSED_POINTS = 2048
VIEWFINDING, NOISING, DREAMING = range(3)  # what dice are thrown for


def cube_turns() -> Tensor:
    """The 24 rotations [24, 3, 3] that leave a box's axes where they are."""
    orders, signs = permutations(range(3)), list(product((1.0, -1.0), repeat=3))
    turns = torch.stack([torch.diag(torch.tensor(sign))[list(order)] for order in orders for sign in signs])
    return turns[torch.linalg.det(turns) > 0]


def true_occupancy(batch: Batch, box: Box, half: Tensor) -> Tensor:
    """Each shape's soft occupancy [B, SIDE, SIDE, SIDE] on the grids that its scans were given."""
    shapes = len(batch.size)
    stored_half = volume.padded_half(batch.size).repeat_interleave(len(half) // shapes, 0)[:, None]
    origin = box.centre[:, None] / stored_half
    line = volume.voxel_line(volume.SIDE, half.device)[:, None]
    x, y, z = (line * (box.axes * (half * box.diagonal)[..., None] / stored_half)[:, :, None]).unbind(1)
    places = ((origin + x)[:, :, None] + y[:, None])[:, :, :, None] + z[:, None, None]
    places = places.view(shapes, -1, volume.SIDE, volume.SIDE, 3)
    stored = batch.distance.permute(0, 3, 2, 1)[:, None].float()  # grid_sample takes x on the last axis
    distance = grid_sample(stored, places, padding_mode="border", align_corners=False) / STEPS_PER_VOXEL
    return ((volume.GROWTH - distance) / volume.SOFTNESS).sigmoid().view(-1, *[volume.SIDE] * 3)


class VolumeLoss(nn.Module):
    """Cross-entropy that favours the surface, and Dice so that wiry objects count as much as bulky ones."""

    def forward(self, logits: Tensor, truth: Tensor) -> Tensor:
        logits, truth = logits.flatten(1), truth.flatten(1)
        entropy = (cross_entropy(logits, truth, reduction="none") * (1 + 12 * truth * (1 - truth))).mean(1)
        said = logits.sigmoid()
        dice = (said - truth).square().sum(1) / ((said.square() + truth.square()).sum(1) + 1)
        return (3 * entropy + dice).mean()


def cut_loss(cuts: Cuts, truth: Tensor) -> Tensor:
    """Cross-entropy against the planes near the true cut [B, 3], or against there being none."""
    there = truth.norm(dim=-1, keepdim=True)
    wanted = torch.cat(
        [(500 * rotate(cuts.normals, truth[:, None])[..., 0]).softmax(-1) * there, 1 - there], -1
    )
    return -0.2 * (wanted * cuts.logits.log_softmax(-1)).sum(-1).mean()


def dreamed_points(logits: Tensor, half: Tensor, dice: Dice) -> Tensor:
    """Points, normals and trust [B, SUPPORT, 7] as these volumes' views would give, but without rendering."""
    logits = volume.closed(logits)
    crossed = volume.crossed_cells(logits)
    surface = volume.surface_in(logits, lowest(dice.uniform(crossed.shape[1]), crossed, 3 * SUPPORT))
    slide = (dice.uniform(3 * SUPPORT, 3) - 0.5) * (2 / volume.SIDE)
    slide -= surface.normals * (slide * surface.normals).sum(-1, keepdim=True)
    points = (surface.points + slide) * half[:, None]
    chosen = spread(points, torch.ones_like(surface.trust, dtype=torch.bool), SUPPORT)
    normals = normalize(surface.normals / half[:, None], dim=-1)
    doubt = 0.7 * dice.uniform(3 * SUPPORT, 1) ** 4  # Normals read off depth images err at edges.
    normals = normalize(normals + doubt * dice.normal(3 * SUPPORT, 3), dim=-1)
    return take(torch.cat([points, normals, surface.trust[..., None]], -1), chosen)


class Losses(nn.Module):
    """Maps a batch to its named losses, whose sum is minimised."""

    turns: Tensor

    def __init__(
        self, model: Model, learners: Collection[str] = NETWORKS, fused: int = TrainConfig.fused
    ) -> None:
        """Only the `learners` get gradients, and networks that they do not depend on are not run.

        The fuser learns from the first `fused` shapes of a batch.
        """
        super().__init__()
        self.model, self.learners, self.volume_loss = model, set(learners), VolumeLoss()
        self.fused = fused
        self.register_buffer("turns", cube_turns())
        for name, network in model.named_children():
            network.requires_grad_(("fuser" if name == "judge" else name) in learners)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        scans = len(batch.points) // len(batch.size)
        losses: dict[str, Tensor] = {}
        patches = Patches.of(batch.points)
        if "viewfinder" in self.learners:
            losses["viewpoint"] = self.viewfinding(patches, batch.camera, batch.seed)
        if self.learners == {"viewfinder"}:
            return losses
        location = self.model.locator(patches, batch.told_camera, batch.told_up)
        if "locator" in self.learners:
            losses |= self.locating(location, batch.size.repeat_interleave(scans, 0), batch.stray.float())
            losses["cut"] = cut_loss(location.cuts, batch.cut)
        if not self.learners & {"dreamer", "fuser"}:
            return losses

        box = location.best.box.detach()
        scan = Located.of(location.best, batch.points, batch.told_camera)
        truth = true_occupancy(batch, box, scan.half)
        dice = Dice(batch.seed, NOISING)
        chance, level = dice.uniform(2).unbind(1)
        snr = 0.003 * 700**level * (chance < NOISY_SHARE)
        state = observe(truth, snr, dice.normal(*[STATE_SIDE] * 3))
        logits = self.model.dreamer(scan, state, snr)
        if "dreamer" in self.learners:
            losses["volume"] = self.volume_loss(logits, truth)
        if "fuser" not in self.learners:
            return losses

        rows = slice(0, self.fused * scans, scans)
        scan, box = Located(*(part[rows] for part in scan)), Box(*(part[rows] for part in box))
        surface, dice = batch.surface[: self.fused], Dice(batch.seed[rows], DREAMING)
        surface = torch.cat([box.enter(surface[..., :3]), rotate(surface[..., 3:], box.axes)], -1)
        dreamed = dreamed_points(logits.detach()[rows], scan.half, dice)
        flawed = flawed_points(surface, truth[rows], scan.half, dreamed, dice)
        dreamed = torch.where(dice.uniform(1, 1) < FLAWED_SHARE, flawed, dreamed)
        return losses | self.fusing(scan, dreamed, *surface.split(3, -1))

    def locating(self, location: Location, size: Tensor, stray: Tensor) -> dict[str, Tensor]:
        first, best, true_axes = location.first, location.best, location.first_axes.mT
        axes = length(location.up - true_axes[:, 1]) + length(location.quartic - quartic(true_axes).sum(1))
        box = length(first.box.centre) + (first.box.diagonal[:, 0] - 1).abs()
        turn = self.turns[(first.box.axes[:, None] * self.turns).sum((2, 3)).argmax(1)]
        axes = axes + 2 * length((best.box.axes - turn).flatten(1))
        extents = (turn.abs() * size[:, None]).sum(-1)
        box = box + 6 * best.box.centre.abs().sum(-1) + 3 * (best.box.size - extents).abs().sum(-1)
        strays = [cross_entropy(look.stray, stray[:, : look.stray.shape[1]]) for look in (first, best)]
        return {"axes": axes.mean(), "box": box.mean(), "stray": 4 * torch.stack(strays).sum()}

    def viewfinding(self, patches: Patches, camera: Tensor, seeds: Tensor) -> Tensor:
        dice = Dice(seeds, VIEWFINDING)
        box = patches.rough_box(1e3 * dice.normal(3), dice.normal(3))
        truth = camera_features((camera - box.centre) / box.diagonal)
        direction, nearness, up = torch.stack([*self.model.viewfinder(patches, box)]).split([3, 1, 3], -1)
        errors = length(direction - truth[:, :3]) + 0.3 * (nearness[..., 0] - truth[:, 3]).abs()
        return (errors + length(up - torch.eye(3, device=up.device)[1])).mean()

    def fusing(self, scan: Located, dreamed: Tensor, truth: Tensor, normals: Tensor) -> dict[str, Tensor]:
        fused, alone = (self.model.fuser(scan, views, FUSED_POINTS) for views in (dreamed, None))
        gaps = {
            "fused": surface_gaps(fused.points, truth, normals, dreamed[:, :FUSED_POINTS, 3:6]),
            "alone": surface_gaps(alone.points, truth, normals),
            "guess": surface_gaps(alone.seeds, truth, normals),
        }
        # Dreamed points should not chase parts that the views lack, nor flee from parts that they invent.
        gaps["fused"] = 2 * gaps["fused"][0].clamp(max=2 * NEAR), 2 * gaps["fused"][1].clamp(max=2 * NEAR)
        losses = {
            name: 20 * (accuracy.mean() + coverage.mean()) for name, (accuracy, coverage) in gaps.items()
        }
        near = torch.cat([to_surface(fused.points.detach(), truth, normals), gaps["alone"][0]]) < NEAR
        confidence = self.model.judge(torch.cat([fused.features, alone.features]))
        return losses | {"confidence": 2 * cross_entropy(confidence, near.float())}
