"""Things that drive, fly and float, all heading along +Z."""

import numpy as np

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
    hull,
    lathe,
    loft,
    plate,
    rectangle,
    slab,
    smooth,
    stack,
    torus,
    tube,
    vessel,
)
from .supports import caster, wheel

_ARCH = ((-1.2, 0), (-1, 0.65), (-0.5, 0.94), (0, 1), (0.5, 0.94), (1, 0.65), (1.2, 0))


def car(d: Dice) -> Part:
    """A saloon, hatchback, estate, sports car, van or pickup."""
    # Length, waist height, cabin height; then where the cabin's foot and roof end, from tail (-1) to nose.
    length, waist, cabin, rear_foot, rear_roof, front_roof, front_foot = d.pick(
        (
            d(4.3, 5),
            d(0.85, 0.98),
            d(0.45, 0.55),
            d(-0.8, -0.65),
            d(-0.48, -0.38),
            d(0.05, 0.18),
            d(0.4, 0.5),
        ),
        (d(3.5, 4.3), d(0.88, 1), d(0.5, 0.6), -0.96, d(-0.8, -0.6), d(0.08, 0.2), d(0.48, 0.6)),
        (d(4.3, 5), d(0.95, 1.2), d(0.5, 0.68), -0.97, d(-0.92, -0.8), d(0.1, 0.22), d(0.4, 0.5)),
        (
            d(4.1, 4.6),
            d(0.75, 0.85),
            d(0.35, 0.45),
            d(-0.88, -0.65),
            d(-0.38, -0.25),
            d(-0.02, 0.1),
            d(0.35, 0.45),
        ),
        (d(4.5, 5.6), d(1.05, 1.25), d(0.75, 1.2), -0.99, -0.96, d(0.4, 0.55), d(0.7, 0.85)),
        (d(4.9, 5.6), d(1.05, 1.25), d(0.55, 0.68), -0.3, -0.25, d(0.15, 0.25), d(0.42, 0.5)),
    )
    end, half, radius = length / 2, d(0.84, 0.98), 0.2 + waist * d(0.11, 0.17)
    floor, nose, tail = radius * d(0.55, 0.85), waist * d(0.78, 0.93), waist * d(0.92, 1.02)
    axles = (-end * d(0.54, 0.62), end * d(0.58, 0.66))
    arches = [
        (z + along * radius, floor + up * (2.12 * radius - floor)) for z in axles for along, up in _ARCH
    ]
    sill = [
        (-end, floor + 0.2),
        (-end * 0.95, floor + 0.05),
        *arches,
        (end * 0.94, floor + 0.02),
        (end, floor + 0.12),
    ]
    z, bottom = np.array(sill).T
    top = np.interp(
        z / end, (-1, -0.95, -0.6, 0.4, 0.94, 1), (tail * 0.88, tail, waist, waist, nose, nose * 0.8)
    )
    beam = half * np.interp(np.abs(z / end), (0.65, 0.94, 1), (1, d(0.88, 0.98), d(0.65, 0.88)))
    body = hull(np.stack((z, beam, bottom, np.maximum(top, bottom + 0.08)), 1), circle(16, d.pick(5, 7, 12)))
    body += box(2 * half - 0.56, waist * 0.8 - floor, length * 0.85).at(y=floor)
    levels = [
        (half * narrow, (front - rear) * end / 2, waist + cabin * rise, (front + rear) * end / 2)
        for narrow, rear, front, rise in (
            (0.96, rear_foot, front_foot, -0.2),
            (0.8, rear_roof - 0.03, front_roof + 0.04, 0.88),
            (0.66, rear_roof + 0.06, front_roof - 0.06, 1),
        )
    ]
    body += stack(levels, circle(24, d.pick(4, 6, 10)))
    body += (
        blob(0.32, 0.12, 0.09, 4, 4, 8).at(half - 0.03, waist + 0.02, (front_foot - 0.12) * end).mirrored()
    )
    if cabin < 0.45 and d.chance(0.35):
        spoiler = box(1.7 * half, 0.03, 0.25).at(y=0.2) + box(0.04, 0.22, 0.12).at(x=0.5).mirrored()
        body += spoiler.at(0, tail - 0.03, -end * 0.9)
    tyre = wheel(d, radius, d(0.2, 0.27)).at(half - 0.12, radius).mirrored()
    return body + tyre.at(z=axles[0]) + tyre.at(z=axles[1])


def truck(d: Dice) -> Part:
    """A bus, or a lorry with a box, an open bed or a tank."""
    width, length, radius, height = d(2.1, 2.5), d(5.5, 10), d(0.42, 0.54), d(2.4, 3.2)
    load, deck, cab = d.pick("bus", "box", "box", "bed", "tank"), 2.1 * radius, d(1.6, 2.2)
    tyres = wheel(d, radius, 0.38).at(width / 2 - 0.17, radius).mirrored()
    axles = d.count(1, 2)
    body = tyres.at(z=length / 2 - 1.2) + tyres.row(axles, z=2.3 * radius).at(z=-length * d(0.22, 0.32))
    if load == "bus":
        return body + box(width, height - 0.3, length, d(0.12, 0.35)).at(y=radius * 0.75)
    bonnet, long = d.maybe(0.4, 0.7, 1.3), length - cab - 0.15
    side = (
        (0, radius),
        (cab + bonnet, radius),
        (cab + bonnet, height * 0.58),
        (cab, height * 0.63),
        (cab - d(0.15, 0.5), height),
        (0, height),
    )
    body += plate(side, width * 0.95).at(z=length / 2 - cab) + box(width * 0.5, deck - radius, length).at(
        y=radius
    )
    if load == "box":
        cargo = box(width, height - deck + d(0, 0.8), long, d.maybe(0.4, 0.03, 0.1))
    elif load == "bed":
        cargo = vessel(((1, 0), (1, d(0.3, 1.3))), 0.04, rectangle(width, long), 0.15)
    else:
        cargo = blob(width, long, width * 0.8, 2, 10, 16).forwards().at(y=width * 0.4)
    return body + cargo.at(0, deck, (long - length) / 2)


def _wing(span: float, root: float, tip: float, sweep: float, thickness: float = 0.1) -> Part:
    """A right wing whose root chord is centred on the origin and whose tip lies `sweep` further back."""
    levels = ((root * thickness / 2, root / 2, 0, 0), (tip * thickness / 2, tip / 2, span, -sweep))
    return stack(levels, circle(8, 1.6)).sideways()


def _fuselage(d: Dice, radius: float, taper: float, tail: float) -> Part:
    """A body from z = -0.5 to 0.5 that narrows behind z = `taper` to `tail` times its radius."""
    tall, nose, upsweep = radius * d(1, 1.25), d(0.3, 0.42), radius * d(0, 0.6) * (1 - tail)
    stations = (
        (-0.5, radius * tail, upsweep - tall * tail, upsweep + tall * tail),
        (taper - 0.08, radius, -tall, tall),
        (taper + 0.05, radius, -tall, tall),
        (nose - 0.08, radius, -tall, tall),
        (nose + 0.04, radius, -tall, tall),
        (0.5, radius * 0.12, -tall * 0.35, -tall * 0.1),
    )
    return hull(smooth(stations, 1), circle(12))


def aeroplane(d: Dice) -> Part:
    """An airliner, a fighter or a propeller plane."""
    kind = d.pick("airliner", "airliner", "fighter", "propeller")
    if kind == "airliner":
        radius, span, root, z = d(0.04, 0.06), d(0.4, 0.55), d(0.16, 0.22), d(0, 0.08)
        sweep, dihedral = span * d(0.25, 0.55), d(0.04, 0.12)
        body, wing = _fuselage(d, radius, -0.2, 0.2), _wing(span, root, root * d(0.18, 0.3), sweep)
        engine = lathe(
            ((0.01, -0.05), (0.023, -0.01), (0.025, 0.04), (0.02, 0.045), (0.016, 0.02)), circle(10)
        ).forwards()
        stations = d.pick((0.33,), (0.33,), (0.3, 0.58), ())
        for share in stations:
            wing += engine.at(span * share, -0.028, root * 0.35 - sweep * share)
        body += NOTHING if stations else engine.at(radius + 0.018, 0.02, -0.26).mirrored()
        if d.chance(0.4):
            wing += _wing(0.04, root * 0.22, 0.015, 0.025).rolled(1.2).at(span, 0, -sweep)
        body += wing.rolled(dihedral).at(0, -radius * 0.55, z).mirrored()
    elif kind == "fighter":
        radius, span, root = d(0.04, 0.055), d(0.28, 0.4), d(0.3, 0.55)
        sweep = root * d(0.25, 0.5)
        body, wing = _fuselage(d, radius, -0.3, 0.75), _wing(span, root, root * d(0.08, 0.3), sweep, 0.05)
        if d.chance(0.6):
            wing += blob(0.018, 0.018, 0.2, sides=6).at(span * d(0.5, 1), -0.016, -sweep * 0.7)
        body += (wing.at(z=-0.1) + box(0.06, 0.06, 0.55, 0.02).at(radius, -0.04, -0.15)).mirrored()
        body += blob(radius * 1.3, 0.08, 0.2).at(0, radius, 0.24)
    else:
        radius, span, root = d(0.055, 0.08), d(0.55, 0.75), d(0.16, 0.23)
        wings = _wing(span, root, root * d(0.5, 1), 0).rolled(d(0, 0.09)).mirrored().at(z=0.17)
        body = _fuselage(d, radius, 0.08, 0.15) + blob(radius * 1.5, 0.12, 0.26).at(0, radius * 0.7, 0.15)
        for level in d.pick((-0.7,), (-0.7,), (1.3,), (-0.8, 2)):
            body += wings.at(y=radius * level)
        body += (
            blob(0.025, 0.008, 0.15, sides=6)
            .at(z=0.07)
            .ringed(d.count(2, 4))
            .forwards()
            .at(0, -radius * 0.2, 0.49)
        )
    fin = _wing(d(0.14, 0.2), d(0.14, 0.2), d(0.05, 0.08), d(0.04, 0.11), 0.07)
    twin = kind == "fighter" and d.chance(0.5)
    body += (fin.rolled(1.3).at(x=radius).mirrored() if twin else fin.rolled(QUARTER)).at(
        0, radius * 0.4, -0.39
    )
    body += _wing(d(0.15, 0.22), 0.11, 0.045, d(0.02, 0.08)).mirrored().at(0, radius * 0.35, -0.42)
    if d.chance(0.8 if kind == "propeller" else 0.3):
        gear = cylinder(0.004, 0.06, 4) + wheel(d, radius * 0.35, 0.018, 8)
        main = 0.2 if kind == "propeller" else -0.04
        body += (gear.at(radius * 1.3, 0.01, main).mirrored() + gear.at(0, 0.01, 0.36)).at(y=-radius - 0.05)
    return body


def boat(d: Dice) -> Part:
    """A rowing boat, a motor boat, a yacht or a ship."""
    kind = d.pick("open", "motor", "motor", "sail", "ship")
    half, depth = (d(0.06, 0.09), d(0.06, 0.09)) if kind == "ship" else (d(0.1, 0.19), d(0.09, 0.15))
    stern, sheer, bilge = d.pick(d(0.6, 0.95), d(0.6, 0.95), 0.1), d(0.05, 0.35), d(0.65, 0.95)
    outer = [(-1, 1), (-(1 + bilge) / 2, 0.5), (-bilge * 0.75, 0.15), (0, 0)]
    outer += [(-x, y) for x, y in outer[2::-1]]
    floor = 0.12 if kind == "open" else 0.88
    section = np.array([*outer, *((x * 0.91, floor + (1 - floor) * y) for x, y in outer[::-1])])
    # Each station is (z, half beam, keel, gunwale), the last three as shares of the hull's size.
    stations = smooth(
        (
            (-0.5, stern, 0.2, 1),
            (-0.25, 1, 0, 1),
            (0.15, 1.05, 0, 1),
            (0.38, 0.55, 0.05, 1 + sheer * 0.6),
            (0.5, 0.02, 0.9, 1 + sheer),
        ),
        1,
    )
    z, beam, keel, gunwale = stations.T[:, :, None]
    x, y = section.T
    body = loft(np.stack((half * beam * x, depth * (keel + (gunwale - keel) * y), z + 0 * x), -1))
    if kind == "open":
        return body + box(half * 1.7, 0.01, 0.06).row(d.count(2, 3), z=0.2).at(0, depth * 0.72, -0.04)
    level, long, wide, middle = depth * 0.85, d(0.3, 0.55), half * d(1.2, 1.6), d(-0.15, 0)
    for _ in range(1 if kind == "sail" else d.count(1, 3)):
        tall = d(0.03, 0.05) if kind != "motor" else d(0.05, 0.08)
        levels = ((1, 1, level, middle), (0.9, d(0.7, 0.95), level + tall, middle - 0.015))
        body += stack(levels, rectangle(wide, long, wide * d(0.05, 0.4)))
        level, long, wide, middle = level + tall, long * d(0.5, 0.8), wide * 0.82, middle - d(0, 0.03)
    if kind != "sail":
        return body + cylinder(0.02 if kind == "ship" else 0.004, d(0.04, 0.1), 8).at(0, level, middle)
    mast = d(0.8, 1.25)
    body += cylinder(0.007, mast, 6).at(0, depth / 2, 0.1) + _wing(d(0.06, 0.16), 0.22, 0.12, 0.04).rolled(
        -QUARTER
    ).at(y=0.01)
    boom = level + 0.05
    body += tube(((0, boom, 0.1), (0, boom, -0.4)), 0.006, sides=4) + plate(
        ((0.1, boom), (0.1, mast), (-0.4, boom)), 0.004
    )
    return (
        body + plate(((0.48, depth * 1.2), (0.1, mast * 0.9), (0.14, boom)), 0.004) if d.chance(0.6) else body
    )


def two_wheeler(d: Dice) -> Part:
    """A bicycle, a motorbike or a scooter."""
    kind = d.pick("bicycle", "motorbike", "motorbike", "scooter")
    radius, axle = (
        d(0.2, 0.25) if kind == "scooter" else d(0.29, 0.35),
        d(0.5, 0.56) if kind == "bicycle" else d(0.62, 0.78),
    )
    steer, saddle = (0, d(0.92, 1.08), axle - d(0.2, 0.35)), (0, d(0.75, 0.95), -axle * 0.45)
    bar = 0.013 if kind == "bicycle" else 0.024
    grip = tube(
        smooth(((0, 0, 0), (0.15, d(0, 0.08), 0), (d(0.27, 0.38), d(0, 0.1), -d(0, 0.15))), 1), 0.014, sides=6
    )
    body = (grip.at(*steer) + tube(((3 * bar, radius, axle), (bar, *steer[1:])), bar, sides=6)).mirrored()
    crank, hub = (0, radius * 0.9, -0.1), (3 * bar, radius, -axle)
    body += tube((crank, hub), bar * 0.8, sides=6).mirrored()
    if kind == "bicycle":
        spokes = tube(((0, 0, 0), (0, 0, radius)), 0.002, sides=4).ringed(12)
        tyre = (torus(radius - 0.02, d(0.016, 0.03), circle(24)) + spokes).sideways()
        head, collar = (0, steer[1] - 0.15, steer[2] + 0.05), (0, saddle[1] - 0.12, saddle[2] + 0.03)
        for ends in ((crank, saddle), (crank, head), (collar, head)):
            body += tube(ends, 0.018, sides=6)
        body += tube((collar, hub), 0.009, sides=6).mirrored() + blob(0.15, 0.06, 0.27).at(*saddle)
        body += cylinder(0.09, 0.008).sideways().at(0.04, *crank[1:])
    else:
        tyre = wheel(d, radius, d(0.11, 0.18))
        body += (
            blob(d(0.26, 0.36), d(0.14, 0.24), d(0.7, 0.95), 3, 3)
            .pitched(d(0, 0.15))
            .at(0, saddle[1] - 0.08, -axle * 0.55)
        )
        body += blob(d(0.18, 0.4), d(0.18, 0.35), 0.24).at(0, steer[1] - 0.13, steer[2] + 0.12)
        body += blob(0.18, 0.14, radius * 1.7, 3).at(0, 2 * radius - 0.02, axle)
        if kind == "scooter":
            body += box(0.38, 0.08, axle * 1.2, 0.03).at(0, 0.17, 0.05) + blob(
                0.42, saddle[1] - 0.25, 0.8, 3, 3
            ).at(0, saddle[1] / 2 + 0.05, -axle * 0.65)
            body += box(0.42, 0.7, 0.1, 0.05).pitched(-0.12).at(0, 0.2, axle - 0.24)
        else:
            body += box(d(0.28, 0.42), saddle[1] - 0.3, 0.62, 0.08).at(0, 0.2, 0.02) + blob(
                0.34, 0.28, 0.6
            ).at(0, saddle[1], 0.15)
            body += tube(((0.17, 0.25, 0.1), (0.2, d(0.3, 0.55), -axle - 0.15)), 0.03, 0.055)
    return body + tyre.at(0, radius, axle).both_ends()


def cart(d: Dice) -> Part:
    """A platform truck, a trolley with trays or a basket, or a wheelbarrow."""
    width, length, height, roller = d(0.42, 0.65), d(0.6, 1), d(0.8, 1), d(0.04, 0.07)
    x, z, deck, kind = width / 2, length / 2, 2.5 * roller, d.pick("platform", "trays", "basket", "barrow")
    tub = vessel(((0.25 * d(0.6, 0.9), 0), (0.25, d(0.22, 0.42))), 0.005, rectangle(width, length, 0.08) * 4)
    if kind == "barrow":
        shaft = tube(((0.05, 0.19, z + 0.1), (x * 0.8, 0.4, -z * 0.5), (x, 0.58, -z - 0.5)), 0.016)
        shaft += tube(
            fillet(((x * 0.5, 0.33, 0), (x * 0.85, 0, -z * 0.6), (x * 0.85, 0.42, -z * 0.75)), 0.06), 0.014
        )
        return tub.at(y=0.36) + shaft.mirrored() + wheel(d, 0.19, 0.08).at(0, 0.19, z + 0.1)
    body = caster(roller).at(x * 0.85, 0, z * 0.85).corners() + slab(width, 0.03, length, 0.03).at(y=deck)
    path = ((x * 0.92, deck, -z * 0.95), (x * 0.92, height, -z), (0, height, -z))
    body += tube(fillet(path, 0.08), 0.013).mirrored()
    if kind == "trays":
        count = d.count(1, 2)
        step = (height - deck - 0.1) / count
        tray = (
            vessel(((0.25, 0), (0.25, 0.04)), 0.008, rectangle(width, length) * 4)
            .at(y=deck + step)
            .row(count, y=step)
        )
        body += tray + cylinder(0.012, height - deck - 0.06, 6).at(x * 0.95, deck, z * 0.95).mirrored()
    return body + tub.at(0, height - 0.45, -0.03) if kind == "basket" else body
