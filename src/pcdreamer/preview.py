"""Shaded pictures of clouds, made without a screen."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pcdreamer.pipeline import Stages
from pcdreamer.shading import DREAMED, NEW, OBSERVED, WIDTH, Discs, some, view_images
from pcdreamer.views import Views, looking_from

SIDE = 420  # of one cloud's image, in pixels
SIDES = ("front", "side", "back")
HEADING, MARGIN = 44, 20
VIEWS_ACROSS = 14
SHADOW = 220  # No shadow on the paper is darker.
INK, FAINT, RULE = (32, 36, 44), (112, 118, 130), (226, 228, 233)


def shaded(points: np.ndarray, observed: np.ndarray, directions: np.ndarray, side: int) -> list[np.ndarray]:
    """One RGB image [side, side, 3] from each direction of a cloud that has y up and lies within ±0.55."""
    discs = Discs.of(points, np.asarray(observed, bool), side)
    return [discs.image(turn) for turn in looking_from(directions.astype(np.float32))]


def sheet(tiles: Sequence[np.ndarray], captions: Sequence[str], columns: int) -> bytes:
    """A PNG file of equal square images in rows, each with a caption. The last row is filled with white."""
    side, columns = len(tiles[0]), min(columns, len(tiles))
    image = Image.new("RGB", (columns * side, -(-len(tiles) // columns) * side), "white")
    draw = ImageDraw.Draw(image)
    corners = [(index % columns * side, index // columns * side) for index in range(len(tiles))]
    for corner, tile in zip(corners, tiles, strict=True):
        image.paste(Image.fromarray(tile), corner)
    for (x, y), caption in zip(corners, captions, strict=True):
        draw.text((x + 8, y + 6), caption, fill="black", font_size=max(side // 24, 11))
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def shown(stages: Stages) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A bounded sample of a result, in the object's frame: points [N, 3], observed [N] and confidence [N].

    The floor and strays that `keep_all` returns are left out, since they would hide or dwarf the object.
    """
    framed, result = stages.framed, stages.result
    new = some(np.flatnonzero(~result.observed))
    if np.count_nonzero(result.observed) > len(framed.points):
        seen = some(framed.points)
    else:
        seen = framed.from_source(result.points[some(np.flatnonzero(result.observed))])
    points = np.concatenate([seen, framed.from_source(result.points[new])], dtype=np.float32)
    confidence = np.concatenate([np.ones(len(seen), np.float32), result.confidence[new]])
    return points, np.arange(len(points)) < len(seen), confidence


def _around(stages: Stages) -> list[list[np.ndarray]]:
    """The scan and the result, each from the SIDES, at one scale. The front is on the sensor's side."""
    scan, (points, observed, _) = some(stages.framed.points), shown(stages)
    sensor = stages.framed.from_source(stages.framed.assumed.camera)
    directions = np.array([[0.55, 0.45, 1], [1, 0.4, -0.4], [-0.55, 0.45, -1]], np.float32)
    turns = looking_from(directions[:, ::-1] if sensor[0] > sensor[2] else directions)

    both = np.concatenate([scan, points])
    low, high = both.min(0), both.max(0)
    middle = (low + high) / 2
    scale = 0.45 * WIDTH / np.abs((both - middle) @ turns[:, :2].reshape(-1, 3).T).max()
    rows = []
    for cloud, seen in ((scan, np.ones(len(scan), bool)), (points, observed)):
        discs = Discs.of((cloud - middle) * scale, seen, SIDE, (sensor - middle) * scale)
        rows.append([discs.image(turn, (low - middle)[1] * scale) for turn in turns])
    return rows


def before_and_after(stages: Stages) -> bytes:
    """A PNG file of a scan above its completion. Observed points are blue and new ones orange."""
    scan, result = _around(stages)
    captions = [f"{what}, {where}" for what in ("scan", "completed") for where in SIDES]
    return sheet(scan + result, captions, len(SIDES))


def _strip(views: Views, width: int) -> np.ndarray:
    """The dreamed views side by side, in as many rows as they need."""
    across = min(len(views.depth), VIEWS_ACROSS)
    cell = min((width - 2 * MARGIN) // across, SIDE // 2)
    strip = Image.new("RGB", (width, -(-len(views.depth) // across) * cell + MARGIN), "white")
    for index, image in enumerate(view_images(views, cell - 10)):
        row, column = divmod(index, across)
        strip.paste(image, ((width - across * cell) // 2 + column * cell + 5, row * cell + 5), image)
    return np.asarray(strip)


def _captioned(images: list[np.ndarray]) -> np.ndarray:
    row = Image.fromarray(np.hstack(images))
    for column, name in enumerate(SIDES):
        ImageDraw.Draw(row).text((column * SIDE + MARGIN, 2), name, FAINT, font_size=15)
    return np.asarray(row)


def _heading(title: str, legend: Sequence[tuple[tuple[int, int, int], str]], width: int) -> np.ndarray:
    """A rule above a title, and a swatch for each entry of the legend. It is drawn double, to be smooth."""
    image = Image.new("RGB", (2 * width, 2 * HEADING), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(32)
    draw.rectangle((2 * MARGIN, 0, 2 * (width - MARGIN), 1), RULE)
    draw.text((2 * MARGIN, HEADING), title, INK, anchor="lm", font_size=42)
    right = 2.0 * (width - MARGIN)
    for colour, text in reversed(legend):
        draw.text((right, HEADING), text, INK, font, "rm")
        right -= draw.textlength(text, font) + 14
        draw.ellipse((right - 28, HEADING - 14, right, HEADING + 14), colour)
        right -= 72
    return np.asarray(image.reduce(2))


def _small_png(pixels: np.ndarray) -> bytes:
    """In 256 colours, of which the last are the lightest greys, or shadows would break into bands."""
    reduced = Image.fromarray(pixels).quantize(SHADOW)
    red, green, blue = pixels.transpose(2, 0, 1)
    paper = (red >= SHADOW) & (red == green) & (red == blue)
    image = Image.fromarray(np.where(paper, red, np.asarray(reduced)))
    colours = np.resize(reduced.getpalette() or [], 3 * SHADOW)
    image.putpalette([*colours, *np.arange(SHADOW, 256).repeat(3)])
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def picture(stages: Stages) -> bytes:
    """A PNG file of the scan, the dreamed views and the result, from the front, the side and the back."""
    (scan, result), width = _around(stages), len(SIDES) * SIDE
    seen = np.count_nonzero(stages.result.observed)
    bands = [_heading("Scan", [(OBSERVED, f"{len(stages.framed.source.points):,} points")], width)]
    bands += [_captioned(scan)]
    if (views := stages.views) is not None and len(views.depth):
        bands += [_heading("Dreamed views", [(DREAMED, f"{len(views.depth)} depth images")], width)]
        bands += [_strip(views, width)]
    legend = [(OBSERVED, f"{seen:,} observed"), (NEW, f"{len(stages.result.points) - seen:,} new")]
    bands += [_heading("Result", legend, width), _captioned(result)]
    return _small_png(np.vstack(bands)[1:])
