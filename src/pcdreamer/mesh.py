"""Triangle meshes."""

from typing import NamedTuple

import numpy as np


class Mesh(NamedTuple):
    """A soup of triangles. It need not be closed, and its winding does not matter."""

    vertices: np.ndarray  # [V, 3] float32
    faces: np.ndarray  # [F, 3] int32
