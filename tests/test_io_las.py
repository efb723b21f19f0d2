import struct

import laspy
import numpy as np
import pytest
from numpy.testing import assert_allclose
from test_io import COLOURS, POINTS, assert_refused, assert_scan, saved

from pcdreamer import io
from pcdreamer.scan import MAX_POINTS

pytestmark = pytest.mark.filterwarnings("error")


def las(path, colours):
    header = laspy.LasHeader(version="1.2", point_format=3)
    header.offsets, header.scales = [100, 0, -100], [0.5, 0.25, 1]
    data = laspy.LasData(header)
    data.x, data.y, data.z = POINTS.T
    data.red, data.green, data.blue = colours.T
    data.write(path)
    return path


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
@pytest.mark.parametrize("scale", [0, 1, 256, 257])
def test_colours_of_either_depth(tmp_path, name, scale):
    scan = assert_scan(las(tmp_path / name, COLOURS.astype("u2") * scale), POINTS, COLOURS if scale else None)
    assert (scan.camera, scan.up.tolist()) == (None, [0, 0, 1])


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
@pytest.mark.parametrize(("count", "cause"), [(MAX_POINTS + 1, "over the limit"), (MAX_POINTS, "truncated")])
def test_false_counts_are_refused(tmp_path, capfd, name, count, cause):
    data = bytearray(las(tmp_path / name, COLOURS).read_bytes())
    struct.pack_into("<I", data, 107, count)
    assert_refused(io.read, saved(tmp_path, data, name), cause)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
@pytest.mark.parametrize("size", [1e-6, 1, 1e6])
def test_write_fits_the_scale_and_keeps_fields(tmp_path, name, size):
    io.write(tmp_path / name, POINTS * size / 7, confidence=np.array([0, 0.5, 1]), observed=np.arange(3) > 0)
    data = laspy.read(tmp_path / name)
    assert data.header.are_points_compressed == (name == "a.laz")
    assert_allclose(data.xyz / size, POINTS / 7, rtol=0, atol=1e-8)
    assert (data.confidence.tolist(), data.observed.tolist()) == ([0, 0.5, 1], [0, 1, 1])
