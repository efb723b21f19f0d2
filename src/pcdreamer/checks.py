"""What users pass to the API, as checked float64 arrays."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from pcdreamer.errors import InputError
from pcdreamer.scan import MAX_POINTS, Scan, floats


def _numbers(name: str, values: ArrayLike | torch.Tensor) -> np.ndarray:
    if isinstance(values, torch.Tensor):
        values = values.detach().cpu().double().numpy()
    try:
        return floats(values)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers: {error}") from error


def checked_vector(name: str, values: ArrayLike | torch.Tensor | None) -> np.ndarray | None:
    if values is None:
        return None
    vector = _numbers(name, values)
    if vector.shape != (3,) or not np.isfinite(vector).all():
        raise InputError(f"{name} must be three finite numbers")
    if name != "up":
        return vector
    if not vector.any():
        raise InputError("up must not be zero")
    vector = vector / np.abs(vector).max()  # Its square might overflow.
    return vector / np.linalg.norm(vector)


def checked_scan(given: Scan | ArrayLike | torch.Tensor) -> Scan:
    """A scan of finite float64 points."""
    points = _numbers("points", given.points if isinstance(given, Scan) else given)
    if points.ndim != 2 or points.shape[1] != 3:
        raise InputError(f"points must have the shape [N, 3], not {list(points.shape)}")
    if len(points) > MAX_POINTS:
        raise InputError(f"{len(points):,} points are more than the limit of {MAX_POINTS:,}")
    scan = given if isinstance(given, Scan) else Scan(points)
    columns = {"points": points, "colours": scan.colours, "normals": scan.normals}
    finite = np.isfinite(points)
    rows = slice(None) if finite.all() else finite.all(1)
    for name, column in columns.items():
        if column is not None and np.shape(column) != points.shape:
            raise InputError(f"{name} must have the points' shape, not {list(np.shape(column))}")
    if scan.frame is not None and scan.labels is not None and scan.labels.shape != scan.frame.depth.shape:
        raise InputError(f"labels must have the frame's shape, not {list(scan.labels.shape)}")
    kept: dict[str, Any] = {
        name: np.asarray(column)[rows] for name, column in columns.items() if column is not None
    }
    return replace(
        scan, camera=checked_vector("camera", scan.camera), up=checked_vector("up", scan.up), **kept
    )
