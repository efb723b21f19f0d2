"""Simulate the scan that `pcdreamer demo` completes.

Training draws its shapes from generators seeded with [seed, step], so it never meets this one.
"""

import numpy as np

from pcdreamer import io, shapes
from pcdreamer.cli.demo import SCAN
from pcdreamer.sensor import photograph

rng = np.random.default_rng([3, 1, 4, 1, 5])
image = photograph(shapes.generate(rng, "armchair"), np.array([1.0, 0.75, 1.5], np.float32), pixels=130)
image.depth += rng.normal(0, 0.001, image.depth.shape)
io.write(SCAN, (1.3 * (image.scan().points - image.camera) @ image.axes.T).astype(np.float32))
