import json
import struct

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal
from test_io import COLOURS, NORMALS, POINTS, assert_refused, assert_scan, saved
from test_io_ply import FACE, TEXT, header

from pcdreamer import io
from pcdreamer.scan import MAX_POINTS

pytestmark = pytest.mark.filterwarnings("error")

TRIANGLE = b"v 0 0 0\nv 3 0 0\nv 0 4 0\nf 1 2 3\n"


@pytest.mark.parametrize("suffix", io.MESH_SUFFIXES)
def test_read_mesh_centres_and_scales(tmp_path, suffix):
    box = trimesh.creation.box([2, 3, 6])
    box.copy().apply_translation([10, 20, 30]).export(tmp_path / f"box{suffix}")
    vertices, faces = io.read_mesh(tmp_path / f"box{suffix}")
    assert (vertices.dtype, faces.dtype) == (np.float32, np.int32)
    assert_allclose(vertices[faces], box.triangles / 7, atol=1e-7)


def test_read_mesh_places_every_instance_before_rounding(tmp_path):
    scene = trimesh.Scene()
    scene.geometry["box"] = trimesh.creation.box([1, 3, 2])
    for x in (1e9, 1e9 + 5):
        scene.graph.update(
            str(x), matrix=trimesh.transformations.translation_matrix([x, 0, 0]), geometry="box"
        )
    vertices, faces = io.read_mesh(saved(tmp_path, scene.export(file_type="glb"), "scene.glb"))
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
def test_read_mesh_ignores_what_is_not_surface(tmp_path, data):
    vertices, faces = io.read_mesh(saved(tmp_path, data, "mesh.OBJ"))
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
def test_read_mesh_names_the_cause(tmp_path, name, data, cause):
    assert_refused(io.read_mesh, saved(tmp_path, data, name), cause)


@pytest.mark.parametrize("suffix", [".obj", ".off", ".stl", ".glb"])
def test_read_gives_each_vertex_once(tmp_path, suffix):
    box = trimesh.creation.box([2, 3, 6]).apply_translation([10, 20, 30])
    box.export(tmp_path / f"box{suffix}")
    assert sorted(io.read(tmp_path / f"box{suffix}").points.tolist()) == sorted(box.vertices.tolist())


def test_text_stl(tmp_path):
    data = trimesh.creation.box().export(file_type="stl_ascii")
    assert_array_equal(abs(io.read(saved(tmp_path, data, "box.stl")).points), np.full((8, 3), 0.5))
    assert_refused(io.read, saved(tmp_path, data[:-30], "cut.stl"), "truncated")


def lines(prefix, *tables):
    return "".join(f"{prefix}{' '.join(map(str, row))}\n" for row in np.hstack(tables))


def test_obj_keeps_unused_vertices_and_ignores_seams(tmp_path):
    faces = "vt 0 0\nvt 1 1\nf 1/1 2/1 2/2\n"
    assert_scan(saved(tmp_path, "# a\n" + lines("v ", POINTS) + lines("vn ", NORMALS) + faces, "a.obj"))


def test_obj_cloud_has_colours_and_normals(tmp_path):
    data = lines("v ", POINTS, COLOURS / 255) + lines("vn ", NORMALS)
    assert_scan(saved(tmp_path, data, "a.obj"), POINTS, COLOURS, NORMALS)


@pytest.mark.parametrize("head", ["CNOFF\n# a\n\n3 0 0\n", " CNOFF3 0 0 # a\n"])
def test_off_has_colours_and_normals(tmp_path, head):
    data = head + lines("", POINTS, NORMALS, COLOURS, np.ones((3, 1)))
    assert_scan(saved(tmp_path, data, "a.off"), POINTS, COLOURS, NORMALS)


def test_glb_cloud_is_placed_and_coloured(tmp_path):
    scene = trimesh.Scene()
    shift = trimesh.transformations.translation_matrix([1e7, 0, 0])
    scene.add_geometry(trimesh.PointCloud(POINTS, COLOURS), transform=shift)
    assert_scan(saved(tmp_path, scene.export(file_type="glb"), "a.glb"), POINTS + shift[:3, 3], COLOURS)


def glb(**tree):
    text = json.dumps(tree).encode()
    return struct.pack("<4s3I4s", b"glTF", 2, 20 + len(text), len(text), b"JSON") + text


BAD = [
    ("a.obj", "v 1 2 3\nv 1 2", "line 2"),
    ("a.obj", "# nothing\n", "no points"),
    ("a.off", "OFF\n2 0 0\n1 2 3\n", "truncated"),
    ("a.off", "OFF\n4 2 0\n1 2 3\n4 5 6\n7 8 9\n3 0 1 2\n3 0 1 2\n", "truncated"),
    ("a.off", f"OFF\n{MAX_POINTS + 1} 0 0\n", "over the limit"),
    ("a.stl", bytes(80) + struct.pack("<I", 2) + bytes(60), "truncated"),
    ("a.stl", bytes(80) + struct.pack("<I", 4 * MAX_POINTS), "over the limit"),
    ("a.glb", glb(scenes=[])[:-1], "truncated"),
    ("a.glb", glb(accessors=[{"type": "VEC3", "count": MAX_POINTS + 1}]), "over the limit"),
    ("a.glb", glb(extensionsRequired=["KHR_draco_mesh_compression"]), "Draco"),
]


@pytest.mark.parametrize(("name", "data", "cause"), BAD, ids=[f"{name} {cause}" for name, _, cause in BAD])
def test_read_names_the_cause(tmp_path, name, data, cause):
    assert_refused(io.read, saved(tmp_path, data, name), cause)
