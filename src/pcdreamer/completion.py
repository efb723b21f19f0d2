"""The pipeline's output."""

from dataclasses import dataclass, replace
from os import PathLike
from typing import Literal

import numpy as np

from pcdreamer import io

Source = Literal["given", "file", "origin", "floor", "estimated"]


@dataclass(frozen=True)
class Assumptions:
    """What was taken for granted about a scan, in its own frame and units."""

    camera: np.ndarray  # [3]
    camera_from: Source
    up: np.ndarray  # [3], of unit length
    up_from: Source
    floor_points: int  # set aside as the plane that the object stands on, or as lying far beyond it
    stray_points: int  # set aside as belonging to nothing; counted on a sample where the scan is large


@dataclass(frozen=True)
class Completion:
    """A whole object, in the scan's own frame and units. The observed rows come first."""

    points: np.ndarray  # [M, 3] float64
    confidence: np.ndarray  # [M] float32, 0 to 1; 1 where observed
    observed: np.ndarray  # [M] bool: these rows are the scan's points, bit for bit
    colours: np.ndarray | None  # [M, 3] uint8, where the scan had colours
    assumed: Assumptions
    facing: np.ndarray  # [M, 3] float32, roughly outward; zero where that is not known

    def missing(self) -> "Completion":
        """Only the new points."""
        new = ~self.observed
        colours = None if self.colours is None else self.colours[new]
        return Completion(
            self.points[new],
            self.confidence[new],
            self.observed[new],
            colours,
            self.assumed,
            self.facing[new],
        )

    def with_observed(self, points: np.ndarray, colours: np.ndarray | None) -> "Completion":
        """The new points after these observed ones, in place of the thinned scan."""
        new = self.missing()
        return replace(
            new,
            points=np.concatenate([points, new.points]),
            confidence=np.concatenate([np.ones(len(points), np.float32), new.confidence]),
            observed=np.concatenate([np.ones(len(points), bool), new.observed]),
            facing=np.concatenate([np.zeros(points.shape, np.float32), new.facing]),
            colours=None
            if colours is None or new.colours is None
            else np.concatenate([colours, new.colours]),
        )

    def write(self, path: str | PathLike[str]) -> None:
        """Save in the format that the suffix names."""
        io.write(path, self.points, self.colours, confidence=self.confidence, observed=self.observed)
