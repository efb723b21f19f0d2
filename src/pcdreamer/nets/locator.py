"""Finds a scan's stray points, its object's axes and box, and its viewpoint."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from pcdreamer.geometry import basis, bounds, facing, nearest, neighbourhoods, rotate, take
from pcdreamer.nets.cuts import CutFinder, CutHints, Cuts
from pcdreamer.nets.layers import Linear, PatchEncoder, Position, camera_features, head, transformer
from pcdreamer.volume import padded_half

SAMPLE = 2048  # a scan's first points, from which patches are cut
PATCHES = 256
PATCH_POINTS = 24
GLANCED = 128  # patches, in the first look for the viewpoint


def x_leads(camera: Tensor) -> Tensor:
    """Whether a camera [B, 3] stands more along x than along z.

    The networks then see the mirror image that swaps the two, which halves what they must learn.
    """
    return camera[:, 0] > camera[:, 2]


def flipped(values: Tensor, where: Tensor, axis: int = -1) -> Tensor:
    """Values [B, ...] with an axis reversed in the rows `where` [B]; along (x, y, z) that swaps x and z."""
    return torch.where(where.view(-1, *[1] * (values.ndim - 1)), values.flip(axis), values)


class Box(NamedTuple):
    """An oriented box. Its own coordinates are centred, with y up, in units of its diagonal."""

    axes: Tensor  # [B, 3, 3], one axis a row
    centre: Tensor  # [B, 3]
    size: Tensor  # [B, 3]

    @property
    def diagonal(self) -> Tensor:
        return self.size.norm(dim=-1, keepdim=True)

    def enter(self, points: Tensor) -> Tensor:
        return rotate(points - self.centre[:, None], self.axes / self.diagonal[..., None])

    def leave(self, points: Tensor) -> Tensor:
        return rotate(points, self.axes.mT * self.diagonal[..., None]) + self.centre[:, None]

    def swapped(self, where: Tensor) -> "Box":
        """The same box with x and z swapped in the rows `where` [B], which makes those left-handed."""
        return Box(flipped(self.axes, where, 1), self.centre, flipped(self.size, where))

    def down_to(self, up: Tensor, height: float) -> "Box":
        """The box, lengthened along the axis nearest to `up` [B, 3] to reach `height` below its centre."""
        rise = rotate(up[:, None], self.axes)[:, 0]
        gap = (height - (rise.abs() * self.size).sum(-1, keepdim=True) / 2).clamp(min=0)
        growth = gap * rise.sign() * (rise.abs() > 0.95)
        centre = self.centre - rotate(growth[:, None], self.axes.mT)[:, 0] / 2
        return Box(self.axes, centre, self.size + growth.abs())

    def detach(self) -> "Box":
        return Box(*(part.detach() for part in self))


class Patches(NamedTuple):
    """What every look at a scan shares, whatever frame it is taken in."""

    points: Tensor  # [B, N, 3], shuffled, N >= SAMPLE; the first PATCHES are the patches' centres
    offsets: Tensor  # [B, PATCHES, PATCH_POINTS, 3]
    owner: Tensor  # [B, N], each point's nearest patch

    @classmethod
    def of(cls, points: Tensor) -> "Patches":
        centres = points[:, :PATCHES]
        offsets = neighbourhoods(centres, points[:, :SAMPLE], PATCH_POINTS)
        return cls(points, offsets, nearest(points, centres)[..., 0])

    def rough_box(self, camera: Tensor, up: Tensor) -> Box:
        """A cube that faces the camera, placed and sized by medians so that strays cannot move it."""
        sample = self.points[:, :SAMPLE]
        centre = sample.kthvalue(SAMPLE // 2 + 1, 1).values
        radius = (sample - centre[:, None]).norm(dim=-1).kthvalue(SAMPLE * 2 // 3 + 1, 1).values
        return Box(facing(camera - centre, up), centre, 2 * radius.clamp(min=1e-4)[:, None].expand(-1, 3))


class Look(NamedTuple):
    """The outcome of one look at a scan."""

    box: Box
    stray: Tensor  # [B, N] logits
    cut: Tensor  # [B, 3], see `cuts`

    @property
    def kept(self) -> Tensor:
        """Which points belong to the object; about a quarter always do."""
        return self.stray <= self.stray[:, :PATCHES].sort(1).values[:, PATCHES // 4, None].clamp(min=0)


class Located(NamedTuple):
    """A scan in its object's own coordinates: what the later networks see."""

    points: Tensor  # [B, N, 3]
    kept: Tensor  # [B, N] bool
    camera: Tensor  # [B, 3]
    half: Tensor  # [B, 3], half the extents of the space that the object may fill
    cut: Tensor  # [B, 3], see `cuts`

    @classmethod
    def of(cls, look: Look, points: Tensor, camera: Tensor) -> "Located":
        box, kept = look.box.detach(), look.kept
        points, half = box.enter(points), padded_half(box.size / box.diagonal)
        reach = bounds(points.abs(), kept)[1] + 0.03
        camera, cut = box.enter(camera[:, None])[:, 0], rotate(look.cut[:, None], box.axes)[:, 0]
        return cls(points, kept, camera, reach.clamp(half, 1.3 * half), cut)

    def swapped(self, where: Tensor) -> "Located":
        """The mirror image, with x and z swapped, in the rows `where` [B]."""
        points, camera, half, cut = (
            flipped(v, where) for v in (self.points, self.camera, self.half, self.cut)
        )
        return Located(points, self.kept, camera, half, cut)


class PatchReader(nn.Module):
    """A Transformer over a scan's patches as they lie in a box, with one answer for the whole scan."""

    def __init__(self, width: int, depth: int, hints: int, outputs: int) -> None:
        super().__init__()
        self.patch, self.position = PatchEncoder(width, 32), Position(width)
        self.hint = Linear(hints, width)
        self.blocks = transformer(width, depth)
        self.answer = head(2 * width + hints, 2 * width, outputs)

    def forward(
        self, patches: Patches, box: Box, hints: Tensor, marks: Tensor | float = 0
    ) -> tuple[Tensor, Tensor]:
        offsets = rotate(patches.offsets.flatten(1, 2), box.axes / box.diagonal[..., None])
        tokens = self.patch(offsets.view_as(patches.offsets)) + self.hint(hints)[:, None] + marks
        tokens = self.blocks(tokens + self.position(box.enter(patches.points[:, : tokens.shape[1]])))
        return self.answer(torch.cat([tokens.mean(1), tokens.max(1).values, hints], -1)).float(), tokens


class BoxReader(nn.Module):
    """One look: a better centre and size, `turns` numbers about the axes, and which points are strays."""

    def __init__(self, width: int, depth: int, turns: int, knows_cuts: bool) -> None:
        super().__init__()
        self.reader = PatchReader(width, depth, hints=10, outputs=6 + turns)
        self.of_patch, self.of_point = Linear(width, 32), Linear(8, 32)
        self.stray = head(32, 32, 1, bias=-3.0)
        self.cut_hints = CutHints(width) if knows_cuts else None

    def forward(self, patches: Patches, last: Look, camera: Tensor, judged: int) -> tuple[Look, Tensor]:
        box = last.box.detach()
        points = box.enter(patches.points[:, :judged])
        low, high = bounds(points[:, :SAMPLE].clamp(-1, 1), last.kept[:, :SAMPLE])
        camera, cut = box.enter(camera[:, None])[:, 0], rotate(last.cut[:, None], box.axes)[:, 0]
        hints = torch.cat([camera_features(camera), 4 * (high + low), 2 * (high - low)], -1)
        marks, growth = 0.0, torch.zeros_like(hints[:, :6])
        if self.cut_hints is not None:
            marks, growth = self.cut_hints(cut, camera, points[:, :PATCHES], high - low)
        answer, tokens = self.reader(patches, box, hints, marks)

        owner = patches.owner[:, :judged]
        offsets = points - take(points, owner)
        gap = offsets.norm(dim=-1, keepdim=True)
        own = torch.cat([(offsets * 15).tanh(), points.clamp(-2, 2), (gap * 30).tanh(), gap.sqrt()], -1)
        stray = self.stray(torch.relu(take(self.of_patch(tokens), owner) + self.of_point(own)))

        centre = box.leave(0.2 * (answer[:, :3] + growth[:, :3])[:, None])[:, 0]
        size = box.diagonal * (softplus(answer[:, 3:6] + growth[:, 3:], beta=1.2) + 1e-3)
        return Look(Box(box.axes, centre, size), stray[..., 0].float(), last.cut), answer[:, 6:]


def quartic(directions: Tensor) -> Tensor:
    """The fourth tensor power [..., 81] of directions [..., 3].

    Summed over three axes, it names them whatever their order and signs, so it can be regressed.
    """
    square = (directions[..., None] * directions[..., None, :]).flatten(-2)
    return (square[..., None] * square[..., None, :]).flatten(-2)


def axes_from(tensor: Tensor, up: Tensor, camera: Tensor) -> Tensor:
    """The axes [B, 3, 3] with y along `up` that best fit a `quartic`, with the camera on their +x +z side."""
    y, ahead, aside = basis(up, camera)
    angles = torch.arange(8, device=up.device).float() * (torch.pi / 8)
    ring = angles.cos()[:, None] * ahead[:, None] + angles.sin()[:, None] * aside[:, None]
    fit = (quartic(ring) * tensor[:, None]).sum(-1)
    angle = torch.atan2((fit * (4 * angles).sin()).sum(1), (fit * (4 * angles).cos()).sum(1))[:, None] / 4
    angle = angle % (torch.pi / 2)
    x = angle.cos() * ahead + angle.sin() * aside
    return torch.stack([x, y, torch.linalg.cross(x, y)], 1)


class Location(NamedTuple):
    """Both looks at a scan, and what the first one said of the axes, in its own frame."""

    first: Look
    best: Look
    first_axes: Tensor  # [B, 3, 3]
    up: Tensor  # [B, 3]
    quartic: Tensor  # [B, 81]
    cuts: Cuts  # in the scan's coordinates


class Locator(nn.Module):
    """Looks at a scan from its camera, then again in the frame that it found."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.coarse = BoxReader(width, depth, turns=3 + 81, knows_cuts=False)
        self.fine = BoxReader(width, depth, turns=3, knows_cuts=True)
        self.cuts = CutFinder()

    def forward(
        self,
        patches: Patches,
        camera: Tensor,
        up: Tensor,
        trusted: float = 0,
        weigh: Callable[[Cuts], Cuts] = lambda cuts: cuts,
    ) -> Location:
        """`up` [B, 3] is a hint, but is taken as it is if the first look agrees to within `trusted` degrees.

        `weigh` adds what else is known of the cuts.
        """
        rough = patches.rough_box(camera, up)
        nothing_stray = torch.zeros_like(patches.points[:, :SAMPLE, 0])
        look, turns = self.coarse(patches, Look(rough, nothing_stray, torch.zeros_like(up)), camera, SAMPLE)
        said_up, tensor = turns[:, :3], turns[:, 3:]
        with torch.no_grad():
            told = rotate(up[:, None], rough.axes)[:, 0]
            y = normalize(said_up + 1e-3 * told, dim=-1)
            for _ in range(3):  # An up that hedges between two faces of a box settles on one.
                cube = (y[:, :, None, None] * y[:, None, :, None] * y[:, None, None, :]).flatten(1)
                y = normalize(0.3 * y + (tensor.view(-1, 3, 27) * cube[:, None]).sum(-1), dim=-1)
            cosine = (y * normalize(told, dim=-1)).sum(-1, keepdim=True).clamp(-1, 1)
            exact = cosine.acos().rad2deg() < trusted
            y = torch.where(exact, told, y)
            axes = rotate(axes_from(tensor, y, rough.enter(camera[:, None])[:, 0]), rough.axes.mT)
        first = look._replace(box=look.box._replace(axes=axes))

        swap = x_leads(first.box.enter(camera[:, None])[:, 0])
        box = first.box.detach().swapped(swap)
        cuts = self.cuts(box.enter(patches.points[:, :SAMPLE]), first.kept, box.enter(camera[:, None])[:, 0])
        cuts = weigh(cuts._replace(normals=rotate(cuts.normals, box.axes.mT)))
        look, turns = self.fine(patches, Look(box, first.stray, cuts.best()), camera, patches.points.shape[1])
        x, y, z = box.axes.unbind(1)
        pitch, yaw, roll = (0.2 * turns[:, :, None]).unbind(1)
        y, z, x = basis(torch.where(exact, y, y + pitch * z + roll * x), z + yaw * x)
        axes = torch.stack([torch.where(swap[:, None], -x, x), y, z], 1)
        look = look._replace(box=look.box._replace(axes=axes).swapped(swap))
        return Location(first, look, rough.axes, said_up, tensor, cuts)


class Viewfinder(nn.Module):
    """Says where the sensor stood and which way is up, from the points alone."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.reader = PatchReader(width, depth, hints=1, outputs=7)

    def forward(self, patches: Patches, box: Box) -> Iterator[Tensor]:
        """One guess [B, 7] a look: the direction from the box's centre, the sensor's nearness, and up."""
        glance = patches._replace(offsets=patches.offsets[:, :GLANCED])
        for look, seen in enumerate([glance, patches]):
            answer, _ = self.reader(seen, box, torch.full_like(box.diagonal, look))
            direction, up = rotate(torch.stack([answer[:, :3], answer[:, 4:]], 1), box.axes.mT).unbind(1)
            yield torch.cat([direction, answer[:, 3:4], up], -1)
            box = box._replace(axes=facing(direction.detach() + 1e-3 * box.axes[:, 2], box.axes[:, 1]))
