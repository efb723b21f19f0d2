"""Frame: set the last strays aside, and find the viewpoint and the object's axes and size.

This is the only stage that knows the user's coordinates.
"""

from dataclasses import dataclass

import numpy as np
import torch

from pcdreamer.completion import Assumptions
from pcdreamer.model import Model
from pcdreamer.nets.cuts import Cuts
from pcdreamer.nets.dreamer import POINTS
from pcdreamer.nets.locator import PATCHES, Located, Look, Patches
from pcdreamer.scan import Scan
from pcdreamer.selection import Selection
from pcdreamer.setting import Setting
from pcdreamer.upright import image_top, likelier_up
from pcdreamer.viewpoint import degrees, estimate_poses, near_origin, origin_is_clearer

SEEN_THROUGH = 0.015  # of the object's diagonal: how far behind a point the camera must see to rule it out
# How many degrees the network's own up may be off for a known one to replace it. An object may lie aslant
# on a floor, and is dreamed far better in its own axes.
TRUSTED = {"given": np.inf, "floor": 15, "estimated": 0}
OVERHEAD = 30  # degrees from up. From there, only the floor tells how tall an object is.
FARTHEST = 1e4  # in the scan's own radii; anything beyond is as good as infinitely far


@dataclass(frozen=True)
class FramedScan:
    """A scan in its object's own coordinates: centred, y up, with an estimated diagonal of 1."""

    located: Located  # a batch of one, as the networks take it
    points: np.ndarray  # [N, 3] float32, a shuffled sample of the points that belong to the object
    rows: np.ndarray  # [N], their rows in the source
    source: Scan
    centre: np.ndarray  # [3], the origin in the source's coordinates
    axes: np.ndarray  # [3, 3], the unit steps in the source's coordinates, one a row
    setting: Setting
    assumed: Assumptions

    def to_source(self, points: np.ndarray) -> np.ndarray:
        return points @ self.axes + self.centre

    def from_source(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre) @ np.linalg.inv(self.axes)

    def settle(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """New points [M, 3] moved out of floor and walls, and which the camera did not see through."""
        allowed = np.ones(len(points), bool)
        for plane in self.setting.solid:
            points = self.from_source(plane.raise_onto(self.to_source(points)))
        if self.source.frame is not None:
            margin = SEEN_THROUGH * float(np.linalg.norm(self.axes[0]))
            allowed = ~self.source.frame.sees_through(self.to_source(points), margin)
        return points, allowed


def frame(model: Model, selected: Selection) -> FramedScan:
    scan, rows, floor, around = selected.scan, selected.rows, selected.setting.floor, selected.around
    camera, camera_from = selected.camera, selected.camera_from

    # The networks work in float32, so the user's offset and unit come off first, in float64.
    points = np.resize(selected.points, (max(len(rows), POINTS), 3))
    middle = np.median(points[:PATCHES], axis=0)
    radius = np.median(np.abs(points[:PATCHES] - middle).max(1))

    def tensor(vectors: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(vectors.clip(-FARTHEST, FARTHEST)).float()[None].to(model.device)

    def upward() -> np.ndarray | None:
        return image_top(scan, camera, points) if selected.up is None else selected.up

    patches = Patches.of(tensor((points - middle) / radius))
    hint = upward()
    if selected.in_doubt or hint is None:
        normals = None if scan.normals is None else scan.normals[rows]
        for place, likely_up in estimate_poses(model.viewfinder, patches, normals):  # noqa: B007
            estimate = middle + radius * place
            if (agreed := near_origin(estimate, points)) and camera_from == "origin":
                break
        if selected.in_doubt:
            agreed = agreed or origin_is_clearer(estimate, points)
            agreed &= floor is None or bool(floor.heights(np.zeros(3)) > 0)
            camera, camera_from = (np.zeros(3), "origin") if agreed else (estimate, "estimated")
            hint = upward()
    assert camera is not None
    away = (camera - middle) / radius
    eye = tensor(away * min(1, FARTHEST / (np.abs(away).max() + 1e-9)))

    def weigh(cuts: Cuts) -> Cuts:
        if around is None or camera.any():  # Cuts pass through the camera, which must be the frame's own.
            return cuts
        evidence = around.cut_evidence(cuts.normals[0].double().cpu().numpy(), floor)
        return cuts._replace(logits=cuts.logits + tensor(np.append(evidence, 0)))

    def locate(top: np.ndarray) -> Look:
        return model.locator(patches, eye, tensor(top), TRUSTED[selected.up_from], weigh).best

    look = locate(likely_up if hint is None else hint)
    if hint is None and (side := likelier_up(look.box.axes[0].cpu().numpy(), likely_up, -away)) is not None:
        look = locate(side)

    kept = look.kept[0, : len(rows)].cpu().numpy()
    if (outliers := selected.outliers(kept)).any():
        marked = torch.from_numpy(np.resize(outliers, len(points))).to(model.device)
        look, kept = look._replace(stray=look.stray.masked_fill(marked, torch.inf)), kept & ~outliers

    if floor and degrees(away, floor.normal) < OVERHEAD and (around is None or around.is_clear(floor)):
        height = floor.heights(middle + radius * look.box.centre[0].cpu().numpy()) / radius
        look = look._replace(box=look.box.down_to(tensor(floor.normal), float(height)))

    located = Located.of(look, patches.points, eye)
    axes, centre, extents = (part[0].double().cpu().numpy() for part in look.box)
    upright = floor.normal if floor is not None and selected.up_from == "floor" else axes[1]
    strays = round((selected.drawn - np.count_nonzero(kept)) * selected.weight)
    return FramedScan(
        located=located,
        points=located.points[0, : len(rows)].cpu().numpy()[kept],
        rows=rows[kept],
        source=scan,
        centre=middle + radius * centre,
        axes=axes * (radius * np.linalg.norm(extents)),
        setting=selected.setting,
        assumed=Assumptions(
            camera,
            camera_from,
            upright,
            selected.up_from,
            selected.floor_points,
            strays,
            selected.background_points,
        ),
    )
