"""Score bare point clouds in the frames and on the floors that users have: scenes.py MESHES.

Each mesh (y up) of the folder is scanned once for each row, and the result is told nothing but the points.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from pcdreamer import complete, io, metrics
from pcdreamer.sensor import photograph
from pcdreamer.training.targets import make_target

X, Y, Z = np.eye(3)


def yawed(rng):
    return Rotation.from_euler("y", rng.uniform(0, 7)).as_matrix()


# The turn, for row vectors, and the origin of each frame.
FRAMES = {
    "OpenCV": lambda image, rng: (image.axes.T, image.camera),
    "OpenCV, recentred": lambda image, rng: (image.axes.T, image.scan().points.mean(0)),
    "OpenCV with y up": lambda image, rng: (image.axes.T * [1, -1, 1], image.camera),
    "OpenGL": lambda image, rng: (image.axes.T * [1, -1, -1], image.camera),
    "ROS": lambda image, rng: (image.axes.T @ [-Y, -Z, X], image.camera),
    "world with y up": lambda image, rng: (yawed(rng), rng.normal(0, 3, 3)),
    "world with z up": lambda image, rng: (yawed(rng) @ [X, Z, -Y], rng.normal(0, 3, 3)),
    "random": lambda image, rng: (Rotation.from_quat(rng.normal(size=4)).as_matrix(), rng.normal(0, 3, 3)),
}
# The frame, the camera's elevation in degrees, and the floor's margin around the object's box.
ROWS = [(frame, (10, 50), 0) for frame in FRAMES] + [
    ("OpenCV", (10, 50), 0.5),
    ("OpenCV", (10, 50), 0.1),
    ("world with z up", (10, 50), 0.5),
    ("world with z up", (10, 50), 0.1),
    ("OpenCV", (80, 90), 0),
    ("OpenCV", (80, 90), 0.5),
]


def shoot(mesh, elevations, margin, rng):
    rise, turn = np.radians(rng.uniform([elevations[0], 0], [elevations[1], 360]))
    sight = np.array([np.cos(rise) * np.sin(turn), np.sin(rise), np.cos(rise) * np.cos(turn)])
    image = photograph(mesh, np.float32(rng.uniform(1.5, 3) * sight), 150, margin=200)
    if margin:
        fall = -image.along_rays(image.axes[:, 1])
        depth = (image.camera[1] - mesh.vertices[:, 1].min() + 1e-4) / fall.clip(1e-6)
        x, z = (image.camera[axis] + depth * image.along_rays(image.axes[:, axis]) for axis in (0, 2))
        reach = mesh.vertices.max(0) + margin
        image.depth = np.minimum(
            image.depth, np.where((abs(x) < reach[0]) & (abs(z) < reach[2]), depth, np.inf)
        )
    return image


def read_objects(folder):
    """Each mesh of a folder, with its true surface."""
    paths = sorted(path for path in Path(folder).rglob("*") if path.suffix.lower() in io.MESH_SUFFIXES)
    meshes = map(io.read_mesh, paths)
    return [(mesh, make_target(mesh, np.random.default_rng(0)).surface[:, :3]) for mesh in meshes]


def main(folder):
    objects = read_objects(folder)
    for frame, elevations, margin in ROWS:
        scores = []
        for number, (mesh, truth) in enumerate(objects):
            rng = np.random.default_rng(number)
            image = shoot(mesh, elevations, margin, rng)
            turn, origin = FRAMES[frame](image, rng)
            result = complete((image.scan().points.astype(float) - origin) @ turn)
            error, assumed = metrics.chamfer_l1(result.points, (truth - origin) @ turn), result.assumed
            scores.append((1000 * error, assumed.up @ turn[1] > np.cos(np.pi / 6), assumed.floor_points > 0))
        means = "CD-L1 {:6.2f}  up within 30° {:4.0%}  floors {:4.0%}".format(*np.mean(scores, 0))
        print(f"{frame:18} elevation {elevations}  margin {margin:3}  {means}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
