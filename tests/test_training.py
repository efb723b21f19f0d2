import json

import numpy as np
import pytest
import torch
import trimesh
from conftest import cuboid

import pcdreamer
from pcdreamer.cli import main
from pcdreamer.model import BUILTIN, Model, ModelConfig
from pcdreamer.training.config import TrainConfig
from pcdreamer.training.data import Batches, read_meshes
from pcdreamer.training.default import DefaultRecipe
from pcdreamer.training.dice import Dice
from pcdreamer.training.gaps import surface_gaps
from pcdreamer.training.losses import Losses
from pcdreamer.training.muon import orthogonalise
from pcdreamer.training.optimise import Stepper
from pcdreamer.training.processes import Processes

TINY = ModelConfig(32, 1, 16, 2, 32, 1)


@pytest.fixture(scope="module")
def meshes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("meshes")
    for name, size in {
        "a/one.obj": (1, 2, 3),
        "b/two.stl": (5, 5, 1),
        "b/three.ply": (900, 300, 300),
    }.items():
        (folder / name).parent.mkdir(exist_ok=True)
        cuboid(size, (40, 0, 7)).export(folder / name)
    trimesh.creation.cylinder(1, 3).export(folder / "b/four.glb")
    (folder / "b/broken.off").write_text("not a mesh")
    return folder


def listed(folder):
    return [(path, path.parent.name) for path in sorted(folder.glob("*/*"))]


def test_a_folder_is_read_by_category_and_broken_meshes_are_reported(meshes, capsys):
    found, chances = read_meshes(listed(meshes))
    assert len(found) == 4 and np.isclose(chances[0], 1 / (1 + 3**0.5))
    assert "broken.off" in capsys.readouterr().err


def test_a_batch_depends_only_on_its_step(meshes):
    batches = Batches(listed(meshes), TrainConfig(shapes=2))
    first, other, again = batches[5], batches[6], batches[5]
    assert all(map(torch.equal, first, again)) and not torch.equal(first.points, other.points)


def test_dice_are_independent_and_each_row_follows_from_its_seed():
    dice = Dice(torch.arange(3), 0)
    drawn = torch.cat([dice.normal(20_000), dice.normal(20_000), Dice(torch.tensor([7]), 1).normal(20_000)])
    assert torch.allclose(drawn.cov(), torch.eye(7), atol=0.04) and drawn.mean().abs() < 0.01
    assert torch.equal(Dice(torch.tensor([2]), 0).normal(20_000)[0], drawn[2])


@pytest.mark.parametrize("bf16", [False, True])
def test_orthogonalise_levels_the_singular_values(bf16):
    torch.manual_seed(0)
    values = torch.linalg.svdvals(orthogonalise(torch.randn(2, 64, 32) * torch.linspace(0.2, 3, 32), bf16))
    assert values.min() > 0.6 and values.max() < 1.3


def test_the_loss_falls_and_reaches_every_weight(meshes):
    torch.manual_seed(0)
    config, model = TrainConfig(shapes=1, learning_rate=0.02), Model(TINY)
    stepper, batch = (
        Stepper(DefaultRecipe(model, config), Processes(torch.device("cpu"))),
        Batches(listed(meshes), config)[0],
    )
    first, *_, last = [stepper(batch, step) for step in range(8)]
    assert last["box"] < first["box"]  # The later losses have moving targets until the box settles.
    learning = {name: weight for name, weight in model.named_parameters() if not name.startswith("refiner")}
    assert [name for name, weight in learning.items() if not weight.grad.any()] == []


def test_the_refiner_learns_alone_and_resumes_as_if_unbroken(meshes, tmp_path):
    def trained(name, *steps):
        for count in steps:
            options = (
                f"--from builtin --networks refiner --pool 3 --decay-share 1e-6 --steps {count} --device cpu"
            )
            assert main(["train", str(meshes), "-o", str(tmp_path / name), *options.split()]) == 0
        return Model.load(tmp_path / name).state_dict()

    whole, resumed, before = (
        trained("whole", 20),
        trained("resumed", 10, 20),
        Model.load(BUILTIN).state_dict(),
    )
    for name, weight in whole.items():
        assert torch.equal(weight, resumed[name])
        assert torch.equal(weight, before[name]) != name.startswith("refiner")


def test_a_boards_hidden_side_is_not_matched_to_its_seen_side():
    torch.manual_seed(0)
    up = torch.tensor([0.0, 0, 1])
    sides = torch.tensor([1.0, -1]).repeat(500)[None, :, None] * up
    truth = 0.2 * torch.rand(1, 1000, 3) * (1 - up) + 0.003 * sides
    sunk = truth[:, ::2]  # The lower side, dreamed where the upper one is.
    assert surface_gaps(sunk, truth, sides)[0].max() < 2e-4
    assert surface_gaps(sunk, truth, sides, -sides[:, ::2])[0].median() == pytest.approx(0.006, abs=1e-4)


def test_the_shipped_weights_fit_the_trainer(meshes):
    batch = Batches(listed(meshes), TrainConfig(shapes=2))[0]
    torch.manual_seed(0)
    with torch.no_grad():
        trained, blank = (Losses(model)(batch) for model in (Model.load(BUILTIN), Model(TINY)))
    assert sum(trained.values()) < 0.4 * sum(blank.values())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--shapes", "0"], "shapes"),
        (["--networks", "fuser,refiner"], "refiner alone"),
        (["--generated", "2"], "generated"),
        (["--device", "tpu"], "tpu"),
        (["--minutes", "nan"], "minutes"),
        (["--steps", "0"], "no length"),
        (["--epochs", "3"], "--epochs is not a setting"),
        (["--preset", "paper-pcn", "--from", "builtin"], "--preset default"),
    ],
)
def test_bad_settings_get_one_line(meshes, tmp_path, capsys, options, cause):
    assert main(["train", str(meshes), "-o", str(tmp_path), *options]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_training_never_overwrites_a_model_that_it_cannot_resume(meshes, tmp_path):
    Model(TINY).save(tmp_path)
    before = (tmp_path / "dreamer.safetensors").read_bytes()
    assert main(["train", str(meshes), "-o", str(tmp_path), "--steps", "1"]) == 1
    assert (tmp_path / "dreamer.safetensors").read_bytes() == before


def test_a_model_folder_of_a_later_format_is_refused_by_name(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(pcdreamer.InputError, match=r"config\.json.*format version is 99"):
        Model.load(tmp_path)


def test_weights_that_are_not_finite_are_refused_by_name(tmp_path):
    model = Model(TINY)
    model.fuser.blanks.data[0, 0] = torch.nan
    model.save(tmp_path)
    with pytest.raises(pcdreamer.InputError, match=r"fuser\.safetensors.*not finite"):
        Model.load(tmp_path)


def test_a_block_compiles_as_one_graph():
    blocks, grid = Model(TINY).dreamer.middle_in, torch.randn(1, 8, 8, 8, 96)
    assert torch.allclose(torch.compile(blocks, backend="eager", fullgraph=True)(grid), blocks(grid))
