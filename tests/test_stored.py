"""What earlier releases stored still opens.

The archives must never be remade. Version 1 was written at commit 47bf5f8. Version 2 changes only the run,
and is as commit 286a195 writes it. Version 3 is that run as commit 1882c8b saves it.
So that they pack small, each tensor of a run was filled with a constant.
The paper's run and dataset are of version 1 too. Its weights were rounded, and its result is that commit's.
"""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import gaps
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import pcdreamer
from pcdreamer import paper
from pcdreamer.cli import main
from pcdreamer.datasets import open_dataset
from pcdreamer.model import BUILTIN, Model
from pcdreamer.refine import SPURIOUS


def unpack(version, folder, kind="version"):
    with tarfile.open(Path(__file__).parent / f"stored/{kind}-{version}.tar.xz") as archive:
        archive.extractall(folder, filter="data")


@pytest.fixture
def stored(tmp_path):
    unpack(1, tmp_path)
    return tmp_path


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_model_loads_whole_and_gets_a_refiner_if_it_has_none(stored, version):
    unpack(version, stored)
    for name, network in Model.load(stored / "run").named_children():
        folder = BUILTIN if (name, version) == ("refiner", 1) else stored / "run"
        saved, loaded = load_file(folder / f"{name}.safetensors"), network.state_dict()
        assert all(torch.equal(value.float(), loaded[key]) for key, value in saved.items())


@pytest.mark.parametrize(("version", "steps"), [(1, 2), (2, 3), (3, 3)])
def test_a_run_resumes_on_its_dataset(stored, capsys, version, steps):
    unpack(version, stored)
    before = {key: value.clone() for key, value in load_file(stored / "run/checkpoint.safetensors").items()}
    refiner = Model.load(stored / "run").refiner.state_dict()
    options = ["--steps", str(steps), "--no-tensorboard", "--device", "cpu"]
    assert main(["train", str(stored / "dataset"), "-o", str(stored / "run"), *options]) == 0
    after = load_file(stored / "run/checkpoint.safetensors")
    assert f"step {steps}/{steps}" in capsys.readouterr().out and after["adam/0/step"] == steps
    assert all((after[key] - value).abs().max() < 1e-3 for key, value in before.items() if "model/" in key)
    assert all(torch.equal(after[f"model/refiner.{key}"], value) for key, value in refiner.items())


def test_a_refiner_of_version_2_ignores_context_and_drops_nothing(stored):
    unpack(2, stored)
    refiner = Model.load(stored / "run").refiner
    assert not refiner.context.weight.any() and not refiner.spurious.weight.any()
    assert refiner.spurious.bias.sigmoid() < SPURIOUS


def test_a_refiners_run_of_version_2_resumes(stored):
    path = stored / "refining/checkpoint.safetensors"
    options = "--from builtin --networks refiner --pool 2 --no-tensorboard --device cpu --steps"
    command = ["train", str(stored / "dataset"), "-o", str(path.parent), *options.split()]
    assert main([*command, "2"]) == 0
    with safe_open(path, "pt") as file:
        described = json.loads(file.metadata()["run"]) | {"format_version": 2}
    later = ("model/refiner.context", "model/refiner.spurious", "adam/12/", "adam/13/", "adam/14/")
    tensors = {key: value.clone() for key, value in load_file(path).items() if not key.startswith(later)}
    save_file(tensors, path, {"run": json.dumps(described)})
    assert main([*command, "3"]) == 0
    after = load_file(path)
    assert [after[f"adam/{index}/step"] for index in range(15)] == [3] * 12 + [1] * 3


def test_a_paper_run_gives_the_result_that_it_gave_and_resumes(tmp_path):
    pytest.importorskip("transformers")
    unpack(1, tmp_path, "paper")
    data, run = tmp_path / "paper-dataset", tmp_path / "paper-run"
    (item,) = open_dataset(data).items("test")
    assert (
        np.median(gaps(paper.load(run, "cpu").predict(item), np.load(tmp_path / "paper-result.npy"))) < 1e-4
    )
    assert (
        main(["train", str(data), "-o", str(run), "--steps", "3", "--no-tensorboard", "--device", "cpu"]) == 0
    )
    assert load_file(run / "checkpoint.safetensors")["adam/0/step"] == 3


def test_a_dataset_keeps_its_splits_and_clouds(stored):
    dataset = open_dataset(stored / "dataset")
    assert [path.name for path, _ in dataset.meshes("train")] == ["b.ply"]
    assert len(dataset.items("test")) == 1
    assert len(pcdreamer.read(stored / "dataset/test/complete/bars/a.pcd").points) == 16_384


def test_views_still_complete_their_scan(stored):
    scan = np.load(stored / "scan.npy")
    result = pcdreamer.complete(scan, prior=pcdreamer.make_prior("builtin", views=stored / "views"))
    assert np.allclose(result.box().size[np.argsort(result.box().size)], (0.12, 0.15, 0.98), atol=0.04)
    assert (gaps(result.points, scan) > 0.03).mean() > 0.2
