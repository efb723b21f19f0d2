"""Appliances, electronics, bathroom fittings and signs."""

from .dice import Dice
from .kit import (
    NOTHING,
    QUARTER,
    Part,
    blob,
    box,
    circle,
    cylinder,
    fillet,
    lathe,
    prism,
    rectangle,
    slab,
    sleeve,
    smooth,
    stack,
    torus,
    tube,
)
from .storage import bar_handle
from .supports import pedestal


def monitor(d: Dice) -> Part:
    """A flat screen on a neck or on feet, or an old deep one."""
    width, thick, lift = 0.55, d(0.012, 0.05), d(0.04, 0.16)
    height = width * d(0.55, 0.8)
    screen = box(width, height, thick, d.maybe(0.6, 0.003, 0.012))
    deep = d.chance(0.12)
    bulge, hump = (d(0.3, 0.45), 0.98) if deep else (d(0.01, 0.05), d(0.5, 0.98))
    housing = lathe(((hump, 0), (hump * d(0.5, 0.85), bulge)), rectangle(width, height, 0.02))
    screen += housing.pitched(-QUARTER).at(0, height / 2, -thick / 2)
    if deep:
        return screen + slab(0.3, 0.2, 0.25, 0.1).at(0, -0.04, -bulge / 2)
    if d.chance(0.2):
        foot = tube(((0, -lift / 2, 0.09), (0, 0.01, 0)), 0.007, sides=4).both_ends()
        return screen + foot.at(x=width * d(0.3, 0.42)).mirrored()
    rear = -thick / 2 - bulge
    neck = tube(
        ((0, -lift, rear - d(0, 0.05)), (0, height * d(0.2, 0.5), rear)),
        d(0.007, 0.016),
        sides=4,
        wide=d(1.5, 5),
    )
    base = slab(d(0.2, 0.32), d(0.008, 0.02), d(0.16, 0.22), d.pick(0, 0.02, 0.2)).at(0, -lift, rear * 0.7)
    return screen.pitched(-d(0, 0.1)) + neck + base


def laptop(d: Dice) -> Part:
    """An open laptop."""
    width, depth, thick, corner = 0.33, d(0.21, 0.26), d(0.008, 0.025), d(0.003, 0.015)
    lid = slab(width, d(0.004, 0.009), depth, corner).at(z=depth / 2).pitched(-d(1.35, 2.3))
    keys = box(width * 0.85, 0.002, depth * 0.075).row(5, z=depth * 0.085).at(0, thick, -depth * 0.14)
    return slab(width, thick, depth, corner) + keys + lid.at(0, thick, -depth / 2)


def _knobs(count: int, radius: float, step: float) -> Part:
    return cylinder(radius, radius * 1.2, 8).forwards().row(count, x=step)


def white_goods(d: Dice) -> Part:
    """A fridge, washing machine, cooker or microwave oven."""
    kind, edge = d.pick("fridge", "washer", "cooker", "microwave"), d.maybe(0.7, 0.005, 0.025)
    width, height, depth = d(0.55, 0.7), d(0.8, 0.92), d(0.5, 0.68)
    top = NOTHING
    if kind == "fridge":
        width, height = d(0.5, 0.9), d.pick(height, d(1.3, 1.9), d(1.5, 1.95))
        split, grip = height * d(0.3, 0.72), bar_handle(d(0.2, 0.4), 0.09, 0.01).rolled(QUARTER)
        front = box(width, split - 0.05, 0.055, edge).at(0, 0.04, 0.025) + grip.at(width * 0.4, split * 0.7)
        front += box(width, height - split, 0.055, edge).at(0, split, 0.025) + grip.at(
            width * 0.4, (split + height) / 2
        )
    elif kind == "washer":
        door = d(0.17, 0.24)
        front = (
            lathe(((door, 0), (door * 0.95, 0.04), (door * 0.72, 0.04), (door * 0.6, 0.005)))
            .forwards()
            .at(y=height * 0.48)
        )
        front += box(width * 0.97, 0.12, 0.02).at(y=height - 0.13) + _knobs(d.count(1, 3), 0.028, 0.12).at(
            y=height - 0.07
        )
    elif kind == "cooker":
        front = box(width * 0.94, height * 0.6, 0.04).at(y=height * 0.2) + bar_handle(
            width * 0.8, 0.06, 0.01
        ).at(y=height * 0.73)
        front += _knobs(d.count(4, 6), 0.02, width / 7).at(y=height * 0.91)
        top = cylinder(0.09, 0.015).at(width * 0.24, 0, depth * 0.21).corners()
        top += box(width, d(0.02, 0.18), 0.05).at(z=0.025 - depth / 2)
    else:
        width, height, depth = d(0.44, 0.6), d(0.25, 0.35), d(0.3, 0.45)
        front = box(width * 0.72, height * 0.92, 0.025).at(-width * 0.12, height * 0.04)
        front += bar_handle(height * 0.7, 0.04, 0.007).rolled(QUARTER).at(width * 0.19, height / 2)
        front += _knobs(1, 0.02, 0).at(width * 0.37, height * 0.3).row(2, y=height * 0.3)
    pads = cylinder(0.018, 0.02, 6).at(width * 0.42, -0.015, depth * 0.4).corners()
    return box(width, height, depth, edge) + front.at(z=depth / 2) + top.at(y=height) + pads


def printer(d: Dice) -> Part:
    """A printer with an output slot and paper trays."""
    width, height, depth, edge = d(0.35, 0.5), d(0.14, 0.4), d(0.28, 0.45), d(0.005, 0.03)
    body = box(width, height * 0.5, depth, edge) + box(width, height * 0.3, depth * d(0.8, 1), edge).at(
        y=height * 0.7
    )
    body += box(width * 0.2, height * 0.9, depth * 0.9, edge).at(x=width * 0.395).mirrored()
    body += box(width * 0.9, height * 0.9, depth * 0.5).at(z=-depth * 0.22)
    if d.chance(0.6):
        body += box(width * 0.55, 0.008, 0.2).pitched(-0.12).at(0, height * d(0.1, 0.45), depth / 2)
    if d.chance(0.5):
        body += box(width * 0.58, d(0.1, 0.18), 0.008).pitched(-0.4).at(0, height * 0.9, -depth * 0.38)
    return body


def speaker(d: Dice) -> Part:
    """A loudspeaker, perhaps on a stand."""
    width, depth, count = 0.2, d(0.15, 0.32), d.count(1, 3)
    height, cone = width * (count * d(0.85, 1.3) + 0.2), width * d(0.28, 0.4)
    driver = lathe(
        ((cone, 0), (cone * 0.95, 0.012), (cone * 0.35, 0.002), (cone * 0.1, 0.01)), circle(20)
    ).forwards()
    step = height / (count + 0.2)
    body = box(width, height, depth, d.maybe(0.7, 0.004, 0.04)) + driver.at(0, step * 0.6, depth / 2).row(
        count, y=step
    )
    lift = d.maybe(0.2, 0.3, 0.7)
    return body.at(y=lift) + pedestal(d, 0.16, lift, 0.018) if lift else body


def camera(d: Dice) -> Part:
    """A compact or reflex camera."""
    width, height, depth, lens, reach = 0.13, d(0.07, 0.09), d(0.025, 0.055), d(0.022, 0.035), d(0.012, 0.1)
    x = d(0, 0.015)
    barrel = (
        (lens, 0),
        (lens, reach / 2),
        (lens * 1.08, reach / 2),
        (lens * 1.08, reach),
        (lens * 0.85, reach),
        (lens * 0.8, reach - 0.006),
    )
    body = box(width, height, depth, d(0.003, 0.012)) + lathe(barrel).forwards().at(
        x, height * 0.47, depth / 2
    )
    body += cylinder(0.009, 0.006, 8).at(width * 0.33, height).mirrored() + box(0.07, height * 0.6, 0.005).at(
        x, 0.01, -depth / 2
    )
    if d.chance(0.65):
        body += box(0.03, height * 0.95, depth + 0.022, 0.012).at(0.015 - width / 2, 0, 0.011)
        body += lathe(((1, 0), (0.6, 0.022)), rectangle(0.05, depth * 1.1, 0.005)).at(x, height - 0.002)
    return body


def fan(d: Dice) -> Part:
    """A caged fan on a stand, or a ceiling fan."""
    radius, count = d(0.14, 0.22), d.count(3, 5)
    if d.chance(0.25):
        blade = slab(d(0.1, 0.15), 0.008, 0.55, 0.04).rolled(0.2).at(z=0.36)
        return (
            blade.ringed(count)
            + blob(0.24, 0.15, 0.24, 2, 3, 16)
            + cylinder(0.014, 0.3, 8)
            + cylinder(0.06, 0.05).at(y=0.27)
        )
    height = d.pick(radius * d(1.3, 1.8), d(0.7, 1.1))
    blades = blob(radius * 0.6, 0.005, radius * 0.85, sides=8).rolled(0.4).at(z=radius * 0.5).ringed(count)
    wire = tube(
        ((0, 0.06, 0), (0, 0.05, radius * 0.75), (0, 0, radius), (0, -0.05, radius * 0.75), (0, -0.06, 0)),
        0.0015,
        sides=4,
    )
    head = (
        blades
        + wire.ringed(2 * d.count(6, 12))
        + torus(radius, 0.005, sides=4)
        + blob(0.11, 0.2, 0.11, 2, 4).at(y=-0.07)
    )
    return head.forwards().at(0, height, 0.09) + pedestal(d, radius * d(0.7, 1), height, 0.018)


def toilet(d: Dice) -> Part:
    """A toilet with its lid up or down, usually with a cistern."""
    half, long, height = d(0.17, 0.2), d(0.22, 0.27), d(0.37, 0.42)
    outline, foot = circle(24, d.pick(2, 2.5, 4)), d(0.55, 0.9)
    outer = (
        (foot, foot * 1.2, 0, -0.07),
        (foot * 0.92, foot * 1.1, height * 0.4, -0.07),
        (1, 1, height * 0.75, 0),
        (1, 1, height, 0),
    )
    inner = ((0.74, 0.78, height, 0), (0.65, 0.68, height * 0.75, 0), (0.25, 0.25, height * 0.5, -0.03))
    body = stack([*smooth(outer, 1), *inner], outline * (half, long))
    body += box(half * 1.3, height, 0.28, 0.04).at(z=-long - 0.07)
    lid = lathe(((1.02, 0), (1.02, 0.018), (0.9, 0.03)), outline * (half, long)).at(z=long)
    body += lid.pitched(-d.pick(0, 1.55)).at(0, height, d(0.02, 0.03) - long)
    if d.chance(0.8):
        wide, tall, edge = d(0.34, 0.48), d(0.3, 0.42), d(0.015, 0.05)
        cistern = slab(wide, tall, 0.18, edge) + slab(wide + 0.02, 0.03, 0.2, edge).at(y=tall)
        body += cistern.at(0, height - 0.02, -long - 0.1)
    return body


def basin(d: Dice) -> Part:
    """A washbasin, alone or on a pedestal, or a bath."""
    bath = d.chance(0.35)
    width, height, depth = (
        (d(1.4, 1.8), d(0.45, 0.6), d(0.68, 0.85)) if bath else (d(0.42, 0.7), d(0.12, 0.2), d(0.36, 0.5))
    )
    outline = circle(32, d.pick(2, 3, 5, 10)) * (width / 2, depth / 2)
    outer = smooth(((d(0.5, 1), 0), (1, height * 0.3), (1, height)), 1)
    inner = ((0.9, 0.78, height, 0.02), (0.82, 0.68, height * 0.45, 0.02), (0.5, 0.42, height * 0.18, 0.02))
    body = stack([*((r, r, y, 0) for r, y in outer), *inner], outline)
    rise = d(0.07, 0.2)
    tap = tube(fillet(((0, 0, 0), (0, rise, 0), (0, rise, 0.12), (0, rise - 0.03, 0.13)), 0.05), 0.012)
    body += tap.at(0, height, 0.03 - depth / 2)
    if not bath and d.chance(0.6):
        body += lathe(((d(0.1, 0.14), -0.68), (d(0.07, 0.1), -0.35), (0.11, 0.01)), circle(16, 3)).at(z=-0.04)
    return body


def sign(d: Dice) -> Part:
    """A board on a post, between posts or on a stand, a folding sign, or a traffic cone."""
    width, height, thick, lift = d(0.4, 1), d(0.4, 1), d(0.008, 0.05), d(0.3, 1.3)
    style = d.pick("post", "post", "posts", "stand", "folding", "folding", "cone")
    if style == "cone":
        return slab(0.38, 0.03, 0.38, 0.04) + sleeve(((d(0.12, 0.15), 0), (0.028, d(0.45, 0.8))), 0.005)
    if style == "folding":
        wide, tall = d(0.3, 0.65), d(0.65, 1.1)
        leaf = box(wide, tall * d(0.7, 0.88), 0.015) + box(0.035, tall, 0.025).at(x=wide / 2).mirrored()
        return leaf.scaled(y=-1).pitched(-d(0.18, 0.35)).both_ends()
    if style == "post":
        outline = d.pick(rectangle(width, height, 0.03), circle(d.pick(4, 8, 24)) * height / 2)
        board = prism(outline, thick).forwards().at(0, lift + height / 2, 0.015)
        return (
            board
            + cylinder(0.02, lift + height * 0.8, 8)
            + (pedestal(d, d(0.17, 0.28), lift, 0.02) if d.chance(0.7) else NOTHING)
        )
    posts = box(0.04, lift + height, 0.04).at(x=width / 2)
    posts += box(0.04, 0.035, d(0.35, 0.6)).at(x=width / 2) if style == "stand" else NOTHING
    return posts.mirrored() + box(width, height, thick).at(y=lift)
