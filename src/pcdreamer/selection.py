"""Which of a scan's points the networks get, and what is known of the camera and up before they look."""

from dataclasses import dataclass, replace

import numpy as np

from pcdreamer.bleed import find_bleed
from pcdreamer.boxed import in_drawn_box
from pcdreamer.completion import Source
from pcdreamer.errors import InputError
from pcdreamer.scan import MIN_POINTS, Scan
from pcdreamer.scene import find_setting
from pcdreamer.setting import BACKGROUND, FLOOR, OBJECT, Setting
from pcdreamer.surroundings import Surroundings
from pcdreamer.tree import Tree
from pcdreamer.upright import Z, image_top
from pcdreamer.viewpoint import degrees, in_camera_frame, in_robot_frame, on_pixel_rays, on_robot_rays

SAMPLE = 20_000  # Only this many points are looked at, unless the result needs more.
OUTLINED = 2048  # of them stand for the object in its depth frame
BLED = 0.15  # of a mask's points. Less floor than this is left to the rule for ribbons, and to the locator.
ON_TABLE = 0.02  # of the points. Fewer, behind a plane that faces the origin, are the sides of a hole in it.
SLOPE = 12  # degrees, at most, between a LiDAR and its road
COMPANY = 4  # A point is alone if it has fewer neighbours than this
ALONE = 5  # within this many times the distance at which half of the points have them.
FEWEST = 3  # lone strays that show a scan to have outliers


@dataclass(frozen=True)
class Selection:
    scan: Scan
    points: np.ndarray  # [N, 3], shuffled and distinct
    rows: np.ndarray  # [N], theirs in the scan
    drawn: int  # how many there were before any stray was set aside
    weight: float  # how many of the scan's points each stands for
    camera: np.ndarray | None
    camera_from: Source
    in_doubt: bool  # The viewfinder has the last word on the camera.
    up: np.ndarray | None
    up_from: Source
    setting: Setting
    floor_points: int
    background_points: int
    around: Surroundings | None

    def outliers(self, kept: np.ndarray) -> np.ndarray:
        """The points [N] that stand alone, if the network has `kept` [N] less than half of those.

        It sees too few neighbours to catch every outlier. But in a scan without any, lone points are all
        that shows of a wire or of a face at a grazing angle.
        """
        if np.count_nonzero(~kept) < FEWEST:
            return np.zeros_like(kept)
        tree = Tree.of(self.points)
        gaps = tree.nearest_to(tree, COMPANY + 1)[0][:, -1]
        alone = gaps > ALONE * np.median(gaps)
        caught = np.count_nonzero(alone & ~kept)
        return alone & (caught >= FEWEST and caught > np.count_nonzero(alone & kept))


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


def _setting(
    scan: Scan, points: np.ndarray, camera: np.ndarray | None, up: np.ndarray | None, rng: np.random.Generator
) -> tuple[Setting, bool]:
    """The setting, and whether the scan has points of it. What lies around a mask shows its floor best."""
    top = image_top(scan, camera, points) if up is None else up
    tilts = up is None and (scan.up is None or scan.frame is not None)  # An image's top need not be up.
    if scan.frame is not None and scan.labels is not None and top is not None:
        floor = Surroundings(scan.frame, points[:OUTLINED]).floor(top, tilts, rng.spawn(1)[0])
        if floor is not None:
            if boxed := in_drawn_box(points, top, tilts, rng):
                return replace(boxed, floor=floor), True
            return Setting(floor), floor.share_of(points) > BLED
    setting = find_setting(points, camera, top, tilts, rng)
    return setting, bool(setting)


def _second_guess(
    points: np.ndarray, camera: np.ndarray | None, top: np.ndarray | None, rng: np.random.Generator
) -> Setting:
    """The setting, if the first guess of whether the origin is a sensor was wrong."""
    if camera is not None:  # A table above a world's origin lies ahead of it too.
        table = find_setting(points, None, top, False, rng)
        return table if table.solid and np.mean(table.sort(points) == OBJECT) > ON_TABLE else Setting()
    if top is None and in_robot_frame(points):
        road = find_setting(points, np.zeros(3), Z, False, rng)
        if road.floor and degrees(road.floor.normal, Z) < SLOPE:
            return road
    return Setting()


def select(
    scan: Scan,
    camera: np.ndarray | None,
    up: np.ndarray | None,
    count: int,
    rng: np.random.Generator,
    *,
    seek_floor: bool = True,
) -> Selection:
    """Select for a result of `count` points. `camera` and `up` override whatever else is known."""
    size = max(SAMPLE, 3 * count // 2)
    points, rows = _sample(scan.points, None, size, rng)
    camera_from: Source = "given"
    if camera is None and scan.camera is not None:
        camera, camera_from = scan.camera, "file"
    in_doubt = camera is None and not (on_pixel_rays(points) or on_robot_rays(points))
    if camera is None and (not in_doubt or in_camera_frame(points)):
        camera, camera_from = np.zeros(3), "origin"

    setting, in_scan = _setting(scan, points, camera, up, rng) if seek_floor else (Setting(), False)
    if not setting and seek_floor and in_doubt:
        setting = _second_guess(points, camera, scan.up if up is None else up, rng)
        in_scan = bool(setting)
    floor, floor_points, background_points = setting.floor, 0, 0
    if in_scan:
        kinds = setting.sort(scan.points)
        points, rows = _sample(scan.points, np.flatnonzero(kinds == OBJECT), size, rng)
        floor_points, background_points = (
            int(np.count_nonzero(kinds == kind)) for kind in (FLOOR, BACKGROUND)
        )
    drawn, around = len(rows), None
    if scan.frame is not None:
        own = ~find_bleed(scan.frame, scan.labels, floor, points)
        if np.count_nonzero(own) >= MIN_POINTS:
            points, rows = points[own], rows[own]
        around = Surroundings(scan.frame, points[:OUTLINED])
    up_from: Source = "estimated" if up is None else "given"
    if floor is not None and up is None:
        up, up_from = floor.normal, "floor"
    weight = max((len(scan.points) - floor_points - background_points) / size, 1)
    return Selection(
        scan,
        points,
        rows,
        drawn,
        weight,
        camera,
        camera_from,
        in_doubt,
        up,
        up_from,
        setting,
        floor_points,
        background_points,
        around,
    )
