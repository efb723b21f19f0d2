"""Where the sensor stood, when nobody says."""

from collections.abc import Iterator

import numpy as np

from pcdreamer.nets.locator import Patches, Viewfinder
from pcdreamer.surface.cells import unit
from pcdreamer.tree import Tree

SAMPLE = 2048  # of the shuffled points
MOST_HIDDEN = 0.25  # of the points, from any place that can be the camera
PLAIN_VIEW = 0.07  # of them are hidden at most, from a sensor's own place
FORWARD = np.array([0.0, 0, 1])  # in a camera's own frame
TO_OPTICAL = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])  # turns rows from a robot's frame into that


def degrees(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    cosine = (a * b).sum(-1) / (np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1) + 1e-300)
    return np.degrees(np.arccos(cosine.clip(-1, 1)))


def hidden_share(camera: np.ndarray, points: np.ndarray) -> float:
    """The share of points that lie on nearly one ray with a distant point; 1 if they surround the camera."""
    rays = points[:SAMPLE] - camera
    middle = np.median(rays, axis=0)
    if np.quantile(degrees(rays, middle), 0.95) > 60:
        return 1.0
    distance = np.linalg.norm(rays, axis=1) + 1e-300
    directions = Tree.of(rays / distance[:, None])
    gaps, near = directions.nearest_to(directions, 2)
    radius = np.median(np.linalg.norm(rays - middle, axis=1))
    return float(np.mean(np.abs(distance[near[:, 1]] - distance) > 0.1 * radius + 8 * gaps[:, 1] * distance))


def lies_ahead(points: np.ndarray, forward: np.ndarray = FORWARD) -> bool:
    """Whether a camera at the origin that looks `forward` could have the points in view."""
    return bool(degrees(np.median(points[: SAMPLE // 4], axis=0), forward) <= 45)


def in_camera_frame(points: np.ndarray) -> bool:
    """Whether the points are like a depth image's: ahead of the origin, and all in plain view of it."""
    return lies_ahead(points) and hidden_share(np.zeros(3), points) < PLAIN_VIEW


def in_robot_frame(points: np.ndarray) -> bool:
    """Whether the points are like those of a LiDAR with z up: beside the origin, and in plain view of it."""
    beside = 75 < degrees(np.median(points[: SAMPLE // 4], axis=0), FORWARD) < 125
    return bool(beside) and hidden_share(np.zeros(3), points) < PLAIN_VIEW


def _lined_up(values: np.ndarray, depths: np.ndarray) -> bool:
    """Whether most values [N] are shared with a point at another depth. By chance, under a fifth are."""
    order = np.argsort(values)
    gaps = np.diff(values[order])[np.abs(np.diff(depths[order]) / depths[order[1:]]) > 1e-3]
    if len(gaps) < 50:
        return False
    return bool(np.median(gaps) < np.ptp(np.quantile(values, [0.1, 0.9])) / len(values) / 20)


def on_pixel_rays(points: np.ndarray) -> bool:
    """Whether the points lie in an image's columns and rows as seen from the origin, which proves the camera.

    A column's points share x / z. Those of a voxel grid can seem to, but they share x as well.
    """
    x, y, z = points[:SAMPLE][points[:SAMPLE, 2] != 0].T
    pixels = all(_lined_up(side / z, z) and not _lined_up(side, z) for side in (x, y))
    return pixels and hidden_share(np.zeros(3), points) < MOST_HIDDEN


def on_robot_rays(points: np.ndarray) -> bool:
    """The same for a camera whose frame is a robot's, with x forward and z up."""
    turned = points[:SAMPLE] @ TO_OPTICAL
    return lies_ahead(turned) and on_pixel_rays(turned)


def near_origin(estimate: np.ndarray, points: np.ndarray) -> bool:
    """Whether the network's `estimate` of the camera is the origin, within its usual error."""
    middle = np.median(points[:SAMPLE], axis=0)
    alike = 0.25 < np.linalg.norm(estimate - middle) / (np.linalg.norm(middle) + 1e-300) < 4
    return bool(alike and degrees(estimate - middle, -middle) < 15)


def _unevenness(points: np.ndarray, camera: np.ndarray | None = None) -> float:
    """How much the points' spacing varies: in space, or else in a camera's image."""
    if camera is not None:
        points = unit(points - camera)
    tree = Tree.of(points)
    return float(np.log(tree.nearest_to(tree, 9)[0][:, -1] + 1e-300).std())


def origin_is_clearer(estimate: np.ndarray, points: np.ndarray) -> bool:
    """Whether the origin explains the points at least as well as an estimate that is not near it.

    Occlusion cannot tell front from back, so outside a camera's own frame it only corrects the estimate.
    Little is hidden from many places, so density has a say too.
    """
    origin, middle = np.zeros(3), np.median(points[:SAMPLE], axis=0)
    if degrees(estimate - middle, -middle) > 40 and not lies_ahead(points):
        return False
    if hidden_share(origin, points) >= min(hidden_share(estimate, points) + 0.005, MOST_HIDDEN):
        return False
    # A sensor's points are even in its image, unless a voxel filter has made them even in space.
    sample = np.unique(points[:SAMPLE], axis=0)
    if len(sample) < SAMPLE:  # Coarse filters leave so few, and mislead the estimate the most.
        return True
    return _unevenness(sample, estimate) > min(_unevenness(sample, origin), _unevenness(sample)) - 0.01


def estimate_poses(
    network: Viewfinder, patches: Patches, normals: np.ndarray | None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Ever better guesses of the sensor's place and of up, in one scan's patches. Normals settle a doubt."""
    # The first frame comes from the points themselves, so that the file's pose makes no difference.
    box = patches.rough_box(1e3 * (patches.points[:, 0] - patches.points[:, 1]), patches.offsets[:, 2].sum(1))
    for guess in network(patches, box):
        direction, nearness, up = np.split(guess[0].double().cpu().numpy(), [3, 4])
        if normals is not None and np.linalg.norm(direction) < 0.85:  # An unsure direction comes out short.
            mean = np.nan_to_num(normals[:SAMPLE]).mean(0)
            if np.linalg.norm(mean) > 0.5 and mean @ direction < 0:
                direction = -direction
        distance = box.diagonal.item() / nearness.clip(0.1, 2.5)
        yield box.centre[0].cpu().numpy() + distance * direction / (np.linalg.norm(direction) + 1e-12), up
