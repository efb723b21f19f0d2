"""The pipeline's output."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from pcdreamer import io
from pcdreamer.errors import InputError
from pcdreamer.io.scans import NORMAL_SUFFIXES
from pcdreamer.scan import MIN_POINTS
from pcdreamer.surface.box import Box, upright_box
from pcdreamer.surface.cloud import Cloud
from pcdreamer.surface.skin import wrap
from pcdreamer.surface.solid import Solid
from pcdreamer.surface.voxels import rough_volume
from pcdreamer.tree import Tree

if TYPE_CHECKING:
    import trimesh

Source = Literal["given", "file", "origin", "floor", "estimated"]


@dataclass(frozen=True)
class Assumptions:
    """What was taken for granted about a scan, in its own frame and units."""

    camera: np.ndarray  # [3]
    camera_from: Source
    up: np.ndarray  # [3], of unit length
    up_from: Source
    floor_points: int  # set aside as the plane that the object stands on
    stray_points: int  # set aside as belonging to nothing; counted on a sample where the scan is large
    background_points: int = 0  # set aside as walls and other things


@dataclass(frozen=True)
class Completion:
    """A whole object, in the scan's own frame and units. The observed rows come first.

    Results that are cut from it or added to it still have the whole object's mesh, box and volume.
    """

    points: np.ndarray  # [M, 3] float64
    confidence: np.ndarray  # [M] float32, 0 to 1; 1 where observed
    observed: np.ndarray  # [M] bool: these rows are the scan's points, bit for bit
    colours: np.ndarray | None  # [M, 3] uint8, where the scan had colours
    assumed: Assumptions
    facing: np.ndarray  # [M, 3] float32, roughly outward; zero where that is not known
    # The result that this one was made from, and which of its rows are the last ones here.
    _origin: tuple[Completion, np.ndarray] | None = field(default=None, repr=False)

    @cached_property
    def normals(self) -> np.ndarray:
        """[M, 3] float32, of unit length and outward."""
        if self._origin is not None:
            origin, rows = self._origin
            added, taken = len(self.points) - len(rows), origin.normals[rows]
            return np.concatenate([self._fitted(added), taken]) if added else taken
        if len(self._cloud.points) < len(self.points):
            return self._fitted(len(self.points))
        return (self._cloud.normals @ self._box.axes).astype(np.float32)

    def missing(self) -> Completion:
        """Only the new points."""
        return self._only(~self.observed)

    def confident(self, least: float) -> Completion:
        """Only the observed points, and the new ones with at least this confidence."""
        if not 0 <= least <= 1:
            raise InputError(f"the least confidence must be from 0 to 1, not {least}")
        return self._only(self.observed | (self.confidence >= least))

    def with_observed(self, points: np.ndarray, colours: np.ndarray | None) -> Completion:
        """The new points after these observed ones, in place of the thinned scan."""
        new = self.missing()
        return replace(
            new,
            points=np.concatenate([points, new.points]),
            confidence=np.concatenate([np.ones(len(points), np.float32), new.confidence]),
            observed=np.concatenate([np.ones(len(points), bool), new.observed]),
            facing=np.concatenate([np.zeros(points.shape, np.float32), new.facing]),
            colours=None
            if colours is None or new.colours is None
            else np.concatenate([colours, new.colours]),
        )

    def box(self) -> Box:
        """The smallest box around the object that stands along `assumed.up`."""
        return self._whole._box

    def mesh(self) -> Solid:
        """The object's watertight surface."""
        return self._whole._mesh

    def volume(self) -> float:
        """A quick estimate of `mesh().volume`."""
        return rough_volume(self._whole._cloud) * self.box().diagonal ** 3

    def write(self, path: str | PathLike[str]) -> None:
        """Save in the format that the suffix names."""
        normals = self.normals if Path(path).suffix.lower() in NORMAL_SUFFIXES else None
        io.write(path, self.points, self.colours, normals, confidence=self.confidence, observed=self.observed)

    def to_trimesh(self) -> trimesh.PointCloud:
        import trimesh

        return trimesh.PointCloud(self.points.copy(), self.colours)

    def to_open3d(self) -> Any:
        """An `open3d.geometry.PointCloud` with normals. Open3D must be installed."""
        from open3d import geometry, utility

        cloud = geometry.PointCloud(utility.Vector3dVector(self.points))
        cloud.normals = utility.Vector3dVector(self.normals.astype(np.float64))
        if self.colours is not None:
            cloud.colors = utility.Vector3dVector(self.colours / 255)
        return cloud

    def _only(self, keep: np.ndarray) -> Completion:
        rows = np.flatnonzero(keep)
        origin = self, rows
        if self._origin is not None and not keep[: len(keep) - len(self._origin[1])].any():
            source, taken = self._origin  # None of the added rows stay, so their normals are never needed.
            origin = source, taken[keep[len(keep) - len(taken) :]]
        return replace(
            self,
            points=self.points[rows],
            confidence=self.confidence[rows],
            observed=self.observed[rows],
            colours=None if self.colours is None else self.colours[rows],
            facing=self.facing[rows],
            _origin=origin,
        )

    @property
    def _whole(self) -> Completion:
        return self if self._origin is None else self._origin[0]._whole

    @cached_property
    def _box(self) -> Box:
        return upright_box(self.points, self.assumed.up, self.assumed.camera)

    @cached_property
    def _cloud(self) -> Cloud:
        box = self._box
        return Cloud.of(
            box.enter(self.points), box.turn(self.facing), self.observed, box.enter(self.assumed.camera)
        )

    def _fitted(self, count: int) -> np.ndarray:
        """The normals of the first rows."""
        box, cloud = self.box(), self._whole._cloud
        points = box.enter(self.points[:count])
        facing = np.where(
            self.observed[:count, None], cloud.sight.camera - points, box.turn(self.facing[:count])
        )
        return cloud.normals_of(points, facing) @ box.axes.astype(np.float32)

    @cached_property
    def _mesh(self) -> Solid:
        if len(self.points) < MIN_POINTS:
            raise InputError(f"a mesh needs a result of at least {MIN_POINTS} points, not {len(self.points)}")
        vertices, faces = wrap(self._cloud)
        colours = self.colours
        if colours is not None:
            colours = colours[Tree.of(self._box.enter(self.points)).nearest(vertices)[1][:, 0]]
        return Solid(self._box.leave(vertices), faces, colours)
