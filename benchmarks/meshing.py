"""Mesh the completions of a folder of scans: meshing.py SCANS OUT.

Writes OUT/cloud/<stem>.ply, and points drawn by area from the mesh in OUT/mesh/<stem>.ply, for a scorer.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import trimesh
from scipy.spatial import cKDTree

import pcdreamer
from pcdreamer import io
from pcdreamer.mesh import Mesh


def distances(points: np.ndarray, mesh: trimesh.Trimesh) -> np.ndarray:
    """To the nearest of 8 faces around each point, so never less than the true distance."""
    near = cKDTree(mesh.triangles_center).query(points, 8)[1].ravel()
    points = points.repeat(8, axis=0)
    gaps = trimesh.triangles.closest_point(mesh.triangles[near], points) - points
    return np.linalg.norm(gaps, axis=1).reshape(-1, 8).min(1)


def measure(path: Path, out: Path) -> dict[str, float]:
    result, facts = pcdreamer.complete(io.read(path)), {}
    steps = {
        "box": result.box,
        "normals": lambda: result.normals,
        "volume": result.volume,
        "mesh": result.mesh,
    }
    for name, step in steps.items():
        start = time.process_time()
        step()
        facts[f"{name}, CPU ms"] = 1000 * (time.process_time() - start)

    mesh, rng = result.mesh(), np.random.default_rng(0)
    result.write(out / "cloud" / path.name)
    io.write(out / "mesh" / path.name, Mesh(mesh.vertices, mesh.faces).sample(len(result.points), rng)[0])
    with TemporaryDirectory() as folder:
        mesh.write(Path(folder, "mesh.stl"))
        loaded = trimesh.load_mesh(Path(folder, "mesh.stl"))
    seen = rng.permutation(result.points[result.observed])[:2000]
    gaps = 100 * distances(seen, mesh.to_trimesh()) / result.box().diagonal
    return facts | {
        "watertight and outward as STL": loaded.is_volume,
        "faces": len(mesh.faces),
        "observed to mesh, mean %": gaps.mean(),
        "observed to mesh, 99th percentile %": np.quantile(gaps, 0.99),
        "error of the quick volume, %": 100 * abs(result.volume() / mesh.volume - 1),
    }


if __name__ == "__main__":
    scans, out = map(Path, sys.argv[1:])
    cases = [measure(path, out) for path in sorted(scans.glob("*.ply"))]
    print(f"{f'{len(cases)} scans':36}{'least':>12}{'median':>12}{'90%':>12}{'most':>12}")
    for name in cases[0]:
        values = np.quantile([float(case[name]) for case in cases], [0, 0.5, 0.9, 1])
        print(f"{name:36}" + "".join(f"{value:12.3f}" for value in values))
