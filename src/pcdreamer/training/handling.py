"""What people and programs do to a scan after it was measured. Its object has a diagonal of 1."""

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from pcdreamer.sensor import SimulatedScan, log_uniform


def _grid(rng: Generator) -> np.ndarray:
    """The axes of a file's coordinates, which are often the object's own."""
    return Rotation.from_quat(rng.normal(size=4)).as_matrix() if rng.random() < 0.75 else np.eye(3)


def _keys(cells: np.ndarray) -> np.ndarray:
    return cells.astype(int) @ [1 << 40, 1 << 20, 1]


def _punch(scan: SimulatedScan, rng: Generator) -> SimulatedScan:
    """Round patches are erased."""
    centres = scan.points[rng.integers(len(scan.points), size=rng.integers(1, 5))]
    left = np.linalg.norm(scan.points - centres[:, None], axis=2).min(0) > rng.uniform(0.03, 0.12)
    return scan._replace(points=scan.points[left], stray=scan.stray[left])


def _double(scan: SimulatedScan, rng: Generator) -> SimulatedScan:
    """Two frames are merged, slightly out of register."""
    second = rng.random((len(scan.points), 1)) < 0.5
    return scan._replace(points=scan.points + (second - 0.5) * rng.normal(0, 0.008, 3))


def _shake(scan: SimulatedScan, rng: Generator) -> SimulatedScan:
    """Noise goes every way, not only along the rays."""
    return scan._replace(
        points=scan.points + rng.normal(0, log_uniform(rng, 0.002, 0.012), scan.points.shape)
    )


def _average(scan: SimulatedScan, rng: Generator) -> SimulatedScan:
    """A voxel filter leaves one mean a cell, so density no longer shows where the camera stood."""
    cells = np.floor(scan.points @ _grid(rng) / log_uniform(rng, 0.007, 0.035) + rng.random(3))
    owner, counts = np.unique(_keys(cells), return_inverse=True, return_counts=True)[1:]
    *means, stray = (np.bincount(owner, column) / counts for column in (*scan.points.T, scan.stray))
    return scan._replace(points=np.column_stack(means), stray=stray > 0.5)


def _round(scan: SimulatedScan, rng: Generator) -> SimulatedScan:
    """Coordinates are saved with too few digits, or as the centres of voxels."""
    axes, step, shift = _grid(rng), log_uniform(rng, 0.005, 0.03), rng.random(3)
    cells = np.round(scan.points @ axes / step + shift)
    firsts = np.unique(_keys(cells), return_index=True)[1]
    return scan._replace(points=(cells[firsts] - shift) * step @ axes.T, stray=scan.stray[firsts])


def _sprinkle(scan: SimulatedScan, rng: Generator) -> SimulatedScan:
    """Outliers fill the space around the object."""
    axes, margin = _grid(rng), log_uniform(rng, 0.02, 0.6)
    own = scan.points[~scan.stray] @ axes
    count = 1 + int(len(own) * log_uniform(rng, 0.003, 0.15))
    extra = rng.uniform(own.min(0) - margin, own.max(0) + margin, (count, 3)) @ axes.T
    return scan._replace(
        points=np.concatenate([scan.points, extra]), stray=np.append(scan.stray, np.ones(count, bool))
    )


# Each step with its chance, in the order in which they act.
HANDLING = (
    (_punch, 0.04),
    (_double, 0.03),
    (_shake, 0.06),
    (_average, 0.14),
    (_round, 0.04),
    (_sprinkle, 0.1),
)


def handled(scan: SimulatedScan, rng: Generator) -> SimulatedScan:
    """The scan after a few steps, or none. A step that would leave too little of the object is skipped."""
    for step, chance in HANDLING:
        if rng.random() < chance and np.count_nonzero(~(changed := step(scan, rng)).stray) >= 100:
            scan = changed
    return scan
