"""E57 files, through pye57's binding of libE57Format.

pye57's own `read_scan` has no normals, holds colours in bytes whatever their limits, and takes a
pose's numbers in file order, not by name.
"""

from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from pcdreamer.errors import InputError
from pcdreamer.io.files import TRUNCATED, check_count
from pcdreamer.scan import Scan

_CHUNK = 1 << 18
_CARTESIAN = ["cartesianX", "cartesianY", "cartesianZ"]
_SPHERICAL = ["sphericalRange", "sphericalAzimuth", "sphericalElevation"]
_COLOUR = ["colorRed", "colorGreen", "colorBlue"]
_NORMAL = ["nor:normalX", "nor:normalY", "nor:normalZ"]
_IDENTITY = (0, 0, 0, 0, 0, 0, 1)


def read(file: BinaryIO) -> Scan:
    """All the scans, each moved by its pose. Colours and normals are kept if every scan has them."""
    from pye57 import E57
    from scipy.spatial.transform import Rotation

    with E57(file.name) as e57:
        scans = [scan for index in range(e57.scan_count) if (scan := e57.get_header(index)).point_count]
        count = sum(scan.point_count for scan in scans)
        check_count(count)
        has_colours, has_normals = (all(_has(scan, names) for scan in scans) for names in (_COLOUR, _NORMAL))
        points = np.empty((count, 3))
        colours = np.empty((count, 3), np.uint8) if has_colours else None
        normals = np.empty((count, 3), np.float32) if has_normals else None
        poses, end = [_pose(scan.node) for scan in scans], 0
        for scan, pose in zip(scans, poses, strict=True):
            rotation = Rotation.from_quat(pose[3:]).as_matrix()
            for chunk in _chunks(e57.image_file, scan):
                local = _local_points(chunk)
                rows = slice(end, end := end + len(local))
                points[rows] = local @ rotation.T + pose[:3]
                if colours is not None:
                    for out, name in zip(colours.T, _COLOUR, strict=True):
                        out[rows] = np.interp(chunk[name], _limits(scan, name), (0, 255)).round()
                if normals is not None:
                    normals[rows] = np.column_stack([chunk[name] for name in _NORMAL]) @ rotation.T
    if end != count:
        raise InputError(TRUNCATED)
    camera = np.array(poses[0][:3]) if len(set(poses)) == 1 and poses[0] != _IDENTITY else None
    return Scan(points, colours, normals, camera, up=np.array([0.0, 0.0, 1.0]))


def _has(scan: Any, names: list[str]) -> bool:
    return set(names) <= set(scan.point_fields)


def _value(node: Any, path: str, default: float) -> float:
    from pye57 import libe57

    for name in path.split("/"):
        if not node.isDefined(name):
            return default
        node = node[name]
    return float(node.scaledValue() if isinstance(node, libe57.ScaledIntegerNode) else node.value())


def _pose(node: Any) -> tuple[float, ...]:
    """The translation, then the rotation as x, y, z, w. Some writers leave the rotation all zero."""
    translation = [_value(node, f"pose/translation/{axis}", 0) for axis in "xyz"]
    rotation = [_value(node, f"pose/rotation/{axis}", 0) for axis in "xyzw"]
    return (*translation, *(rotation if any(rotation) else _IDENTITY[3:]))


def _limits(scan: Any, name: str) -> tuple[float, float]:
    """A colour channel's range: the scan's limits, or else those of the field's type."""
    from pye57 import libe57

    field = libe57.StructureNode(scan.points.prototype())[name]
    top = field.maximum() if field.maximum() <= 65535 else 1 if isinstance(field, libe57.FloatNode) else 255
    low, high = (_value(scan.node, f"colorLimits/{name}{end}", 0) for end in ("Minimum", "Maximum"))
    return (low, high) if low < high else (0, top)


def _chunks(image: Any, scan: Any) -> Iterator[dict[str, np.ndarray]]:
    """The scan's useful fields as float64, some rows at a time."""
    from pye57 import libe57

    system = "cartesian" if _has(scan, _CARTESIAN) else "spherical"
    wanted = [*(_CARTESIAN if system == "cartesian" else _SPHERICAL), f"{system}InvalidState"]
    if not _has(scan, wanted[:3]):
        raise InputError("a scan has no coordinates")
    arrays = {name: np.empty(_CHUNK) for name in wanted + _COLOUR + _NORMAL if name in scan.point_fields}
    buffers = libe57.VectorSourceDestBuffer()
    for name, values in arrays.items():
        buffers.append(libe57.SourceDestBuffer(image, name, values, _CHUNK, True, True))
    reader = scan.points.reader(buffers)
    try:
        while count := reader.read():
            yield {name: values[:count] for name, values in arrays.items()}
    finally:
        reader.close()


def _local_points(chunk: dict[str, np.ndarray]) -> np.ndarray:
    """The points in the scanner's frame, NaN where it marked them invalid."""
    if "cartesianX" in chunk:
        points = np.column_stack([chunk[name] for name in _CARTESIAN])
    else:
        distance, azimuth, elevation = (chunk[name] for name in _SPHERICAL)
        flat = distance * np.cos(elevation)
        points = np.column_stack(
            [flat * np.cos(azimuth), flat * np.sin(azimuth), distance * np.sin(elevation)]
        )
    for name, state in chunk.items():
        if name.endswith("InvalidState"):
            points[state != 0] = np.nan
    return points
