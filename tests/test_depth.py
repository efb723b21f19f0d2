import json
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.ndimage import gaussian_filter

from pcdreamer.depth import DepthFrame
from pcdreamer.errors import InputError
from pcdreamer.io.depth import read_depth

pytestmark = pytest.mark.filterwarnings("error")

CAMERA = (2, 4, 1, 0.5)
MATRIX = np.array([[2, 0, 1], [0, 4, 0.5], [0, 0, 1]])
OPEN3D = {"width": 3, "height": 2, "intrinsic_matrix": MATRIX.T.ravel().tolist()}
BOP = {"cam_K": MATRIX.ravel().tolist(), "depth_scale": 0.1}
DEPTH = np.array([[800, 0, 1600], [0, 40000, 8]], dtype=np.uint16)
POINTS = np.array([[-400, -100, 800], [800, -200, 1600], [0, 5000, 40000], [4, 1, 8]])

ROWS, COLUMNS = np.mgrid[:60, :80]
LEFT = np.hypot(ROWS - 30, COLUMNS - 25) < 16
RIGHT = (abs(ROWS - 30) < 10) & (COLUMNS > 38) & (COLUMNS < 70) & ~LEFT
TWO = LEFT + 2 * RIGHT
SOFT = gaussian_filter(LEFT * 1.0, 1.5)


def paint(*colours):
    return np.uint8(colours)[TWO]


def indexed(indices, colours):
    image = Image.fromarray(np.uint8(indices))
    image.putpalette(np.uint8(colours).tobytes())
    return image


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        path = tmp_path / name
        if isinstance(content, bytes):
            path.write_bytes(content)
        elif path.suffix == ".json":
            path.write_text(json.dumps(content))
        elif path.suffix == ".npy":
            np.save(path, content)
        else:
            (content if isinstance(content, Image.Image) else Image.fromarray(content)).save(path)
        return path

    return save


@pytest.fixture
def regions(saved):
    """Read a mask over a wall whose points are their own pixel coordinates."""

    def read(name, content):
        wall = saved("wall.npy", np.ones(LEFT.shape))
        found = {}
        for label, scan in read_depth(wall, intrinsics=(1, 1, 0, 0), mask=saved(name, content)).items():
            found[label] = np.zeros_like(LEFT)
            found[label][tuple(scan.points[:, 1::-1].T.astype(int))] = True
        return found

    return read


def assert_refused(culprit, cause, path, intrinsics=CAMERA, **options):
    with pytest.raises(InputError) as caught:
        read_depth(path, intrinsics=intrinsics, **options)
    name, _, message = str(caught.value).partition(": ")
    assert name == str(culprit)
    assert cause in message
    assert "\n" not in message


def test_import_is_light():
    code = "import sys, pcdreamer.io.depth; assert not {'torch', 'scipy', 'PIL'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("intrinsics", [CAMERA, MATRIX])
@pytest.mark.parametrize("missing", [0, -1, np.nan, np.inf])
def test_scan_unprojects_measured_pixels(intrinsics, missing):
    frame = DepthFrame(np.where(DEPTH, np.float32(DEPTH), missing), intrinsics)
    scan = frame.scan()
    assert_array_equal(scan.points, POINTS)
    assert scan.points.dtype == np.float64
    assert_array_equal([scan.camera, scan.up], [[0, 0, 0], [0, -1, 0]])
    assert scan.frame is frame
    assert_array_equal(frame.scan([[0, 1, 7], [0, 0, 1]]).points, POINTS[[1, 3]])


def test_scans_split_by_label():
    frame = DepthFrame(DEPTH, CAMERA)
    scans = frame.scans([[65537, 5, 1], [0, 65537, 0]])
    assert list(scans) == [1, 5, 65537]
    assert_array_equal(scans[1].points, POINTS[[1]])
    assert scans[5].points.shape == (0, 3)
    assert_array_equal(scans[65537].points, POINTS[[0, 2]])
    assert list(frame.scans(DEPTH > 0)) == [1]
    assert frame.scans(DEPTH * 0) == {}


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: DepthFrame([1, 2], CAMERA), "shape"),
        (lambda: DepthFrame([[1, 2], [3]], CAMERA), "equal length"),
        (lambda: DepthFrame([["near"]], CAMERA), "numbers"),
        (lambda: DepthFrame(np.broadcast_to(1.0, (8000, 8000)), CAMERA), "limit"),
        (lambda: DepthFrame(DEPTH, MATRIX.T), "matrix"),
        (lambda: DepthFrame(DEPTH, CAMERA).scan(DEPTH.T), "shape"),
        (lambda: DepthFrame(DEPTH, CAMERA).scans(DEPTH / 3), "whole"),
        (lambda: DepthFrame(DEPTH, CAMERA).sees_through([1, 2, 3], 0), "shape"),
    ],
)
def test_bad_arrays_are_refused(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


@pytest.mark.parametrize(
    ("column", "z", "expected"),
    [
        (0, 8.9, True),
        (0, 9.1, False),  # within the margin
        (0, 12, False),  # hidden
        (1, 5, True),  # beside a hole
        (2, 5, False),  # in the hole
        (4, 9.2, True),  # the margin runs along the ray
        (4, 9.4, False),
        (5, 5, False),  # beside a nearer surface
        (5, 2, True),
        (-1, 1, False),
        (7, 1, False),
        (0, -5, False),
        (0, 0, False),
        (0, np.nan, False),
    ],
)
def test_sees_through(column, z, expected):
    frame = DepthFrame([[10, 10, 0, 10, 10, 10, 4]], (4, 4, 0, 0))
    assert frame.sees_through([[column / 4 * z, 0, z]], 1).tolist() == [expected]


def test_slopes_and_silhouettes_are_not_seen_through():
    frame = DepthFrame(np.where(ROWS <= 30, 100 / (1 + COLUMNS / 4), 500), (1, 1, 0, 0))
    column, row = np.random.default_rng(0).uniform(0, 59, (2, 5000))
    rays = np.column_stack([column, row, np.ones_like(row)])
    surface = (rays * 100 / (1 + column / 4)[:, None])[row < 31]
    assert not frame.sees_through(surface, 1e-6).any()
    assert frame.sees_through(surface * 0.7, 1e-6).all()
    assert frame.sees_through(np.empty((0, 3)), 1).shape == (0,)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("depth.png", DEPTH),
        ("depth.npy", DEPTH),
        ("channel.npy", DEPTH[..., None].astype(">f4")),
        ("little.pfm", b"Pf\n3 2\n-1.0\n" + DEPTH[::-1].astype("<f4").tobytes()),
        ("big.PFM", b"Pf\n3 2\n1.0\n" + DEPTH[::-1].astype(">f4").tobytes()),
    ],
)
def test_depth_formats(saved, name, content):
    path = saved(name, content)
    scans = read_depth(path, intrinsics="2, 4,1,0.5")
    assert list(scans) == [1]
    assert_array_equal(scans[1].points, POINTS)
    cut = saved(name, path.read_bytes()[: -24 if name.endswith("png") else -3])
    assert_refused(cut, "truncated", cut)


@pytest.mark.parametrize(
    ("camera", "scale"),
    [
        (OPEN3D, 1),
        (OPEN3D | {"depth_scale": 1000}, 0.001),
        (BOP, 0.1),
        ({"fx": 2, "fy": 4, "cx": 1, "cy": 0.5, "width": 3, "height": 2, "depth_scale": 2}, 2),
        ({"1": BOP | {"depth_scale": 5}, "10": BOP}, 0.1),
    ],
)
def test_camera_files(saved, camera, scale):
    depth, camera = saved("cam1_000010.png", DEPTH), saved("camera,1.json", camera)
    assert_allclose(read_depth(depth, intrinsics=str(camera))[1].points, POINTS * scale)
    assert_allclose(read_depth(depth, intrinsics=camera, depth_scale=3)[1].points, POINTS * 3)


@pytest.mark.parametrize(
    ("name", "content", "labels"),
    [
        ("bits.png", LEFT, [1]),
        ("grey.png", np.uint8(LEFT * 255), [1]),
        ("grey.png", paint(0, 100, 255), [100, 255]),
        ("deep.png", np.uint16(TWO * 300), [300, 600]),
        ("palette.png", indexed(TWO * 2, [[9, 9, 9]] * 5), [2, 4]),
        ("palette.png", indexed(TWO, [[0, 0, 0], [128, 0, 0], [0, 128, 0]]), [1, 2]),
        ("reordered.png", indexed(~LEFT, [[255, 255, 255], [0, 0, 0]]), [1]),
        ("rgb.png", paint([0, 0, 0], [0, 0, 255], [255, 0, 0]), [1, 2]),
        ("rgb.png", paint([0, 0, 0], [3, 3, 3], [7, 7, 7]), [3, 7]),
        ("rgba.png", paint([0, 0, 0, 255], [0, 9, 0, 255], [9, 0, 0, 255]), [1, 2]),
        ("overlay.png", paint([255, 255, 255, 0], [0, 9, 0, 99], [9, 0, 0, 99]), [1, 2]),
        ("alpha.png", paint([0, 0], [0, 255], [0, 0]), [1]),
        ("cutout.png", np.uint8(np.dstack([ROWS * 4, COLUMNS * 3, ROWS, LEFT * 255])), [1]),
        ("bool.npy", LEFT, [1]),
        ("int.npy", TWO * 70000, [70000, 140000]),
        ("float.npy", np.where(TWO, TWO, np.nan), [1, 2]),
    ],
)
def test_mask_formats(regions, name, content, labels):
    found = regions(name, content)
    assert list(found) == labels
    assert_array_equal(list(found.values()), [LEFT, RIGHT][: len(labels)])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("grey.png", np.uint8(SOFT * 255)),
        ("deep.png", np.uint16(SOFT * 65535)),
        ("rgb.png", np.uint8(SOFT[..., None] * [200, 90, 0])),
        ("alpha.png", np.uint8(np.dstack([np.full(SOFT.shape, 255), SOFT * 255]))),
        ("palette.png", indexed(SOFT * 255, np.arange(256).repeat(3))),
        ("chances.npy", SOFT),
    ],
)
def test_soft_edges_give_one_object(regions, name, content):
    found = regions(name, content)
    assert list(found) == [1]
    assert found[1][SOFT > 0.52].all()
    assert not found[1][SOFT < 0.48].any()


def test_many_small_labels_stay_apart(regions):
    assert len(regions("tiles.png", np.uint16(ROWS // 4 * 20 + COLUMNS // 4))) == 299
    specks = np.uint8(LEFT * 255)
    specks[0, :6:2] = 40, 50, 60
    assert list(regions("specks.png", specks)) == [40, 50, 60, 255]


def test_several_soft_labels_are_refused(regions):
    with pytest.raises(InputError, match="several labels with soft edges"):
        regions("mask.png", gaussian_filter(paint(0, 120, 255), 1))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("grey.png", np.uint8(TWO), "8-bit or colour"),
        ("colour.png", np.ones((2, 3, 3), np.uint8), "8-bit or colour"),
        ("colour.pfm", b"PF\n1 1\n-1.0\n" + bytes(12), "PFM"),
        ("prose.png", b"not a picture", "PNG"),
        ("empty.png", b"", "empty"),
        ("depth.jpg", b"x", "unsupported suffix"),
        ("blank.png", DEPTH * 0, "no pixel"),
        ("huge.pfm", b"Pf\n20000 20000\n-1.0\n", "limit"),
        ("line.npy", np.ones(5), "not an image"),
        ("words.npy", np.array([["a"]]), "not real numbers"),
        ("pickle.npy", np.array([[{}]]), "objects"),
    ],
)
def test_bad_depth_is_refused(saved, name, content, cause):
    path = saved(name, content)
    assert_refused(path, cause, path)


def test_png_size_is_refused_from_the_header(saved):
    data = saved("small.png", DEPTH).read_bytes()
    header = b"IHDR" + struct.pack(">II", 20000, 20000) + data[24:29]
    path = saved("huge.png", data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    assert_refused(path, "limit", path)


@pytest.mark.parametrize(
    ("content", "cause"), [(LEFT, "shape (60, 80)"), (DEPTH * 0, "empty"), (b"\x89PNG", "truncated")]
)
def test_bad_masks_are_refused(saved, content, cause):
    mask = saved("mask.png", content)
    assert_refused(mask, cause, saved("depth.png", DEPTH), mask=mask)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"fx": 2', "not valid JSON"),
        ([1, 2], "needs intrinsic_matrix"),
        ({"cam_K": [1, 2, 3]}, "nine numbers"),
        ({"cam_K": [None] * 9}, "numbers only"),
        (OPEN3D | {"width": 640}, "640x2"),
        (OPEN3D | {"intrinsic_matrix": BOP["cam_K"]}, "matrix must be"),
        (BOP | {"depth_scale": "mm"}, "depth scale"),
        ({"0": BOP}, "no entry for 000007.png"),
    ],
)
def test_bad_camera_files_are_refused(saved, content, cause):
    camera = saved("camera.json", content)
    assert_refused(camera, cause, saved("000007.png", DEPTH), camera)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"intrinsics": "1,2,3"}, "four numbers"),
        ({"intrinsics": "camera.yaml"}, "fx,fy,cx,cy"),
        ({"intrinsics": "0,1,1,1"}, "above 0"),
        ({"intrinsics": "1,1,nan,1"}, "finite"),
        ({"depth_scale": 0}, "depth scale"),
    ],
)
def test_bad_options_are_refused(saved, options, cause):
    path = saved("depth.png", DEPTH)
    assert_refused(path, cause, path, **options)
