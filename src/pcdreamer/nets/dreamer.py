"""The built-in diffusion model: it denoises a volume of the whole object, given the scan."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool3d, gelu, normalize

from pcdreamer.geometry import bounds, rotate, sight
from pcdreamer.nets.cuts import beyond
from pcdreamer.nets.layers import Attention, Convolution, Linear, Norm, camera_features, head, mlp, silent
from pcdreamer.nets.locator import Located, x_leads
from pcdreamer.volume import SIDE, voxel_centres

POINTS = 8192  # of a scan, at most
STATE_SIDE = SIDE // 2
TOKEN_SIDE = SIDE // 4
SHADOW_PIXELS = 48
UNLIKELY_CUT = 0.03  # Below this chance, what lies beyond it is not worth working out.


def fold(grid: Tensor, factor: int) -> Tensor:
    """[B, S, S, S, C] to [B, S/f, S/f, S/f, f³C]."""
    batch, side = len(grid), grid.shape[1] // factor
    grid = grid.reshape(batch, side, factor, side, factor, side, factor, -1)
    return grid.permute(0, 1, 3, 5, 2, 4, 6, 7).reshape(batch, side, side, side, -1)


def unfold(grid: Tensor, factor: int) -> Tensor:
    """The inverse of `fold`."""
    batch, side = grid.shape[:2]
    grid = grid.reshape(batch, side, side, side, factor, factor, factor, -1)
    return grid.permute(0, 1, 4, 2, 5, 3, 6, 7).reshape(batch, *[side * factor] * 3, -1)


def voxelise(scan: Located) -> Tensor:
    """For each voxel, whether the scan has points there and their mean offset; folded by 4."""
    place = (scan.points[:, :POINTS] / scan.half[:, None] + 1) * (SIDE / 2)
    used = (scan.kept[:, :POINTS] & ((place >= 0) & (place < SIDE)).all(-1)).float()
    voxel = place.long().clamp(0, SIDE - 1)
    (x, y, z), (i, j, k) = (voxel // 4).unbind(-1), (voxel % 4).unbind(-1)
    index = ((x * TOKEN_SIDE + y) * TOKEN_SIDE + z) * 64 + (i * 4 + j) * 4 + k
    counts = used.new_zeros(len(used), SIDE**3).scatter_add_(1, index, used)
    values = torch.cat([torch.ones_like(place[..., :1]), 2 * (place - voxel) - 1], -1)
    values = values * (used / counts.gather(1, index).clamp(min=1))[..., None]
    values = (values * 2**20).round() / 2**20  # These sum exactly, in whatever order a GPU adds them.
    grid = used.new_zeros(len(used), SIDE**3, 4).scatter_add_(1, index[..., None].expand_as(values), values)
    return grid.view(-1, TOKEN_SIDE, TOKEN_SIDE, TOKEN_SIDE, 256)


def shadow(scan: Located, places: Tensor) -> Tensor:
    """Whether each place's ray met the scan, and how far ahead of that it lies; [B, N, 2]."""
    axes = sight(scan.camera)

    def project(points: Tensor) -> tuple[Tensor, Tensor]:
        rays = rotate(points - scan.camera[:, None], axes)
        distance = rays.norm(dim=-1)
        # Stereographic, so that a camera close to the object needs no special case.
        return (rays[..., :2] / (distance + rays[..., 2]).clamp(min=1e-6)[..., None]).clamp(-2, 2), distance

    def pixel(image: Tensor) -> Tensor:
        place = (image - low[:, None]) / (high - low + 1e-9)[:, None] * (SHADOW_PIXELS - 2.01) + 1
        column, row = place.clamp(0, SHADOW_PIXELS - 1).long().clamp(0, SHADOW_PIXELS - 1).unbind(-1)
        return row * SHADOW_PIXELS + column

    kept = scan.kept[:, :POINTS]
    image, distance = project(scan.points[:, :POINTS])
    low, high = bounds(image, kept)
    depth = distance.new_full((len(kept), SHADOW_PIXELS**2), torch.inf)
    depth.scatter_reduce_(1, pixel(image), distance.masked_fill(~kept, torch.inf), "amin")
    image, distance = project(places)
    ahead = depth.gather(1, pixel(image)) - distance
    met = ahead < torch.inf
    return torch.stack([met.float(), (ahead * 10).tanh() * met], -1)


def unseen(scan: Located) -> Tensor:
    """What lies beyond the scan's cut, and the shadow that its rim would cast there; [B, T, T, T, 6]."""
    places = voxel_centres(TOKEN_SIDE, scan.half.device) * scan.half[:, None]
    far = beyond(places, scan.cut, scan.camera)
    rim = shadow(scan, places - (far + 0.025) * normalize(scan.cut, dim=-1)[:, None])
    near = (-6 * far.abs()).exp()
    features = torch.cat([torch.ones_like(far), near, rim, rim * near], -1) * (40 * far + 1).sigmoid()
    return (4 * scan.cut.norm(dim=-1)[:, None, None] * features).unflatten(1, [TOKEN_SIDE] * 3)


def observe(occupancy: Tensor, snr: Tensor, noise: Tensor) -> Tensor:
    """A noisy look [B, S, S, S] at occupancy [B, SIDE, SIDE, SIDE], at signal-to-noise power `snr` [B].

    Looks add up: the sum of two is one look at the sum of their powers. At zero power a look is all zeros.
    """
    snr = snr[:, None, None, None]
    return snr * (2 * avg_pool3d(occupancy[:, None], 2)[:, 0] - 1) + snr.sqrt() * noise


class MirrorBlock(nn.Module):
    """A residual convolution whose input also holds each place's images in the two upright mid-planes."""

    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.norm = Norm(width)
        self.narrow = Linear(width, inner, bias=False)
        self.mirror = Linear(4 * inner, inner, bias=False)
        self.convolve = Convolution(inner)
        self.widen = Linear(inner, width, bias=False)

    def forward(self, grid: Tensor) -> Tensor:
        inner = gelu(self.narrow(self.norm(grid)))
        inner = inner + self.mirror(torch.cat([inner, inner.flip(1), inner.flip(3), inner.flip(1, 3)], -1))
        return grid + self.widen(gelu(self.convolve(inner)))


class GridAttention(Attention):
    def forward(self, tokens: Tensor, context: Tensor | None = None) -> Tensor:
        return super().forward(tokens.flatten(1, 3), context).view_as(tokens)


class VoxelHead(nn.Module):
    """Turns each token into the logits of its 4³ voxels."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.logits = Norm(width), head(width, 3 * width, 64, bias=-2.0)

    def forward(self, grid: Tensor) -> Tensor:
        return unfold(self.logits(self.norm(grid)), 4)[..., 0].float()


class Dreamer(nn.Module):
    """A U-shaped network over 16³, 8³ and 4³ tokens."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        fine, middle, coarse = self.widths = 3 * width, 6 * width, 8 * width

        def middle_blocks(count: int) -> nn.Sequential:
            pairs = [(MirrorBlock(middle, middle // 2), GridAttention(middle)) for _ in range(count)]
            return nn.Sequential(*(block for pair in pairs for block in pair))

        self.condition = mlp(9, 128, sum(self.widths))
        self.from_scan, self.from_state = Linear(256, fine), Linear(24, fine, bias=False)
        self.fine_unseen, self.middle_unseen = silent(6, fine), silent(48, middle)
        self.middle_places = nn.Parameter(0.2 * torch.randn(8, 8, 8, middle))
        self.coarse_places = nn.Parameter(0.2 * torch.randn(4, 4, 4, coarse))
        self.fine_in = MirrorBlock(fine, 2 * width)
        self.to_middle = Linear(8 * fine, middle, bias=False)
        self.middle_in = middle_blocks(depth // 2)
        self.to_coarse = Linear(8 * middle, coarse, bias=False)
        self.coarse = nn.Sequential(*(GridAttention(coarse) for _ in range(depth // 2)))
        self.from_coarse = nn.Sequential(Norm(coarse), Linear(coarse, 8 * middle, bias=False))
        self.middle_out = middle_blocks(depth - depth // 2)
        self.from_middle = nn.Sequential(Norm(middle), Linear(middle, 8 * fine, bias=False))
        self.fine_out = nn.Sequential(MirrorBlock(fine, 2 * width), MirrorBlock(fine, 2 * width))
        self.logits = VoxelHead(fine)

    def forward(self, scan: Located, state: Tensor, snr: Tensor) -> Tensor:
        """Logits [B, SIDE, SIDE, SIDE] of the clean volume, from the scan and a `state` made by `observe`."""
        swap = x_leads(scan.camera)

        def mirrored(grid: Tensor) -> Tensor:
            return torch.where(swap[:, None, None, None], grid.transpose(1, 3), grid)

        return mirrored(self.denoise(scan.swapped(swap), mirrored(state), snr))

    def denoise(self, scan: Located, state: Tensor, snr: Tensor) -> Tensor:
        power = snr[:, None]
        facts = [camera_features(scan.camera), scan.half.log() + 1, power.sqrt(), (100 * power).log1p() / 3]
        conditions = [*self.condition(torch.cat(facts, -1))[:, None, None, None].split(self.widths, -1)]
        state = state / (snr * (1 + snr) + 0.01).sqrt()[:, None, None, None]
        places = voxel_centres(STATE_SIDE, state.device) * scan.half[:, None]
        context = fold(torch.cat([shadow(scan, places).view(*state.shape, 2), state[..., None]], -1), 2)
        if self.training or scan.cut.norm(dim=-1).max() > UNLIKELY_CUT:
            hidden = unseen(scan)
            conditions[0] = conditions[0] + self.fine_unseen(hidden)
            conditions[1] = conditions[1] + self.middle_unseen(fold(hidden, 2))

        fine = self.fine_in(self.from_scan(voxelise(scan)) + self.from_state(context) + conditions[0])
        middle = self.middle_in(self.to_middle(fold(fine, 2)) + self.middle_places + conditions[1])
        coarse = self.coarse(self.to_coarse(fold(middle, 2)) + self.coarse_places + conditions[2])
        middle = self.middle_out(middle + unfold(self.from_coarse(coarse), 2))
        fine = self.fine_out(fine + unfold(self.from_middle(middle), 2))
        return self.logits(fine)
