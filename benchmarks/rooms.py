"""Score bare point clouds that show more than their object: rooms.py MESHES.

Each mesh (y up) of the folder is scanned once for each row, every second one with noise. Half of the walls
all but touch it. A crop keeps a margin around the object's box, and an image keeps all that the camera sees.
A detector's box is drawn in the image, with a margin of up to so much of its size on each side.
"""

import sys

import numpy as np
import trimesh
from frames import depth_with
from scenes import FRAMES, read_objects
from scipy.ndimage import gaussian_filter

from pcdreamer import complete, metrics
from pcdreamer.sensor import photograph

WHOLE = np.inf
# What there is besides the object, the crop's margin, and the file's frame.
ROWS = [
    ("floor", 0.5, "OpenCV"),
    ("floor, wall", 0.5, "OpenCV"),
    ("floor, wall", 0.15, "OpenCV"),
    ("floor, wall", 0.5, "world with z up"),
    ("floor, wall", 0.5, "random"),
    ("floor, corner", 0.5, "OpenCV"),
    ("floor, neighbours", 0.5, "OpenCV"),
    ("wall", 0.5, "OpenCV"),
    ("floor, detected", 0.05, "OpenCV"),
    ("floor, wall, neighbours, detected", 0.05, "OpenCV"),
    ("table, wall, neighbours, detected", 0.3, "OpenCV"),
    ("floor, corner, neighbours", WHOLE, "OpenCV"),
    ("table, wall, neighbours", WHOLE, "OpenCV"),
]


def plane(axis, level):
    """Tiled, since faces that reach behind the camera are not drawn."""
    sheet = trimesh.creation.box(np.where(np.arange(3) == axis, 1e-6, 14))
    return sheet.subdivide(iterations=5).apply_translation(level * np.eye(3)[axis])


def room(mesh, parts, margin, sight, rng):
    half, ground = mesh.vertices.max(0), mesh.vertices[:, 1].min() - 1e-4
    if "floor" in parts:
        yield plane(1, ground)
    if "table" in parts:
        x, _, z = 2 * (half + rng.uniform(0.3, 0.9, 3))
        yield (
            trimesh.creation.box([x, 0.08, z])
            .apply_translation([0, ground - 0.04, 0])
            .subdivide(iterations=2)
        )
        yield plane(1, ground - rng.uniform(1, 2.5))
    for axis in sorted([0, 2], key=lambda axis: -abs(sight[axis]))[
        : ("wall" in parts) + 2 * ("corner" in parts)
    ]:
        gap = rng.uniform(0.005, 0.03) if rng.random() < 0.5 else rng.uniform(0.03, 0.8 * min(margin, 0.5))
        yield plane(axis, -np.sign(sight[axis]) * (half[axis] + gap))
    for _ in range(rng.integers(1, 4) * ("neighbours" in parts)):  # beside or behind it
        size, turn = rng.uniform(0.15, [0.6, 1, 0.6]), np.arctan2(*-sight[::2]) + rng.uniform(-1.7, 1.7)
        away = np.linalg.norm(mesh.vertices[:, ::2], axis=1).max() + np.hypot(*size[::2]) / 2
        away += rng.uniform(0.03, 0.3)
        box = trimesh.creation.box(
            size, trimesh.transformations.rotation_matrix(rng.uniform(0, 7), [0, 1, 0])
        )
        yield box.apply_translation([away * np.sin(turn), ground + size[1] / 2, away * np.cos(turn)])


def detected(image, margin, rng):
    own, pixels = np.argwhere(image.face >= 0), np.moveaxis(np.indices(image.face.shape), 0, 2)
    before, after = rng.uniform(0, margin, (2, 2)) * np.ptp(own, axis=0)
    return ((pixels >= own.min(0) - before) & (pixels <= own.max(0) + after)).all(2)


def shoot(mesh, parts, margin, noisy, rng):
    rise, turn = np.radians(rng.uniform([10, 0], [50, 360]))
    sight = np.array([np.cos(rise) * np.sin(turn), np.sin(rise), np.cos(rise) * np.cos(turn)])
    image = photograph(
        mesh, np.float32(rng.uniform(1.5, 3) * sight), 130, margin=110 if margin == WHOLE else 170
    )
    drawn = detected(image, margin, rng) if "detected" in parts else True
    margin = WHOLE if "detected" in parts else margin
    rest = trimesh.util.concatenate(list(room(mesh, parts, margin, sight, rng)))
    image.depth = np.where(drawn, depth_with(rest, image), np.inf)
    if noisy:
        shape = image.depth.shape
        image.depth += rng.normal(0, 0.002, shape) + 0.17 * gaussian_filter(rng.normal(size=shape), 12)
    points = image.scan().points.astype(float)
    return points[(np.abs(points) < mesh.vertices.max(0) + margin).all(1)], image


def main(folder):
    objects = read_objects(folder)
    for parts, margin, frame in ROWS:
        errors = []
        for number, (mesh, truth) in enumerate(objects):
            rng = np.random.default_rng(number)
            points, image = shoot(mesh, parts, margin, number % 2, rng)
            turn, origin = FRAMES[frame](image, rng)
            result = complete((points - origin) @ turn)
            errors.append(1000 * metrics.chamfer_l1(result.points, (truth - origin) @ turn))
        failed = np.mean(np.greater(errors, 40))
        scores = f"mean {np.mean(errors):6.2f}  median {np.median(errors):6.2f}  over 40 {failed:4.0%}"
        print(f"{parts:33} margin {margin:4}  {frame:16} CD-L1 {scores}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
