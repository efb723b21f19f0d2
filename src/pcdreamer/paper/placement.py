"""How a dataset places its objects, so that another scan can be placed alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pcdreamer.datasets.items import Images, Pair

# Datasets put one of these at a fixed place,
CENTRES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "box": lambda cloud: (cloud.min(0) + cloud.max(0)) / 2,
    "mean": lambda cloud: cloud.mean(0),
}
# and give one of these, measured about it, a fixed length.
MEASURES: dict[str, Callable[[np.ndarray], float]] = {
    "diagonal": lambda cloud: np.linalg.norm(np.ptp(cloud, axis=0)).item(),
    "side": lambda cloud: np.ptp(cloud, axis=0).max().item(),
    "radius": lambda cloud: np.linalg.norm(cloud, axis=1).max().item(),
}
QUARTER_TURNS = [np.linalg.matrix_power([[0, 0, -1], [0, 1, 0], [1, 0, 0]], turns) for turns in range(4)]


@dataclass(frozen=True)
class Placement:
    centring: str = "box"
    centre: Sequence[float] = (0, 0, 0)
    measure: str = "diagonal"
    size: float = 1.0
    camera: Sequence[float] | None = None  # its direction, if all scans share one
    poses: Sequence[Sequence[float]] = ()  # of the views
    view_side: int = 0  # their pixels, as the dataset stores them
    radius: float = 0.5  # of the ball that they show

    @classmethod
    def of(cls, pairs: Sequence[Pair], views: Images | None, radius: float) -> "Placement":
        """The rule that these objects keep to most nearly."""
        centres = {name: np.array([of(pair.complete) for pair in pairs]) for name, of in CENTRES.items()}
        centring = min(centres, key=lambda name: centres[name].std(0).sum())
        clouds = [pair.complete - centre for pair, centre in zip(pairs, centres[centring], strict=True)]
        sizes = {name: np.array([of(cloud) for cloud in clouds]) for name, of in MEASURES.items()}
        measure = min(sizes, key=lambda name: sizes[name].std() / sizes[name].mean())
        cameras = [pair.camera / np.linalg.norm(pair.camera) for pair in pairs if pair.camera is not None]
        fixed = len(cameras) == len(pairs) and np.linalg.norm(np.mean(cameras, axis=0)) > 0.95
        return cls(
            centring,
            np.median(centres[centring], axis=0).tolist(),
            measure,
            np.median(sizes[measure]).item(),
            np.mean(cameras, axis=0).tolist() if fixed else None,
            () if views is None else views[1].tolist(),
            0 if views is None else views[0].shape[1],
            radius,
        )

    def entrances(self, whole: np.ndarray, camera: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """The likely ways (matrix, shift) into the dataset's frame, as `points @ matrix.T + shift`.

        `whole` [N, 3] is a rough guess at an upright object whose sides lie along the axes. Which of them is
        its front is not known, unless the dataset's scans were all taken from one side.
        """
        centre = CENTRES[self.centring](whole)
        scale = self.size / MEASURES[self.measure](whole - centre)
        turns = QUARTER_TURNS
        if self.camera is not None:
            turns = [max(turns, key=lambda turn: turn @ camera @ np.array(self.camera))]
        return [(scale * turn, self.centre - scale * turn @ centre) for turn in turns]
