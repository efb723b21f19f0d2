import numpy as np
import pye57
import pytest
from pye57 import libe57
from test_io import COLOURS, NORMALS, POINTS, assert_refused, assert_scan, saved

from pcdreamer import io

pytestmark = pytest.mark.filterwarnings("error")

CARTESIAN = dict(zip(["cartesianX", "cartesianY", "cartesianZ"], POINTS.T, strict=True))
QUARTER_TURN = {"rotation": dict(z=0.5**0.5, y=0, x=0, w=0.5**0.5), "translation": dict(x=5e6, y=0.1, z=0)}


def turned(vectors):
    return vectors[:, [1, 0, 2]] * [-1, 1, 1]


def e57(folder, *scans):
    """A file of scans, each given as its columns and a tree of its other numbers."""
    with pye57.E57(str(folder / "a.e57"), "w") as file:
        image = file.image_file
        image.extensionsAdd("nor", "http://www.libe57.org/E57_NOR_surface_normals.txt")

        def node(tree):
            if not isinstance(tree, dict):
                return libe57.FloatNode(image, float(tree))
            structure = libe57.StructureNode(image)
            for name, value in tree.items():
                structure.set(name, node(value))
            return structure

        for fields, tree in scans:
            scan, buffers = node(tree), libe57.VectorSourceDestBuffer()
            points = libe57.CompressedVectorNode(
                image, node(dict.fromkeys(fields, 0)), libe57.VectorNode(image, True)
            )
            scan.set("points", points)
            file.data3d.append(scan)
            table = np.array(list(fields.values()), float)
            for name, values in zip(fields, table, strict=True):
                buffers.append(libe57.SourceDestBuffer(image, name, values, len(values), True, True))
            writer = points.writer(buffers)
            writer.write(table.shape[1])
            writer.close()
    return folder / "a.e57"


def test_pose_moves_points_and_normals_and_is_the_camera(tmp_path):
    channels = ["colorRed", "colorGreen", "colorBlue"]
    fields = (
        CARTESIAN | dict(zip(channels, COLOURS.T * 257.0, strict=True)) | {"cartesianInvalidState": [2, 0, 0]}
    )
    fields |= zip(["nor:normalX", "nor:normalY", "nor:normalZ"], NORMALS.T, strict=True)
    path = e57(
        tmp_path, (fields, {"pose": QUARTER_TURN, "colorLimits": {f"{c}Maximum": 65535 for c in channels}})
    )
    scan = assert_scan(path, np.add(turned(POINTS[1:]), [5e6, 0.1, 0]), COLOURS[1:], turned(NORMALS[1:]))
    assert (scan.camera.tolist(), scan.up.tolist()) == ([5e6, 0.1, 0], [0, 0, 1])


def test_scans_are_joined_and_have_no_camera(tmp_path):
    path = e57(tmp_path, (CARTESIAN, {"pose": QUARTER_TURN}), (CARTESIAN, {}))
    assert assert_scan(path, np.vstack([np.add(turned(POINTS), [5e6, 0.1, 0]), POINTS])).camera is None


def test_spherical_scan_without_a_pose(tmp_path):
    fields = {
        "sphericalRange": [2, 3],
        "sphericalAzimuth": [np.pi / 2, 0],
        "sphericalElevation": [0, np.pi / 2],
    }
    assert assert_scan(e57(tmp_path, (fields, {})), [[0, 2, 0], [0, 0, 3]]).camera is None


def test_bad_files_are_refused_and_left_alone(tmp_path, capfd, monkeypatch):
    assert_refused(io.read, e57(tmp_path), "no points")
    path = e57(tmp_path, (CARTESIAN, {}))
    cut = saved(tmp_path, path.read_bytes()[:-1024], "cut.e57")
    assert_refused(io.read, cut, "truncated")
    monkeypatch.setattr("pcdreamer.io.files.MAX_POINTS", 2)
    assert_refused(io.read, path, "over the limit")
    assert (cut.exists(), capfd.readouterr()) == (True, ("", ""))
