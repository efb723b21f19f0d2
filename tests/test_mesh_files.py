import numpy as np
import pytest
import trimesh

from pcdreamer import InputError, io
from pcdreamer.io import solids
from pcdreamer.surface.solid import Solid

BALL = trimesh.creation.icosphere(2, 0.3)
COLOURS = np.random.default_rng(0).integers(0, 256, (len(BALL.vertices), 3), np.uint8)
SURVEY = np.array([512_345.678, 5_412_345.678, 321.0])


def ball(at=(1, 2, 3), colours=COLOURS):
    return Solid(np.asarray(BALL.vertices) + at, BALL.faces.astype(np.int32), colours)


@pytest.mark.parametrize("colours", [None, COLOURS])
@pytest.mark.parametrize("suffix", solids.SUFFIXES)
def test_meshes_load_closed_in_place_and_in_colour(tmp_path, suffix, colours):
    path = tmp_path / "new" / f"a{suffix.upper()}"
    ball(colours=colours).write(path)
    loaded = trimesh.load_mesh(path)
    assert loaded.is_volume and loaded.triangles == pytest.approx(ball().to_trimesh().triangles, abs=1e-6)
    assert np.array_equal(io.read(path).colours, None if suffix == ".stl" else colours)


@pytest.mark.parametrize(("suffix", "error"), [(".ply", 0), (".obj", 0), (".glb", 1e-7)])
def test_survey_coordinates_survive(tmp_path, suffix, error):
    ball(SURVEY).write(tmp_path / f"a{suffix}")
    assert abs(io.read(tmp_path / f"a{suffix}").points - ball(SURVEY).vertices).max() <= error


def test_stl_refuses_survey_coordinates(tmp_path):
    with pytest.raises(InputError, match=r"a\.stl: STL holds only float32.*\.glb"):
        ball(SURVEY).write(tmp_path / "a.stl")
    with pytest.raises(InputError, match="float32"):
        solids.check_writable(tmp_path / "a.stl", ball(SURVEY).vertices)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".stl", ".glb"])
def test_rounding_welds_no_vertices(tmp_path, suffix):
    mesh = ball((100, 100, 100))
    a, b, _ = mesh.faces[0]
    mesh.vertices[a] = mesh.vertices[b] + 1e-10
    mesh.write(tmp_path / f"a{suffix}")
    loaded = trimesh.load_mesh(tmp_path / f"a{suffix}").process()
    assert loaded.is_volume and len(loaded.vertices) == len(mesh.vertices)


def test_bad_paths_are_refused_and_nothing_is_made(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "folder.ply").mkdir()
    for name, cause in {"a.pcd": "suffix", "folder.ply": "a folder", "file/a.obj": "not a folder"}.items():
        with pytest.raises(InputError, match=cause):
            solids.check_writable(tmp_path / name)
    solids.check_writable(tmp_path / "new" / "a.glb")
    assert not (tmp_path / "new").exists()
