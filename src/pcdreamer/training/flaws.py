"""Points as the large models' views would give them: true views, each with the flaws of a generated one."""

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, normalize

from pcdreamer.geometry import lowest, rotate, take
from pcdreamer.multiview.agree import DOUBT, FILLED
from pcdreamer.training.dice import Dice

VIEWS = 6
THIN = 0.03  # A part that is thinner than this may be lost.


def flawed_points(surface: Tensor, occupancy: Tensor, half: Tensor, dreamed: Tensor, dice: Dice) -> Tensor:
    """Points, normals and trust [B, M, 7] of a true surface [B, N, 6] and its occupancy [B, S, S, S].

    What no view faces is filled from the built-in prior's `dreamed` points [B, M, 7], as the real chain does.
    """
    points, normals = surface.split(3, -1)
    turn = (
        2
        * torch.pi
        * (dice.uniform(1) + (torch.arange(VIEWS, device=half.device) + dice.uniform(VIEWS)) / VIEWS)
    )
    rise = 0.6 * dice.uniform(1) * (turn - turn[:, :1]).cos()
    cameras = normalize(torch.stack([turn.sin(), rise, turn.cos()], -1), dim=-1)
    view = (rotate(normals, cameras) + 0.7 * dice.uniform(points.shape[1], VIEWS)).argmax(-1)
    towards = take(cameras, view)

    # A scale and a shift that were not fitted well, and a smooth warp, move points along their rays.
    severity = 0.03 * dice.uniform(1, 1) ** 2
    shift, scale, warp, phase = take(dice.normal(VIEWS, 4), view).split(1, -1)
    depth = (points * towards).sum(-1, keepdim=True)
    wave = ((points * take(8 * dice.normal(VIEWS, 3), view)).sum(-1, keepdim=True) + 3 * phase).sin()
    error = severity * (0.5 * shift + 4 * scale * depth + warp * wave)
    wrong = (view[..., None] == 0) & (dice.uniform(1, 1) < 0.3)  # One view may show something else.
    moved = torch.where(
        wrong, points.roll(1, -1).clamp(-half[:, None], half[:, None]), points + error * towards
    )
    turned = torch.where(wrong, normals.roll(1, -1), normals)
    turned = normalize(turned + (0.05 + 10 * severity) * dice.normal(points.shape[1], 3), dim=-1)

    residual = (moved - points).norm(dim=-1, keepdim=True) * (0.7 * dice.normal(points.shape[1], 1)).exp()
    trust = (-(residual + severity * dice.uniform(1, 1)) / DOUBT).exp()
    trust = torch.where(dice.uniform(1, 1) < 0.2, 1.0, trust)  # Views from elsewhere may not say.

    beneath = ((points - THIN * normals) / half[:, None]).flip(-1)[:, :, None, None]
    thin = grid_sample(occupancy[:, None], beneath, align_corners=False).flatten(1) < 0.5
    lost = thin & (take(dice.uniform(VIEWS, 1), view)[..., 0] < 0.2)
    shown = ((normals * towards).sum(-1) > 0.2) & ~lost

    filled = torch.cat([dreamed[..., :6], FILLED * dreamed[..., 6:]], -1)
    unseen = rotate(dreamed[..., 3:6], cameras).amax(-1) < 0.2
    every = torch.cat([torch.cat([moved, turned, trust], -1), filled], 1)
    keys = dice.uniform(every.shape[1])
    keys[:, points.shape[1] :] *= dreamed.shape[1] / points.shape[1]  # so that both are equally dense
    return take(every, lowest(keys, torch.cat([shown, unseen], 1), dreamed.shape[1]))
