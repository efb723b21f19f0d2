from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh
from conftest import as_mesh, cuboid, even_sample, gaps
from scipy.spatial.transform import Rotation

from pcdreamer.consolidate import consolidate
from pcdreamer.evidence import gather
from pcdreamer.evidence.flats import flats
from pcdreamer.evidence.rays import Rays
from pcdreamer.evidence.seeds import Seeds
from pcdreamer.evidence.symmetry import fit_planes, mapped, reflections
from pcdreamer.fuse import Coarse
from pcdreamer.nets.locator import Located
from pcdreamer.nets.refiner import Refiner
from pcdreamer.pipeline import Completer, load_model
from pcdreamer.refine import refine
from pcdreamer.sensor import photograph

CAMERA, NO_CUT = np.array([1.1, 0.9, 1.5], np.float32), np.zeros(3, np.float32)
BOX = cuboid((0.6, 0.4, 0.5))


def scan_of(*parts):
    return np.random.default_rng(0).permutation(photograph(as_mesh(*parts), CAMERA, 110).scan().points)


def seeds_on(shape):
    return np.column_stack([*even_sample(shape, 4096, 30_000), np.full(4096, 3, np.float32)])


@torch.inference_mode()
def refined(network, scan, seeds):
    located = Located(None, None, torch.from_numpy(CAMERA)[None], None, torch.from_numpy(NO_CUT)[None])
    return refine(network, located, scan, Coarse(seeds[:, :3], seeds[:, 3:6], 1 / (1 + np.exp(-seeds[:, 6]))))


def test_a_reflection_keeps_its_plane_and_undoes_itself():
    matrices = reflections(np.array([[0.6, 0, 0.8, 0.5]], np.float32))
    assert np.allclose(mapped(np.array([[0.3, 7, 0.4], [0, 0, 0]]), matrices), [[0.3, 7, 0.4], [0.6, 0, 0.8]])
    assert np.allclose(matrices @ matrices, np.eye(4), atol=1e-6)


def test_mirror_planes_are_found_where_the_box_is_a_little_off():
    turn, shift = Rotation.from_euler("xyz", [1, -1.5, 0.7], degrees=True).as_matrix(), [0.006, -0.004, 0.005]
    shape = BOX.copy()
    shape.vertices = shape.vertices @ turn + shift
    scan = scan_of(shape)
    planes = fit_planes(
        scan[:256], Seeds(seeds_on(shape), scan, Rays(scan, CAMERA)), np.ones(4096, np.float32)
    )
    assert np.allclose(planes, np.column_stack([turn, turn @ shift]), atol=1.5e-3)


def test_rays_tell_the_seen_side_from_the_shadow_and_from_empty_space():
    points = np.array([[0, 0, 0.25], [0, 0, -0.25], [0, 0, 0.3], [-0.6, 0, 0.25]], np.float32)
    outside, ahead, facing = Rays(scan_of(BOX), CAMERA).meet(points, np.sign(points) * np.float32([0, 0, 1]))
    assert list(outside > 0) == [False, False, False, True] and list(facing > 0) == [True, False, True, True]
    assert abs(ahead[0]) < 0.005 and ahead[1] < -0.1 and ahead[2] > 0.05


def test_a_bump_is_told_the_way_back_to_its_flat_and_to_the_scans_end():
    scan = scan_of(BOX)
    table = Seeds(seeds_on(BOX), scan, Rays(scan, CAMERA)).table
    (rise, _, squarely, end), *_ = flats(np.array([[0, 0, -0.254, 0, 0, -1, 0]], np.float32), table, scan)
    assert np.allclose([rise, squarely, end], [-0.004, 1, -0.004], atol=5e-4)


def test_no_mirror_holds_for_a_lopsided_object():
    shape = trimesh.convex.convex_hull(np.random.default_rng(0).uniform(-0.3, 0.3, (6, 3)))
    evidence = gather(scan_of(shape), CAMERA, NO_CUT, seeds_on(shape))
    assert len(evidence.mirrors) == 0 and len(evidence.settled) + len(evidence.points) == 4096


def test_an_untrained_refiner_changes_nothing():
    seeds = seeds_on(BOX)
    coarse = refined(Refiner(), scan_of(BOX, cuboid((0.05, 0.3, 0.05), (0.25, -0.35, 0.2))), seeds)
    assert len(coarse.points) == 4096 and gaps(coarse.points, seeds[:, :3]).max() == 0
    assert np.allclose(coarse.confidence, 0.9526, atol=1e-4)


def test_mirrors_offer_the_hidden_leg_that_a_dream_lacks():
    top = cuboid((0.7, 0.05, 0.5), (0, 0.2, 0))
    *legs, far = (cuboid((0.04, 0.4, 0.04), (x, -0.025, z)) for x in (0.3, -0.3) for z in (0.2, -0.2))
    seeds, leg = seeds_on(trimesh.util.concatenate([top, *legs])), seeds_on(far)[:, :3]
    offered = gather(scan_of(top, *legs, far), CAMERA, NO_CUT, seeds).points[:, :3]
    assert (gaps(leg, seeds[:, :3]) < 0.02).mean() < 0.1 and (gaps(leg, offered) < 0.02).mean() > 0.9


def test_an_exact_surface_stays_where_it_is():
    coarse = refined(load_model(device="cpu").refiner, scan_of(BOX), seeds_on(BOX))
    assert np.abs((np.abs(coarse.points) - BOX.extents / 2).max(1)).mean() < 0.001


def test_a_rippled_back_comes_out_flatter():
    seeds = seeds_on(BOX)
    back = seeds[:, 5] < -0.5
    seeds[back, 2] += 0.004 * np.sin(40 * seeds[back, 0])
    coarse = refined(load_model(device="cpu").refiner, scan_of(BOX), seeds)
    after = coarse.points[coarse.normals[:, 2] < -0.5, 2]
    assert np.abs(after + 0.25).mean() < 0.6 * np.abs(seeds[back, 2] + 0.25).mean()


def test_context_tells_an_unseen_side_from_a_seen_one_and_a_board_from_a_solid():
    def on_back(shape, scan):
        evidence = gather(scan, CAMERA, NO_CUT, seeds_on(shape))
        middle = (evidence.points[:, 5] < -0.9) & (np.abs(evidence.points[:, :2]).max(1) < 0.1)
        return np.median(evidence.context[middle], axis=0), evidence.closing[middle]

    board = cuboid((0.6, 0.4, 0.016))
    (solid, closing), (thin, open_) = on_back(BOX, scan_of(BOX)), on_back(board, scan_of(board))
    whole, _ = on_back(BOX, np.random.default_rng(0).permutation(seeds_on(BOX)[:, :3]))
    assert solid[0] < -0.7 and whole[0] > 0.9 and solid[2] > 0.6 and whole[2] == 0
    assert np.allclose([solid[-3:-1], thin[-3:-1]], [[0, 1], [50 * 0.016, -1]], atol=0.01)
    assert closing.all() and not open_.any()


def test_what_lies_beyond_a_sure_cut_is_closing():
    board = cuboid((0.6, 0.4, 0.016))
    scan, cut = scan_of(board), np.cross(CAMERA, [0, 1, 0]).astype(np.float32)
    cut /= np.linalg.norm(cut)
    sure, unsure = (
        gather(scan[scan @ cut < 0], CAMERA, chance * cut, seeds_on(board)) for chance in (1, 0.2)
    )
    beyond = (sure.points[:, :3] @ cut > 0.02) & (np.abs(sure.points[:, :2]).max(1) < 0.15)
    assert beyond.mean() > 0.1 and sure.closing[beyond].all() and not unsure.closing[beyond].any()


@pytest.mark.parametrize("whole", [False, True], ids=["one view", "a whole cloud"])
def test_an_invented_flap_goes_and_the_back_stays(whole):
    flap = cuboid((0.1, 0.01, 0.1), (0.35, 0.05, 0.1))
    seeds = seeds_on(trimesh.util.concatenate([BOX, flap]))
    seeds[seeds[:, 0] > 0.305, 6] = 0
    scan = trimesh.sample.sample_surface(BOX, 8192, seed=1)[0].astype(np.float32) if whole else scan_of(BOX)
    points = refined(load_model(device="cpu").refiner, scan, seeds).points
    assert (points[:, 0] > 0.32).sum() < 0.1 * (seeds[:, 0] > 0.32).sum()
    assert (points[:, 2] < -0.24).sum() > 0.98 * (seeds[:, 2] < -0.24).sum()


def test_a_doubted_solid_opens_beneath_and_nowhere_else():
    network, seeds = Refiner(), seeds_on(BOX)
    torch.nn.init.constant_(network.spurious.bias, -0.5)
    front = scan_of(BOX)[scan_of(BOX)[:, 2] > 0.249]
    points = refined(network, front, seeds).points
    middles = seeds[(np.abs(seeds[:, :3]) > BOX.extents / 2 - 0.06).sum(1) == 1]
    assert np.array_equal(gaps(middles[:, :3], points) > 0, middles[:, 4] < -0.5)


def test_a_doubted_patch_leaves_a_hole_only_beneath():
    def patches(points):
        return [np.linalg.norm(points - middle, axis=1) < 0.06 for middle in ([0, 0, -0.25], [0, -0.2, 0])]

    scan, seeds = scan_of(BOX), seeds_on(BOX)
    seeds[np.any(patches(seeds[:, :3]), 0), 6] = -4
    own = {"points": scan, "rows": np.arange(len(scan)), "centre": np.zeros(3), "axes": np.eye(3)}
    framed = replace(Completer().frame(scan), **own)
    result = consolidate(framed, refined(Refiner(), scan, seeds), 16_384, np.random.default_rng(0))
    behind, beneath = np.sum(patches(result.points), 1)
    assert behind > 100 and beneath < 0.5 * behind


def test_some_points_stay_however_spurious_they_all_are():
    network, seeds = Refiner(), seeds_on(BOX)
    torch.nn.init.constant_(network.spurious.bias, 9)
    assert len(refined(network, scan_of(BOX) + np.float32(2), seeds).points) >= 1024


@pytest.mark.parametrize("count", [1, 3, 4096])
@pytest.mark.parametrize("offset", [0, 0.9], ids=["on the scan", "far from it"])
def test_degenerate_seeds_give_finite_points(count, offset):
    scan = scan_of(BOX)
    seeds = np.tile(np.float32([*scan[0] + offset, 0, 0, 1, 0]), (count, 1))
    coarse = refined(load_model(device="cpu").refiner, scan[:13], seeds)
    assert (
        len(coarse.points) >= count
        and np.isfinite(coarse.points).all()
        and np.isfinite(coarse.confidence).all()
    )
