"""The paper's chain as a prior: depth image, painting, new views, their inverse depth, and the fit."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pcdreamer.diffusion.chain import Networks
from pcdreamer.dream import Prior
from pcdreamer.errors import InputError
from pcdreamer.frame import FramedScan
from pcdreamer.io.views import Posed
from pcdreamer.multiview import picture
from pcdreamer.multiview.agree import Metric, finished, misfit, odd_one_out
from pcdreamer.multiview.fit import fit
from pcdreamer.multiview.hull import Hull
from pcdreamer.multiview.masks import cut_from_background, mask_of_colour, mask_of_depth
from pcdreamer.multiview.relative import Relative
from pcdreamer.multiview.rigs import ELEVATION, FRAMES, SIDES, Name, Rig
from pcdreamer.views import Camera, Views

MOST_VIEWS = 24  # Every view is compared with every other.
FEWEST_PIXELS = 20  # A view that shows less says nothing.
AGREED = 3e-4  # the misfit of views that need no other start
ATTEMPTS = 3  # from the hull, from the spare surface, and on from the better of those


@dataclass(frozen=True)
class MultiviewPrior:
    """Dreams with Wonder3D or SV3D. `spare` fills what none of the six views sees."""

    name: Name
    networks: Networks
    spare: Prior

    def dream(self, scan: FramedScan, rng: np.random.Generator) -> Views:
        spare = self.spare.dream(scan, rng)
        rig, shown = rig_for(self.name, scan, spare)
        seeds = rng.integers(2**31, size=2).tolist()
        depth = picture.closed_depth(rig.input(picture.SIDE), shown, picture.SIDE)
        painted = self.networks.paint(picture.control_image(depth), seeds[0])
        image = picture.cut_out(painted, np.isfinite(depth), SIDES[self.name])
        normals: np.ndarray | list[None]
        if self.name == "wonder3d":
            colours, normals = self.networks.wonder3d(image, seeds[1])
        else:
            colours, normals = self.networks.sv3d(image, ELEVATION, seeds[1])[FRAMES], [None] * len(FRAMES)
        views = [
            Relative(
                camera, cut_from_background(nearness, mask_of_colour(colour, nearness, normal)), None, True
            )
            for camera, colour, nearness, normal in zip(
                rig.views(len(image)), colours, self.networks.inverse_depth(colours), normals, strict=True
            )
        ]
        return _resolve(_showing(views), scan, rig.camera, spare, rng)


def rig_for(name: Name, scan: FramedScan, spare: Views) -> tuple[Rig, np.ndarray]:
    """A model's cameras for a scan, and the points [N, 3] that its input image shows.

    From the height of SV3D's orbit one sees much that the sensor did not, so the spare surface closes it.
    """
    whole, allowed = scan.settle(spare.back_project()[:, :3])
    whole = whole[allowed].astype(np.float32)
    shown = np.concatenate([scan.points, whole]) if name == "sv3d" else scan.points
    return Rig.facing(name, _sensor(scan), shown, whole), shown


def resolve_posed(posed: Posed, scan: FramedScan, spare: Views, rng: np.random.Generator) -> Views:
    """Metric views from relative ones whose cameras are known."""
    if len(posed.cameras) > MOST_VIEWS:
        raise InputError(f"{len(posed.cameras)} relative views are over the limit of {MOST_VIEWS}")
    inverse = posed.kind == "relative_inverse"
    views = _showing(
        Relative(camera, image if inverse else -image, trust, inverse)
        for camera, image, trust in zip(posed.cameras, posed.images, posed.trusts, strict=True)
    )
    if np.median([view.misses(scan.points[:500]) for view in views]) > 0.5:
        raise InputError("the scan lies outside the silhouettes; cameras must be in its frame and units")
    return _resolve(views, scan, None, spare, rng)


def resolve_unposed(
    name: Name, images: list[np.ndarray], scan: FramedScan, spare: Views, rng: np.random.Generator
) -> Views:
    """Metric views from a model's six bare depth maps, which were generated from the sensor's side.

    Such files state neither their polarity nor the object's share of the image. The hull tells the one, and
    the object's height in the first view the other.
    """
    if len(set(map(np.shape, images))) > 1 or images[0].shape[0] != images[0].shape[1]:
        raise InputError("the six views must be square and of one size")
    (rig, shown), side = rig_for(name, scan, spare), len(images[0])
    masks = [mask_of_depth(image) for image in images]
    rows = np.flatnonzero(masks[0].any(1))
    scale = np.ptp(rig.views(side)[0].project(shown)[0]) / (np.ptp(rows) + 1) if len(rows) else 1
    rig = Rig(name, rig.camera.moved(np.eye(3), scale, (1 - scale) * rig.centre))
    either = [
        _showing(
            Relative(camera, np.where(mask, sign * image, np.nan), None, True)
            for camera, image, mask in zip(rig.views(side), images, masks, strict=True)
        )
        for sign in (1.0, -1.0)
    ]
    seed = rng.integers(2**31)  # Both are judged by the same rays.
    views = min(either, key=lambda views: Hull(views, np.random.default_rng(seed)).room())
    return _resolve(views, scan, rig.camera, spare, rng)


def _showing(views: Iterable[Relative]) -> list[Relative]:
    views = [view for view in views if len(view.values) >= FEWEST_PIXELS]
    if len(views) < 2:
        raise InputError("fewer than two of the views show an object, so their depth cannot be fitted")
    return views


def _resolve(
    views: list[Relative], scan: FramedScan, first: Camera | None, spare: Views, rng: np.random.Generator
) -> Views:
    """Fit the views, drop one that is of another object, judge the rest and fill what they miss.

    `first` is the camera that they were generated from, or None if their own cameras are exact.
    """
    hull, guess = Hull(views, rng), np.concatenate([scan.points, spare.back_project()[:, :3]])

    def fitted(chosen: list[int]) -> list[Metric]:
        """A fit can settle wrongly, so one that leaves disagreement is begun again from other depths."""
        some, least = [views[number] for number in chosen], np.inf
        best: list[Metric] = []
        laws = [hull.first_law(number, chosen)[0] for number in chosen]
        for attempt in range(ATTEMPTS):
            for view, law in zip(some, laws, strict=True):
                view.law = law
            pose = fit(some, scan.points, _sensor(scan), first, rng)
            metric = [
                Metric(pose.undone(view.camera), view.image() / pose.scale, view.trust) for view in some
            ]
            if (left := misfit(metric, scan.points)) < least or not best:
                best, least, settled = metric, left, [view.law for view in some]
            if least < AGREED:
                break
            laws = settled if attempt else [view.law_like(guess) for view in some]
        return best

    chosen = hull.agreeing()
    metric = fitted(chosen)
    if (odd := odd_one_out(metric)) is not None:
        del chosen[odd], metric[odd]
        # Four silhouettes would give a worse start than the fit already has.
        metric = fitted(chosen) if len(chosen) > 4 else metric
    return finished(metric, scan.points, spare)


def _sensor(scan: FramedScan) -> np.ndarray:
    return scan.located.camera[0].double().cpu().numpy()
