"""Reading PCN, ShapeNet-55 and plain folders as they lie."""

import json
import pickle

import numpy as np
import pytest
from conftest import cuboid, gaps
from scipy.spatial.distance import cdist

from pcdreamer import io
from pcdreamer.datasets import open_dataset
from pcdreamer.datasets.folder import find_meshes
from pcdreamer.datasets.shapenet55 import farthest_points
from pcdreamer.errors import InputError
from pcdreamer.io.depth import as_pfm

WONDER3D = [f"depth_000_{n}.pfm" for n in ("front", "front_right", "right", "back", "left", "front_left")]
SV3D = [f"{frame:02d}.pfm" for frame in (0, 2, 5, 11, 16, 19)]


def cloud(count, seed=0):
    return np.random.default_rng(seed).random((count, 3), np.float32) - 0.5


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


@pytest.fixture
def pcn(tmp_path):
    for split, model, renderings in (("train", "a1", 3), ("train", "a2", 1), ("test", "b1", 2)):
        io.write(tmp_path / split / "complete" / "03001627" / f"{model}.pcd", cloud(200))
        for n in range(renderings):
            io.write(tmp_path / split / "partial" / "03001627" / model / f"{n:02d}.pcd", cloud(50 + n))
    return tmp_path


@pytest.fixture
def shapenet55(tmp_path):
    (tmp_path / "shapenet_pc").mkdir()
    for seed, name in enumerate(("02691156-aa", "04379243-b-b", "04379243-")):
        np.save(tmp_path / "shapenet_pc" / f"{name}.npy", cloud(8192, seed) * 3 + 1)
    put(tmp_path / "ShapeNet-55" / "train.txt", b"\xef\xbb\xbf02691156-aa.npy\r\n04379243-.npy\r\n\r\n")
    put(tmp_path / "ShapeNet-55" / "test.txt", b"04379243-b-b.npy")
    put(tmp_path / "ShapeNet-Unseen21" / "test.txt", b"02691156-aa.npy\n")
    return tmp_path


def test_pcn_is_read_without_an_index_and_only_training_draws_renderings(pcn):
    data, rng = open_dataset(pcn), np.random.default_rng(0)
    train, (test,) = pickle.loads(pickle.dumps(data.items("train"))), data.items("test")
    assert [(item.category, item.name) for item in train] == [("chair", "a1"), ("chair", "a2")]
    assert {len(train[0].load(rng).partial) for _ in range(20)} == {50, 51, 52}
    assert {len(test.load(rng).partial) for _ in range(8)} == {50}
    pair = train[0].load()
    assert np.array_equal(pair.complete, cloud(200)) and pair.partial.dtype == np.float32
    assert not data.items("val") and not data.meshes("train") and test.views() is None


def test_pcns_index_decides_the_objects_and_a_missing_one_is_named(pcn):
    index = [{"taxonomy_id": "03001627", "taxonomy_name": "seat", "train": ["a2"], "test": ["gone"]}]
    (pcn / "PCN.json").write_text(json.dumps(index))
    assert [(item.category, item.name) for item in open_dataset(pcn).items("train")] == [("seat", "a2")]
    with pytest.raises(InputError, match=r"gone.00\.pcd"):
        open_dataset(pcn).items("test")[0].load()
    (pcn / "PCN.json").write_text('{"a": 1}')
    with pytest.raises(InputError, match=r"PCN\.json: not a valid"):
        open_dataset(pcn).items("test")


@pytest.mark.parametrize(
    ("names", "azimuths"),
    [
        (WONDER3D, [0, 45, 90, 180, 270, 315]),
        (SV3D, [17.1, 51.4, 102.9, 205.7, 291.4, 342.9]),
        ([f"{n:02d}.pfm" for n in range(6)], [0, 45, 90, 180, 270, 315]),
    ],
)
def test_the_authors_views_come_upright_and_with_their_poses(pcn, names, azimuths):
    for number, name in enumerate(names):
        image = np.zeros((32, 32), np.float32)
        image[:16] = (number + 1) / 10
        put(pcn / "PCN_imgs_w3d" / "03001627" / "b1" / name, as_pfm(image))
    images, poses = open_dataset(pcn).items("test")[0].views()
    assert images.shape == (6, 224, 224) and not images[:, -1].any()
    assert images[:, 0, 0] == pytest.approx(np.arange(1, 7) / 10)
    assert np.degrees(np.arctan2(poses[:, 0], poses[:, 2])) % 360 == pytest.approx(azimuths, abs=0.1)
    with pytest.raises(InputError, match=r"a1: .*six"):
        open_dataset(pcn).items("train")[0].views()
    (pcn / "PCN_imgs_svd").mkdir()
    with pytest.raises(InputError, match="several folders of views"):
        open_dataset(pcn).items("test")[0].views()


def test_shapenet55_has_the_standard_crops(shapenet55):
    items = open_dataset(shapenet55).items("test")
    assert len({item.name for item in items}) == 24 and {item.model for item in items} == {"b-b"}
    assert {item.category for item in items} == {"table"}
    for level, share in (("easy", 0.25), ("median", 0.5), ("hard", 0.75)):
        first, *others = (item for item in items if item.level == level)
        pair = first.load(np.random.default_rng(0))
        assert len(others) == 7 and pair.partial.shape == (2048, 3)
        assert np.abs(pair.complete.mean(0)).max() < 1e-6
        assert np.linalg.norm(pair.complete, axis=1).max() == pytest.approx(1)
        assert not gaps(pair.partial, pair.complete).any()
        whole, seen = (np.linalg.norm(points - 1, axis=1) for points in (pair.complete, pair.partial))
        assert np.mean(whole < seen.min()) == pytest.approx(share, abs=1e-3)


def test_shapenet55_trains_on_random_crops_and_opens_by_any_of_its_lists(shapenet55):
    first, nameless = open_dataset(shapenet55).items("train")
    assert len(nameless.load().complete) == 8192
    a, b, again = (first.load(np.random.default_rng(seed)).partial for seed in (0, 1, 0))
    assert np.array_equal(a, again) and not np.array_equal(a, b)
    assert len(open_dataset(shapenet55 / "ShapeNet-55").items("val")) == 1
    unseen = open_dataset(shapenet55 / "ShapeNet-Unseen21")
    assert not unseen.items("train") and unseen.items("test")[0].category == "airplane"


def test_farthest_points_match_the_obvious_loop():
    points, taken = cloud(500), [0]
    while len(taken) < 60:
        taken.append(cdist(points, points[taken]).min(1).argmax())
    assert farthest_points(points, 60).tolist() == taken


def test_meshes_are_named_by_their_objects(tmp_path):
    for file in (
        "02691156/m1/models/model_normalized.obj",
        "02691156/m2/model.obj",
        "bolts/m4.STL",
        "bolts/m4.obj",
        "bolts/._m4.obj",
        "bolts/old/m4.ply",
        "bolts/old-m4.ply",
        "bolts/notes.txt",
        "loose.v2.off",
    ):
        put(tmp_path / file, b"x")
    (tmp_path / "bolts" / "loop").symlink_to(tmp_path)
    found = sorted(file[1:] for file in find_meshes(tmp_path))
    assert found[:3] == [("02691156", "m1"), ("02691156", "m2"), ("bolts", "m4")]
    assert found[5:] == [("uncategorised", "loose.v2")] and found[3] != found[4]


def test_a_folder_of_meshes_is_all_for_training_and_its_truth_has_no_inner_parts(tmp_path):
    put(tmp_path / "boxes" / "a.stl", (cuboid((2, 2, 1)) + cuboid((1.8, 1.8, 0.8))).export(file_type="stl"))
    data = open_dataset(tmp_path)
    assert data.meshes("train") == [(tmp_path / "boxes" / "a.stl", "boxes")]
    assert not data.meshes("test") and not data.items("val")
    pair = data.items("train")[0].load()
    assert len(np.unique(pair.complete, axis=0)) == 16_384
    assert np.abs(pair.complete * (3, 3, 6)).max(1) == pytest.approx(1, abs=1e-4)
    assert gaps(pair.partial, pair.complete).max() < 0.02


def test_what_is_no_dataset_is_refused(tmp_path):
    with pytest.raises(InputError, match="no such folder"):
        open_dataset(tmp_path / "nothing")
    with pytest.raises(InputError, match="no mesh"):
        open_dataset(tmp_path)
    (tmp_path / "dataset.json").write_text('{"format_version": 2}')
    with pytest.raises(InputError, match="format version is 2"):
        open_dataset(tmp_path)
