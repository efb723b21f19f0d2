"""What earlier releases stored still opens.

The archive was written at commit 47bf5f8, and must never be remade. So that it packs small, each tensor
of its run was then filled with a constant.
"""

import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import gaps
from safetensors.torch import load_file

import pcdreamer
from pcdreamer.cli import main
from pcdreamer.datasets import open_dataset
from pcdreamer.model import BUILTIN, Model


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(Path(__file__).parent / "stored/version-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_a_model_loads_whole_and_gets_the_builtin_refiner(stored):
    for name, network in Model.load(stored / "run").named_children():
        folder = BUILTIN if name == "refiner" else stored / "run"
        saved, loaded = load_file(folder / f"{name}.safetensors"), network.state_dict()
        assert all(torch.equal(value.float(), loaded[key]) for key, value in saved.items())


def test_a_run_resumes_on_its_dataset(stored, capsys):
    before = {key: value.clone() for key, value in load_file(stored / "run/checkpoint.safetensors").items()}
    options = ["--steps", "2", "--no-tensorboard", "--device", "cpu"]
    assert main(["train", str(stored / "dataset"), "-o", str(stored / "run"), *options]) == 0
    after = load_file(stored / "run/checkpoint.safetensors")
    assert "step 2/2" in capsys.readouterr().out and after["adam/0/step"] == 2
    assert all((after[key] - value).abs().max() < 1e-3 for key, value in before.items() if "model/" in key)
    kept, builtin = (load_file(folder / "refiner.safetensors") for folder in (stored / "run", BUILTIN))
    assert all(torch.equal(kept[key], value) for key, value in builtin.items())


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
