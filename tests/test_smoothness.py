"""A surface that is in doubt must still be smooth, although bumps would score a better Chamfer distance."""

import numpy as np
import pytest
import torch
from conftest import as_mesh, cuboid, even_sample, scanned
from scipy.spatial import cKDTree

import pcdreamer
from pcdreamer import volume
from pcdreamer.web import Web

GRID = (1, *[volume.SIDE] * 3)


def test_seams_between_tokens_do_not_ridge_a_slow_slope():
    seams = torch.linspace(-0.1, 0.1, 4).repeat(volume.SIDE // 4)[:, None, None]
    logits = (torch.linspace(5, -5, volume.SIDE) + seams).expand(GRID)
    ridged, smooth = (
        volume.surface_in(grid, volume.crossed_cells(grid).nonzero().T[1:]).points[0, :, 2].std()
        for grid in (logits, volume.smoothed(logits))
    )
    assert smooth < 0.5 * ridged


@pytest.mark.parametrize("part", [np.s_[:, 30, 30], np.s_[:, 30]], ids=["wire", "sheet"])
def test_a_thin_part_that_is_barely_likely_survives(part):
    logits = torch.full(GRID, -5.0)
    logits[part] = 0.3
    assert torch.equal(volume.smoothed(logits) > volume.LEVEL, logits > 0)


def test_doubted_moves_lose_their_bumps_but_not_what_a_side_of_a_board_shares():
    points, normals = even_sample(cuboid((0.7, 0.01, 0.7)), 4096, 30_000)
    shared = 0.01 * normals[:, 1]
    moves = shared + np.random.default_rng(0).normal(0, 0.005, 4096).astype(np.float32)
    web, middle = Web.of(points, normals), np.abs(points).max(1) < 0.28
    assert np.allclose(web.evened(moves, np.ones_like(moves), 4), moves, atol=1e-6)
    assert np.abs(web.evened(moves, np.full_like(moves, 0.3), 4) - shared)[middle].mean() < 0.0015


def test_a_back_whose_depth_the_scan_does_not_show_is_smooth():
    rng = np.random.default_rng(0)
    scan = rng.permutation(scanned(as_mesh(cuboid((0.6, 0.5, 0.6))), camera=(0.1, 0.1, 2)).points)[:600]
    result = pcdreamer.complete(scan + rng.normal(0, 0.005, scan.shape), (0, 0, 0), (0, -1, 0))
    doubted = result.points[result.confidence <= np.quantile(result.confidence, 0.2)]
    patches = result.points[cKDTree(result.points).query(doubted[::4], 48)[1]]
    spreads = np.linalg.svd(patches - patches.mean(1, keepdims=True), compute_uv=False)
    assert np.median(spreads[:, 2] / spreads[:, 1]) < 0.25
