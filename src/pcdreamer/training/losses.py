"""One training step's losses. Each network learns from what the networks before it really give."""

from itertools import permutations, product

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import grid_sample

from pcdreamer import volume
from pcdreamer.geometry import lowest, nearest, rotate, spread, take
from pcdreamer.model import Model
from pcdreamer.nets.dreamer import STATE_SIDE, observe
from pcdreamer.nets.fuser import NEAR, SUPPORT
from pcdreamer.nets.layers import camera_features
from pcdreamer.nets.locator import Box, Located, Location, Patches, quartic
from pcdreamer.training.data import Batch
from pcdreamer.training.targets import STEPS_PER_VOXEL

NOISY_SHARE = 0.12  # of examples have a diffusion state; the rest teach the first step, from nothing
FUSED_POINTS = 2048
FUSED_SHAPES = 12  # of a batch, at most, for each of the fuser's two jobs


def cube_turns() -> Tensor:
    """The 24 rotations [24, 3, 3] that leave a box's axes where they are."""
    orders, signs = permutations(range(3)), list(product((1.0, -1.0), repeat=3))
    turns = torch.stack([torch.diag(torch.tensor(sign))[list(order)] for order in orders for sign in signs])
    return turns[torch.linalg.det(turns) > 0]


def _length(vectors: Tensor) -> Tensor:
    return (vectors.square().sum(-1) + 1e-8).sqrt()


def true_occupancy(batch: Batch, box: Box, half: Tensor) -> Tensor:
    """Each shape's soft occupancy [B, SIDE, SIDE, SIDE] on the grids that its scans were given."""
    places = box.leave(volume.voxel_centres(volume.SIDE, half.device) * half[:, None])
    places = places.view(len(batch.size), -1, 1, 1, 3) / volume.padded_half(batch.size)[:, None, None, None]
    stored = batch.distance.permute(0, 3, 2, 1)[:, None].float()  # grid_sample takes x on the last axis
    distance = grid_sample(stored, places, padding_mode="border", align_corners=False) / STEPS_PER_VOXEL
    return ((volume.GROWTH - distance) / volume.SOFTNESS).sigmoid().view(-1, *[volume.SIDE] * 3)


def volume_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """Cross-entropy that favours the surface, and Dice so that wiry objects count as much as bulky ones."""
    logits, truth = logits.flatten(1), truth.flatten(1)
    entropy = (cross_entropy(logits, truth, reduction="none") * (1 + 12 * truth * (1 - truth))).mean()
    said = logits.sigmoid()
    dice = (said - truth).square().sum(1) / ((said.square() + truth.square()).sum(1) + 1)
    return 3 * entropy + dice.mean()


def dreamed_points(logits: Tensor, half: Tensor) -> Tensor:
    """Points and trust [B, SUPPORT, 4] like those of the views of these volumes, without rendering any."""
    logits = volume.closed(logits)
    crossed = volume.crossed_cells(logits)
    surface = volume.surface_in(
        logits, lowest(torch.rand_like(crossed, dtype=torch.float32), crossed, 3 * SUPPORT)
    )
    slide = (torch.rand_like(surface.points) - 0.5) * (2 / volume.SIDE)
    slide -= surface.normals * (slide * surface.normals).sum(-1, keepdim=True)
    points = (surface.points + slide) * half[:, None]
    chosen = spread(points, torch.ones_like(surface.trust, dtype=torch.bool), SUPPORT)
    return take(torch.cat([points, surface.trust[..., None]], -1), chosen)


def surface_gaps(points: Tensor, truth: Tensor, normals: Tensor) -> tuple[Tensor, Tensor]:
    """Distances from points to the true surface, and back, less what sampling alone would leave."""

    def to_disc(offsets: Tensor, normals: Tensor, radius: float) -> Tensor:
        height = (offsets * normals).sum(-1)
        beyond = (_length(offsets - height[..., None] * normals) - radius).relu()
        return _length(torch.stack([height, beyond], -1))

    closest = nearest(points, truth)[..., 0]
    accuracy = to_disc(points - take(truth, closest), take(normals, closest), 0.006)
    truth, normals = truth[:, :FUSED_POINTS], normals[:, :FUSED_POINTS]
    return accuracy, to_disc(take(points, nearest(truth, points)[..., 0]) - truth, normals, 0.01)


class Losses(nn.Module):
    """Maps a batch to its named losses, whose sum is minimised."""

    turns: Tensor

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model
        self.register_buffer("turns", cube_turns())

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        scans = len(batch.points) // len(batch.size)
        patches = Patches.of(batch.points)
        location = self.model.locator(patches, batch.told_camera, batch.told_up)
        losses = self.locating(location, batch.size.repeat_interleave(scans, 0), batch.stray.float())
        losses["viewpoint"] = self.viewfinding(Patches(*(part[::2] for part in patches)), batch.camera[::2])

        box = location.looks[-1].box.detach()
        scan = Located.of(location.looks[-1], batch.points, batch.told_camera)
        truth = true_occupancy(batch, box, scan.half)
        chance, level = torch.rand(2, len(truth), device=truth.device)
        snr = 0.003 * 700**level * (chance < NOISY_SHARE)
        state = observe(truth, snr, torch.randn(len(truth), *[STATE_SIDE] * 3, device=truth.device))
        logits = self.model.dreamer(scan, state, snr)
        losses["volume"] = volume_loss(logits, truth)

        rows = slice(0, FUSED_SHAPES * scans, scans)
        scan, box = Located(*(part[rows] for part in scan)), Box(*(part[rows] for part in box))
        surface = batch.surface[:FUSED_SHAPES]
        dreamed = dreamed_points(logits.detach()[rows], scan.half)
        return losses | self.fusing(
            scan, dreamed, box.enter(surface[..., :3]), rotate(surface[..., 3:], box.axes)
        )

    def locating(self, location: Location, size: Tensor, stray: Tensor) -> dict[str, Tensor]:
        first, true_axes = location.looks[0], location.first_axes.mT
        axes = _length(location.up - true_axes[:, 1]) + _length(location.quartic - quartic(true_axes).sum(1))
        box = _length(first.box.centre) + (first.box.diagonal[:, 0] - 1).abs()
        for before, look in zip(location.looks, location.looks[1:], strict=False):
            turn = self.turns[(before.box.axes[:, None] * self.turns).sum((2, 3)).argmax(1)]
            axes = axes + 2 * _length((look.box.axes - turn).flatten(1))
            extents = (turn.abs() * size[:, None]).sum(-1)
            box = box + 4 * look.box.centre.abs().sum(-1) + 2 * (look.box.size - extents).abs().sum(-1)
        strays = [cross_entropy(look.stray, stray[:, : look.stray.shape[1]]) for look in location.looks]
        return {"axes": axes.mean(), "box": box.mean(), "stray": 4 * torch.stack(strays).sum()}

    def viewfinding(self, patches: Patches, camera: Tensor) -> Tensor:
        box = patches.rough_box(1e3 * torch.randn_like(camera), torch.randn_like(camera))
        truth = camera_features((camera - box.centre) / box.diagonal)
        guesses = torch.stack(self.model.viewfinder(patches, box))
        return (_length(guesses[..., :3] - truth[:, :3]) + 0.3 * (guesses[..., 3] - truth[:, 3]).abs()).mean()

    def fusing(self, scan: Located, dreamed: Tensor, truth: Tensor, normals: Tensor) -> dict[str, Tensor]:
        fused, alone = (self.model.fuser(scan, views, FUSED_POINTS) for views in (dreamed, None))
        accuracy, coverage = surface_gaps(fused.points, truth, normals)
        alone_accuracy, alone_coverage = surface_gaps(alone.points, truth, normals)
        guess_accuracy, guess_coverage = surface_gaps(alone.seeds, truth, normals)
        confidence = self.model.judge(torch.cat([fused.features, alone.features]))
        return {
            # Points that chase a part which the views lack would turn into fog, so coverage is capped.
            "fused": 40 * (accuracy.mean() + 0.5 * coverage.clamp(max=NEAR).mean()),
            "alone": 20 * (alone_accuracy.mean() + alone_coverage.mean()),
            "guess": 20 * (guess_accuracy.mean() + guess_coverage.mean()),
            "confidence": 0.5
            * cross_entropy(confidence, (torch.cat([accuracy, alone_accuracy]) < NEAR).float()),
        }
