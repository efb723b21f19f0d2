"""Animals, figures and assemblies that resemble nothing in particular."""

from math import cos, sin

from .dice import Dice
from .kit import (
    NOTHING,
    QUARTER,
    Part,
    Points,
    blob,
    box,
    circle,
    cylinder,
    lathe,
    slab,
    smooth,
    torus,
    tube,
    vessel,
)


def _limb(path: Points, radius: float, end: float) -> Part:
    """A tapering curve with rounded ends."""
    ball = blob(2, 2, 2, sides=8)
    joints = ball.scaled(radius, radius, radius).at(*path[0]) + ball.scaled(end, end, end).at(*path[-1])
    return tube(smooth(path, 1), radius, end) + joints


def animal(d: Dice) -> Part:
    """A four-legged animal, standing or in mid stride."""
    girth, leg, skull = d(0.15, 0.3), d(0.25, 0.8), d(0.1, 0.2)
    y, thigh, wide = leg + girth * 0.6, girth * d(0.35, 0.55), d(1.5, 2)
    body = blob(girth * wide, girth * 2, 1.15, 2.5, 2.5, 16).at(y=y)
    body += blob(girth * wide * 0.95, girth * 2, 0.45).at(0, y + 0.02, 0.3).both_ends()
    ankle, stride = thigh * d(0.3, 0.7), d.maybe(0.35, 0.05, 0.18)
    for z, knee in ((0.35, 0.02), (-0.37, -d(0.03, 0.14))):
        for side in (-1, 1):
            x, toe = side * girth * wide * 0.28, z + side * stride * (1 if z > 0 else -1)
            body += _limb(
                ((x, y - girth * 0.2, z), (x, leg * 0.5, (z + toe) / 2 + knee), (x, ankle, toe)), thigh, ankle
            )
    neck, rise, snout = d(0.2, 0.6), d(0.1, 1.2), skull * d(0.6, 1.8)
    poll = (0, y + 0.05 + neck * sin(rise), 0.4 + neck * cos(rise))
    head = blob(skull * 1.7, skull * 1.8, skull * 2.1) + _limb(
        ((0, 0, 0), (0, -0.02, snout / 2), (0, -0.04, snout)), skull * 0.7, skull * d(0.3, 0.55)
    )
    ear = skull * d(0.6, 1.6)
    head += (
        blob(skull * 0.6, ear, skull * 0.25, sides=8)
        .at(y=skull * 0.7 + ear / 3)
        .rolled(-d(0.3, 1.4))
        .mirrored()
    )
    body += tube(((0, y, 0.35), poll), girth * 0.75, skull * 0.7, 10) + head.pitched(d(0, 0.6)).yawed(
        d.maybe(0.3, -0.7, 0.7)
    ).at(*poll)
    tail = d(0.1, 0.5)
    return body + _limb(
        (
            (0, y + girth * 0.4, -0.48),
            (0, y + girth * 0.5, -0.55 - tail / 2),
            (0, y + d(-0.6, 0.9) * tail, -0.55 - tail),
        ),
        d(0.02, 0.05),
        0.015,
    )


def figure(d: Dice) -> Part:
    """A person or a plump toy, standing or sitting, perhaps on a plinth."""
    toy, sitting = d.chance(0.4), d.chance(0.25)
    chest, skull, leg, limb = (
        (d(0.24, 0.36), d(0.22, 0.36), d(0.3, 0.5), d(0.1, 0.14))
        if toy
        else (d(0.17, 0.22), d(0.1, 0.125), d(0.78, 0.9), d(0.075, 0.095))
    )
    body = blob(2 * chest, 0.72, chest * (1.7 if toy else 1.25), 2.5, 3, 16).at(y=0.27) + cylinder(
        0.05, 0.2, 8
    ).at(y=0.52)
    head = blob(skull * (2 if toy else 1.6), skull * 2, skull * 1.9, sides=16)
    if toy:
        head += blob(skull * 0.7, skull * 0.7, skull * 0.3, sides=8).at(skull * 0.7, skull * 0.8).mirrored()
        head += blob(skull * 0.8, skull * 0.6, skull, sides=8).at(0, -skull * 0.2, skull * 0.7)
    body += head.at(0, 0.62 + skull * (0.7 if toy else 1.1), 0.02)

    def side() -> Part:
        out, ahead = d(0.03, 0.25), d(-0.05, 0.35)
        hand = (chest + out * d(0.3, 1.6), d.pick(-0.03, d(0, 0.4), d(0, 0.8)), ahead)
        arm = _limb(((chest * 0.9, 0.5, 0), (chest + out, 0.24, ahead * 0.1), hand), limb * 0.68, limb * 0.45)
        x = chest * d(0.5, 0.95)
        knee = (x, 0, leg * 0.6) if sitting else (x * 0.9, -leg / 2, d(0, 0.08))
        foot = (
            (x, 0 if toy else -leg / 2, leg * (1 if toy else 0.55)) if sitting else (x, -leg, d(-0.12, 0.12))
        )
        shoe = blob(limb * 1.2, limb, 0.25, 3, 3, 8).at(*foot).at(0, -0.02, 0.05)
        return arm + _limb(((chest * 0.45, 0, 0), knee, foot), limb, limb * 0.6) + shoe

    right = side()
    body += right + (right if d.chance(0.5) else side()).scaled(x=-1)
    return (
        body + cylinder(0.36, 0.1, d.pick(4, 24)).at(y=-leg - 0.14) if not sitting and d.chance(0.3) else body
    )


def _primitive(d: Dice, size: float) -> Part:
    """Any simple solid around the origin, along any axis."""
    width, height, depth = (size * d.pick(d(0.4, 1), d(0.4, 1), d(0.05, 0.4)) for _ in range(3))
    style = d.pick("box", "box", "slab", "cylinder", "lathe", "cup", "blob", "ring", "tube")
    if style == "box":
        part = box(width, height, depth, size * d.maybe(0.5, 0.02, 0.2)).at(y=-height / 2)
    elif style == "slab":
        part = slab(width, height, depth, size * d(0.05, 0.5)).at(y=-height / 2)
    elif style == "cylinder":
        part = cylinder(width / 2, height, d.pick(6, 20, 20)).at(y=-height / 2)
    elif style in ("lathe", "cup"):
        profile = smooth([(size * d(0.12, 0.5), size * share) for share in (-0.4, -0.15, 0.15, 0.4)], 1)
        part = lathe(profile, circle(16)) if style == "lathe" else vessel(profile, size * 0.03, circle(16))
    elif style == "blob":
        part = blob(width, height, depth, d.pick(2, 3), d.pick(2, 3), 16)
    elif style == "ring":
        part = torus(size * 0.4, size * d(0.03, 0.15), circle(20), 8)
    else:
        path = [(0, 0, 0), *((d(-size, size), d(-size, size), d(-size, size)) for _ in range(3))]
        part = tube(smooth(path), size * d(0.03, 0.12)).scaled(0.7, 0.7, 0.7)
    return d.pick(part, part, part.forwards(), part.sideways())


def assembly(d: Dice) -> Part:
    """Primitives that grow out of one another, mirrored or not."""
    core, extras, symmetric = _primitive(d, 1), NOTHING, d.chance(0.65)
    for _ in range(d.count(1, 6)):
        host = d.pick(core, core + extras).vertices
        x, y, z = host[d.count(0, len(host) - 1)] * 0.9
        part = _primitive(d, d(0.25, 0.9)).pitched(d.maybe(0.25, -QUARTER, QUARTER))
        extras += part.at(x, y, z)
    return (core + extras).mirrored() if symmetric else core + extras
