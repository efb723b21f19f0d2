"""Frame: set the floor and strays aside, and find the viewpoint and the object's axes and size.

This is the only stage that knows the user's coordinates.
"""

from dataclasses import dataclass

import numpy as np
import torch

from pcdreamer.bleed import find_bleed
from pcdreamer.completion import Assumptions, Source
from pcdreamer.errors import InputError
from pcdreamer.floor import Floor, find_floor
from pcdreamer.model import Model
from pcdreamer.nets.cuts import Cuts
from pcdreamer.nets.dreamer import POINTS
from pcdreamer.nets.locator import PATCHES, Located, Look, Patches
from pcdreamer.scan import MIN_POINTS, Scan
from pcdreamer.surroundings import Surroundings
from pcdreamer.upright import image_top, likelier_up
from pcdreamer.viewpoint import (
    estimate_poses,
    in_camera_frame,
    near_origin,
    on_pixel_rays,
    origin_is_clearer,
)

SAMPLE = 20_000  # Only this many points are looked at, unless the result needs more.
OUTLINED = 2048  # of them stand for the object in its depth frame
SEEN_THROUGH = 0.015  # of the object's diagonal: how far behind a point the camera must see to rule it out
# How many degrees the network's own up may be off for a known one to replace it. An object may lie aslant
# on a floor, and is dreamed far better in its own axes.
TRUSTED = {"given": np.inf, "floor": 15, "estimated": 0}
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
    floor: Floor | None
    assumed: Assumptions

    def to_source(self, points: np.ndarray) -> np.ndarray:
        return points @ self.axes + self.centre

    def from_source(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre) @ np.linalg.inv(self.axes)

    def settle(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """New points [M, 3] raised out of the floor, and which of them the camera did not see through."""
        allowed = np.ones(len(points), bool)
        if self.floor is not None:
            points = self.from_source(self.floor.raise_onto(self.to_source(points)))
        if self.source.frame is not None:
            margin = SEEN_THROUGH * float(np.linalg.norm(self.axes[0]))
            allowed = ~self.source.frame.sees_through(self.to_source(points), margin)
        return points, allowed


def _sample(
    points: np.ndarray, among: np.ndarray | None, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` distinct points, shuffled, and their rows."""
    total = len(points if among is None else among)
    rows = rng.choice(total, min(total, count), replace=False)
    rows = rows if among is None else among[rows]
    points = points[rows]
    bits = points.view(np.uint64)
    keys = bits[:, 0] ^ (bits[:, 1] >> 21 | bits[:, 1] << 43) ^ (bits[:, 2] >> 42 | bits[:, 2] << 22)
    firsts = np.sort(np.unique(keys, return_index=True)[1])
    if len(firsts) < MIN_POINTS:
        raise InputError(f"too few points: {len(firsts)} distinct, and at least {MIN_POINTS} are needed")
    return points.take(firsts, 0), rows[firsts]


def frame(
    model: Model,
    scan: Scan,
    camera: np.ndarray | None,
    up: np.ndarray | None,
    count: int,
    rng: np.random.Generator,
    *,
    seek_floor: bool = True,
) -> FramedScan:
    """Frame a scan for a result of `count` points. `camera` and `up` override whatever else is known."""
    size = max(SAMPLE, 3 * count // 2)
    points, rows = _sample(scan.points, None, size, rng)
    camera_from: Source = "given"
    if camera is None and scan.camera is not None:
        camera, camera_from = scan.camera, "file"
    in_doubt = camera is None and not on_pixel_rays(points)
    if camera is None and (not in_doubt or in_camera_frame(points)):
        camera, camera_from = np.zeros(3), "origin"

    def upward() -> np.ndarray | None:
        return image_top(scan, camera, points) if up is None else up

    up_from: Source = "estimated" if up is None else "given"
    floor = find_floor(points, camera, upward(), rng) if seek_floor else None
    floor_points = 0
    if floor is not None:
        above = np.flatnonzero(floor.clears(scan.points))
        (points, rows), floor_points = _sample(scan.points, above, size, rng), len(scan.points) - len(above)
    sampled, around = len(rows), None
    if scan.frame is not None:
        own = ~find_bleed(scan.frame, scan.labels, points)
        if np.count_nonzero(own) >= MIN_POINTS:
            points, rows = points[own], rows[own]
        around = Surroundings(scan.frame, points[:OUTLINED])
    if floor is None and seek_floor and around is not None:
        floor = around.floor(upward(), rng.spawn(1)[0])
    if floor is not None and up is None:
        up, up_from = floor.normal, "floor"

    # The networks work in float32, so the user's offset and unit come off first, in float64.
    points = np.resize(points, (max(len(rows), POINTS), 3))
    middle = np.median(points[:PATCHES], axis=0)
    radius = np.median(np.abs(points[:PATCHES] - middle).max(1))

    def tensor(vectors: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(vectors.clip(-FARTHEST, FARTHEST)).float()[None].to(model.device)

    patches = Patches.of(tensor((points - middle) / radius))
    hint = upward()
    if in_doubt or hint is None:
        normals = None if scan.normals is None else scan.normals[rows]
        for place, likely_up in estimate_poses(model.viewfinder, patches, normals):  # noqa: B007
            estimate = middle + radius * place
            if (agreed := near_origin(estimate, points)) and camera_from == "origin":
                break
        if in_doubt:
            agreed = agreed or origin_is_clearer(estimate, points)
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
        told = tensor(top / (np.abs(top).max() + 1e-300))
        return model.locator(patches, eye, told, TRUSTED[up_from], weigh).best

    look = locate(likely_up if hint is None else hint)
    if hint is None and (side := likelier_up(look.box.axes[0].cpu().numpy(), likely_up, -away)) is not None:
        look = locate(side)

    located = Located.of(look, patches.points, eye)
    kept = located.kept[0, : len(rows)].cpu().numpy()
    axes, centre, extents = (part[0].double().cpu().numpy() for part in look.box)
    upright = floor.normal if floor is not None and up_from == "floor" else axes[1]
    strays = (sampled - np.count_nonzero(kept)) * max((len(scan.points) - floor_points) / size, 1)
    return FramedScan(
        located=located,
        points=located.points[0, : len(rows)].cpu().numpy()[kept],
        rows=rows[kept],
        source=scan,
        centre=middle + radius * centre,
        axes=axes * (radius * np.linalg.norm(extents)),
        floor=floor,
        assumed=Assumptions(camera, camera_from, upright, up_from, floor_points, round(strays)),
    )
