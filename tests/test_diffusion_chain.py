"""The whole way from a scan, through the large models, to its object."""

import os
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pytest
from conftest import chamfer, gaps

import pcdreamer
from pcdreamer import io
from pcdreamer.cli import main
from pcdreamer.diffusion.chain import Pretrained

SHAPES = {
    "wonder3d": {
        "paint": ((512, 512), (512, 512, 3)),
        "wonder3d": ((256, 256, 3), (2, 6, 256, 256, 3)),
        "inverse_depth": ((6, 256, 256, 3), (6, 256, 256)),
    },
    "sv3d": {
        "paint": ((512, 512), (512, 512, 3)),
        "sv3d": ((576, 576, 3), (21, 576, 576, 3)),
        "inverse_depth": ((6, 576, 576, 3), (6, 576, 576)),
    },
}


def test_a_plain_completion_imports_nothing_of_the_extra():
    code = (
        "import sys, numpy, pcdreamer, pcdreamer.diffusion.chain\n"
        "pcdreamer.complete(numpy.random.default_rng(0).random((500, 3)), count=500)\n"
        "print(sorted({'accelerate', 'diffusers', 'huggingface_hub', 'transformers'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.fixture
def complete(chair, tmp_path):
    def run(prior, *arguments):
        scan, output = tmp_path / "scan.ply", tmp_path / "whole.ply"
        io.write(scan, chair.points)
        assert main(["complete", str(scan), "-o", str(output), "--prior", prior, *arguments]) == 0
        return pcdreamer.read(output).points

    return run


@pytest.mark.parametrize("prior", SHAPES)
def test_the_command_runs_the_whole_chain_on_tiny_models(
    prior, complete, chair, tmp_path_factory, monkeypatch, capsys
):
    pytest.importorskip("diffusers")
    import tiny_models

    sources, seen = asdict(tiny_models.saved(tmp_path_factory.getbasetemp())), {}

    def watched(method):
        def call(networks, images, *arguments):
            assert (networks.prompt, networks.steps) == ("a chair", 2)
            result = method(networks, images, *arguments)
            seen[method.__name__] = images.shape, np.shape(result)
            return result

        return call

    for name in SHAPES[prior]:
        monkeypatch.setattr(Pretrained, name, watched(getattr(Pretrained, name)))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    capsys.readouterr()
    flags = [f"--{name.replace('_', '-')}={folder}" for name, folder in sources.items()]
    points = complete(prior, "--prompt", "a chair", "--diffusion-steps", "2", "--device", "cpu", *flags)
    assert seen == SHAPES[prior] and capsys.readouterr().err == ""
    # Random networks dream nonsense, but the scan must survive it.
    assert points.shape == (16_384, 3) and np.median(gaps(chair.points, points)) < 0.01


@pytest.mark.parametrize("prior", SHAPES)
def test_the_real_weights_improve_on_the_scan(prior, complete, chair):
    if prior not in os.environ.get("PCDREAMER_REAL_WEIGHTS", "").split(","):
        pytest.skip(f"downloads several GB; set PCDREAMER_REAL_WEIGHTS={prior}")
    points = complete(prior, "--prompt", "a chair")
    assert chamfer(points, chair.truth) < chamfer(chair.points, chair.truth)
