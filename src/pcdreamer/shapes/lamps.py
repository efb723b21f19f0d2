"""Lamps."""

from .dice import Dice
from .kit import (
    NOTHING,
    ROUND,
    SQUARE,
    Part,
    blob,
    box,
    circle,
    cylinder,
    lathe,
    sleeve,
    smooth,
    tube,
    vessel,
)
from .supports import pedestal, turned


def _shade(d: Dice, radius: float) -> Part:
    """A drum, cone, bell, dome or globe, with its bulb, around a socket at the origin."""
    style, height, wall = d.pick("drum", "cone", "cone", "bell", "dome", "globe"), radius * d(0.9, 1.7), 0.003
    if style == "globe":
        return blob(1.6 * radius, radius * d(1.2, 2), 1.6 * radius, sides=20).at(y=radius * 0.5)
    if style == "dome":
        return _reflector(d, radius).scaled(y=0.7).at(y=radius * 0.6) + cylinder(0.008, radius * 0.6, 6)
    top = radius * (d(0.88, 1) if style == "drum" else d(0.4, 0.8))
    waist = top * 1.05 if style == "bell" else (top + radius) / 2
    profile = smooth(((radius, -0.2 * height), (waist, 0.3 * height), (top, 0.8 * height)), 1)
    spokes = (
        tube(((0, 0, 0), (0, 0.75 * height, top)), 0.002, sides=4).ringed(4) if d.chance(0.5) else NOTHING
    )
    bulb = blob(0.055, 0.09, 0.055, sides=8).at(y=0.04)
    return (
        sleeve(profile.tolist(), wall, d.pick(ROUND, ROUND, ROUND, ROUND, SQUARE, circle(6))) + bulb + spokes
    )


def _reflector(d: Dice, radius: float) -> Part:
    """A thin dome or cone that hangs from the origin and opens downwards."""
    height = radius * d(0.6, 1.6)
    profile = smooth(
        ((radius * d(0.1, 0.3), 0), (radius * d(0.3, 1), height * d(0.05, 0.4)), (radius, height))
    )
    bulb = blob(radius * 0.4, height * 0.6, radius * 0.4, sides=8).at(y=height * 0.35)
    return (vessel(profile, 0.003, circle(24)) + bulb).scaled(y=-1) + cylinder(
        radius * 0.2, radius * d(0.05, 0.5), 10
    )


def _foot(d: Dice, radius: float) -> Part:
    rise = radius * d(0.1, 0.3)
    return lathe(
        ((radius, 0), (radius, rise * 0.7), (radius * d(0.2, 0.95), rise)), d.pick(ROUND, ROUND, SQUARE)
    )


def table_lamp(d: Dice) -> Part:
    """A shade on a vase, a spindle, a block or a rod."""
    radius, height = d(0.1, 0.2), d(0.18, 0.42)
    style, girth = d.pick("vase", "vase", "spindle", "block", "rod"), radius * d(0.3, 0.6)
    body = cylinder(0.008, height, 8)
    if style == "vase":
        profile = [
            (girth * d(0.5, 1), 0),
            *((girth * d(0.5, 1.6), height * t) for t in (0.2, 0.5)),
            (0.015, height * 0.85),
        ]
        body += lathe(smooth(profile), circle(20))
    elif style == "block":
        body += box(2 * girth, height * 0.8, girth * d(1, 2))
    else:
        body += _foot(d, girth * 1.2) + (
            turned(d, girth * 0.4, height * 0.9, 12) if style == "spindle" else NOTHING
        )
    return body + _shade(d, radius).at(y=height)


def floor_lamp(d: Dice) -> Part:
    """A standard, tripod, uplighter or arc lamp."""
    radius, height, pole = d(0.13, 0.27), d(1.1, 1.6), d(0.009, 0.018)
    style = d.pick("pole", "pole", "tripod", "uplighter", "arc")
    if style == "arc":
        reach = d(0.3, 1.1)
        path = smooth(((0, 0, 0), (0, height, 0), (0, height * 1.25, reach * 0.6), (0, height * 1.08, reach)))
        return (
            _foot(d, d(0.13, 0.2))
            + tube(path, pole)
            + _reflector(d, radius * 0.8).at(0, height * 1.08, reach)
        )
    if style == "tripod":
        stand = tube(((0, 0, d(0.22, 0.4)), (0, height, 0.01)), pole).ringed(3)
    else:
        stand = pedestal(d, d(0.12, 0.2), height, pole)
    return stand + (_reflector(d, radius).scaled(y=-1) if style == "uplighter" else _shade(d, radius)).at(
        y=height
    )


def desk_lamp(d: Dice) -> Part:
    """A head on a jointed arm or a gooseneck."""
    elbow, head = (0, d(0.2, 0.38), -d(0, 0.14)), (0, d(0.32, 0.55), d(0.08, 0.3))
    if d.chance(0.5):
        arm = tube(smooth(((0, 0, -0.03), elbow, (0, head[1] + 0.08, head[2] * 0.3), head)), 0.007)
    else:
        arm = tube(((0, 0, -0.02), elbow), 0.006) + tube((elbow, head), 0.006)
        arm = arm.row(d.count(1, 2), x=0.025) + cylinder(0.015, 0.04, 8).at(y=-0.02).sideways().at(*elbow)
    light = _reflector(d, d(0.05, 0.1)) if d.chance(0.8) else box(d(0.04, 0.25), 0.02, d(0.08, 0.2), 0.01)
    return _foot(d, d(0.07, 0.11)) + arm + light.pitched(-d(0, 0.8)).at(*head)


def pendant_lamp(d: Dice) -> Part:
    """One or several lights, or a chandelier, hanging from a ceiling rose."""
    drop = d(0.25, 0.9)
    cord = cylinder(d(0.003, 0.009), drop, 6)
    rose = cylinder(d(0.04, 0.07), 0.025).at(y=drop)
    if d.chance(0.25):
        reach = d(0.2, 0.4)
        arm = tube(
            smooth(((0, 0.05, 0), (0, -d(0, 0.15), reach * 0.6), (0, 0, reach), (0, 0.08, reach)), 1),
            0.007,
            sides=4,
        )
        cup = sleeve(((d(0.02, 0.07), 0.08), (d(0.03, 0.07), d(0.15, 0.22))), 0.003, circle(10)).at(z=reach)
        arm += cup + cylinder(0.02, 0.08, 6).at(0, 0.07, reach)
        return cord + rose + turned(d, 0.035, 0.25) + arm.ringed(d.count(3, 8))
    light = cord + d.pick(_reflector, _reflector, _shade)(d, d(0.09, 0.28))
    return light.row(3, x=0.55) + box(1.25, 0.03, 0.08).at(y=drop) if d.chance(0.12) else light + rose
