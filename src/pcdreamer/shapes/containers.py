"""Packaging, boxes, bins and planters."""

from math import cos, pi, sin

import numpy as np

from .dice import Dice
from .kit import (
    NOTHING,
    QUARTER,
    ROUND,
    Part,
    blob,
    box,
    circle,
    cylinder,
    join,
    lathe,
    plate,
    rectangle,
    sheet,
    sleeve,
    smooth,
    stack,
    torus,
    tube,
    vessel,
)
from .storage import bar_handle
from .supports import wheel


def bottle(d: Dice) -> Part:
    """A round or oblong bottle with a cap, a pump or a trigger."""
    oblong = d.chance(0.4)
    radius, height = 0.04, d(0.11, 0.22) if oblong else d(0.13, 0.3)
    flat, neck = d(0.45, 0.75) if oblong else 1, d(0.011, 0.02)
    shoulder = height * (d(0.7, 0.9) if oblong else d(0.5, 0.85))
    throat = shoulder + (height - shoulder) * d(0.4, 0.95)
    waist, chest = radius * d.pick(1, 1, d(0.75, 1.12)), radius * d.pick(1, d(0.85, 1.05))
    widths = (
        (radius * 0.8, 0),
        (radius, 0),
        (radius, shoulder * 0.2),
        (waist, shoulder * 0.55),
        (chest, shoulder * 0.85),
        (chest, shoulder),
    )
    levels = [(r, r * flat, y, 0) for r, y in widths] + [
        (neck * 1.1, neck, throat, 0),
        (neck, neck, height, 0),
    ]
    body = stack(smooth(levels, 1), circle(24, d.pick(2, 3, 5) if oblong else 2))
    cap = d(0.01, 0.03)
    top = cylinder(neck * d(1.05, 1.3), cap)
    style = d.pick("cap", "cap", "cap", "cap", "nozzle", "pump", "trigger")
    if style == "nozzle":
        top += lathe(((neck * 0.6, cap), (0.003, cap + d(0.01, 0.03))), circle(8))
    elif style == "pump":
        top += cylinder(0.004, cap + 0.025, 6) + box(0.016, 0.01, 0.048, 0.004).at(0, cap + 0.022, 0.013)
    elif style == "trigger":
        head = box(0.024, 0.028, 0.08, 0.008).at(0, cap, 0.012) + tube(
            ((0, cap, 0.028), (0, cap - 0.04, 0.045)), 0.004, sides=4
        )
        top += head.yawed(QUARTER * oblong)
    return body + top.at(y=height - 0.003)


def can(d: Dice) -> Part:
    """A tin, a drinks can, a ribbed drum or a jar or tub with a lid."""
    radius, height = 0.04, d.pick(d(0.025, 0.07), d(0.08, 0.14), d(0.08, 0.14), d(0.12, 0.24))
    outline = ROUND if d.chance(0.82) else rectangle(2, d(1.1, 2), d(0.25, 0.5))
    if d.chance(0.45):
        lid, cap = radius * d(0.65, 1.05), min(d(0.008, 0.02), height * 0.3)
        neck, base = min(lid * 0.95, radius), radius * d.pick(1, 1, d(0.75, 0.95))
        body = (
            (base * 0.88, 0),
            (base, 0.004),
            (radius, height * d(0.75, 0.88)),
            (neck, height * 0.96),
            (neck, height),
        )
        return lathe((*body, (lid, height), (lid, height + cap), (lid * 0.95, height + cap + 0.001)), outline)
    rim, slope = d.pick((radius * 1.03, 0.002), (radius * 1.03, 0.002), (radius * 0.83, height * 0.1))
    sunk = d(0.001, 0.004)
    end = ((rim - 0.003, sunk), (rim - 0.002, 0), (rim, 0), (radius, slope))
    body_with_ends = lathe((*end, *((r, height - y) for r, y in reversed(end))), outline)
    ribs = (
        torus(radius, 0.0012, outline, 4).at(y=height / 3).row(2, y=height / 3) if d.chance(0.2) else NOTHING
    )
    return body_with_ends + ribs


def carton(d: Dice) -> Part:
    """A closed box, a gabled carton, a pouch, a book or a case with a handle."""
    width, height, depth = d(0.12, 0.35), d(0.06, 0.35), d.pick(d(0.03, 0.1), d(0.08, 0.3))
    style = d.pick("box", "box", "box", "lidded", "gable", "pouch", "book", "case")
    if style == "gable":
        side, tall = d(0.06, 0.09), d(0.1, 0.22)
        roof = plate(
            ((-side / 2, 0), (side / 2, 0), (side / 2, tall), (0, tall + side * 0.4), (-side / 2, tall)), side
        )
        return roof + box(side, side * 0.6, 0.003).at(y=tall)
    if style == "pouch":
        tall, thick = width * d(1, 1.6), width * d(0.12, 0.3)
        levels = (
            (0.48, d.pick(0.004, thick), 0, 0),
            (0.46, thick, 0.2, 0),
            (0.47, thick * 0.8, 0.7, 0),
            (0.5, 0.002, 0.93, 0),
            (0.5, 0.002, 1, 0),
        )
        return stack(smooth(levels, 1), circle(20, d.pick(2, 4))).scaled(width, tall)
    if style == "book":
        long, thick = width * d(1.2, 1.55), width * d(0.08, 0.3)
        covers = box(width, 0.003, long).row(2, y=thick) + box(0.004, thick, long).at(x=-width / 2)
        book = covers + box(width - 0.008, thick, long - 0.008).at(x=-0.003)
        return book.forwards() if d.chance(0.4) else book
    if style == "case":
        handle = bar_handle(width * 0.35, 0.025, 0.005).pitched(-QUARTER).at(y=height)
        return box(width, height, depth, d(0.006, 0.03)) + handle
    body = box(width, height, depth, d.maybe(0.5, 0.001, 0.006))
    return (
        body + box(width + 0.006, height * 0.22, depth + 0.006).at(y=height * 0.8)
        if style == "lidded"
        else body
    )


def crate(d: Dice) -> Part:
    """An open cardboard box, a slatted crate or a plastic tub."""
    width, height, depth = d(0.3, 0.6), d(0.1, 0.4), d(0.25, 0.45)
    style = d.pick("cardboard", "slatted", "tub")
    if style == "slatted":
        count, board = d.count(2, 4), d(0.008, 0.016)
        step = height / (count - 0.3)
        ring = (
            box(width, step * 0.7, board).at(z=depth / 2).both_ends()
            + box(board, step * 0.7, depth).at(x=width / 2).mirrored()
        )
        posts = box(0.03, height, 0.03).at(width / 2 - 0.015, 0, depth / 2 - 0.015).corners()
        return ring.row(count, y=step) + posts + box(width, board, depth)
    if style == "tub":
        outline = rectangle(width, depth, d(0.015, 0.08)) / 0.2
        lip = sleeve(((0.212, height - d(0.005, 0.03)), (0.212, height)), 0.013, outline)
        return vessel(((d(0.16, 0.195), 0), (0.2, height)), 0.004, outline) + lip
    body = vessel(((0.2, 0), (0.2, height)), d(0.003, 0.01), rectangle(width, depth) / 0.2)
    if d.chance(0.65):
        for side in range(4):
            long, out = (width, depth) if side % 2 == 0 else (depth, width)
            flap = box(long, min(width, depth) / 2, 0.004).pitched(d(0, 2.6))
            body += flap.at(0, height, out / 2).yawed(side * QUARTER)
    return body


def waste_bin(d: Dice) -> Part:
    """A round or square bin: open, with a flat or domed lid, or hooded."""
    radius, height, taper = 0.16, d(0.3, 0.66), d.pick(1, d(0.7, 0.95), d(0.7, 0.95))
    outline = d.pick(ROUND, rectangle(2, d(1.2, 2), d(0.08, 0.6)))
    profile, lip = ((radius * taper, 0), (radius, height)), radius + d(0.003, 0.015)
    style = d.pick("open", "open", "open", "flat", "domed", "hooded")
    if style in ("open", "hooded"):
        body = vessel(profile, d(0.003, 0.008), outline)
        body += sleeve(
            ((lip, height - d(0.008, 0.06)), (lip, height)),
            lip - radius + d.pick(0.003, 0.003, 0.04),
            outline,
        )
        if style == "hooded":
            gap = d(0.07, 0.14)
            body += box(0.012, gap + 0.02, radius).at(radius * 0.93, height - 0.02).mirrored()
            body += lathe(((lip, 0), (lip, 0.015), (lip * 0.5, d(0.02, 0.07))), outline).at(y=height + gap)
        return body
    dome = d(0.005, 0.025) if style == "flat" else d(0.06, 0.16)
    lid = (
        (lip, -0.02),
        (lip, 0.015),
        (lip * 0.9, 0.015 + dome * 0.5),
        (lip * 0.65, 0.015 + dome * 0.85),
        (lip * 0.3, 0.015 + dome),
    )
    body = lathe(profile, outline) + lathe(lid, outline).at(y=height)
    if d.chance(0.4):
        return body + box(0.08, 0.012, 0.08).at(0, 0.015, radius * taper * outline[:, 1].max())
    grips = bar_handle(0.09, 0.04, 0.005).at(0, height * 0.8, radius * 0.93).yawed(QUARTER).mirrored()
    return body + grips if d.chance(0.5) else body


def wheelie_bin(d: Dice) -> Part:
    """A lidded bin with two wheels and a handle at the back, or a wide one on four wheels."""
    width, depth, height, taper = d(0.44, 0.62), d(0.52, 0.75), d(0.8, 1), d(0.72, 0.88)
    wide, radius = d.chance(0.2), d(0.09, 0.14)
    width, lift = (width * 2, 2 * radius) if wide else (width, 0)
    outline = rectangle(width, depth, d(0.03, 0.1))
    body = lathe(((taper, lift), (1, height - 0.07), (1.06, height - 0.07), (1.06, height)), outline)
    body += lathe(((1.09, 0), (1.09, 0.025), (d(0.7, 0.95), d(0.04, 0.1))), outline).at(y=height)
    body += bar_handle(width * 0.7, d(0.07, 0.11), 0.014).scaled(z=-1).at(0, height, -depth / 2)
    if wide:
        return body + wheel(d, radius, 0.05).at(width * taper * 0.42, radius, depth * taper * 0.38).corners()
    axle = tube(((0, 0, 0), (width * taper / 2, 0, 0)), 0.012, sides=6) + wheel(d, radius, 0.05).at(
        x=width * taper / 2 + 0.035
    )
    return body + axle.mirrored().at(0, radius, -depth * taper / 2)


def bucket(d: Dice) -> Part:
    """A bucket or basket whose handle is raised or has fallen."""
    radius, height = 0.15, d(0.14, 0.36)
    body = vessel(((radius * d(0.65, 0.95), 0), (radius, height)), d(0.002, 0.006))
    body += torus(radius, d(0.003, 0.008)).at(y=height)
    arch = [((radius + 0.008) * cos(pi * i / 12), radius * 1.15 * sin(pi * i / 12), 0) for i in range(13)]
    return body + tube(arch, d(0.002, 0.006), sides=6).pitched(d.pick(0, d(1.4, 2.1))).at(y=height - 0.015)


def _leaf(d: Dice, length: float, width: float, droop: float) -> Part:
    """A leaf that rises from the origin and arches forwards."""
    stalk = d(0.05, 0.5)
    shares = np.array((0, *(stalk + (1 - stalk) * t for t in (0, 0.3, 0.65, 1))))[:, None]
    grid = np.empty((5, 2, 3))
    grid[..., 0] = np.outer((0.002, 0.003, width / 2, width * 0.42, 0.002), (-1, 1))
    grid[..., 1] = length * shares * (1 - 0.55 * droop * shares**2)
    grid[..., 2] = 0.8 * length * droop * shares**1.5
    return sheet(grid, (0, 0.0015, -0.0015))


def planter(d: Dice) -> Part:
    """A flowerpot: empty, or with leaves, a bush or a small tree."""
    radius, height = 0.1, d(0.12, 0.3)
    outline = d.pick(ROUND, ROUND, ROUND, rectangle(2, 2, 0.1), rectangle(d(2.5, 5), 2, 0.15))
    plant = d.pick("none", "leaves", "leaves", "leaves", "bush", "tree")
    profile = smooth(((radius * d(0.55, 0.95), 0), (radius * d(0.8, 1.2), height / 2), (radius, height)), 1)
    pot = vessel(profile, 0.007, outline, 0 if plant == "none" else height * 0.88)
    if d.chance(0.5):
        pot += sleeve(((radius * 1.07, height * 0.86), (radius * 1.08, height)), 0.012, outline)
    if plant == "none":
        return pot
    if plant == "leaves":
        length, width, droop = d(0.28, 0.7), d(0.025, 0.13), d(0.5, 1.1)
        leaves = (
            _leaf(d, length * d(0.6, 1.1), width, droop * d(0.3, 1)).yawed(2.4 * i)
            for i in range(d.count(7, 24))
        )
        return pot + join(leaves).at(y=height * 0.87)
    trunk, spread = d(0.25, 0.6) if plant == "tree" else 0.1, d(0.04, 0.12)
    clumps = (
        blob(d(0.1, 0.22), d(0.1, 0.22), d(0.1, 0.22), sides=8).at(
            d(-spread, spread), d(-0.03, 2 * spread), d(-spread, spread)
        )
        for _ in range(d.count(4, 12))
    )
    crown = join(clumps) + blob(0.2, 0.2, 0.2).at(y=spread / 2)
    return pot + cylinder(0.009, trunk + height * 0.2, 6).at(y=height * 0.8) + crown.at(y=height + trunk)
