"""The paper's chain as a prior: depth image, painting, new views, their inverse depth, and the fit."""

from dataclasses import dataclass

import numpy as np

from pcdreamer.diffusion.chain import Networks
from pcdreamer.dream import Prior
from pcdreamer.errors import InputError
from pcdreamer.frame import FramedScan
from pcdreamer.io.views import Posed
from pcdreamer.multiview import agree, picture
from pcdreamer.multiview.fit import fit
from pcdreamer.multiview.hull import Hull
from pcdreamer.multiview.masks import cut_from_background, mask_of_colour, nearness_of_depth
from pcdreamer.multiview.relative import Relative
from pcdreamer.multiview.rigs import ELEVATION, FRAMES, SIDES, Name, Rig
from pcdreamer.views import Camera, Views

FEWEST_PIXELS = 20  # A view that shows less says nothing.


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
        return resolve(views, scan, rig.camera, spare, rng)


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
    inverse = posed.kind == "relative_inverse"
    views = [
        Relative(camera, image if inverse else -image, trust, inverse)
        for camera, image, trust in zip(posed.cameras, posed.images, posed.trusts, strict=True)
    ]
    return resolve(views, scan, None, spare, rng)


def resolve_unposed(
    name: Name, images: list[np.ndarray], scan: FramedScan, spare: Views, rng: np.random.Generator
) -> Views:
    """Metric views from a model's six bare depth maps, which were generated from the sensor's side."""
    if len(set(map(np.shape, images))) > 1 or images[0].shape[0] != images[0].shape[1]:
        raise InputError("the six views must be square and of one size")
    (rig, shown), side = rig_for(name, scan, spare), len(images[0])
    nearness = [nearness_of_depth(image) for image in images]
    # How much of the image the object took is not stored, but its height in the first view tells.
    rows = np.flatnonzero(np.isfinite(nearness[0]).any(1))
    scale = np.ptp(rig.views(side)[0].project(shown)[0]) / (np.ptp(rows) + 1) if len(rows) else 1
    rig = Rig(name, rig.camera.moved(np.eye(3), scale, (1 - scale) * rig.centre))
    cameras = rig.views(side)
    views = [Relative(camera, image, None, True) for camera, image in zip(cameras, nearness, strict=True)]
    return resolve(views, scan, rig.camera, spare, rng)


def resolve(
    views: list[Relative], scan: FramedScan, first: Camera | None, spare: Views, rng: np.random.Generator
) -> Views:
    """Fit the views, drop one that is of another object, judge the rest and fill what they miss.

    `first` is the camera that they were generated from, or None if their own cameras are exact.
    """
    views = [view for view in views if len(view.values) >= FEWEST_PIXELS]
    if len(views) < 2:
        raise InputError("fewer than two of the views show an object, so their depth cannot be fitted")
    hull = Hull(views, rng)

    def fitted(chosen: list[int]) -> Views:
        some = [views[number] for number in chosen]
        for number in chosen:
            views[number].law = hull.first_law(number, chosen)
        pose = fit(some, scan.points, _sensor(scan), first, rng)
        cameras, depths = [pose.undone(v.camera) for v in some], [v.image() / pose.scale for v in some]
        return Views.of_cameras(cameras, depths, [view.trust for view in some])

    chosen = hull.agreeing()
    metric = fitted(chosen)
    if (odd := agree.odd_one_out(metric)) is not None:
        metric = fitted(chosen[:odd] + chosen[odd + 1 :])
    return agree.finished(metric, scan.points, spare)


def _sensor(scan: FramedScan) -> np.ndarray:
    return scan.located.camera[0].double().cpu().numpy()
