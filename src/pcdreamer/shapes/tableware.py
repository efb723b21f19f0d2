"""Bowls, cups and cookware. Handles point backwards and spouts forwards."""

import numpy as np

from .dice import Dice
from .kit import (
    NOTHING,
    ROUND,
    SQUARE,
    Part,
    circle,
    fillet,
    lathe,
    rectangle,
    sleeve,
    smooth,
    torus,
    tube,
    vessel,
)


def _ear(d: Dice, profile: np.ndarray, low: float, high: float, reach: float, radius: float) -> Part:
    """A handle that leaves a wall of the given profile at height `high` and returns to it at `low`."""
    start, end = np.interp((high, low), profile[:, 1], profile[:, 0]) + radius * 0.2
    out, span = max(start, end) + reach, high - low
    path = (
        (0, high, -start),
        (0, high + span * d(0, 0.25), -out),
        (0, low + span * d(0, 0.4), reach * d(0, 0.4) - out),
        (0, low, -end),
    )
    return tube(smooth(path) if d.chance(0.8) else fillet(path, reach / 2), radius, wide=d(1, 2))


def _knobbed_lid(d: Dice, radius: float) -> Part:
    dome, knob = radius * d(0.08, 0.35), radius * d(0.12, 0.22)
    cover = ((radius, 0), (radius, 0.03 * radius), (radius * 0.7, dome * 0.7), (knob / 2, dome))
    return lathe(
        (*cover, (knob / 2, dome + knob / 2), (knob, dome + knob), (knob * 0.6, dome + knob * 1.4)),
        circle(24),
    )


def _belly(d: Dice, base: float, radius: float, height: float) -> np.ndarray:
    """The profile of a wall that curves or slopes up from a flat base."""
    bulge = d.pick(d(0.3, 1.1), d(0.75, 1))
    return smooth(((base, 0), (base + (radius - base) * bulge, height * d(0.05, 0.3)), (radius, height)))


def bowl(d: Dice) -> Part:
    """A bowl or a deep dish, often on a foot ring."""
    radius, wall = 0.08, d(0.0015, 0.005)
    height, base = radius * d(0.45, 1.15), radius * d(0.3, 0.65)
    profile = _belly(d, base, radius, height).tolist()
    if d.chance(0.25):
        profile.append((radius * d(1.04, 1.2), height * d(1.01, 1.06)))
    outline = ROUND if d.chance(0.85) else circle(32, d.pick(2, 3, 5)) * (d(1, 1.5), 1)
    foot = sleeve(((base, -d(0.002, 0.009)), (base, 0.001)), 0.004, outline) if d.chance(0.6) else NOTHING
    return vessel(profile, wall, outline) + foot


def _saucer(d: Dice, radius: float, outline: np.ndarray = ROUND) -> Part:
    height, base = radius * d(0.1, 0.25), radius * d(0.5, 0.8)
    profile = ((base, 0), (base + (radius - base) * d(0.25, 0.7), height * d(0.4, 0.8)), (radius, height))
    return vessel(profile, radius * d(0.025, 0.045), outline)


def dish(d: Dice) -> Part:
    """A plate, platter or tray."""
    return _saucer(d, 0.12, d.pick(ROUND, ROUND, ROUND, ROUND * (1.4, 1), rectangle(d(2, 3), 2, d(0.1, 0.5))))


def mug(d: Dice) -> Part:
    """A mug, or a cup that may stand on a saucer."""
    radius, cup = 0.04, d.chance(0.3)
    height = radius * (d(1.1, 1.8) if cup else d(1.8, 3))
    if cup:
        profile = _belly(d, radius * d(0.45, 0.65), radius, height)
    else:
        base = radius * d.pick(1, 1, d(0.7, 1.08))
        middle = (base + radius) / 2 * d.pick(1, 1, d(0.9, 1.2))
        profile = smooth(
            ((base * 0.88, 0), (base, 0.001), (base, height * 0.12), (middle, height / 2), (radius, height)),
            1,
        )
    handle = _ear(
        d, profile, height * d(0.18, 0.35), height * d(0.75, 0.87), radius * d(0.6, 1), d(0.0028, 0.005)
    )
    saucer = _saucer(d, radius * d(1.5, 1.9)).at(y=-0.002) if cup and d.chance(0.4) else NOTHING
    return vessel(profile, d(0.002, 0.0045), floor=d(0.003, 0.008)) + handle + saucer


def glass(d: Dice) -> Part:
    """A tumbler, a paper cup or a glass on a stem."""
    radius, height = 0.036, d(0.07, 0.14)
    if d.chance(0.6):
        profile = ((radius * d(0.62, 1), 0), (radius * d(0.88, 1), height * 0.6), (radius, height))
        rim = torus(radius, 0.0016).at(y=height) if d.chance(0.3) else NOTHING
        return vessel(profile, d(0.001, 0.003), floor=d(0.003, 0.015)) + rim
    stem, foot, height = d(0.03, 0.1), radius * d(0.75, 1), height * 0.8
    cup = smooth(((0.005, 0), (radius * d(0.6, 1.4), height * d(0.1, 0.35)), (radius * d(0.7, 1.2), height)))
    base = lathe(
        ((foot, 0), (foot, 0.002), (0.006, 0.007), (0.0035, stem / 2), (0.005, stem + 0.002)), circle(20)
    )
    return base + vessel(cup, 0.0015, circle(24)).at(y=stem)


def pan(d: Dice) -> Part:
    """A frying pan, saucepan or stock pot."""
    radius, height = 0.12, d.pick(d(0.03, 0.06), d(0.08, 0.2))
    base = radius * (d(0.7, 0.9) if height < 0.07 else d(0.9, 1))
    body = vessel(
        ((base * 0.92, 0), (base, 0.008), (radius, height - 0.003), (radius + 0.004, height)), d(0.002, 0.005)
    )
    y = height * 0.85
    if height < 0.07 or (height < 0.14 and d.chance(0.5)):
        length, rise = d(0.15, 0.24), d(0.005, 0.05)
        path = ((0, y, -radius), (0, y + rise * 0.6, -radius - length * 0.3), (0, y + rise, -radius - length))
        body += tube(path, 0.005, d(0.006, 0.009), wide=d(1.3, 2.5))
    else:
        x, out = d(0.03, 0.045), radius + d(0.025, 0.04)
        path_around = (
            (-x, y, radius * 0.93),
            (-x, y + 0.005, out),
            (x, y + 0.005, out),
            (x, y, radius * 0.93),
        )
        body += tube(fillet(path_around, 0.02), 0.005, sides=6).both_ends()
    return body + _knobbed_lid(d, radius + 0.003).at(y=height) if height > 0.07 and d.chance(0.5) else body


def jug(d: Dice) -> Part:
    """An open jug, or a kettle, teapot or watering can with a spout."""
    radius, spouted = 0.07, d.chance(0.55)
    height, mouth = radius * (d(1.3, 2.8) if spouted else d(2.2, 3.6)), radius * d(0.45, 0.85)
    controls = (
        (radius * d(0.6, 1), 0),
        (radius * d(1, 1.25), height * 0.25),
        (radius * d(0.65, 1.1), height * 0.7),
    )
    profile = smooth((*controls, (mouth, height)))
    if spouted and d.chance(0.35):
        z, top = mouth * 1.1, height + radius * d(0.8, 1.3)
        handle = tube(
            smooth(((0, height * 0.85, -z), (0, top, -z * 1.2), (0, top, z * 1.2), (0, height * 0.85, z))),
            0.005,
            wide=1.8,
        )
    else:
        handle = _ear(
            d, profile, height * d(0.2, 0.4), height * d(0.78, 0.9), radius * d(0.6, 0.9), d(0.005, 0.008)
        )
    if spouted:
        root, tip = height * d(0.25, 0.6), radius * d(1.4, 2)
        path = (
            (0, root, radius * 0.6),
            (0, root, tip * 0.8),
            (0, height * 0.85, tip * 0.85),
            (0, height * 0.95, tip),
        )
        spout = tube(smooth(path, 1), d(0.012, 0.02), 0.006)
        return lathe(profile) + _knobbed_lid(d, mouth).at(y=height) + handle + spout
    body = vessel(profile, d(0.002, 0.004), circle(24))
    _, y, z = body.vertices.T
    z += d(0.01, 0.03) * (y / height).clip(0) ** 6 * (z / mouth).clip(0, 1) ** 8  # The pouring lip.
    return body + handle


def vase(d: Dice) -> Part:
    """A hollow vase or urn."""
    radius, height, steps = 0.08, d(0.14, 0.45), d.count(2, 3)
    swell = [(radius * d(0.5, 1.5), height * 0.75 * (i + d(0.3, 0.9)) / steps) for i in range(steps)]
    neck = radius * d(0.2, 0.75)
    profile = smooth(
        [(radius * d(0.4, 0.85), 0), *swell, (neck, height * 0.85), (neck * d(0.95, 1.7), height)]
    )
    if d.chance(0.15):
        return vessel(profile, 0.004, d.pick(SQUARE, circle(6), circle(24) * (1, 0.55)))
    handles = (
        _ear(d, profile, height * 0.55, height * 0.85, 0.035, 0.006).both_ends()
        if d.chance(0.15)
        else NOTHING
    )
    return vessel(profile, d(0.002, 0.006), circle(24)) + handles
