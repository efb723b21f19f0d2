import numpy as np
import torch
from conftest import gaps

from pcdreamer.training.dice import Dice
from pcdreamer.training.flaws import flawed_points


def test_flawed_views_stray_from_a_ball_where_their_trust_is_low():
    torch.manual_seed(0)
    normals = torch.nn.functional.normalize(torch.randn(24, 4096, 3), dim=-1)
    surface = torch.cat([normals * 0.2 + torch.tensor([0.1, 0, 0]), normals], -1)
    dreamed = torch.cat([surface, torch.ones(24, 4096, 1)], -1)[:, :2048]
    solid, half = torch.ones(24, 8, 8, 8), torch.full((24, 3), 0.4)
    flawed = flawed_points(surface, solid, half, dreamed, Dice(torch.arange(24), 0)).numpy()
    errors = np.abs(np.linalg.norm(flawed[..., :3] - (0.1, 0, 0), axis=-1) - 0.2)
    assert errors.mean(1).min() < 0.001 and errors.max() > 0.08
    assert errors[flawed[..., 6] < 0.3].mean() > 3 * errors[flawed[..., 6] > 0.5].mean()
    assert all(
        gaps(true[:, :3], said[:, :3]).mean() < 0.03 for true, said in zip(surface, flawed, strict=True)
    )
