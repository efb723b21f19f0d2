"""LAS and LAZ files, through laspy."""

import io
import math
from typing import BinaryIO

import numpy as np

from pcdreamer.errors import InputError
from pcdreamer.io.columns import RGB, to_rgb
from pcdreamer.io.files import TRUNCATED, bytes_left, check_count
from pcdreamer.scan import Scan

_CHUNK = 500_000


def read(file: BinaryIO) -> Scan:
    import laspy

    size = bytes_left(file)
    with laspy.open(file, closefd=False, read_evlrs=False, laz_backend=laspy.LazBackend.Lazrs) as reader:
        header = reader.header
        count = header.point_count
        check_count(count)
        stored = 0 if header.are_points_compressed else count * header.point_format.size
        if size < header.offset_to_point_data + stored:
            raise InputError(TRUNCATED)
        channels = RGB if "red" in header.point_format.dimension_names else ()
        points, colours = np.empty((count, 3)), np.empty((len(channels), count), np.uint16)
        for start in range(0, count, _CHUNK):
            chunk = reader.read_points(_CHUNK)
            for out, name in zip([*points.T, *colours], [*"xyz", *channels], strict=True):
                out[start : start + _CHUNK] = chunk[name]
    # A point format with colour is often used for points that have none.
    return Scan(points, to_rgb(colours) if colours.any() else None, up=np.array([0.0, 0.0, 1.0]))


def encode(
    points: np.ndarray, colours: np.ndarray | None, fields: dict[str, np.ndarray], compress: bool = False
) -> bytes:
    """LAS 1.4 with the fields as extra bytes, at the finest decimal scale that 32 bits allow."""
    import laspy

    if not np.isfinite(points).all():
        raise InputError("LAS cannot hold points that are not finite")
    header = laspy.LasHeader(version="1.4", point_format=6 if colours is None else 7)
    header.global_encoding.wkt = True  # these point formats require it
    header.add_extra_dims([laspy.ExtraBytesParams(name, values.dtype) for name, values in fields.items()])
    if len(points):
        low, high = points.min(axis=0), points.max(axis=0)
        digits = -math.ceil(math.log10(max((high - low).max(), 1e-5 * abs(high).max()) or 1))
        header.scales = np.full(3, 10.0 ** -(digits + 9))
        header.offsets = np.round((low + high) / 2, digits)
    data = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(points), header=header))
    data.x, data.y, data.z = points.T
    data.return_number[:] = data.number_of_returns[:] = 1
    if colours is not None:
        data.red, data.green, data.blue = colours.T.astype(np.uint16) * 257
    for name, values in fields.items():
        data[name] = values
    out = io.BytesIO()
    data.write(out, do_compress=compress)
    return out.getvalue()
