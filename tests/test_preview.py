import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from pcdreamer.pipeline import Completer
from pcdreamer.preview import HEADING, SIDE, picture, shaded, sheet, shown
from pcdreamer.shading import MOST
from pcdreamer.views import Views


@pytest.fixture(scope="module")
def stages(chair):
    return Completer().stages(chair.points)


def pixels(stages):
    return np.asarray(Image.open(io.BytesIO(picture(stages))).convert("RGB"), int)


@pytest.fixture(scope="module")
def drawn(stages):
    return pixels(stages)


def shares(image):
    """Of blue, orange and violet pixels."""
    red, green, blue = image.reshape(-1, 3).T
    cool = blue > red + 25
    return (cool & (green > red)).mean(), (red > blue + 40).mean(), (cool & (red > green + 8)).mean()


def bands(image):
    """The scan's three images, the dreamed views, and the result's three images."""
    scan, views = image[HEADING : HEADING + SIDE - 1], image[2 * HEADING + SIDE : -SIDE - HEADING]
    return np.hsplit(scan, 3), views, np.hsplit(image[-SIDE:], 3)


def test_the_picture_tells_observed_from_new(drawn):
    scans, views, (front, _, back) = bands(drawn)
    assert all(shares(scan)[0] > 0.03 and shares(scan)[1] == 0 for scan in scans)
    assert shares(views)[2] > 0.1
    assert shares(front)[0] > shares(front)[1] and shares(back)[1] > shares(back)[0]
    assert min(shares(drawn[-SIDE - HEADING : -SIDE])[:2]) > 0  # the legend


def test_no_image_cuts_the_object_off(drawn):
    scans, _, results = bands(drawn)
    for image in (*scans, *results):
        assert shares(np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])) == (0, 0, 0)


def test_without_views_their_band_is_left_out(chair):
    image = pixels(Completer(prior="none").stages(chair.points))
    assert len(image) < 2 * (SIDE + HEADING) + 1 and shares(image[-SIDE:])[1] > 0.02


def test_any_number_of_large_views_fits(stages, drawn):
    views, rows = stages.views, np.arange(21) % len(stages.views.depth)
    depth, trust = (images[rows].repeat(4, 1).repeat(4, 2) for images in (views.depth, views.trust))
    image = pixels(replace(stages, views=Views(depth, trust, views.axes[rows], views.pixel[rows] / 4)))
    assert len(image) > len(drawn) and shares(bands(image)[1])[2] > 0.1


def test_survey_coordinates_and_far_strays_change_nothing(stages, drawn):
    framed, offset = stages.framed, np.array([5e5, 6e6, 300])
    strays = np.random.default_rng(0).normal(0, 1e6, (200, 3))
    result = stages.result.with_observed(np.concatenate([framed.source.points, strays]), None)
    assumed = replace(framed.assumed, camera=framed.assumed.camera + offset)
    moved = replace(
        stages,
        framed=replace(framed, centre=framed.centre + offset, assumed=assumed),
        result=replace(result, points=result.points + offset),
    )
    covered, expected = (image[-SIDE:].min(2) < 180 for image in (pixels(moved), drawn))
    assert (covered & expected).sum() / (covered | expected).sum() > 0.9


def test_a_huge_result_is_sampled_without_losing_its_few_new_points(stages):
    result = stages.result.with_observed(np.tile(stages.framed.source.points, (100, 1)), None)
    points, observed, _ = shown(replace(stages, result=result))
    assert len(points) <= 2 * MOST and (~observed).sum() == (~result.observed).sum()


def test_a_result_without_points_leaves_its_images_blank(stages):
    nothing = stages.result.missing()
    nothing = replace(nothing, points=nothing.points[:0], observed=nothing.observed[:0])
    assert shares(pixels(replace(stages, result=nothing))[-SIDE + 24 :]) == (0, 0, 0)  # below the captions


def test_a_ball_is_solid_and_lit_from_the_upper_left():
    turn, height = np.arange(3000) * 2.399963, np.linspace(-1, 1, 3000)
    ball = 0.5 * np.column_stack([np.cos(turn), height, np.sin(turn)])
    ball[:, ::2] *= np.sqrt(1 - height**2)[:, None]
    (image,) = shaded(ball, np.zeros(3000, bool), np.array([[0, 0, 1]]), 110)
    away = np.hypot(*(np.mgrid[:110, :110] - 54.5))
    assert (image[away < 48, 2] < 100).all() and (image[away > 54] == 255).all()
    assert image[35, 35].sum() > 1.3 * image[80, 80].sum()


def test_a_sheet_fills_a_short_last_row_with_white():
    tiles = [np.full((40, 40, 3), grey, np.uint8) for grey in (10, 20, 30, 40, 50)]
    image = np.asarray(Image.open(io.BytesIO(sheet(tiles, [""] * 5, 3))))
    assert image[20::40, 20::40, 0].tolist() == [[10, 20, 30], [40, 50, 255]]
