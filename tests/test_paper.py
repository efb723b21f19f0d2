import json
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from conftest import chamfer, cuboid, gaps
from safetensors.torch import load_file

import pcdreamer
from pcdreamer import io, paper
from pcdreamer.cli import main
from pcdreamer.datasets import Pair, open_dataset
from pcdreamer.paper.model import PaperModel
from pcdreamer.paper.network import EDGES, EdgeConvolution, Inputs
from pcdreamer.paper.placement import Placement
from pcdreamer.training.config import PRESETS, configured, flag
from pcdreamer.training.paper import Batches, Losses, PaperRecipe, _order, hyper

transformers = pytest.importorskip("transformers")

SMALL = {
    "image_side": 32,
    "views": 2,
    "points": 128,
    "patches": 8,
    "width": 32,
    "depth": 1,
    "coarse": 128,
    "merged": 192,
    "ratio": 2,
    "truth": 384,
    "batch": 2,
}


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resnet")
    torch.manual_seed(0)
    sizes = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], layer_type="basic"
    )
    transformers.ResNetForImageClassification(sizes).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Boxes in PCN's layout, of which the scans show the front, with views as the authors store them."""
    root, rng = tmp_path_factory.mktemp("pcn"), np.random.default_rng(0)
    for number, split in enumerate(["train"] * 4 + ["val", "test"]):
        size = rng.uniform(0.8, 1, 3)
        box = cuboid(size / np.linalg.norm(size))
        whole = box.triangles[rng.integers(12, size=1500)].transpose(0, 2, 1)
        whole = (whole * rng.dirichlet([1, 1, 1], (1500, 1))).sum(-1)
        io.write(root / f"{split}/complete/box/{number}.pcd", whole)
        io.write(root / f"{split}/partial/box/{number}/00.pcd", whole[whole[:, 2] > whole[:, 2].max() - 1e-3])
        (views := root / f"views/box/{number}").mkdir(parents=True)
        for view in range(6):
            (views / f"{view:02d}.pfm").write_bytes(b"Pf\n8 8\n-1\n" + rng.random(64).astype("<f4").tobytes())
    return root


def train(data, run, resnet, *options):
    small = [word for name, value in SMALL.items() for word in (flag(name), str(value))]
    kind = ["--preset", "paper-pcn", "--backbone", str(resnet), "--device", "cpu"]
    return main(["train", str(data), "-o", str(run), *kind, *small, *options])


def small(resnet, **settings):
    torch.manual_seed(0)
    config = configured("paper-pcn", SMALL | {"backbone": str(resnet)} | settings)
    return PaperModel(config).train(), config


@pytest.fixture(scope="module")
def run(data, resnet, tmp_path_factory):
    """A trained run whose backbone's folder is gone."""
    folder = tmp_path_factory.mktemp("run")
    copy = shutil.copytree(resnet, folder / "resnet")
    assert train(data, folder / "run", copy, "--epochs", "25", "--learning-rate", "3e-3") == 0
    shutil.rmtree(copy)
    return folder / "run"


def test_a_short_run_beats_the_unchanged_scan(data, run):
    (item,) = open_dataset(data).items("test")
    pair, result = item.load(), paper.load(run, "cpu").predict(item)
    assert paper.is_paper(run) and not paper.is_paper(data) and result.shape == (384, 3)
    assert chamfer(result, pair.complete) < 0.5 * chamfer(pair.partial, pair.complete)


def test_any_scan_is_completed_in_its_own_frame(run, chair):
    scan = 1000 * chair.points + 5
    result = pcdreamer.complete(scan, (5, 5, 5), count=3000, model=run)
    assert result.points.shape == (3000, 3) and 0 < result.observed.sum() < 3000
    assert gaps(result.points[result.observed], scan).max() == 0
    assert gaps(result.points, 1000 * chair.truth + 5).max() < 500
    with pytest.raises(pcdreamer.InputError, match="needs views"):
        pcdreamer.complete(scan, model=run, prior="none")


def test_a_default_of_float64_changes_nothing(run, chair, tmp_path, request):
    expected = pcdreamer.complete(chair.points, count=500, model=run)
    request.getfixturevalue("doubles")
    result = pcdreamer.complete(chair.points, count=500, model=shutil.copytree(run, tmp_path / "unloaded"))
    assert np.array_equal(result.points, expected.points)


def test_a_paused_run_resumes_to_the_same_weights(data, resnet, tmp_path):
    options = ["--steps", "4", "--decay-epochs", "1", "--bf16", "--no-tensorboard"]
    assert train(data, tmp_path / "whole", resnet, *options) == 0
    assert train(data, tmp_path / "parts", resnet, *options, "--minutes", "0") == 0
    paused = load_file(tmp_path / "parts/network.safetensors")
    assert main(["train", str(data), "-o", str(tmp_path / "parts"), "--device", "cpu"]) == 0
    whole, parts = (load_file(tmp_path / name / "network.safetensors") for name in ("whole", "parts"))
    assert all(torch.equal(value, parts[key]) for key, value in whole.items())
    assert not all(torch.equal(value, paused[key]) for key, value in whole.items())


def test_fine_tuning_takes_the_sizes_and_weights_of_its_start(data, run, tmp_path):
    options = [
        "--preset",
        "paper-pcn",
        "--steps",
        "1",
        "--batch",
        "1",
        "--truth",
        "64",
        "--learning-rate",
        "0",
        "--filtered",
        "0.5",
    ]
    assert main(["train", str(data), "-o", str(tmp_path), "--from", str(run), *options]) == 0
    assert (tmp_path / "network.safetensors").read_bytes() == (run / "network.safetensors").read_bytes()
    assert paper.load(tmp_path, "cpu").sizes.kept == 64


@pytest.mark.parametrize("inputs", ["both", "points", "views"])
def test_the_coarse_cloud_follows_its_inputs_and_every_weight_learns(data, resnet, inputs):
    model, config = small(resnet, inputs=inputs)
    batch = Batches(open_dataset(data).items("train"), config)[0]
    given = Inputs(*batch[:-1])
    coarse = model.network(given).coarse
    for kind, part in (("points", "points"), ("views", "depth")):
        other = model.network(given._replace(**{part: 0.5 * getattr(given, part)})).coarse
        assert torch.equal(coarse, other) == (inputs not in (kind, "both"))
    sum(Losses(model.network, "l2")(batch).values()).backward()
    assert [name for name, weight in model.named_parameters() if not weight.grad.any()] == []


def test_colour_views_are_read_beside_depth(data, resnet):
    def images(colour):
        return np.random.default_rng(0).random((8, 40, 40, 3)[: 3 + colour]), np.arange(24.0).reshape(8, 3)

    model, config = small(resnet, images="both", views=4)
    batch = Batches([replace(open_dataset(data).items("train")[0], images=images)], config)[0]
    assert batch.colour.shape == (2, 4, 3, 32, 32) and batch.poses[0, :, 0].tolist() == [0, 3, 6, 9]
    assert model.network.images(Inputs(*batch[:-1])).shape == (2, 8, 32)


def test_the_filter_drops_the_least_confident_and_keeps_the_scan(data, resnet):
    model, config = small(resnet, inputs="points", filtered=0.5)
    torch.nn.init.zeros_(model.network.upsampler.offset.weight)
    torch.nn.init.zeros_(model.network.upsampler.offset.bias)
    inputs = Inputs(*(part[0] for part in Batches(open_dataset(data).items("train"), config)[0][:-1]))
    said = model.infer(inputs)
    assert np.array_equal(gaps(said.coarse, said.dense) == 0, said.logits > said.logits.median())
    assert gaps(inputs.points, said.dense).max() == 0


def test_halves_of_a_batch_average_to_its_losses(data, resnet):
    model, config = small(resnet)
    items, losses = open_dataset(data).items("train"), Losses(model.network, "l2")
    parts = (slice(None), slice(0, None, 2), slice(1, None, 2))
    whole, even, odd = (losses(Batches(items, config, places)[3]) for places in parts)
    assert all(torch.isclose(loss, (even[name] + odd[name]) / 2, rtol=1e-4) for name, loss in whole.items())


def test_edge_convolution_agrees_with_forming_every_edge():
    torch.manual_seed(0)
    layer, points = EdgeConvolution(3, 16), torch.randn(1, 32, 3)
    near = torch.cdist(points[0], points[0]).topk(EDGES, largest=False).indices
    edges = layer.other(points[0][near]) + layer.own(points[0])[:, None]
    expected = torch.nn.functional.leaky_relu(layer.norm(edges.amax(1)), 0.2)
    assert torch.allclose(layer(points)[0], expected, atol=1e-5)


def test_hyper_is_arcosh_with_a_finite_slope():
    distances = torch.tensor([0, 1e-7, 1e-3, 5], requires_grad=True)
    hyper(distances).sum().backward()
    assert torch.allclose(hyper(distances).double(), (1 + distances.double()).acosh(), atol=2e-6)
    assert distances.grad.isfinite().all()


@pytest.mark.parametrize(("preset", "rate"), [("paper-pcn", 0.7**2), ("paper-shapenet55", 0.98**40)])
def test_the_schedules_are_the_papers(resnet, preset, rate):
    recipe = PaperRecipe(small(resnet, inputs="points")[0], PRESETS[preset])
    recipe.batches = Batches(range(240), PRESETS[preset])
    assert recipe.steps == 3000 and recipe.learning_rate(0) == 1e-4
    assert recipe.learning_rate(800) == pytest.approx(1e-4 * rate) and recipe.decay(799) > recipe.decay(800)


def test_a_scan_is_placed_as_the_dataset_places_its_objects():
    rng = np.random.default_rng(0)
    *clouds, new = (rng.exponential(rng.uniform(0.2, 3, 3), (300, 3)) for _ in range(6))
    clouds = [cloud - cloud.mean(0) for cloud in clouds]
    clouds = [cloud / np.linalg.norm(cloud, axis=1).max() for cloud in clouds]
    pairs = [Pair(cloud, cloud, np.array([0, 0, 2.0]), None) for cloud in clouds]
    camera = np.array([3, 1, 1.0])
    ((matrix, shift),) = Placement.of(pairs, None, 1).entrances(new, camera)
    placed = new @ matrix.T + shift
    assert np.allclose(placed.mean(0), 0) and np.isclose(np.linalg.norm(placed, axis=1).max(), 1)
    assert (matrix @ camera).argmax() == 2 and np.linalg.det(matrix) > 0 and matrix[1, 1] > 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--views 8", "has 6 views"),
        ("--images colour", "no colour"),
        ("--ratio 3", "ratio"),
        ("--merged 999", "at most 224"),
        ("--shapes 2", "--shapes is not a setting"),
    ],
)
def test_bad_settings_name_their_cause(data, resnet, tmp_path, capsys, options, cause):
    assert train(data, tmp_path, resnet, *options.split()) == 1
    assert cause in capsys.readouterr().err.splitlines()[-1] and not (tmp_path / "config.json").exists()


def test_a_broken_file_met_by_a_worker_gets_one_line(data, resnet, tmp_path, capsys):
    copy = shutil.copytree(data, tmp_path / "data")
    late = max(_order(0, 0, 4)[2:])  # Neither the first batch nor the first object, which are read at once.
    (copy / f"views/box/{late}/00.pfm").write_text("broken")
    assert train(copy, tmp_path / "run", resnet, "--workers", "1", "--no-tensorboard") == 1
    printed = capsys.readouterr().err
    assert "00.pfm" in printed.splitlines()[-1] and "Traceback" not in printed


def test_a_pickled_backbone_is_refused(data, resnet, tmp_path, capsys):
    shutil.copy(resnet / "config.json", tmp_path)
    torch.save(load_file(resnet / "model.safetensors"), tmp_path / "pytorch_model.bin")
    assert train(data, tmp_path / "run", tmp_path) == 1
    assert "cannot load the backbone" in capsys.readouterr().err


def test_a_missing_extra_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(pcdreamer.InputError, match=r"in a clone.*\[paper\]"):
        paper.load(run, "cpu")


def test_a_later_format_is_refused_by_name(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"format_version": 99, "kind": "paper"}))
    with pytest.raises(pcdreamer.InputError, match="format version is 99"):
        paper.load(tmp_path, "cpu")
