"""The `dataset` command."""

import json
import shutil

import numpy as np
import pytest
import trimesh
from conftest import cuboid, gaps

from pcdreamer import io
from pcdreamer.cli import main
from pcdreamer.datasets import SPLITS, caching, objects, open_dataset
from pcdreamer.errors import InputError
from pcdreamer.io.depth import as_pfm


def make(source, output, *options, workers=1):
    return main(["dataset", str(source), "-o", str(output), "--workers", str(workers), *map(str, options)])


def save(mesh, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    mesh.export(path)
    return path


def splits(path):
    return {item.name: split for split in SPLITS for item in open_dataset(path).items(split)}


def contents(root, what=lambda path: path.read_bytes()):
    return {path.relative_to(root): what(path) for path in root.rglob("*.*") if path.suffix != ".json"}


def stamps(root):
    return contents(root, lambda path: path.stat().st_ino)


def flag():
    """A pole along y, with a block at its top that reaches towards +x."""
    return cuboid((0.2, 2, 0.2)) + cuboid((1, 0.5, 0.2), (0.5, 0.75, 0))


@pytest.fixture
def meshes(tmp_path):
    for number, suffix in enumerate(io.MESH_SUFFIXES):
        save(cuboid((1, 1.2 + 0.3 * number, 0.7)), tmp_path / "meshes" / "boxes" / f"b{number}{suffix}")
    return tmp_path / "meshes"


@pytest.fixture
def one(tmp_path):
    return save(flag(), tmp_path / "one" / "flags" / "flag.obj").parents[1]


def test_the_default_recipe_keeps_meshes_and_fixed_scans_and_skips_broken_files(meshes, tmp_path, capsys):
    (meshes / "boxes" / "broken.stl").write_bytes(b"\xff" * 99)
    assert make(meshes, tmp_path / "data", "--test", 0.5, "--val", 0) == 0
    assert "broken.stl" in capsys.readouterr().err
    shutil.rmtree(meshes)
    data = open_dataset((tmp_path / "data").rename(tmp_path / "moved"))
    assert len(data.manifest.skipped) == 1 and len(data.meshes("train")) + len(data.meshes("test")) == 5
    path, category = data.meshes("train")[0]
    assert category == "boxes" and len(io.read_mesh(path).faces) == 12
    for item in (data.items("train")[0], data.items("test")[0]):
        pair = item.load()
        assert pair.complete.shape == (16_384, 3) and gaps(pair.partial, pair.complete).max() < 0.02
        assert (pair.partial.mean(0) @ pair.camera) > 0


def test_the_paper_recipe_is_pcns_layout_seen_from_plus_z(meshes, tmp_path):
    make(meshes, tmp_path / "data", "--recipe", "paper", "--val", 0, "--test", 0)
    pair = open_dataset(tmp_path / "data").items("train")[0].load()
    assert len(np.unique(pair.partial, axis=0)) == 2048 and pair.complete.shape == (16_384, 3)
    assert pair.partial[:, 2] == pytest.approx(pair.complete[:, 2].max(), abs=1e-4)
    assert np.linalg.norm(np.ptp(pair.complete, axis=0)) == pytest.approx(1)
    (tmp_path / "data" / "dataset.json").unlink()
    assert np.array_equal(open_dataset(tmp_path / "data").items("train")[0].load().partial, pair.partial)


def test_a_split_follows_the_shape_and_not_its_name_format_size_or_company(meshes, tmp_path):
    options = ("--recipe", "paper", "--val", 0.33, "--test", 0.33)
    make(meshes, tmp_path / "a", *options)
    for number in range(1, 5):
        copy = cuboid((1, 1.2 + 0.3 * number, 0.7), (5, 0, 0)).subdivide().apply_scale(25.4)
        save(copy, tmp_path / "copies" / f"{9 - number}.stl")
    make(tmp_path / "copies", tmp_path / "b", *options)
    first, second = splits(tmp_path / "a"), splits(tmp_path / "b")
    assert len(set(second.values())) > 1
    assert second == {f"{9 - number}": first[f"b{number}"] for number in range(1, 5)}


def test_workers_make_the_same_files(meshes, tmp_path):
    make(meshes, tmp_path / "a", "--recipe", "paper")
    make(meshes, tmp_path / "b", "--recipe", "paper", workers=2)
    assert len(contents(tmp_path / "a")) == 10 and contents(tmp_path / "a") == contents(tmp_path / "b")


def test_an_interrupted_set_is_refused_and_then_resumed(meshes, tmp_path, monkeypatch):
    data, read = meshes / "data", objects.read_upright

    def until_b3(path, up):
        if path.stem == "b3":
            raise KeyboardInterrupt
        return read(path, up)

    with monkeypatch.context() as patch:
        patch.setattr(objects, "read_upright", until_b3)
        assert make(meshes, data) == 130
    with pytest.raises(InputError, match="unfinished"):
        open_dataset(data)
    before = stamps(data)
    assert make(meshes, data) == 0 and make(meshes, tmp_path / "whole") == 0
    assert len(before) >= 3 and before.items() < stamps(data).items()
    assert contents(data) == contents(tmp_path / "whole")


def test_a_rerun_follows_changed_and_removed_meshes_and_keeps_the_rest(meshes, tmp_path):
    data, options = tmp_path / "data", ("--recipe", "paper", "--views", "true", "--view-size", 16)
    make(meshes, data, *options)
    before = stamps(data)
    save(flag(), meshes / "boxes" / "b0.obj")
    (meshes / "boxes" / "b1.ply").rename(tmp_path / "b1.ply")
    make(meshes, data, *options)
    assert sorted(splits(data)) == ["b0", "b2", "b3", "b4"]
    (tmp_path / "b1.ply").rename(meshes / "boxes" / "b1.ply")
    make(meshes, data, *options)
    assert all(stamps(data)[path] == stamp for path, stamp in before.items() if "b0" not in str(path))
    make(meshes, tmp_path / "fresh", *options)
    clouds = [
        {k: v for k, v in contents(p).items() if k.suffix == ".pcd"} for p in (data, tmp_path / "fresh")
    ]
    assert clouds[0] == clouds[1]
    changed, fresh = (open_dataset(p).items(splits(data)["b0"])[0] for p in (data, tmp_path / "fresh"))
    assert np.array_equal(changed.views()[0], fresh.views()[0])


@pytest.mark.parametrize("up", ["x", "y", "z", "-x", "-y", "-z"])
def test_the_given_axis_is_turned_up_without_mirroring(tmp_path, up):
    axis = np.eye(3)["xyz".index(up[-1])] * (-1 if "-" in up else 1)
    cone = trimesh.creation.cone(1, 5).apply_transform(trimesh.geometry.align_vectors([0, 0, 1], axis))
    mesh = objects.read_upright(save(cone, tmp_path / "cone.ply"), up)
    assert np.count_nonzero(mesh.vertices[:, 1] > 0.4) == 1
    assert trimesh.Trimesh(*mesh).volume > 0


def test_true_views_are_upright_and_near_is_bright_and_dreamed_ones_lie_where_they_do(one, tmp_path, capsys):
    for prior in ("true", "builtin"):
        make(one, tmp_path / prior, "--recipe", "paper", "--val", 0, "--test", 0, "--views", prior)
    assert capsys.readouterr().out.count("upper bound") == 1
    true, dreamed = (open_dataset(tmp_path / prior).items("train")[0] for prior in ("true", "builtin"))
    depth, poses = true.views()
    assert depth.shape == (6, 224, 224) and depth.dtype == np.float32
    assert poses[:3] == pytest.approx(np.array([(0, 0, 1), (0, 0, -1), (1, 0, 0)]), abs=1e-6)
    front, side = depth[0], depth[2]
    assert front[40, 150] > 0 and front[184, 150] == 0 and side[40, 112] > side[184, 112] > 0.2
    assert true.views(colour=True)[0].shape == (6, 224, 224, 3)
    guess = dreamed.views()[0][0]
    assert ((guess > 0) & (front > 0)).sum() > 0.6 * ((guess > 0) | (front > 0)).sum()
    assert np.median(np.abs(guess - front)[front > 0]) < 0.02


def test_views_can_be_added_later_and_pin_the_scan_that_they_came_from(one, tmp_path):
    data, options, rng = tmp_path / "data", ("--val", 0, "--test", 0), np.random.default_rng(0)
    make(one, data, *options)
    item = open_dataset(data).items("train")[0]
    assert item.views() is None and not np.array_equal(item.load(rng).camera, item.load(rng).camera)
    make(one, data, *options, "--views", "builtin", "--view-count", 8, "--view-size", 32)
    item = open_dataset(data).items("train")[0]
    assert item.views()[0].shape == (8, 32, 32)
    assert np.array_equal(item.load(rng).partial, item.load().partial)


def test_a_large_prior_is_tried_again_when_a_dream_fails(one, tmp_path, monkeypatch):
    builtin, draws = caching.Completer().prior, []

    class Flaky:
        def dream(self, scan, rng):
            draws.append(rng.random())
            if len(draws) == 1:
                raise InputError("nothing to be seen")
            return builtin.dream(scan, rng)

    monkeypatch.setattr(
        caching, "make_prior", lambda name, prompt, **_: {"sv3d a flag": Flaky()}[f"{name} {prompt}"]
    )
    assert make(one, tmp_path / "d", "--val", 0, "--test", 1, "--views", "sv3d", "--prompt", "a flag") == 0
    assert len(set(draws)) == 2 and open_dataset(tmp_path / "d").items("test")[0].views()[0].any()


def test_a_benchmark_gets_views_without_being_touched_and_lends_its_splits(one, tmp_path, capsys):
    pcn = tmp_path / "pcn"
    make(one, pcn, "--recipe", "paper", "--val", 1, "--test", 0)
    (pcn / "dataset.json").unlink()
    (pcn / "PCN.json").unlink()
    for place in ("partial/flags/tiny/00.pcd", "complete/flags/tiny.pcd"):
        io.write(pcn / "test" / place, np.eye(3))
    before = stamps(pcn)
    assert make(pcn, tmp_path / "a", "--views", "builtin", "--view-size", 32) == 0
    assert "blank views for flags/tiny: too few points" in capsys.readouterr().err
    assert open_dataset(tmp_path / "a").items("val")[0].views()[0].any() and stamps(pcn) == before

    (tmp_path / "pfm" / "flags" / "flag").mkdir(parents=True)
    for view in range(6):
        (tmp_path / "pfm" / "flags" / "flag" / f"{view:02d}.pfm").write_bytes(as_pfm(np.full((8, 8), 0.5)))
    make(pcn, tmp_path / "b", "--views", tmp_path / "pfm")
    assert open_dataset(tmp_path / "b").items("val")[0].views()[0] == pytest.approx(0.5)

    save(cuboid((1, 2, 3)), one / "flags" / "unlisted.obj")
    make(one, tmp_path / "c", "--split-like", pcn)
    assert splits(tmp_path / "c") == {"flag": "val"}


@pytest.mark.parametrize(
    ("source", "output", "options", "cause"),
    [
        ("one", "one", [], "holds other files"),
        ("one", "data", ["--up", "z"], "made with the up y, not z"),
        ("one", "data", ["--views", "builtin"], "prior true, not builtin"),
        ("meshes", "data", ["--views", "true"], "none of the meshes"),
        ("data", "new", [], "is a dataset already"),
        ("one", "new", ["--val", "0.6", "--test", "0.6"], "at most 1"),
        ("one", "new", ["--views", "wonder"], "no folder of views"),
        ("one", "new", ["--views", "true", "--view-count", "9"], "1 to 8 views"),
        ("one", "new", ["--views", "builtin", "--model", "nowhere"], "cannot load the model"),
    ],
)
def test_refusals_change_nothing(one, meshes, tmp_path, capsys, source, output, options, cause):
    make(one, tmp_path / "data", "--views", "true")
    before = stamps(tmp_path)
    assert make(tmp_path / source, tmp_path / output, *options) == 1
    assert cause in capsys.readouterr().err
    assert stamps(tmp_path) == before and not (tmp_path / "new").exists()
    assert json.loads((tmp_path / "data" / "dataset.json").read_text())["finished"]
