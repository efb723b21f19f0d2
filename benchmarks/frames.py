"""Measure what a whole depth frame adds to its masked points.

frames.py MESHES puts each mesh (y up) of a folder on a floor among boxes, and prints mean scores. Every
second frame is noisy, loses pixels beside edges, and has a mask that may be off by a pixel. A loose mask is
smoothed and grown by up to four pixels. In a smeared frame, half of the pixels are means of 3x3.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh
from scipy.ndimage import gaussian_filter, maximum_filter, uniform_filter

from pcdreamer import DepthFrame, complete, io, metrics
from pcdreamer.render import rasterise
from pcdreamer.sensor import photograph
from pcdreamer.training.targets import make_target

# The share of the object's pixels that each kind of frame hides.
KINDS = {"upright": (0, 0), "lying": (0, 0), "behind a neighbour": (0.08, 0.4), "at the border": (0.08, 0.4)}
KINDS |= {"loosely masked": (0, 0), "smeared": (0, 0), "boxed": (0, 0)}


def scenery(mesh, rng):
    """A tiled floor, and one to three boxes that stand on it clear of the object."""
    ground, reach = mesh.vertices[:, 1].min() - 1e-4, np.linalg.norm(mesh.vertices[:, ::2], axis=1).max()
    floor = trimesh.creation.box([4, 1e-6, 4]).apply_translation([0, ground, 0])
    parts = [floor.subdivide().subdivide().subdivide().subdivide()]
    for _ in range(rng.integers(1, 4)):
        size = rng.uniform(0.15, [0.6, 1.2, 0.6])
        own, around = (trimesh.transformations.rotation_matrix(a, [0, 1, 0]) for a in rng.uniform(0, 7, 2))
        place = [reach + np.hypot(*size[::2]) / 2 + rng.uniform(0, 0.3), ground + size[1] / 2, 0]
        parts.append(trimesh.creation.box(size, own).apply_translation(place).apply_transform(around))
    return trimesh.util.concatenate(parts)


def intrinsics(image):
    focal = 1 / (image.columns[1] - image.columns[0])
    return focal, focal, -image.columns[0] * focal, -image.rows[0, 0] * focal


def depth_with(rest, image):
    """An object's depth image with the rest of a scene drawn in."""
    focal, _, cx, cy = intrinsics(image)
    x, y, z = ((rest.vertices - image.camera) @ image.axes.T).T
    screen = np.float32([focal * x / z + cx, focal * y / z + cy, -1 / z]).T.copy()
    inverse, face = rasterise(screen, np.int32(rest.faces[(z[rest.faces] > 0.1).all(1)]), *image.depth.shape)
    return np.minimum(image.depth, np.where(face >= 0, -1 / inverse, np.inf))


def laid_down(mesh, rng):
    """The turn, for row vectors, that rests a mesh on a facet of its hull. Large facets are likelier."""
    hull = trimesh.convex.convex_hull(mesh.vertices)
    normal = rng.choice(hull.face_normals, p=hull.area_faces / hull.area)
    return np.float32(trimesh.geometry.align_vectors(normal, [0, -1, 0])[:3, :3].T)


def shoot(mesh, kind, noisy, rng):
    """The scan that a mask cuts from a frame, and the object's own image."""
    for _ in range(300):
        rise, turn = np.radians(rng.uniform([10, 0], [60, 360]))
        sight = np.array([np.cos(rise) * np.sin(turn), np.sin(rise), np.cos(rise) * np.cos(turn)])
        image = photograph(mesh, np.float32(rng.uniform(1.5, 3) * sight), 150, margin=120)
        depth = depth_with(scenery(mesh, rng), image)
        mask = (depth == image.depth) & (image.face >= 0)
        whole = np.count_nonzero(image.face >= 0)
        if kind == "at the border":
            axis = rng.integers(2)
            end = [None, None]
            end[axis] = int(np.quantile(np.nonzero(image.face >= 0)[axis], rng.uniform(0.6, 0.92))) + 1
            depth, mask = depth[: end[0], : end[1]], mask[: end[0], : end[1]]
        if mask.sum() > 100 and KINDS[kind][0] <= 1 - mask.sum() / whole <= KINDS[kind][1] + 0.01:
            break
    if kind == "loosely masked":
        mask = gaussian_filter(mask.astype(float), rng.uniform(1, 3)) > rng.uniform(0.1, 0.4)
    if kind == "boxed":
        rows, columns = np.nonzero(mask)
        mask[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1] = True
    if kind == "smeared":
        mixed = (gaussian_filter(rng.normal(size=depth.shape), 4) > 0) & (maximum_filter(depth, 3) < np.inf)
        depth = np.where(mixed, uniform_filter(np.nan_to_num(depth, posinf=0), 3), depth)
    if noisy:
        waves, patches = (gaussian_filter(rng.normal(size=depth.shape), width) for width in (12, 4))
        lost = (maximum_filter(depth, 3) > depth + 0.06) & (patches > -0.03)
        lost &= kind != "smeared"
        depth = np.where(lost, np.inf, depth) + rng.normal(0, 0.002, depth.shape) + 0.17 * waves
        mask = np.roll(mask, rng.integers(-1, 2, 2), (0, 1))
    return DepthFrame(depth, intrinsics(image)).scan(mask), image


def cases(folder):
    """Each kind of frame of each mesh, with its true surface and up."""
    paths = sorted(path for path in Path(folder).rglob("*") if path.suffix.lower() in io.MESH_SUFFIXES)
    for number, mesh in enumerate(map(io.read_mesh, paths)):
        rng = np.random.default_rng(number)
        surface = make_target(mesh, rng).surface[:, :3]
        for kind in KINDS:
            turn = laid_down(mesh, rng) if kind == "lying" else np.eye(3, dtype=np.float32)
            scan, image = shoot(mesh._replace(vertices=mesh.vertices @ turn), kind, number % 2, rng)
            yield kind, scan, (surface @ turn - image.camera) @ image.axes.T, image.axes[:, 1]


def scores(result, truth, up):
    tilt = np.degrees(np.arccos(min(result.assumed.up @ up, 1)))
    found = result.assumed.up_from == "floor"
    return 1000 * metrics.chamfer_l1(result.points, truth), metrics.f_score(result.points, truth), tilt, found


if __name__ == "__main__":
    rows = defaultdict(list)
    for kind, scan, truth, up in cases(sys.argv[1]):
        for name, given in (("points alone", replace(scan, frame=None)), ("whole frame", scan)):
            rows[f"{kind}, {name}"].append(scores(complete(given), truth, up))
    for name, found in rows.items():
        print(
            "{:34} CD-L1 {:5.2f}  F {:.3f}  up off by {:4.1f}°  floors {:.0%}".format(
                name, *np.mean(found, 0)
            )
        )
