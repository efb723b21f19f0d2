"""The one triangle renderer: it serves simulated sensors, training targets and dreamed views."""

import numpy as np

from pcdreamer.kernels import kernel


def rasterise(
    screen: np.ndarray, faces: np.ndarray, height: int, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """The nearest surface at each pixel centre.

    `screen` is [V, 3] float32: column, row and a depth that is linear on the screen. Pixel centres lie
    at whole numbers. Returns depth [H, W] (inf where empty) and face index [H, W] (-1 where empty).
    """
    depth, owner = _draw(screen, faces, 1, height, width)
    return depth[0], owner[0]


def rasterise_both_ways(screen: np.ndarray, faces: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Images [2, side, side] in one pass: `rasterise`'s, then the same with every depth negated."""
    return _draw(screen, faces, 2, side, side)


@kernel()
def _draw(
    screen: np.ndarray, faces: np.ndarray, ways: int, height: int, width: int
) -> tuple[np.ndarray, np.ndarray]:
    depth = np.full((ways, height, width), np.inf, np.float32)
    owner = np.full((ways, height, width), -1, np.int32)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, bx, cx = screen[a, 0], screen[b, 0], screen[c, 0]
        left, right = max(int(np.ceil(min(ax, bx, cx))), 0), min(int(np.floor(max(ax, bx, cx))), width - 1)
        ay, by, cy = screen[a, 1], screen[b, 1], screen[c, 1]
        top, bottom = max(int(np.ceil(min(ay, by, cy))), 0), min(int(np.floor(max(ay, by, cy))), height - 1)
        if left > right or top > bottom:
            continue
        bx, by, cx, cy = bx - ax, by - ay, cx - ax, cy - ay
        area = bx * cy - cx * by
        if abs(area) < 1e-8:
            continue
        per_area = 1.0 / area
        az = screen[a, 2]
        bz, cz = screen[b, 2] - az, screen[c, 2] - az
        for row in range(top, bottom + 1):
            y = row - ay
            entered = False
            for column in range(left, right + 1):
                x = column - ax
                to_b, to_c = (x * cy - y * cx) * per_area, (y * bx - x * by) * per_area
                if min(to_b, to_c, 1 - to_b - to_c) >= -1e-5:
                    entered = True
                    z = az + to_b * bz + to_c * cz
                    if z < depth[0, row, column]:
                        depth[0, row, column], owner[0, row, column] = z, face
                    if ways == 2 and -z < depth[1, row, column]:
                        depth[1, row, column], owner[1, row, column] = -z, face
                elif entered:
                    break
    return depth, owner
