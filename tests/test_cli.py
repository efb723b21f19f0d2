import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import trimesh
from conftest import as_mesh, cuboid, scanned
from PIL import Image

import pcdreamer
from pcdreamer import io
from pcdreamer.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, chair):
    """Runs `pcdreamer complete` beside scans/a.ply; gives the status and both streams' lines."""
    monkeypatch.chdir(tmp_path)
    io.write("scans/a.ply", chair.points)

    def run(arguments):
        status = main(["complete", *arguments.split()])
        return status, *(stream.splitlines() for stream in capsys.readouterr())

    return run


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_help_imports_no_heavy_library():
    code = (
        "import sys; from pcdreamer.cli import main\n"
        "try: main(['complete', '--help'])\n"
        "except SystemExit: print('loaded:', sorted({'torch', 'numpy', 'numba'} & set(sys.modules)))"
    )
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "--camera" in shown and "loaded: []" in shown


def test_a_process_completes_without_scipys_slow_imports_and_ends_with_its_status_and_output(run):
    command = [sys.executable, "-X", "importtime", "-m", "pcdreamer", "complete", "scans/a.ply", "none.ply"]
    ended = subprocess.run([*command, "-o", "out", "--json"], capture_output=True, text=True)
    assert ended.returncode == 1 and len(ended.stdout.splitlines()) == 2
    assert len(pcdreamer.read("out/a.ply").points) == 16_384
    assert "pcdreamer.pipeline" in ended.stderr and "scipy.spatial" not in ended.stderr


def test_a_name_that_the_output_cannot_encode_is_escaped(run):
    shutil.copy("scans/a.ply", "чай.ply")
    command = [sys.executable, "-m", "pcdreamer", "complete", "чай.ply", "-o", "out.ply"]
    shown = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert shown.startswith(rb"\u0447\u0430\u0439.ply -> out.ply: 16384 points")


@pytest.mark.skipif(sys.platform != "linux", reason="needs sh and /dev/full")
def test_closed_streams_stop_nothing_and_a_full_one_is_named(run, tmp_path):
    def ended(arguments):
        command = ["sh", "-c", f'"$0" -m pcdreamer {arguments}', sys.executable]
        return subprocess.run(command, capture_output=True, text=True)

    shutil.copy("scans/a.ply", "scans/b.ply")
    assert ended("complete scans -o out >&- 2>&-").returncode == 0
    assert names(tmp_path / "out") == ["a.ply", "b.ply"]
    full = ended("evaluate out/a.ply out/b.ply >/dev/full")
    assert (full.returncode, full.stderr) == (1, "pcdreamer: [Errno 28] No space left on device\n")


def test_a_file_gives_what_the_api_gives(run, completed):
    status, (line,), errors = run("scans/a.ply -o new/folder/whole.ply")
    assert (status, errors) == (0, []) and "(the origin)" in line
    assert np.array_equal(pcdreamer.read("new/folder/whole.ply").points, completed.points)


def test_options_reach_the_pipeline(run):
    status, (line,), _ = run(
        "scans/a.ply -o out.xyz --json --points 900 --camera -0.1,0,0 --up 0,-2,0 --prior none"
    )
    facts = json.loads(line)
    assert status == 0 and facts["camera"] == [-0.1, 0, 0] and np.allclose(facts["up"], [0, -1, 0], atol=1e-5)
    assert facts["points"] == len(pcdreamer.read("out.xyz").points) == 900


def test_no_floor_keeps_a_wide_base(run):
    tray = scanned(as_mesh(cuboid((0.7, 0.004, 0.7), (0, -0.1, 0)), cuboid((0.2, 0.2, 0.2))))
    np.save("tray.npy", tray.points)
    removed, kept = (
        json.loads(run(f"tray.npy -o out.ply --json {option}")[1][0]) for option in ("", "--no-floor")
    )
    assert removed["floor_points"] > 0 == kept["floor_points"]
    assert max(kept["box"]["size"]) > 0.65
    assert pcdreamer.complete(tray.points, floor=False).assumed.floor_points == 0


def test_missing_only_and_keep_all(run, chair, completed):
    run("scans/a.ply -o new.ply --missing-only")
    run("scans/a.ply -o all.ply --keep-all")
    assert np.array_equal(pcdreamer.read("new.ply").points, completed.missing().points)
    assert np.array_equal(
        pcdreamer.read("all.ply").points, np.vstack([chair.points, completed.missing().points])
    )


def test_a_bad_file_is_named_and_the_rest_go_on(run, tmp_path):
    (tmp_path / "scans/0.ply").write_text("prose")
    io.write("scans/1.ply", np.ones((99, 3)))
    (tmp_path / "scans/notes.md").write_text("not a scan")
    status, done, errors = run("scans absent.ply none*.ply -o out --points 200")
    assert status == 1 and len(done) == 1 and names(tmp_path / "out") == ["a.ply"]
    assert [line.split(": ")[1] for line in errors] == [
        "none*.ply",
        "scans/0.ply",
        "scans/1.ply",
        "absent.ply",
    ]


def test_a_batch_gives_each_scan_its_own_result_and_reports_in_order(run, tmp_path, chair):
    for number, name in enumerate("bcdefg"):
        io.write(f"scans/{name}.ply", chair.points[number :: 2 + number] * (2 + number))
    (tmp_path / "scans/d.ply").write_text("prose")
    io.write("scans/f.ply", np.ones((100, 3)))  # It can be read, and fails only once it is under way.
    status, lines, errors = run("scans -o out --json --points 2000")
    assert [json.loads(line)["input"][-5] for line in lines] == list("abcdefg")
    assert status == 1 and len(errors) == 2 and "d.ply" in errors[0] and "f.ply" in errors[1]
    for name in "abceg":
        alone = pcdreamer.complete(pcdreamer.read(f"scans/{name}.ply"), count=2000)
        assert np.array_equal(pcdreamer.read(f"out/{name}.ply").points, alone.points)


def test_inputs_with_one_stem_get_outputs_of_their_own(run, tmp_path, chair):
    for name in ("scans/a.npy", "scans/a-2.ply", "more/A.ply"):
        io.write(name, chair.points)
    assert run("scans/a.* scans/a-2.ply more -o out --points 200")[0] == 0
    assert names(tmp_path / "out") == ["A-4.ply", "a-2.ply", "a-3.ply", "a.ply"]


@pytest.mark.parametrize("arguments", ["scans/a.ply -o scans/a.ply", "scans -o scans", "scans -o link"])
def test_an_input_is_never_overwritten(run, tmp_path, arguments):
    (tmp_path / "link").symlink_to("scans")
    before = (tmp_path / "scans/a.ply").read_bytes()
    status, _, (error,) = run(arguments)
    assert status == 1 and "is an input" in error and (tmp_path / "scans/a.ply").read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("scans -o old.ply", "need a folder"),
        ("scans/a.ply -o out.docx", ".docx"),
        ("scans/a.ply -o old.ply --model scans", "config.json"),
        ("scans/a.ply -o old.ply --points 0", "from 1 to"),
        ("scans/a.ply -o old.ply --mask m.png", "--intrinsics"),
        ("scans/a.ply -o old.ply --mesh old.ply", "share this file"),
        ("scans/a.ply -o old.ply --mesh scans/a.ply", "is an input"),
        ("scans/a.ply -o old.ply --mesh mesh.fbx", ".fbx"),
        ("scans/a.ply -o old.ply --preview look.jpg", ".jpg"),
        ("scans -o out --mesh old.ply", "need a folder"),
        ("scans/a.ply -o old.ply --samples 0", "from 1 to"),
        ("scans/a.ply -o old.ply --samples 2 --prior none", "drawn from a prior"),
        ("scans/a.ply -o old.ply --min-confidence 90", "from 0 to 1"),
        ("depth.png -o old.ply", "--intrinsics"),
    ],
)
def test_a_failure_is_one_line_and_leaves_an_earlier_result_whole(run, tmp_path, arguments, cause):
    (tmp_path / "old.ply").write_text("earlier")
    status, done, (error,) = run(arguments)
    assert (status, done) == (1, []) and cause in error and (tmp_path / "old.ply").read_text() == "earlier"


def test_each_label_of_a_depth_frame_is_completed(run, tmp_path, chair):
    solid = chair.image.face >= 0
    Image.fromarray(np.tile(np.where(solid, chair.image.depth * 1000, 0), 2).astype(np.uint16)).save(
        "depth.png"
    )
    Image.fromarray(np.hstack([solid * 1, solid * 7]).astype(np.uint8)).save("mask.png")
    arguments = "depth.png --mask mask.png --intrinsics 350,350,100,80 --depth-scale 0.001 --points 300 -o"
    assert run(f"{arguments} out")[0] == 0 and names(tmp_path / "out") == ["depth-1.ply", "depth-7.ply"]
    assert abs(pcdreamer.read("out/depth-7.ply").points[:, 2].mean() - 2.07) < 0.2
    assert run(f"{arguments} one.ply")[0] == 1 and not (tmp_path / "one.ply").exists()


def test_the_demo_writes_clouds_and_a_picture(tmp_path):
    assert main(["demo", "-o", str(tmp_path / "demo")]) == 0
    assert len(pcdreamer.read(tmp_path / "demo/demo-completed.ply").points) == 16_384
    before, after = np.split(np.asarray(Image.open(tmp_path / "demo/demo-before-after.png"), int), 2)
    orange = [(half[..., 0] > half[..., 2] + 40).mean() for half in (before, after)]
    assert orange[0] == 0 and orange[1] > 0.05


def test_a_mesh_a_preview_and_the_box_come_with_a_result(run, tmp_path, completed):
    status, (line,), _ = run("scans/a.ply -o out.ply --mesh mesh.stl --preview look.png --json")
    facts, mesh = json.loads(line), trimesh.load_mesh("mesh.stl")
    assert status == 0 and mesh.is_watertight and np.isclose(facts["volume"], mesh.volume, rtol=1e-3)
    assert np.allclose(facts["box"]["size"], completed.box().size) and Image.open("look.png").width > 600


def test_each_of_several_scans_gets_its_own_mesh(run, tmp_path, chair):
    io.write("scans/b.npy", chair.points)
    assert run("scans -o out --mesh out/{stem}-mesh.obj --preview out --points 2000")[0] == 0
    assert names(tmp_path / "out") == ["a-mesh.obj", "a.ply", "a.png", "b-mesh.obj", "b.ply", "b.png"]


def test_samples_are_the_apis_and_min_confidence_filters(run, tmp_path, chair, completed):
    assert run("scans/a.ply -o out/x.ply --samples 2 --points 900")[0] == 0
    assert names(tmp_path / "out") == ["x-sample-1.ply", "x-sample-2.ply"]
    expected = pcdreamer.sample(chair.points, 2, count=900)[1]
    assert np.array_equal(pcdreamer.read("out/x-sample-2.ply").points, expected.points)
    run("scans/a.ply -o sure.ply --min-confidence 0.95")
    sure = completed.points[completed.confidence >= 0.95]
    assert len(sure) < 16_384 and np.array_equal(pcdreamer.read("sure.ply").points, sure)


def test_processes_give_what_one_gives_in_the_same_order(run, chair, tmp_path):
    for seed in range(1, 4):
        io.write(f"scans/{seed}.ply", chair.points[seed::5])
    io.write("scans/2-few.ply", chair.points[:9])
    one, two = (run(f"scans -o {count} --workers {count} --points 900 --json") for count in (1, 2))
    assert one[0] == two[0] == 1 and one[2] == two[2] and "2-few.ply: too few" in two[2][0]
    assert [json.loads(line)["input"] for line in one[1]] == [json.loads(line)["input"] for line in two[1]]
    assert names(tmp_path / "2") == ["1.ply", "2.ply", "3.ply", "a.ply"]
    for name in names(tmp_path / "2"):
        assert np.array_equal(pcdreamer.read(f"1/{name}").points, pcdreamer.read(f"2/{name}").points)
