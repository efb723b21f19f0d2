"""A depth image with its camera: the points that it measured and the space that it saw empty."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from pcdreamer.errors import InputError
from pcdreamer.scan import MAX_POINTS, Scan


class DepthFrame:
    """Depth [H, W] along z, where 0, negative, NaN and infinite values mean no measurement.

    `intrinsics` are (fx, fy, cx, cy) or the 3x3 camera matrix. The axes are OpenCV's: x right, y down
    and z forward from a camera at the origin, with pixel centres at whole numbers.
    """

    def __init__(self, depth: ArrayLike, intrinsics: ArrayLike) -> None:
        self.intrinsics = pinhole(intrinsics)
        depth = _numbers(depth, "depth")
        if depth.ndim != 2 or not depth.size or depth.dtype == bool:
            raise InputError(f"depth must be [H, W] distances, not {depth.dtype} of shape {depth.shape}")
        check_pixels(*depth.shape)
        self.depth = np.where(np.isfinite(depth) & (depth > 0), depth, 0).astype(np.float64)

    def scan(self, mask: ArrayLike | None = None) -> Scan:
        """The measured points where `mask` is not zero, or all of them, row by row."""
        labels = None if mask is None else self._labels(mask) != 0
        return self._unproject(np.flatnonzero(self.depth if labels is None else labels), labels)

    def scans(self, mask: ArrayLike) -> dict[int, Scan]:
        """A scan for each non-zero label. That of a label with no measurement has no points."""
        image = self._labels(mask).copy()
        labels = image.ravel()
        pixels = np.flatnonzero(labels)
        # NumPy sorts 16-bit digits by radix, in linear time.
        pixels = pixels[np.lexsort(labels[pixels].astype("<i8").view("<u2").reshape(-1, 4).T)]
        groups = np.split(pixels, np.flatnonzero(np.diff(labels[pixels])) + 1)
        return {int(labels[group[0]]): self._unproject(group, image) for group in groups if len(group)}

    def sees_through(self, points: ArrayLike, margin: float) -> np.ndarray:
        """For each of [M, 3] points, whether the camera measured more than `margin` beyond it on its ray.

        False where that is unknown: with no measurement, outside the image or behind the camera.
        """
        points = _numbers(points, "points")
        if points.shape[1:] != (3,):
            raise InputError(f"points must have shape [M, 3], not {points.shape}")
        points = points.astype(np.float64)
        pixels, outside = self._project(points)
        seen = outside == 0
        x, y, z = points[seen].T
        gap = self._clear_to.flat[pixels[seen]] - z
        seen[seen] = gap * np.hypot(np.hypot(x / z, y / z), 1) > margin
        return seen

    def on_rays(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What was measured [..., 3] on the rays of points, or NaN; and their sides, as `_project` gives."""
        pixels, outside = self._project(points)
        depth = self.depth.flat[pixels] * (outside == 0)
        return points * (depth / np.where(depth > 0, points[..., 2], np.nan))[..., None], outside

    def pixels(self, points: np.ndarray) -> np.ndarray:
        """The rows and columns [N, 2] at which points were measured."""
        return np.column_stack(np.divmod(self._project(points)[0], self.depth.shape[1]))

    def points_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The points [..., 3] that were measured at pixels, or zeros."""
        fx, fy, cx, cy = self.intrinsics
        z = self.depth[rows, columns]
        return np.stack([(columns - cx) / fx * z, (rows - cy) / fy * z, z], -1)

    def within(self, centre: np.ndarray, radius: float, count: int, rng: np.random.Generator) -> np.ndarray:
        """Measured points in a ball: those that `count` rays through random places in its cube meet."""
        met = self.on_rays(centre + rng.uniform(-radius, radius, (count, 3)))[0]
        return met[np.linalg.norm(met - centre, axis=1) < radius]

    def _project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The flat pixels of points [..., 3], and by which side each misses the image.

        That is 0 for none, ±1 for right and left, ±2 for below and above, and 3 for behind the camera.
        """
        fx, fy, cx, cy = self.intrinsics
        height, width = self.depth.shape
        x, y, z = np.moveaxis(points, -1, 0)
        with np.errstate(all="ignore"):
            row, column = np.rint(fy * y / z + cy), np.rint(fx * x / z + cx)
            pixels = row * width + column
        misses = [~(z > 0) | np.isnan(pixels), column >= width, column < 0, row >= height, row < 0]
        outside = np.select(misses, [3, 1, -1, 2, -2])
        return np.where(outside, 0, pixels).astype(int), outside

    @cached_property
    def _clear_to(self) -> np.ndarray:
        """The depth up to which each pixel is empty from edge to edge, or NaN with no measurement.

        A pixel measures its centre only. On a slope or a silhouette the rest of it can be as near as
        its nearest neighbour.
        """
        from scipy.ndimage import minimum_filter

        measured = self.depth > 0
        return np.where(measured, minimum_filter(np.where(measured, self.depth, np.inf), size=3), np.nan)

    def _labels(self, mask: ArrayLike) -> np.ndarray:
        mask = _numbers(mask, "the mask")
        if mask.shape != self.depth.shape:
            raise InputError(f"the mask has shape {mask.shape} but the depth has {self.depth.shape}")
        if mask.dtype.kind == "f" and not (np.isfinite(mask) & (mask == np.rint(mask))).all():
            raise InputError("the mask's labels must be whole numbers")
        return mask

    def _unproject(self, pixels: np.ndarray, labels: np.ndarray | None) -> Scan:
        points = self.points_at(*np.divmod(pixels[self.depth.flat[pixels] > 0], self.depth.shape[1]))
        return Scan(points, camera=np.zeros(3), up=np.array([0.0, -1.0, 0.0]), frame=self, labels=labels)


def pinhole(intrinsics: ArrayLike) -> tuple[float, float, float, float]:
    """Valid (fx, fy, cx, cy), from those numbers or from the 3x3 camera matrix."""
    values = _numbers(intrinsics, "intrinsics")
    if values.shape == (3, 3):
        if not np.allclose(values.flat[[1, 3, 6, 7, 8]], [0, 0, 0, 0, 1], atol=1e-6):
            raise InputError("intrinsics as a matrix must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]")
        values = values.flat[[0, 4, 2, 5]]
    if values.shape != (4,):
        raise InputError("intrinsics must be four numbers (fx, fy, cx, cy) or a 3x3 matrix")
    fx, fy, cx, cy = map(float, values)
    if not np.isfinite(values).all() or min(fx, fy) <= 0:
        raise InputError(f"intrinsics must be finite with fx and fy above 0, not {fx, fy, cx, cy}")
    return fx, fy, cx, cy


def check_pixels(height: int, width: int) -> None:
    """Refuse an image that is over the size limit."""
    if height * width > MAX_POINTS:
        raise InputError(f"{width}x{height} pixels is over the limit of {MAX_POINTS:,}")


def _numbers(values: ArrayLike, name: str) -> np.ndarray:
    try:
        array = np.asarray(np.ma.filled(values, 0))  # What an array's mask hides was not measured.
    except ValueError as error:
        raise InputError(f"{name} must have rows of equal length") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold numbers only")
    return array
