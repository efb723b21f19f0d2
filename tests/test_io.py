"""What all formats share, and the samples and checks that each format's tests use."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pcdreamer import io
from pcdreamer.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")

POINTS = np.array([[3, 2, 1], [0, -5, 4], [3, 2, 1]], dtype=float)
COLOURS = np.array([[255, 0, 10], [128, 200, 1], [0, 30, 60]], np.uint8)
NORMALS = np.array([[0, 0, 1], [0.6, -0.8, 0], [-1, 0, 0]], np.float32)


def saved(folder, data, name="scan.ply"):
    (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return folder / name


def assert_scan(path, points=POINTS, colours=None, normals=None):
    scan = io.read(path)
    assert scan.points.dtype == np.float64
    assert_allclose(scan.points, points, rtol=1e-15, atol=1e-12)
    assert_array_equal(scan.colours, colours, strict=True)
    if normals is None:
        assert scan.normals is None
    else:
        assert scan.normals.dtype == np.float32
        assert_allclose(scan.normals, normals, atol=1e-6)
    return scan


def assert_refused(function, path, cause, *args):
    with pytest.raises(InputError) as caught:
        function(path, *args)
    name, _, message = str(caught.value).partition(": ")
    assert name == str(path)
    assert cause in message
    assert "\n" not in message


def test_import_is_light():
    heavy = {"laspy", "lazrs", "pye57", "pypcd4", "torch", "trimesh"}
    code = f"import sys, pcdreamer.io; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("function", [io.read, io.read_mesh])
def test_bad_paths_are_refused(tmp_path, function):
    assert_refused(function, tmp_path / "missing.ply", "No such file")
    assert_refused(function, tmp_path, "folder")
    assert_refused(function, saved(tmp_path, b"text", "scan.doc"), "unsupported suffix '.doc'")


@pytest.mark.parametrize(("function", "args"), [(io.check_writable, ()), (io.write, (POINTS,))])
def test_bad_outputs_are_refused(tmp_path, function, args):
    assert_refused(function, tmp_path / "out.doc", "unsupported suffix", *args)
    assert_refused(function, tmp_path, "is a folder", *args)
    assert_refused(function, saved(tmp_path, b"") / "out.ply", "not a folder", *args)


def test_check_writable_creates_nothing(tmp_path):
    io.check_writable(tmp_path / "new" / "out.ply")
    assert not list(tmp_path.iterdir())


def test_write_atomically_replaces_with_normal_permissions(tmp_path):
    path = saved(tmp_path, b"old")
    mode = path.stat().st_mode
    io.write_atomically(path, b"new")
    assert (path.read_bytes(), path.stat().st_mode, list(tmp_path.iterdir())) == (b"new", mode, [path])


@pytest.mark.parametrize(
    ("error", "raised"), [(OSError(28, "No space"), InputError), (KeyboardInterrupt(), KeyboardInterrupt)]
)
def test_failed_write_leaves_the_earlier_file(tmp_path, monkeypatch, error, raised):
    def fail(_):
        raise error

    monkeypatch.setattr(os, "fsync", fail)
    path = saved(tmp_path, b"old")
    with pytest.raises(raised):
        io.write_atomically(path, b"new")
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"old", [path])


@pytest.mark.parametrize("suffix", io.SCAN_SUFFIXES)
@pytest.mark.parametrize(
    "data", [b"", b"Scanned 3 chairs on 12 May, in 2 rooms.\n" * 4, bytes(range(256)) * 4]
)
def test_every_format_refuses_what_is_not_points(tmp_path, capfd, suffix, data):
    assert_refused(io.read, saved(tmp_path, data, f"scan{suffix}"), "")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("suffix", io.OUTPUT_SUFFIXES)
@pytest.mark.parametrize("colours", [None, COLOURS])
def test_survey_coordinates_come_back(tmp_path, suffix, colours):
    points = POINTS * 1.234567 + [665171.37498, 5648340.499471, 233.5]
    path = tmp_path / f"out{suffix}"
    io.write(path, points, colours, confidence=np.array([0, 0.5, 1]), observed=np.arange(3) > 0, a=np.ones(3))
    scan = io.read(path)
    assert_allclose(scan.points, points, rtol=0, atol=1e-7 if ".la" in suffix else 0)
    assert_array_equal(scan.colours, None if suffix == ".npy" else colours, strict=True)
    assert scan.normals is None


@pytest.mark.parametrize("suffix", io.OUTPUT_SUFFIXES)
@pytest.mark.parametrize("count", [0, 1])
def test_write_takes_one_point_or_none(tmp_path, suffix, count):
    path = tmp_path / f"out{suffix}"
    io.write(path, POINTS[:count], confidence=np.ones(count))
    if count:
        assert_scan(path, POINTS[:1])
    else:
        assert_refused(io.read, path, "")


@pytest.mark.parametrize("suffix", sorted(set(io.OUTPUT_SUFFIXES) - {".xyz"}))
def test_binary_files_cut_anywhere_are_refused(tmp_path, capfd, suffix):
    io.write(tmp_path / f"whole{suffix}", np.random.default_rng(0).random((200, 3)))
    data = (tmp_path / f"whole{suffix}").read_bytes()
    for end in range(1, len(data) - 20, 37):
        assert_refused(io.read, saved(tmp_path, data[:end], f"cut{suffix}"), "")
    assert capfd.readouterr() == ("", "")


def test_a_missing_library_is_named_and_the_file_is_not_blamed(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pye57", None)
    (tmp_path / "a.e57").write_bytes(b"ASTM-E57")
    with pytest.raises(InputError, match=r"package that is missing.*pye57"):
        io.read(tmp_path / "a.e57")


@pytest.mark.skipif(sys.platform == "win32", reason="has no modes")
def test_a_new_file_has_the_usual_mode_and_a_private_one_stays_private(tmp_path):
    path, usual = tmp_path / "a.bin", tmp_path / "usual"
    usual.touch()
    io.write_atomically(path, b"first")
    assert path.stat().st_mode == usual.stat().st_mode
    path.chmod(0o600)
    io.write_atomically(path, b"second")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"second", 0o600)
