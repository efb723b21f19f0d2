"""Fine-tune on one family of parts that the built-in weights never saw: finetune.py FOLDER [MINUTES]."""

import sys
from pathlib import Path

import numpy as np
import trimesh
from trimesh.creation import box, cylinder

from pcdreamer.cli import main

UPRIGHT = trimesh.transformations.rotation_matrix(np.pi / 2, (1, 0, 0))


def cover(rng: np.random.Generator) -> trimesh.Trimesh:
    """A moulded cover: open below, with ribs and screw bosses inside, two lugs, and a cable gland."""
    x, y, z = 0.5, rng.uniform(0.15, 0.4), rng.uniform(0.25, 0.45)
    wall, lug = rng.uniform(0.015, 0.03), rng.uniform(0.1, 0.18)
    parts = [box(bounds=[(-x, y - wall, -z), (x, y, z)])]
    for side in (-1, 1):
        parts += [
            box((wall, y, 2 * z)).apply_translation((side * (x - wall / 2), y / 2, 0)),
            box((2 * x, y, wall)).apply_translation((0, y / 2, side * (z - wall / 2))),
            box((lug, wall, z)).apply_translation((side * (x + lug / 2), wall / 2, 0)),
        ]
        for end in (-1, 1):
            boss = cylinder(0.04, y, 12, transform=UPRIGHT)
            parts.append(boss.apply_translation((side * (x - 0.06), y / 2, end * (z - 0.06))))
    depth = rng.uniform(0.2, 0.5) * y
    for place in np.linspace(-x, x, rng.integers(4, 7))[1:-1]:
        parts.append(box((wall, depth, 2 * z)).apply_translation((place, y - depth / 2, 0)))
    gland = cylinder(0.25 * y, 0.12, 16)
    return trimesh.util.concatenate(
        [*parts, gland.apply_translation((rng.uniform(-0.3, 0.3), y / 2, z + 0.06))]
    )


if __name__ == "__main__":
    folder, minutes = Path(sys.argv[1]), sys.argv[2] if len(sys.argv) > 2 else "10"
    meshes, data, run = (str(folder / name) for name in ("covers", "data", "run"))
    Path(meshes).mkdir(parents=True)
    for seed in range(150):
        cover(np.random.default_rng(seed)).export(f"{meshes}/{seed}.ply")
    main(["dataset", meshes, "-o", data, "--test", "0.25"])
    main(["evaluate", data])
    main(["train", data, "-o", run, "--from", "builtin", "--generated", "0", "--minutes", minutes])
    main(["evaluate", data, "--model", run])
