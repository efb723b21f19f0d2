import csv
import json

import numpy as np
import pytest
import trimesh
from conftest import chamfer, cuboid

import pcdreamer
from pcdreamer import io, metrics
from pcdreamer.cli import main
from pcdreamer.datasets import open_dataset
from pcdreamer.paper.config import Architecture
from pcdreamer.paper.model import PaperModel


def evaluate(*arguments, workers=1):
    return main(["evaluate", *map(str, arguments), "--workers", str(workers)])


def scores(output, *arguments, **options):
    assert evaluate(*arguments, "-o", output, **options) == 0
    return json.loads((output / "scores.json").read_text())


def sheet(count=400, seed=0):
    """A 3 x 4 rectangle, whose diagonal is 5."""
    return np.vstack([(0, 0, 0), (3, 4, 0), np.random.default_rng(seed).random((count - 2, 3)) * (3, 4, 0)])


def add_case(root, name, lift, result=None):
    io.write(root / "truths" / f"{name}.ply", sheet())
    io.write(root / "results" / (result or f"{name}.npy"), sheet() + np.array([0, 0, lift]))


@pytest.fixture
def folders(tmp_path):
    for name, lift in (("03001627/a", 0.01), ("03001627/b", 0.03), ("lamps/c", 0.08)):
        add_case(tmp_path, name, lift)
    return tmp_path / "results", tmp_path / "truths"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("set")
    (root / "meshes").mkdir()
    cuboid((1, 2, 0.7)).export(root / "meshes" / "box.stl")
    main(["dataset", str(root / "meshes"), "-o", str(root / "data"), "--val", "0", "--test", "1"])
    return root / "data"


def test_folders_are_scored_by_category_and_scaled_by_the_truths_box(folders, tmp_path, capsys):
    found = scores(tmp_path / "out", *folders, "--emd", workers=2)
    assert [case["cd_l1"] for case in found["cases"]] == pytest.approx([2, 6, 16], rel=0.02)
    assert [case["emd"] for case in found["cases"]] == pytest.approx([2, 6, 16], rel=1e-4)
    assert [case["f_score"] for case in found["cases"]] == [1, 1, 0]
    assert found["categories"]["chair"]["cd_l2"] == pytest.approx(0.04, rel=0.02)
    assert found["all"]["cd_l1"] == pytest.approx(8, rel=0.02)
    assert found["mean_of_categories"]["cd_l1"] == pytest.approx(10, rel=0.02)
    printed = capsys.readouterr().out
    assert printed.splitlines()[1].split()[:3] == ["chair", "2", "4.00"] and "truth's box" in printed
    rows = list(csv.DictReader((tmp_path / "out" / "scores.csv").read_text("utf-8-sig").splitlines()))
    assert [float(row["dcd"]) for row in rows] == [case["dcd"] for case in found["cases"]]


def test_cases_json_gives_the_cases_categories_and_diagonals(folders, tmp_path, capsys):
    (folders[1] / "cases.json").write_text('{"lamps/c": {"category": "light", "diagonal": 10}}')
    found = scores(tmp_path / "out", *folders)
    assert found["categories"]["light"]["cd_l1"] == pytest.approx(8, rel=1e-3) and found["all"]["cases"] == 1
    assert "cases.json" in capsys.readouterr().out
    assert scores(tmp_path / "out", *folders, "--scale", "stored")["all"]["cd_l1"] == pytest.approx(
        80, rel=1e-3
    )


def test_results_may_lie_side_by_side_and_beside_an_earlier_report(tmp_path):
    add_case(tmp_path, "chairs/a", 0.01, result="a.ply")
    for _ in range(2):
        found = scores(tmp_path / "truths", tmp_path / "results", tmp_path / "truths")
        assert list(found["categories"]) == ["chairs"]


@pytest.mark.parametrize("suffix", [".ply", ".obj", ".stl"])
def test_a_mesh_is_scored_by_its_surface_and_not_its_corners(tmp_path, suffix):
    box = cuboid((100, 200, 50), (1000, 0, 0))
    box.export(tmp_path / f"truth{suffix}")
    io.write(tmp_path / "result.npy", trimesh.sample.sample_surface(box, 16_384, seed=0)[0])
    found = scores(tmp_path / "out", tmp_path / "result.npy", tmp_path / f"truth{suffix}")["all"]
    assert found["cd_l1"] < 5 and found["nc"] > 0.95


def test_more_points_buy_no_better_score(tmp_path, capsys):
    found = []
    io.write(tmp_path / "truth.npy", sheet(16_384, 1))
    for count in (16_384, 100_000):
        io.write(tmp_path / "result.npy", sheet(count))
        found.append(
            scores(tmp_path / "out", tmp_path / "result.npy", tmp_path / "truth.npy")["all"]["cd_l1"]
        )
    assert (
        found[1] == pytest.approx(found[0], rel=0.02) and capsys.readouterr().out.count("cut at random") == 1
    )


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    names = ["=1+1", "-2", "0007", "3-4", "Mar-1", "a;=b", "plain, é"]
    for name in names:
        add_case(tmp_path, name, 0)
    found = scores(tmp_path / "out", tmp_path / "results", tmp_path / "truths")
    assert {case["name"] for case in found["cases"]} == set(names)
    rows = csv.DictReader((tmp_path / "out" / "scores.csv").read_text("utf-8-sig").splitlines())
    assert {row["name"] for row in rows} == {"'=1+1", "'-2", "'0007", "'3-4", "'Mar-1", "a;'=b", "plain, é"}


@pytest.mark.parametrize(
    ("file", "text", "options", "cause"),
    [
        ("results/lamps/c.npy", None, [], "has no result for lamps/c"),
        ("results/lamps/c.npy", "", [], "c.npy: the file is empty"),
        ("results/lamps/c.xyz", "0 0 0", [], "could both be"),
        ("truths/cases.json", '{"lamps/c": {"diagonal": 0}}', [], "must be above 0"),
        ("truths/cases.json", '{"lamps/d": {}}', [], "has no truth for lamps/d"),
        ("truths/cases.json", "[1]", [], "cases.json: not a valid"),
        ("out/scores.csv", "mine", [], "is kept"),
        ("unused", "", ["--scale", "cases"], "gives its diagonal"),
        ("unused", "", ["--split", "val"], "for a dataset"),
    ],
)
def test_faults_are_errors_and_nothing_is_written(folders, tmp_path, capsys, file, text, options, cause):
    (tmp_path / "out").mkdir()
    (tmp_path / file).unlink() if text is None else (tmp_path / file).write_text(text)
    assert evaluate(*folders, "-o", tmp_path / "out", *options, workers=2) == 1
    error = capsys.readouterr().err
    assert cause in error and len(error.splitlines()) == 1 and not (tmp_path / "out" / "scores.json").exists()


def test_a_model_is_scored_as_it_completes_and_beats_the_scan(data, tmp_path, capsys):
    pair = open_dataset(data).items("test")[0].load()
    unchanged, completed = scores(tmp_path, data, "--scans")["all"], scores(tmp_path, data)["all"]
    assert "as they are stored" in capsys.readouterr().out
    assert unchanged["cd_l1"] == pytest.approx(1000 * chamfer(pair.partial, pair.complete))
    result = pcdreamer.complete(pair.partial, pair.camera, pair.up).points
    assert completed["cd_l1"] == pytest.approx(1000 * chamfer(result, pair.complete))
    assert completed["cd_l1"] < 0.7 * unchanged["cd_l1"]


def test_a_run_of_the_papers_network_is_scored_by_its_own_output(data, tmp_path):
    model = PaperModel(Architecture(inputs="points")).eval()
    model.save(tmp_path / "run")
    item = open_dataset(data).items("test")[0]
    expected = 1000 * metrics.chamfer_l2(model.predict(item), item.load().complete)
    assert scores(tmp_path, data, "--model", tmp_path / "run")["all"]["cd_l2"] == pytest.approx(expected)


def test_shapenet55_is_reported_by_level(tmp_path):
    io.write(tmp_path / "shapenet_pc" / "02691156-a.npy", sheet())
    (tmp_path / "test.txt").write_text("02691156-a.npy\n")
    levels = scores(tmp_path / "out", tmp_path, "--scans")["levels"]
    assert list(levels) == ["easy", "median", "hard"]
    assert levels["easy"]["cd_l2"] < levels["median"]["cd_l2"] < levels["hard"]["cd_l2"]
    some = scores(tmp_path / "out", tmp_path, "--scans", "--level", "hard", "--limit", 3)
    assert list(some["levels"]) == ["hard"] and "3 of 8 cases" in some["notes"][0]


def test_an_empty_split_is_refused(data, capsys):
    assert evaluate(data, "--split", "val") == 1 and "no cases in its val" in capsys.readouterr().err
    assert evaluate(data.parent / "meshes") == 1 and "pcdreamer dataset" in capsys.readouterr().err
