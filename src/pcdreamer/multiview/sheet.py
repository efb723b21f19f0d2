"""A picture of a set of views."""

import numpy as np
from PIL import Image

from pcdreamer.preview import NEW, sheet
from pcdreamer.views import Views

SIDE = 200
COLUMNS = 7
DOUBTED = (200, 60, 90)


def contact_sheet(views: Views) -> bytes:
    """A PNG file of each view, shaded and numbered. It is orange where trusted, and red where not."""
    tiles = []
    for camera, depth, trust in zip(views.cameras(), views.depth, views.trust, strict=True):
        shown, image = np.isfinite(depth), np.full((*depth.shape, 3), 255.0)
        lit = (camera.surface(depth)[:, 3:] @ camera.axes.T @ (-0.4, -0.6, -0.7)).clip(0)
        colours = DOUBTED + trust[shown][:, None] * np.subtract(NEW, DOUBTED)
        image[shown] = colours * (0.35 + 0.65 * lit[:, None])
        tile = Image.fromarray(image[camera.around(shown, len(depth))[1]].astype(np.uint8))
        size = [max(round(length * 0.8 * SIDE / max(tile.size)), 1) for length in tile.size]
        page = Image.new("RGB", (SIDE, SIDE), "white")
        page.paste(tile.resize((size[0], size[1])), ((SIDE - size[0]) // 2, (SIDE - size[1]) // 2))
        tiles.append(np.asarray(page))
    return sheet(tiles, [f"{view:02d}" for view in range(len(tiles))], COLUMNS)
