import json
from pathlib import Path

import numpy as np
import pytest
from conftest import gaps
from PIL import Image

from pcdreamer import io
from pcdreamer.cli import main
from pcdreamer.diffusion.sources import Sources
from pcdreamer.errors import InputError
from pcdreamer.io.depth import as_pfm
from pcdreamer.io.views import write_views
from pcdreamer.pipeline import Completer
from pcdreamer.priors import make_prior
from pcdreamer.sensor import photograph
from pcdreamer.views import Camera, Views, looking_from


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, chair):
    """Runs a command beside a.ply; gives the status and the error's text."""
    monkeypatch.chdir(tmp_path)
    io.write("a.ply", chair.points)
    return lambda arguments: (main(arguments.split()), capsys.readouterr().err)


@pytest.fixture(scope="module")
def stages(chair):
    return Completer().stages(chair.points)


def from_folder(folder, framed):
    return Completer(prior=make_prior("builtin", views=folder)).dream(framed)


@pytest.mark.parametrize("pinhole", [False, True])
def test_a_camera_gives_back_a_slanting_plane(pinhole):
    axes = looking_from(np.float32([[1, 0.5, 2]]))[0]
    camera = Camera(-2.0 * axes[2] + (0.1, 0, 0), axes, 0.01, np.array([3.0, 40.0]), pinhole)
    normal = np.array([0, 0.6, 0.8])
    pixels = np.nonzero(np.ones((20, 30)))
    starts, steps = camera.rays(*pixels)
    depth = (-(starts @ normal) / (steps @ normal)).reshape(20, 30)
    found = Views.of_cameras([camera], [depth], [np.full_like(depth, 0.5)]).back_project()
    assert np.allclose(found[:, :3] @ normal, 0, atol=1e-5) and np.allclose(
        found[:, 3:], [*normal, 0.5], atol=0.01
    )
    assert np.allclose(camera.project(found[:, :3]), [*pixels, depth.ravel()], atol=1e-3)


def test_dream_then_complete_is_complete(run):
    assert run("dream a.ply -o views --seed 3")[0] == 0
    assert len(list(Path("views").glob("*.pfm"))) == 14 and Image.open("views/views.png").width > 800
    assert run("complete a.ply --views views -o two.ply --seed 3")[0] == 0
    assert run("complete a.ply -o one.ply --seed 3")[0] == 0
    assert Path("one.ply").read_bytes() == Path("two.ply").read_bytes()


def test_a_folder_keeps_survey_coordinates_and_suits_another_frame(chair, tmp_path):
    offset = np.array([512_345.678, 5_432_109.876, 321.0])
    completer = Completer(camera=offset)
    framed = completer.frame(chair.points + offset)
    views = completer.dream(framed)
    write_views(tmp_path, framed, views)
    other = Completer(camera=offset, seed=5, count=30_000, up=(0.3, -1, 0)).frame(chair.points[::-1] + offset)
    before, after = views.back_project()[:, :3], from_folder(tmp_path, other).back_project()[:, :3]
    assert np.abs(before - after).max() > 0.01
    assert np.abs(framed.to_source(before) - other.to_source(after)).max() < 1e-5


def test_each_scan_gets_only_its_own_views(run, chair, stages):
    write_views("views/a", stages.framed, stages.views)
    io.write("b.ply", chair.points * (-1, 1, 1.2))
    status, error = run("complete a.ply b.ply --views views -o out")
    assert status == 1 and "views/b: no such folder" in error.replace("\\", "/")
    assert [path.name for path in Path("out").iterdir()] == ["a.ply"]
    assert "dreamed for another scan" in run("complete b.ply --views views/a -o c.ply")[1]


def test_dream_replaces_only_its_own_files(run, stages):
    Path("theirs").mkdir()
    Path("theirs/00.pfm").write_bytes(b"precious")
    assert (
        "did not write" in run("dream a.ply -o theirs")[1] and "is a file" in run("dream a.ply -o a.ply")[1]
    )
    assert "no views" in run("dream a.ply -o views --prior none")[1]
    views = stages.views
    write_views("ours", stages.framed, views)
    write_views(
        "ours", stages.framed, Views(views.depth[:2], views.trust[:2], views.axes[:2], views.pixel[:2])
    )
    assert len(list(Path("ours").rglob("*.pfm"))) == 4


def foreign(folder, kind, chair, mesh, unit=1.0):
    """Pinhole views with oblong, off-centre pixels and masks, as another program might write them."""
    entries, scan = [], chair.image
    for view, turn in enumerate(np.radians([10, 60, 130, 190, 250, 310])):
        place = np.float32([2 * np.sin(turn), 0.8 * (-1) ** view, 2 * np.cos(turn)])
        image = photograph(mesh, place, 300)
        pitch, depth = float(np.diff(image.columns).mean()), image.depth[:, ::2]
        stored = {
            "metric": depth * 1000,
            "relative": depth * (view + 1) - 9,
            "relative_inverse": view + 3 / depth,
        }
        (folder / f"{view}.pfm").write_bytes(as_pfm(np.where(np.isfinite(depth), stored[kind], 5)))
        Image.fromarray(np.isfinite(depth)).save(folder / f"{view}.png")
        centre = [-float(image.columns[0]) / pitch / 2, -float(image.rows[0, 0]) / pitch]
        entries.append(
            {
                "file": f"{view}.pfm",
                "mask": f"{view}.png",
                "depth_scale": 0.001,
                "position": (unit * (place - scan.camera) @ scan.axes.T).tolist(),
                "axes": (image.axes @ scan.axes.T).tolist(),
                "intrinsics": [0.5 / pitch, 1 / pitch, *centre],
            }
        )
    (folder / "views.json").write_text(json.dumps({"format_version": 1, "depth": kind, "views": entries}))


@pytest.mark.parametrize("kind", ["metric", "relative", "relative_inverse"])
def test_another_generators_views_land_on_the_object(tmp_path, kind, chair, chair_mesh, stages):
    foreign(tmp_path, kind, chair, chair_mesh)
    views = from_folder(tmp_path, stages.framed)
    points = stages.framed.to_source(views.back_project()[: np.isfinite(views.depth[:6]).sum(), :3])
    assert gaps(points, chair.truth).mean() < 0.006 and gaps(chair.truth, points).mean() < 0.01

    foreign(tmp_path, kind, chair, chair_mesh, unit=1000)
    with pytest.raises(InputError, match="its frame and units"):
        from_folder(tmp_path, stages.framed)


@pytest.mark.parametrize(
    ("index", "view", "message"),
    [
        ({"format_version": 2}, {}, "format version 2"),
        ({"format_version": None}, {}, "format_version"),
        ({"depth": "inverse"}, {}, "must be one of"),
        ({"views": []}, {}, "list of 1 to"),
        ({"views": [3]}, {}, "view 0: must be an object"),
        ({}, {"file": "../00.pfm"}, "inside the folder"),
        ({}, {"file": "gone.pfm"}, "gone.pfm"),
        ({}, {"position": [0, "x", 1]}, "must be 3 numbers"),
        ({}, {"axes": np.diag([1, 1, -1]).tolist()}, "right-handed"),
        ({}, {"intrinsics": [1, 1, 0, 0]}, "either"),
        ({}, {"pixel_width": 0}, "above 0"),
        ({}, {"trust": "00.pfm"}, "between 0 and 1"),
    ],
)
def test_a_faulty_index_is_named(tmp_path, stages, index, view, message):
    views = stages.views
    write_views(
        tmp_path, stages.framed, Views(views.depth[:1], views.trust[:1], views.axes[:1], views.pixel[:1])
    )
    stored = json.loads((tmp_path / "views.json").read_text())
    stored["views"][0] |= view
    (tmp_path / "views.json").write_text(json.dumps(stored | index))
    with pytest.raises(InputError, match=rf"views\.json.*{message}"):
        from_folder(tmp_path, stages.framed)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("zero123", {}, "unknown prior"),
        ("none", {"views": "."}, "cannot be used too"),
        ("sv3d", {"views": "."}, "cannot be used too"),
        ("builtin", {"views": "no such folder"}, "not a folder"),
        ("builtin", {"prompt": "a chair"}, "only for"),
        ("none", {"sources": Sources()}, "only for"),
        ("wonder3d", {"steps": 0}, "from 1 to"),
    ],
)
def test_contradictory_options_are_refused(name, options, message):
    with pytest.raises(InputError, match=message):
        make_prior(name, **options)
