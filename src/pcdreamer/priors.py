"""Choosing a prior: the built-in one, none, the large pretrained models, or views in a folder."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np

from pcdreamer.diffusion.sources import Sources
from pcdreamer.dream import BuiltinPrior, Prior
from pcdreamer.errors import InputError
from pcdreamer.frame import FramedScan
from pcdreamer.io.depth import read_values
from pcdreamer.io.files import naming
from pcdreamer.io.views import INDEX, authors_layout, read_views
from pcdreamer.model import pick_device
from pcdreamer.views import Views

ELSEWHERE = 1.5  # Views whose surface lies this far from the object are in another frame or unit.


@dataclass(frozen=True)
class _Builtin:
    """The built-in prior of a model that is loaded when it is first needed."""

    model: str | PathLike[str] | None
    device: str
    precision: str

    def dream(self, scan: FramedScan, rng: np.random.Generator) -> Views:
        from pcdreamer.pipeline import load_model

        return BuiltinPrior(load_model(self.model, self.device, self.precision).dreamer).dream(scan, rng)


@dataclass(frozen=True)
class StoredViews:
    """One scan's views from a folder. Where they are relative, `spare` fills what none of them sees."""

    folder: Path
    spare: Prior

    def of_scan(self, stem: str, alone: bool) -> "StoredViews":
        """The views in <folder>/<stem>. A scan that is `alone` may have them in the folder itself."""
        if (self.folder / stem).is_dir() and not (alone and (self.folder / INDEX).exists()):
            return replace(self, folder=self.folder / stem)
        if not alone:
            raise InputError(
                f"{self.folder / stem}: no such folder; each of several scans needs its own views"
            )
        return self

    def dream(self, scan: FramedScan, rng: np.random.Generator) -> Views:
        if (self.folder / INDEX).exists():
            posed = read_views(self.folder, scan)
            with naming(self.folder / INDEX):
                if posed.kind == "metric":
                    return _checked(Views.of_cameras(posed.cameras, posed.images, posed.trusts))
                from pcdreamer.multiview.prior import resolve_posed

                return resolve_posed(posed, scan, self.spare.dream(scan, rng), rng)
        if (layout := authors_layout(self.folder)) is None:
            raise InputError(f"{self.folder}: has no {INDEX}, nor the six .pfm files of Wonder3D or SV3D")
        from pcdreamer.multiview.prior import resolve_unposed

        images = [read_values(path) for path in layout[1]]
        with naming(self.folder):
            return resolve_unposed(layout[0], images, scan, self.spare.dream(scan, rng), rng)


def _checked(views: Views) -> Views:
    points = views.back_project()[:, :3]
    if not len(points):
        raise InputError("every view is empty")
    if not np.median(np.abs(points).max(1)) < ELSEWHERE:
        raise InputError("the views lie far from the scan; cameras and depth must be in its frame and units")
    return views


def make_prior(
    name: str,
    *,
    views: str | PathLike[str] | None = None,
    prompt: str | None = None,
    sources: Sources | None = None,
    steps: int | None = None,
    device: str = "auto",
    precision: str = "auto",
    model: str | PathLike[str] | None = None,
) -> Literal["builtin", "none"] | Prior:
    """What `Completer` takes as its prior. `model` is its model, which fills what no large model sees."""
    if name not in ("builtin", "none", "wonder3d", "sv3d"):
        raise InputError(f"unknown prior {name!r}; choose builtin, none, wonder3d or sv3d")
    if views is not None and name != "builtin":
        raise InputError(f"views from a folder take the place of a prior, so {name} cannot be used too")
    if name in ("builtin", "none"):
        given = {"a prompt": prompt, "a number of diffusion steps": steps, "a pretrained model": sources}
        for what, value in given.items():
            if value is not None:
                raise InputError(f"{what} is only for the priors wonder3d and sv3d")
        if views is None:
            return "none" if name == "none" else "builtin"
        with naming(views):
            if not Path(views).is_dir():
                raise InputError("is not a folder of views")
        return StoredViews(Path(views), _Builtin(model, device, precision))

    from pcdreamer.diffusion.chain import Pretrained
    from pcdreamer.multiview.prior import MultiviewPrior

    large: Literal["wonder3d", "sv3d"] = "sv3d" if name == "sv3d" else "wonder3d"
    networks = Pretrained(sources or Sources(), prompt, pick_device(device), steps)
    networks.check(large)
    return MultiviewPrior(large, networks, _Builtin(model, device, precision))
