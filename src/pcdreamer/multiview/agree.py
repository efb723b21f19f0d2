"""What metric views say of one another: each pixel's trust, and what none of them has seen."""

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from pcdreamer.multiview.picture import nearest_depth
from pcdreamer.multiview.relative import pixel_of
from pcdreamer.views import STEEPEST, Camera, Views

DOUBT = 0.02  # A residual of this size takes a pixel's trust down to 1 / e.
REFUTED = 0.025  # A pixel that two views see through by more than this is dropped.
SEEN = 0.02  # Surface this near to what the scan or a view shows needs no filling.
FILLED = 0.6  # the most that filled surface is trusted
MARCH = np.arange(0, 0.12, 0.006)  # how far filled surface may be pushed back


class Metric:
    """One view with metric depth, and the space that it shows to be empty."""

    def __init__(self, camera: Camera, depth: np.ndarray, trust: np.ndarray) -> None:
        self.camera, self.depth, self.trust = camera, depth, trust
        self.points, self.front = camera.surface(depth)[:, :3], ndimage.minimum_filter(depth, 3)
        self.beside = ndimage.distance_transform_edt(np.isinf(depth)) - 0.5

    def sees_through(self, points: np.ndarray) -> np.ndarray:
        """By how much [N] points lie before the view's surface, or beside its silhouette."""
        row, column, depth = self.camera.project(points)
        pixel = pixel_of(row, column, self.front.shape)
        beside = self.beside[pixel]
        return np.where(
            beside > 0, (beside - 0.5) * self.camera.width(depth), self.front[pixel] - depth
        ).clip(0)

    def flying(self) -> np.ndarray:
        """The pixels part way down a cliff: a depth network's blur between surfaces, or one seen edge-on."""
        flying, limit = np.zeros(self.depth.shape, bool), STEEPEST * self.camera.width(self.depth)
        for image, steep, found in ((self.depth, limit, flying), (self.depth.T, limit.T, flying.T)):
            with np.errstate(invalid="ignore"):
                rise = np.diff(image, axis=0)
                least = np.minimum(abs(rise[1:]), abs(rise[:-1]))
                found[1:-1] |= (rise[1:] * rise[:-1] > 0) & (least > steep[1:-1])
        return flying

    def residuals(self, views: list["Metric"]) -> np.ndarray:
        """By how much [V, N] each of the views sees through this one's pixels."""
        return np.array([view.sees_through(self.points) for view in views])


def _strife(views: list[Metric]) -> np.ndarray:
    """By how much [V, V] each pair of views see through each other."""
    strife = np.array([view.residuals(views).clip(max=0.05).mean(1) for view in views])
    return strife + strife.T


def misfit(views: list[Metric], scan: np.ndarray) -> float:
    """How much the views disagree with one another and with the scan."""
    through = [view.sees_through(scan[:1000]).clip(max=0.05).mean() for view in views]
    return float(_strife(views).mean() + np.mean(through))


def odd_one_out(views: list[Metric]) -> int | None:
    """The view that takes part in most of the disagreement, if there is one."""
    if (count := len(views)) < 4:
        return None
    strife = _strife(views)
    odd = int(strife.sum(1).argmax())
    own = strife[odd].sum() / (count - 1)
    rest = (strife.sum() - 2 * strife[odd].sum()) / ((count - 1) * (count - 2))
    return odd if own > 4 * rest + 0.002 else None


def _judged(views: list[Metric], scan: np.ndarray) -> Views:
    """The views less their refuted pixels. Trust falls with a pixel's residual, its view's and the scan's."""
    tree = cKDTree(np.concatenate([view.points for view in views])[::3], balanced_tree=False)
    astray = max(float(np.median(tree.query(scan[:500])[0])) - 0.006, 0)  # less the spacing of pixels
    depths, trusts = [view.depth.copy() for view in views], [view.trust.copy() for view in views]
    for view, depth, trust in zip(views, depths, trusts, strict=True):
        shown, gaps = np.isfinite(depth), np.sort(view.residuals(views), axis=0)
        own = gaps[-1].clip(max=3 * DOUBT)
        trust[shown] *= np.exp(-(own + own.mean() + astray) / DOUBT)
        trust[view.flying()] /= 2
        depth[shown] = np.where(gaps[-2] > REFUTED, np.inf, depth[shown])
    return Views.of_cameras([view.camera for view in views], depths, trusts)


def finished(views: list[Metric], scan: np.ndarray, spare: Views) -> Views:
    """Two or more views, judged, and those parts of the `spare` ones that neither they nor the scan show.

    Level views miss tops and undersides. Spare surface is first pushed out of any space that they show empty.
    """
    judged = _judged(views, scan)
    cameras, depths, trusts = judged.cameras(), list(judged.depth), list(judged.trust)
    known = np.concatenate([judged.back_project()[:, :3], scan[:16_000]])
    tree = cKDTree(known[::2], balanced_tree=False)
    for camera, depth, trust in zip(spare.cameras(), spare.depth, spare.trust, strict=True):
        row, column = np.nonzero(np.isfinite(depth))
        starts, steps = camera.rays(row, column)
        cover = ndimage.minimum_filter(nearest_depth(camera, known, depth.shape), 3)[row, column]
        image, rays = np.full_like(depth, np.inf), np.arange(len(row))
        for push in MARCH:
            along = depth[row[rays], column[rays]] + push
            rays, along = (part[along < cover[rays] - SEEN / 2] for part in (rays, along))
            points = starts[rays] + along[:, None] * steps[rays]
            empty = np.max([view.sees_through(points) for view in views], axis=0) > 0.002
            new = np.isinf(tree.query(points[~empty], distance_upper_bound=SEEN)[0])
            image[row[rays[~empty][new]], column[rays[~empty][new]]] = along[~empty][new]
            if not len(rays := rays[empty]):
                break
        if np.isfinite(image).any():
            cameras.append(camera)
            depths.append(image)
            trusts.append(FILLED * trust)
    return Views.of_cameras(cameras, depths, trusts)
