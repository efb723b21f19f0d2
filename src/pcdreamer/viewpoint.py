"""Where the sensor stood, when nobody says."""

import numpy as np
from scipy.spatial import cKDTree
from torch.nn.functional import normalize

from pcdreamer.nets.locator import Patches, Viewfinder

SAMPLE = 4096


def _angle(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    cosine = (a * b).sum(-1) / (np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1) + 1e-300)
    return np.degrees(np.arccos(cosine.clip(-1, 1)))


def hidden_share(camera: np.ndarray, points: np.ndarray) -> float:
    rays = points[:SAMPLE] - camera
    distance = np.linalg.norm(rays, axis=1) + 1e-300
    gaps, near = cKDTree(rays / distance[:, None], balanced_tree=False).query(rays / distance[:, None], 2)
    radius = np.median(np.linalg.norm(rays - np.median(rays, axis=0), axis=1))
    jump = np.abs(distance[near[:, 1]] - distance)
    return float(np.mean(jump > 0.1 * radius + 8 * gaps[:, 1] * distance))


def could_have_seen(camera: np.ndarray, points: np.ndarray) -> bool:
    """Whether shuffled points lie to one side of a camera, and hardly hide one another from it."""
    rays = points[:SAMPLE] - camera
    return np.quantile(_angle(rays, np.median(rays, axis=0)), 0.95) < 60 and hidden_share(camera, points) < 0.1


def image_top(camera: np.ndarray | None, points: np.ndarray) -> np.ndarray | None:
    """The top of the image, where the points lie as in a camera's own frame: along +z, with y down."""
    if camera is None or _angle(np.median(points[:SAMPLE], axis=0) - camera, np.array([0, 0, 1])) > 45:
        return None
    return np.array([0.0, -1, 0])


def prefer_origin(estimate: np.ndarray, middle: np.ndarray) -> bool:
    return bool(_angle(estimate - middle, -middle) < (120 if _angle(middle, np.array([0, 0, 1])) < 45 else 25))


def estimate_camera(network: Viewfinder, patches: Patches, normals: np.ndarray | None) -> np.ndarray:
    """The sensor's place [3] in the coordinates of one scan's patches."""
    box = patches.rough_box(1e3 * patches.offsets[:, 0].sum(1), patches.offsets[:, 1].sum(1))
    guess = network(patches, box)[-1]
    away = (normalize(guess[:, :3], dim=-1) * box.diagonal / guess[:, 3:].clamp(0.1, 2.5))[0].cpu().numpy()
    return box.centre[0].cpu().numpy() + away
