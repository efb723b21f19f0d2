import os
import struct
import subprocess
import sys

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

from pcdreamer import io
from pcdreamer.errors import InputError
from pcdreamer.scan import MAX_POINTS

pytestmark = pytest.mark.filterwarnings("error")

POINTS = np.array([[3, 2, 1], [0, -5, 4], [3, 2, 1]], dtype=float)
TEXT = b"3 2 1\n0 -5 4\n3 2 1\n"
FLOATS = POINTS.astype("<f4").tobytes()
BINARY = "binary_little_endian"
FACE = "element face 1\nproperty list uchar int vertex_indices\n"
TRIANGLE = b"v 0 0 0\nv 3 0 0\nv 0 4 0\nf 1 2 3\n"


def header(form="ascii", rows=3, kind="float", names="xyz", before="", after=""):
    properties = "".join(f"property {kind} {name}\n" for name in names)
    return f"ply\nformat {form} 1.0\n{before}element vertex {rows}\n{properties}{after}end_header\n".encode()


@pytest.fixture
def saved(tmp_path):
    def save(data, name="scan.ply"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save


def assert_refused(function, path, cause, *args):
    with pytest.raises(InputError) as caught:
        function(path, *args)
    name, _, message = str(caught.value).partition(": ")
    assert name == str(path)
    assert cause in message
    assert "\n" not in message


def test_import_is_light():
    code = "import sys, pcdreamer.io; assert not {'torch', 'trimesh'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


SAME_POINTS = {
    "text": header() + TEXT,
    "crlf": (header() + TEXT).replace(b"\n", b"\r\n"),
    "cr": (header() + TEXT).replace(b"\n", b"\r"),
    "byte-order mark": b"\xef\xbb\xbf" + header() + TEXT,
    "loose spacing": header() + b"\n 3\t2  1 \n\n0 -5e0 +4.\n3 2 1",
    "comments": header(before="comment end_header ?\nobj_info a\n\n").replace(b"?", b"\xe9") + TEXT,
    "other order and case": header(names="ZiXY") + b"1 9 3 2\n4 9 0 -5\n1 9 3 2\n",
    "not finite": header(rows=7) + b"nan 0 0\n0 -inf 0\n-nan(ind) 0 0\n0 0 1.#QNAN\n" + TEXT,
    "textured mesh": header(after=FACE + "property list uchar float texcoord\n")
    + TEXT
    + b"3 2 0 1 6 0 0 1 0 0 1\n",
    "text faces first": header(before=FACE) + b"3 0 1 2\n" + TEXT,
    "text lists": header(names="x", after="property list uchar int a\nproperty int y\nproperty int z\n")
    + b"3 0 2 1\n0 2 7 7 -5 4\n3 1 7 2 1\n",
    "big endian": header("binary_big_endian", kind="double") + POINTS.astype(">f8").tobytes(),
    "integers": header(BINARY, kind="short") + POINTS.astype("<i2").tobytes(),
    "binary crlf": header(BINARY).replace(b"\n", b"\r\n") + FLOATS + b"\r\n",
    "signalling nan": header(BINARY, rows=4) + b"\x01\x00\x80\x7f" * 3 + FLOATS,
    "binary colours": header(BINARY, after="property uchar red\n")
    + b"".join(struct.pack("<3fB", *point, 10) for point in POINTS),
    "binary mesh": header(BINARY, after=FACE) + FLOATS + struct.pack("<B3i", 3, 0, 1, 2),
    "binary faces first": header(BINARY, before=FACE) + struct.pack("<B3i", 3, 0, 1, 2) + FLOATS,
    "binary lists": header(BINARY, after="property list uchar short views\n")
    + b"".join(struct.pack(f"<3fB{n}h", *point, n, *range(n)) for n, point in enumerate(POINTS)),
}


@pytest.mark.parametrize("case", SAME_POINTS)
def test_read_gives_the_points_in_order(saved, case):
    assert_array_equal(io.read(str(saved(SAME_POINTS[case], "scan.PLY"))).points, POINTS, strict=True)


def test_read_keeps_every_digit_of_text(saved):
    path = saved(header(rows=1) + b"665171.37498 5648340.499471 0.1\n")
    assert io.read(path).points.tolist() == [[665171.37498, 5648340.499471, 0.1]]


def test_read_keeps_data_that_starts_with_a_newline_byte(saved):
    assert io.read(saved(header(BINARY, 1, "uchar") + b"\n\r ")).points.tolist() == [[10, 13, 32]]


BAD_SCANS = [
    (b"", "empty"),
    (b"solid cube\n", "not a PLY file"),
    (header()[:40], "no end_header"),
    (b"ply\nend_header\n", "no format"),
    (header("utf8"), "line 2"),
    (header(rows=-3), "line 3"),
    (header(kind="real"), "line 4"),
    (header(rows=0), "no vertices"),
    (header(names="xy") + TEXT, "no z property"),
    (header(rows=1) + b"nan 0 0\n", "finite"),
    (header(rows=MAX_POINTS + 1), "over the limit"),
    (header(rows=MAX_POINTS) + TEXT, "truncated"),
    (header(rows=4) + TEXT, "truncated"),
    (header(rows=4, names="xyzi", after=FACE) + TEXT.replace(b"\n", b" 9\n") + b"3 0 1 2\n", "truncated"),
    (header(BINARY) + FLOATS[:-1], "truncated"),
    (header(BINARY, before=FACE) + b"\xff" + FLOATS, "truncated"),
    (header(rows=2) + TEXT, "more than"),
    (header(BINARY) + POINTS.astype("<f8").tobytes(), "more than"),
    (header() + TEXT[:-3], "line 10"),
    (header() + TEXT.replace(b"-5", b"-5,5"), "'0 -5,5 4'"),
]


@pytest.mark.parametrize(("data", "cause"), BAD_SCANS, ids=[cause for _, cause in BAD_SCANS])
def test_read_names_the_cause(saved, capfd, data, cause):
    assert_refused(io.read, saved(data), cause)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("function", [io.read, io.read_mesh])
def test_bad_paths_are_refused(tmp_path, saved, function):
    assert_refused(function, tmp_path / "missing.ply", "No such file")
    assert_refused(function, tmp_path, "folder")
    assert_refused(function, saved(b"text", "scan.doc"), "unsupported suffix '.doc'")


def test_write_uses_floats_when_they_are_exact(tmp_path):
    path = tmp_path / "new" / "folder" / "out.PLY"
    confidence, observed = np.array([0.1, 0.5, 1]), np.array([True, False, True])
    io.write(path, POINTS, confidence=confidence, observed=observed)
    rows = (struct.pack("<4fB", *row) for row in zip(*POINTS.T, confidence, observed.tolist(), strict=True))
    fields = "property float confidence\nproperty uchar observed\n"
    assert path.read_bytes() == header(BINARY, after=fields) + b"".join(rows)


@pytest.mark.parametrize("value", [0.1, 5648340.499471, 1e300])
def test_write_loses_no_bit(tmp_path, value):
    points = np.vstack([POINTS, [value, 0, 0]])
    io.write(tmp_path / "out.ply", points)
    assert_array_equal(io.read(tmp_path / "out.ply").points, points)
    assert_array_equal(trimesh.load(tmp_path / "out.ply", process=False).vertices, points)


@pytest.mark.parametrize(("function", "args"), [(io.check_writable, ()), (io.write, (POINTS,))])
def test_bad_outputs_are_refused(tmp_path, saved, function, args):
    assert_refused(function, tmp_path / "out.doc", "unsupported suffix", *args)
    assert_refused(function, tmp_path, "is a folder", *args)
    assert_refused(function, saved(b"") / "out.ply", "not a folder", *args)


def test_check_writable_creates_nothing(tmp_path):
    io.check_writable(tmp_path / "new" / "out.ply")
    assert not list(tmp_path.iterdir())


def test_write_atomically_replaces_with_normal_permissions(tmp_path, saved):
    path = saved(b"old")
    mode = path.stat().st_mode
    io.write_atomically(path, b"new")
    assert (path.read_bytes(), path.stat().st_mode, list(tmp_path.iterdir())) == (b"new", mode, [path])


@pytest.mark.parametrize(
    ("error", "raised"), [(OSError(28, "No space"), InputError), (KeyboardInterrupt(), KeyboardInterrupt)]
)
def test_failed_write_leaves_the_earlier_file(tmp_path, saved, monkeypatch, error, raised):
    def fail(_):
        raise error

    monkeypatch.setattr(os, "fsync", fail)
    path = saved(b"old")
    with pytest.raises(raised):
        io.write_atomically(path, b"new")
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"old", [path])


@pytest.mark.parametrize("suffix", io.MESH_SUFFIXES)
def test_read_mesh_centres_and_scales(tmp_path, suffix):
    box = trimesh.creation.box([2, 3, 6])
    box.copy().apply_translation([10, 20, 30]).export(tmp_path / f"box{suffix}")
    vertices, faces = io.read_mesh(tmp_path / f"box{suffix}")
    assert (vertices.dtype, faces.dtype) == (np.float32, np.int32)
    assert_allclose(vertices[faces], box.triangles / 7, atol=1e-7)


def test_read_mesh_places_every_instance_before_rounding(saved):
    scene = trimesh.Scene()
    scene.geometry["box"] = trimesh.creation.box([1, 3, 2])
    for x in (1e9, 1e9 + 5):
        scene.graph.update(
            str(x), matrix=trimesh.transformations.translation_matrix([x, 0, 0]), geometry="box"
        )
    vertices, faces = io.read_mesh(saved(scene.export(file_type="glb"), "scene.glb"))
    assert len(faces) == 24
    assert_allclose(np.unique(vertices[faces][..., 0]) * 7, [-3, -2, 2, 3], atol=1e-6)


@pytest.mark.parametrize(
    "data",
    [
        b"# caf\xe9\n" + TRIANGLE,
        b"\xef\xbb\xbf" + TRIANGLE,
        b"mtllib missing.mtl\nusemtl red\nvt 0 0\n" + TRIANGLE.replace(b"1 2 3", b"1/1 2/1 3/1"),
        TRIANGLE + b"v 90 0 0\nf 1 2 4\n",
    ],
    ids=["latin-1", "byte-order mark", "material", "triangle without area"],
)
def test_read_mesh_ignores_what_is_not_surface(saved, data):
    vertices, faces = io.read_mesh(saved(data, "mesh.OBJ"))
    assert_allclose(vertices[faces], [[[-0.3, -0.4, 0], [0.3, -0.4, 0], [-0.3, 0.4, 0]]], atol=1e-7)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("junk.glb", b"junk" * 9, "not a valid GLB"),
        ("junk.off", b"junk", "not a valid OFF"),
        ("junk.stl", b"junk", "no triangle"),
        ("points.ply", header() + TEXT, "no triangle"),
        ("index.ply", header(after=FACE) + TEXT + b"3 0 1 7\n", "missing vertex"),
        ("line.obj", TRIANGLE.replace(b"0 4 0", b"4 0 0"), "no triangle"),
        ("nan.obj", TRIANGLE.replace(b"4", b"nan"), "not finite"),
    ],
)
def test_read_mesh_names_the_cause(saved, name, data, cause):
    assert_refused(io.read_mesh, saved(data, name), cause)
