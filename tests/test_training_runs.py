"""Whole runs: killed, timed and shared between processes."""

import json
import os
import signal
import socket
import subprocess
import sys

import pytest
import torch
from conftest import cuboid
from safetensors import safe_open
from safetensors.torch import load_file
from tensorboardX.proto.event_pb2 import Event

import pcdreamer
from pcdreamer.cli import main
from pcdreamer.model import Model, ModelConfig
from pcdreamer.training import run as loop
from pcdreamer.training.optimise import Stepper
from pcdreamer.training.processes import Processes

KILLED_IN_THIRD_STEP = """
import os, signal, sys
from pcdreamer.cli import main
from pcdreamer.training.optimise import Stepper
update = Stepper.update
Stepper.update = lambda self: os.kill(os.getpid(), signal.SIGKILL) if self.taken == 3 else update(self)
sys.modules["tensorboardX"] = sys.modules["transformers"] = None
main(sys.argv[1:])
"""


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    (folder / "meshes").mkdir()
    cuboid((1, 2, 3)).export(folder / "meshes/one.obj")
    cuboid((5, 5, 1)).export(folder / "meshes/two.obj")
    torch.manual_seed(0)
    Model(ModelConfig(32, 1, 16, 2, 32, 1)).save(folder / "start")
    return folder


def command(place, name, *options):
    return ["train", str(place / "meshes"), "-o", str(place / name), "--device", "cpu", *options]


def new(place, name, *options):
    return command(place, name, "--from", str(place / "start"), "--shapes", "2", "--scans", "1", *options)


def state(run):
    return load_file(run / "checkpoint.safetensors")


def described(run):
    with safe_open(run / "checkpoint.safetensors", "pt") as file:
        return json.loads(file.metadata()["run"])


def same(one, other):
    return one.keys() == other.keys() and all(torch.equal(value, other[key]) for key, value in one.items())


@pytest.fixture(scope="module")
def whole(place):
    assert main(new(place, "whole", "--steps", "3")) == 0
    return place / "whole"


def test_a_run_completes_scans_and_has_curves_and_a_picture(whole, chair):
    assert pcdreamer.complete(chair.points, model=whole, count=500).points.shape == (500, 3)
    assert described(whole)["training"]["learning_rate"] == 3e-4
    records, values = next((whole / "logs").iterdir()).read_bytes(), {}
    while records:
        size = int.from_bytes(records[:8], "little")
        values |= {value.tag: value for value in Event.FromString(records[12 : 12 + size]).summary.value}
        records = records[16 + size :]
    assert values["loss/volume"].simple_value > 0 and values["scan_result_truth"].image.width > 0


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_run_killed_in_mid_step_resumes_to_the_same_weights(place, whole):
    options = new(place, "killed", "--steps", "3", "--no-tensorboard")
    threads = {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_THIRD_STEP, *options], env=os.environ | threads)
    assert killed.returncode == -signal.SIGKILL and described(place / "killed")["step"] == 1
    assert main(command(place, "killed", "--no-tensorboard")) == 0
    assert same(state(whole), state(place / "killed"))

    # As a kill in the middle of the last save would leave it:
    half_written = (place / "killed/judge.safetensors").rename(place / f"killed/.{'0' * 32}.tmp")
    assert main(command(place, "killed")) == 0 and not half_written.exists()
    assert same(Model.load(whole).state_dict(), Model.load(place / "killed").state_dict())


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_match_one_with_the_same_batch(place, whole):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    options = new(place, "shared", "--steps", "3", "--no-tensorboard")
    printed = subprocess.check_output(
        [sys.executable, *torchrun.split(), "-m", "pcdreamer", *options],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        text=True,
        timeout=600,
    )
    assert printed.count("step 3/3") == 1
    start, one, two = Model.load(place / "start").state_dict(), state(whole), state(place / "shared")
    for network in ("viewfinder", "locator", "dreamer", "fuser", "judge"):
        before, alone, shared = (
            torch.cat([weights[prefix + key].flatten() for key in start if key.startswith(network)])
            for prefix, weights in (("", start), ("model/", one), ("model/", two))
        )
        assert (shared - alone).norm() < 0.01 * (alone - before).norm()


def test_a_batch_that_processes_cannot_share_is_refused():
    with pytest.raises(pcdreamer.InputError, match="--shapes must be a multiple of the 3 processes"):
        Processes(torch.device("cpu"), 0, 3).share("shapes", 4)


def test_a_run_limited_by_minutes_ends_decayed_and_resumes_exactly(place, monkeypatch):
    rates, update, breaks_at = [], Stepper.update, None

    def counted(self):
        rates.append(float(self.optimisers["adam"].param_groups[0]["lr"]))
        if len(rates) == breaks_at:
            raise KeyboardInterrupt
        update(self)

    monkeypatch.setattr(Stepper, "update", counted)
    monkeypatch.setattr(loop, "monotonic", lambda: 6.0 * len(rates))  # Ten steps to the minute.
    options = "--minutes 1 --warmup 0 --shapes 1 --networks viewfinder --decay-share 0.5 --no-tensorboard"
    assert main(new(place, "timed", *options.split())) == 0
    assert rates == pytest.approx([3e-4 * min(1, (10 - step) / 5) for step in range(10)])

    rates.clear()
    breaks_at = 8
    assert main(new(place, "broken", *options.split())) == 130
    assert main(command(place, "broken", "--no-tensorboard")) == 0
    assert same(state(place / "timed"), state(place / "broken"))


@pytest.mark.parametrize(
    ("options", "cause"), [("--networks fuser", "keeps --networks"), ("--preset paper-pcn", "preset default")]
)
def test_a_run_keeps_its_kind(place, whole, capsys, options, cause):
    assert main(command(place, "whole", *options.split())) == 1
    assert cause in capsys.readouterr().err


def test_a_terminal_gets_a_bar(place, monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert main(new(place, "watched", "--steps", "2", "--networks", "viewfinder", "--no-tensorboard")) == 0
    printed = capsys.readouterr()
    assert "100%" in printed.err and "loss" in printed.err and not printed.out


def test_missing_tensorboard_names_the_way_out(place, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "tensorboardX", None)
    assert main(new(place, "blind")) == 1
    assert "--no-tensorboard" in capsys.readouterr().err
