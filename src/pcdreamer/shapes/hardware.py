"""Hand tools and machine parts."""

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
    lathe,
    plate,
    prism,
    slab,
    sleeve,
    smooth,
    stack,
    torus,
    tube,
    vessel,
)


def _grip(d: Dice, radius: float, length: float) -> Part:
    swell = [(radius * d(0.75, 1.2), length * share) for share in (0.3, 0.6, 0.85)]
    return lathe(
        smooth([(radius * 0.6, 0), (radius * 1.1, length * 0.04), *swell, (radius * 0.6, length)], 1),
        circle(12),
    )


def _hammer(d: Dice) -> Part:
    length, face, reach = d(0.25, 0.38), d(0.012, 0.022), d(0.045, 0.07)
    shaft = _grip(d, 0.016, length * d(0.4, 0.9)).scaled(x=0.8) + cylinder(0.009, length, 8)
    style = d.pick("claw", "claw", "peen", "mallet", "axe")
    if style == "mallet":
        head = cylinder(face * 1.5, 2 * reach, d.pick(4, 16)).forwards().at(z=-reach)
    elif style == "axe":
        head = stack(
            ((0.012, 0.02, -0.03, 0), (0.012, 0.02, 0.02, 0), (0.001, d(0.035, 0.06), reach * 1.7, 0.01)),
            circle(4),
        ).forwards()
    else:
        head = lathe(
            (
                (face, -0.02),
                (face, 0.02),
                (face * 0.7, reach * 0.6),
                (face * 1.1, reach * 0.7),
                (face * 1.1, reach),
            ),
            circle(12),
        ).forwards()
        drop = d(0.015, 0.035) * (style == "claw")
        head += tube(
            smooth(((0, 0, 0), (0, 0, -reach * 0.7), (0, -drop, -reach * 1.2)), 1),
            face * 0.8,
            face * 0.3,
            4,
            1.3,
        )
    return shaft + head.at(y=length)


def _screwdriver(d: Dice) -> Part:
    handle, shaft = d(0.08, 0.12), d(0.002, 0.004)
    length = handle + d(0.05, 0.16)
    return _grip(d, d(0.011, 0.017), handle) + lathe(
        ((shaft, 0.01), (shaft, length - 0.01), (shaft / 3, length)), circle(8)
    )


def _wrench(d: Dice) -> Part:
    length, jaw, thick = d(0.12, 0.24), d(0.011, 0.02), d(0.002, 0.004)
    angles = np.linspace(0.7, 2 * np.pi - 0.7, 9)
    path = np.stack((0 * angles, jaw * np.cos(angles), jaw * np.sin(angles)), 1)
    fork = tube(path, jaw * 0.4, sides=4, wide=thick / (jaw * 0.3)).pitched(d(0, 0.3))
    ring = torus(jaw * 0.85, thick * 1.3, circle(12)).sideways()
    ends = fork.at(y=length + jaw * 0.8) + d.pick(ring, fork.scaled(y=-1, z=-1)).at(y=-jaw * 0.8)
    return ends + box(2 * thick, length, jaw * 1.1)


def _pliers(d: Dice) -> Part:
    spread, length = d(0.018, 0.04), d(0.1, 0.15)
    handle = tube(
        smooth(((0, 0, 0), (0, -0.04, spread), (0, -length, spread * d(0.8, 1.3)))), 0.005, wide=1.3
    )
    jaw = tube(((0, -0.005, 0.005), (0, d(0.03, 0.07), d(0.002, 0.012))), 0.007, 0.002, 4)
    return (handle + jaw).both_ends() + cylinder(0.012, 0.014, 10).at(y=-0.007).sideways()


def _cutlery(d: Dice) -> Part:
    length = d(0.1, 0.2)
    handle = _grip(d, d(0.006, 0.012), length).scaled(x=d(0.3, 0.7))
    if d.chance(0.5):
        blade, width = d(0.1, 0.2), d(0.015, 0.04)
        return handle + plate(
            ((-0.006, 0), (width, 0), (width * 0.8, blade * 0.65), (-0.006, blade)), 0.002
        ).at(y=length - 0.003)
    scoop = vessel(((0.006, 0), (0.016, 0.003), (0.022, 0.009)), 0.0012, circle(16) * (d(1.1, 1.5), 1))
    return handle + scoop.sideways().at(-0.008, length + 0.02)


def hand_tool(d: Dice) -> Part:
    """A hammer, axe, screwdriver, wrench, pliers, knife or spoon, upright or lying on its side."""
    tool = d.pick(_hammer, _hammer, _screwdriver, _wrench, _pliers, _cutlery)(d)
    return tool if d.chance(0.3) else tool.forwards().rolled(QUARTER)


def drill(d: Dice) -> Part:
    """A pistol-grip drill, usually with a battery for a foot."""
    radius, length, height, chuck = d(0.026, 0.036), d(0.13, 0.19), d(0.13, 0.18), d(0.015, 0.022)
    motor = (
        (radius * 0.7, 0),
        (radius, 0.01),
        (radius, length * 0.7),
        (radius * 0.75, length),
        (chuck, length),
    )
    nose = (
        (chuck, length + 0.03),
        (chuck / 2, length + 0.045),
        (0.003, length + 0.045),
        (0.003, length + d(0.046, 0.11)),
    )
    body = lathe((*motor, *nose), circle(16)).forwards().at(0, height, -length * d(0.2, 0.45))
    rake = d(0.01, 0.035)
    body += tube(((0, 0.02, -rake), (0, height, 0.005)), d(0.019, 0.024), sides=12, wide=0.78)
    body += box(0.014, 0.025, 0.03, 0.005).at(0, height - radius - 0.028, 0.022)
    return (
        body + box(d(0.06, 0.08), d(0.035, 0.06), d(0.09, 0.12), 0.01).at(0, -0.01, 0.018 - rake)
        if d.chance(0.8)
        else body
    )


def _bolts(d: Dice, circle_radius: float, size: float) -> Part:
    return cylinder(size, size * 1.3, 6).at(z=circle_radius).ringed(d.pick(4, 6, 8))


def _flange(d: Dice) -> Part:
    bore, thick, tall = d(0.15, 0.45), d(0.08, 0.25), d(0.35, 1.4)
    hub = bore + d(0.07, 0.22)
    body = lathe(((1, 0), (1, thick), (hub, thick), (hub, tall), (bore, tall), (bore, 0)), loop=True)
    return body + (_bolts(d, (1 + hub) / 2, 0.08).at(y=thick) if d.chance(0.5) else NOTHING)


def _gear(d: Dice) -> Part:
    teeth, bore, thick, hub = d.count(8, 28), d(0.1, 0.3), d(0.12, 0.6), d(0, 0.3)
    web = thick * d.pick(1, 0.5)
    profile = (
        (1, 0),
        (1, thick),
        (0.8, thick),
        (0.8, web),
        (bore + 0.15, web),
        (bore + 0.15, thick + hub),
        (bore, thick + hub),
        (bore, 0),
    )
    pitch = np.pi / teeth
    tooth = prism(
        ((-0.6 * pitch, 0.97), (0.6 * pitch, 0.97), (0.28 * pitch, 1 + pitch), (-0.28 * pitch, 1 + pitch)),
        thick,
    )
    return lathe(profile, loop=True) + tooth.ringed(teeth)


def _bracket(d: Dice) -> Part:
    width, height, depth, thick = d(0.5, 1.5), d(0.5, 1.4), d(0.6, 1.4), d(0.04, 0.18)
    foot = slab(width, thick, depth, d.maybe(0.5, 0.05, 0.2))
    wall = box(width, height, thick).at(z=(thick - depth) / 2)
    style = d.pick("angle", "ribbed", "channel", "bearing")
    if style == "bearing":
        radius = width * d(0.25, 0.42)
        ring = sleeve(((radius, -depth / 4), (radius, depth / 4)), radius * 0.35).forwards()
        return foot + box(radius, height - radius * 0.7, depth * 0.4) + ring.at(y=height)
    if style == "ribbed":
        rib = plate(((-depth / 2, 0), (depth * 0.45, thick), (thick - depth / 2, height * 0.9)), thick)
        wall += rib.row(d.count(1, 2), x=width - thick)
    return foot + (wall.both_ends() if style == "channel" else wall)


def _pipe(d: Dice) -> Part:
    """An elbow, a tee or a valve, with open flanged ends."""
    radius, arm, lip = d(0.15, 0.35), d(0.7, 1.2), d(0.08, 0.25)
    collar, bore = radius * d(1.1, 1.7), radius * 0.8
    profile = (
        (radius, 0.4),
        (radius, arm - lip),
        (collar, arm - lip),
        (collar, arm),
        (bore, arm),
        (bore, 0.4),
    )
    end = lathe(profile, circle(16), loop=True)
    style = d.pick("elbow", "tee", "valve")
    if style == "elbow":
        bend = tube(smooth(((0, 0.45, 0), (0, 0, 0), (0, 0, 0.45))), radius, sides=16)
        return end + end.forwards() + bend
    run = end.forwards().both_ends() + cylinder(radius, 0.8).at(y=-0.4).forwards()
    if style == "tee":
        return run + end + cylinder(radius, 0.4)
    spokes = tube(((0, 0, 0), (0, 0, 0.45)), 0.03, sides=4).ringed(4)
    handwheel = (torus(0.45, 0.045, circle(16)) + spokes).at(y=arm)
    return run + blob(3 * radius, 3.4 * radius, 3 * radius) + cylinder(0.06, arm, 8) + handwheel


def _shaft(d: Dice) -> Part:
    """A bolt or a stepped shaft."""
    if d.chance(0.4):
        return cylinder(d(0.5, 0.6), d(1.5, 6)) + cylinder(0.9, 0.65, d.pick(6, 6, 20))
    profile, y = [], 0.0
    for _ in range(d.count(2, 5)):
        radius, length = d(0.3, 1), d(0.2, 1.2)
        profile += [(radius, y), (radius, y + length)]
        y += length
    return lathe(profile)


def machine_part(d: Dice) -> Part:
    """A flange, gear, bracket, pipe fitting or shaft."""
    part = d.pick(_flange, _gear, _bracket, _bracket, _pipe, _shaft)(d)
    return part.forwards() if d.chance(0.3) else part
