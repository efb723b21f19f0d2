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


class Witness:
    """The space that one view shows to be empty."""

    def __init__(self, camera: Camera, depth: np.ndarray) -> None:
        self.camera, self.front = camera, ndimage.minimum_filter(depth, 3)
        self.beside = ndimage.distance_transform_edt(np.isinf(depth)) - 0.5

    def sees_through(self, points: np.ndarray) -> np.ndarray:
        """By how much [N] points lie before the view's surface, or beside its silhouette."""
        row, column, depth = self.camera.project(points)
        pixel = pixel_of(row, column, self.front.shape)
        beside = self.beside[pixel]
        return np.where(
            beside > 0, (beside - 0.5) * self.camera.width(depth), self.front[pixel] - depth
        ).clip(0)


def residuals(views: Views) -> list[np.ndarray]:
    """For each view, by how much [V, N] each view sees through its pixels."""
    pairs = list(zip(views.cameras(), views.depth, strict=True))
    witnesses = [Witness(*pair) for pair in pairs]
    clouds = [camera.surface(depth)[:, :3] for camera, depth in pairs]
    return [np.array([witness.sees_through(cloud) for witness in witnesses]) for cloud in clouds]


def odd_one_out(views: Views) -> int | None:
    """The view that takes part in most of the disagreement, if there is one."""
    strife = np.array([gaps.clip(max=0.05).mean(1) for gaps in residuals(views)])
    strife, count = strife + strife.T, len(strife)
    if count < 4:
        return None
    odd = int(strife.sum(1).argmax())
    own = strife[odd].sum() / (count - 1)
    rest = (strife.sum() - 2 * strife[odd].sum()) / ((count - 1) * (count - 2))
    return odd if own > 4 * rest + 0.002 else None


def _flying(camera: Camera, depth: np.ndarray) -> np.ndarray:
    """The pixels part way down a cliff: a depth network's blur between two surfaces, or one seen edge-on."""
    flying, limit = np.zeros(depth.shape, bool), STEEPEST * camera.width(depth)
    for image, steep, found in ((depth, limit, flying), (depth.T, limit.T, flying.T)):
        with np.errstate(invalid="ignore"):
            rise = np.diff(image, axis=0)
            found[1:-1] |= (rise[1:] * rise[:-1] > 0) & (
                np.minimum(abs(rise[1:]), abs(rise[:-1])) > steep[1:-1]
            )
    return flying


def _judged(views: Views, scan: np.ndarray) -> Views:
    """The views with their residuals, each pixel's own and its whole view's, taken out of their trust."""
    depths, trusts = views.depth.copy(), views.trust.copy()
    tree = cKDTree(views.back_project()[::3, :3], balanced_tree=False)
    astray = max(float(np.median(tree.query(scan[:500])[0])) - 0.006, 0)  # less the spacing of pixels
    for depth, trust, gaps in zip(depths, trusts, residuals(views), strict=True):
        shown, gaps = np.isfinite(depth), np.sort(gaps, axis=0)
        own = gaps[-1].clip(max=3 * DOUBT)
        trust[shown] *= np.exp(-(own + own.mean() + astray) / DOUBT)
        if len(gaps) > 1:
            depth[shown] = np.where(gaps[-2] > REFUTED, np.inf, depth[shown])
    for camera, depth, trust in zip(views.cameras(), views.depth, trusts, strict=True):
        trust[_flying(camera, depth)] /= 2
    return Views.of_cameras(views.cameras(), list(depths), list(trusts))


def finished(views: Views, scan: np.ndarray, spare: Views) -> Views:
    """The views, judged, and those parts of the `spare` ones that neither they nor the scan have seen.

    Level views miss tops and undersides. Spare surface is first pushed out of any space that they show empty.
    """
    witnesses = [Witness(*pair) for pair in zip(views.cameras(), views.depth, strict=True)]
    views = _judged(views, scan)
    cameras, depths, trusts = views.cameras(), list(views.depth), list(views.trust)
    known = np.concatenate([views.back_project()[:, :3], scan[:16_000]])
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
            empty = np.max([witness.sees_through(points) for witness in witnesses], axis=0) > 0.002
            new = np.isinf(tree.query(points[~empty], distance_upper_bound=SEEN)[0])
            image[row[rays[~empty][new]], column[rays[~empty][new]]] = along[~empty][new]
            if not len(rays := rays[empty]):
                break
        if np.isfinite(image).any():
            cameras.append(camera)
            depths.append(image)
            trusts.append(FILLED * trust)
    return Views.of_cameras(cameras, depths, trusts)
