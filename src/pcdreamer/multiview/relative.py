"""One view whose depth is known only up to a scale and a shift."""

import numpy as np
from scipy import ndimage

from pcdreamer.multiview.picture import nearest_depth
from pcdreamer.views import Camera

SIDE = 112  # the most pixels across the object that are used
ORTHOGRAPHIC_BEND = 0.4  # An orthographic image's inverse depth is taken as if from 2.5 diagonals away.


class Relative:
    """A camera, its silhouette, and the law from its values to depth.

    The law has three numbers: depth = middle + w / (1 - bend * w), where w = scale * value. With no bend it
    is affine in depth, and with a bend of 1 / middle, affine in inverse depth.
    """

    def __init__(self, camera: Camera, nearness: np.ndarray, trust: np.ndarray | None, inverse: bool) -> None:
        """`nearness` [H, W] is larger where nearer, and not finite beside the object."""
        self.camera, window = camera.around(np.isfinite(nearness), SIDE)
        self.mask = np.isfinite(nearness[window])
        self.trust = np.ones(self.mask.shape) if trust is None else trust[window]
        self.starts, self.steps = self.camera.rays(*np.nonzero(self.mask))
        self.index = np.where(self.mask, self.mask.cumsum().reshape(self.mask.shape) - 1, -1)

        values = -nearness[window][self.mask].astype(np.float64)
        low, middle, high = np.quantile(values, [0.02, 0.5, 0.98]) if len(values) else np.zeros(3)
        self.values = ((values - middle) / (high - low or 1)).clip(-3, 3)
        self.distance = float(-camera.position @ camera.axes[2])  # to the origin's plane
        self.inverse = inverse
        self.law = np.array([self.distance, 0, self.bend_at(self.distance)])

        beyond, within = (ndimage.distance_transform_edt(part) for part in (~self.mask, self.mask))
        self.outline = np.where(self.mask, 0.5 - within, beyond - 0.5)  # in pixels, positive outside
        slopes = np.stack([ndimage.gaussian_filter(self.outline, 1, order) for order in ((1, 0), (0, 1))])
        self.outward = slopes / (np.hypot(*slopes) + 1e-9)  # [2, H, W], down and right

    def bend_at(self, middle: float) -> float:
        """The likeliest bend for a surface at this depth."""
        return self.inverse * (1 / max(middle, 0.5) if self.camera.pinhole else ORTHOGRAPHIC_BEND)

    def depths(self, law: np.ndarray | None = None) -> np.ndarray:
        middle, scale, bend = self.law if law is None else law
        return middle + scale * self.values / np.maximum(1 - bend * scale * self.values, 0.3)

    def law_like(self, points: np.ndarray) -> np.ndarray:
        """The law that brings this view nearest to the front of a cloud [N, 3], if they meet."""
        front = ndimage.minimum_filter(nearest_depth(self.camera, points, self.mask.shape), 3)[self.mask]
        values, front = self.values[met := np.isfinite(front)], front[met]
        if len(front) < 20:
            return self.law
        terms, weights = np.stack([np.ones_like(values), values], 1), np.ones_like(values)
        for _ in range(8):  # towards the least absolute error
            (middle, scale), *_ = np.linalg.lstsq(terms * weights[:, None], front * weights, rcond=None)
            weights = (np.abs(middle + scale * values - front) + 0.005) ** -0.5
        return np.array([middle, max(scale, 0.01), self.bend_at(middle)])

    def rates(self) -> np.ndarray:
        """How [N, 3] each pixel's depth changes with the three numbers of the law."""
        _, scale, bend = self.law
        stretch = np.maximum(1 - bend * scale * self.values, 0.3) ** -2
        return np.stack(
            [np.ones_like(stretch), self.values * stretch, (scale * self.values) ** 2 * stretch], 1
        )

    def misses(self, points: np.ndarray) -> float:
        """The share of points [N, 3] that lie behind the camera or far from the silhouette."""
        row, column, depth = self.camera.project(points)
        pixel = pixel_of(row, column, self.mask.shape)
        gaps = self.outline[pixel] + np.hypot(row - pixel[0], column - pixel[1])
        return float(np.mean((gaps * self.camera.width(depth) > 0.1) | (self.camera.pinhole & (depth <= 0))))

    def image(self) -> np.ndarray:
        depth = np.full(self.mask.shape, np.inf, np.float32)
        depth[self.mask] = self.depths()
        return depth


def pixel_of(row: np.ndarray, column: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The nearest pixel. What the image's edge cuts off is thus taken to go on beyond it."""
    return (row + 0.5).clip(0, shape[0] - 1).astype(int), (column + 0.5).clip(0, shape[1] - 1).astype(int)
