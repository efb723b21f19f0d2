"""Caching a prior's views for the paper's network.

Every prior has cameras of its own, in a frame that it estimates. Its surface is drawn again from fixed
cameras in the set's frame, so that a pixel means the same place for every object and every prior.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from pcdreamer.datasets.images import directions, write_cached
from pcdreamer.datasets.items import Item
from pcdreamer.datasets.made import ViewSettings
from pcdreamer.diffusion.sources import Sources
from pcdreamer.dream import Prior
from pcdreamer.errors import InputError
from pcdreamer.frame import FramedScan
from pcdreamer.io.files import naming
from pcdreamer.mesh import Mesh
from pcdreamer.pipeline import Completer
from pcdreamer.priors import make_prior
from pcdreamer.render import rasterise
from pcdreamer.shading import lit
from pcdreamer.views import Views, looking_from

# The first 2, 4 and 8 are evenly spread, and the first 6 are Wonder3D's.
AZIMUTHS = (0, 180, 90, 270, 45, 315, 135, 225)
FARTHEST = 0.2  # the value of the farthest depth, which must stand out from the background's 0
_SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)], np.float32)


class ViewTask(NamedTuple):
    item: Item
    path: Path
    mesh: Callable[[], Mesh] | None


def render(mesh: Mesh, poses: np.ndarray, radius: float, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Orthographic depth [V, S, S] and shaded images [V, S, S, 3] of the ball of `radius`. Near is 1."""
    normals, depths, shades = mesh.facets()[0], [], []
    for axes in looking_from(poses):
        screen = np.ascontiguousarray(mesh.vertices @ axes.T / radius, np.float32)
        screen[:, :2] = screen[:, :2] * (side / 2) + (side - 1) / 2
        depth, face = rasterise(screen, mesh.faces, side, side)
        shown, shade = face >= 0, np.ones((side, side), np.float32)
        shade[shown] = 0.85 * lit(normals[face[shown]] @ axes.T)
        depths.append(shown * (1 - (1 - FARTHEST) * (depth.clip(-1, 1) + 1) / 2))
        shades.append(shade)
    return np.stack(depths), np.stack(shades)[..., None].repeat(3, -1)


def tiles(views: Views) -> Mesh:
    """The views' surface, as one small square for each pixel."""
    pairs = list(zip(views.cameras(), views.depth, strict=True))
    points, normals = np.split(np.concatenate([camera.surface(depth) for camera, depth in pairs]), 2, axis=1)
    widths = np.concatenate([camera.width(depth[np.isfinite(depth)]) for camera, depth in pairs])
    corners = points[:, None] + 0.6 * widths[:, None, None] * (_SQUARE @ looking_from(normals)[:, :2])
    faces = 4 * np.arange(len(points))[:, None, None] + [(0, 1, 2), (0, 2, 3)]
    return Mesh(corners.reshape(-1, 3), faces.reshape(-1, 3).astype(np.int32))


def _dream(completer: Completer, framed: FramedScan) -> Views | None:
    """A large model sometimes draws nothing usable, and with the same seed it always would."""
    for _ in range(2):
        with suppress(InputError):
            return completer.dream(framed)
        completer.seed += 1
    return completer.dream(framed)


@dataclass
class Cache:
    settings: ViewSettings
    radius: float
    device: str

    @cached_property
    def prior(self) -> Literal["builtin", "none"] | Prior:
        given = self.settings
        return make_prior(
            "builtin" if given.prior == "true" else given.prior,
            prompt=given.prompt,
            sources=Sources(**given.sources) if given.sources else None,
            steps=given.steps,
            device=self.device,
            model=given.model,
        )

    def completer(self, camera: np.ndarray | None = None, up: np.ndarray | None = None) -> Completer:
        seed, model = self.settings.seed, self.settings.model
        return Completer(camera=camera, up=up, seed=seed, device=self.device, model=model, prior=self.prior)

    def __call__(self, task: ViewTask) -> str | None:
        """Write one item's views. If its scan is too poor to dream from, they are blank; gives that cause."""
        mesh, cause = Mesh(np.empty((0, 3), np.float32), np.empty((0, 3), np.int32)), None
        if task.mesh is not None:
            mesh = task.mesh()
        else:
            pair, name = task.item.load(), f"{task.item.folder}/{task.item.name}"
            completer = self.completer(pair.camera, pair.up)
            try:
                framed = completer.frame(pair.partial)
            except InputError as error:
                cause = f"{name}: {error}"
            else:
                with naming(name):
                    views = _dream(completer, framed)
                if views is not None and np.isfinite(views.depth).any():
                    mesh = tiles(views)
                    mesh = Mesh(framed.to_source(mesh.vertices).astype(np.float32), mesh.faces)
        poses = directions(AZIMUTHS[: self.settings.count])
        write_cached(task.path, *render(mesh, poses, self.radius, self.settings.size), poses)
        return cause
