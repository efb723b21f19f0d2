"""What things stand on: legs, frames, pedestals and wheels. Each reaches from the floor to `height`."""

from math import pi

from .dice import Dice
from .kit import NOTHING, ROUND, SQUARE, Part, box, circle, cylinder, fillet, lathe, smooth, torus, tube


def turned(d: Dice, radius: float, height: float, sides: int = 8) -> Part:
    """A spindle with random swellings."""
    steps = d.count(5, 8)
    profile = [(radius * d(0.55, 1.25), height * (i + d(0, 0.8)) / (steps + 1)) for i in range(1, steps)]
    return lathe([(radius * 0.6, 0), *profile, (radius, height * 0.88), (radius, height)], circle(sides))


def wheel(d: Dice, radius: float, width: float, sides: int = 16) -> Part:
    """A tyre with a sunken hub, around the origin with its axle along X."""
    rim, dish = radius * d(0.55, 0.75), d(0.1, 0.45) * width
    half = [(rim * 0.9, dish), (rim, width / 2), (radius * 0.93, width / 2), (radius, width * 0.3)]
    profile = (
        [(r, -y) for r, y in half] + half[::-1] if sides > 12 else [(radius, -width / 2), (radius, width / 2)]
    )
    return lathe(profile, circle(sides)).sideways()


def caster(radius: float) -> Part:
    """A small wheel and its stem, 2.5 radii tall."""
    roller = cylinder(radius, radius * 1.4, 8).sideways().at(-0.7 * radius, radius)
    return roller + box(radius * 0.6, radius * 1.5, radius * 0.6).at(y=radius)


def four_legs(d: Dice, width: float, depth: float, height: float, radius: float) -> Part:
    """Corner legs of one style, with or without stretchers between them."""
    x, z = width / 2 - radius, depth / 2 - radius
    style = d.pick("straight", "straight", "straight", "tapered", "tapered", "splayed", "turned", "curved")
    sides = d.pick(4, 4, 8)
    splay_x = splay_z = 0.0
    if style == "turned":
        leg = turned(d, radius * 1.15, height).at(x, 0, z)
    elif style == "curved":
        knee = d(-1.8, 1.8) * radius
        bows = ((0, 1), (knee, 0.75), (-knee, 0.3), (abs(knee), 0))
        path = smooth([(x + out, share * height, z + out) for out, share in bows], 1)
        leg = tube(path, radius * 1.2, radius * 0.6, sides)
    else:
        if style == "splayed":
            splay_x, splay_z = min(d(0.03, 0.2) * height, x / 2), min(d(0.05, 0.2) * height, z / 2)
        x, z = x - splay_x / 2, z - splay_z / 2
        foot = radius * (1 if style == "straight" else d(0.5, 0.9))
        leg = tube(((x + splay_x, 0, z + splay_z), (x, height, z)), foot, radius, sides)
    if height < 0.25 or style == "curved" or d.chance(0.55):
        return leg.corners()
    share = d(0.18, 0.55)
    x, y, z = x + splay_x * (1 - share), share * height, z + splay_z * (1 - share)
    return leg.corners() + _stretchers(d, x, y, z, radius * d(0.45, 0.75), sides)


def _stretchers(d: Dice, x: float, y: float, z: float, radius: float, sides: int) -> Part:
    layout = d.pick("sides", "h", "h", "ring", "ring", "cross")
    if layout == "cross":
        return tube(((-x, y, -z), (x, y, z)), radius, sides=sides).mirrored()
    bars = tube(((x, y, -z), (x, y, z)), radius, sides=sides).mirrored()
    across = tube(((-x, y, 0), (x, y, 0)), radius, sides=sides)
    if layout == "ring":
        return bars + across.at(y=d.maybe(0.4, 0.02, 0.05), z=z).both_ends()
    return bars + across if layout == "h" else bars


def apron(width: float, depth: float, drop: float, board: float) -> Part:
    """Four rails that hang down from the origin."""
    long = box(width, drop, board).at(0, -drop, (depth - board) / 2)
    return long.both_ends() + box(board, drop, depth).at((width - board) / 2, -drop).mirrored()


def end_frames(d: Dice, width: float, depth: float, height: float, radius: float) -> Part:
    """A frame at either end: a sled, a loop, an X, an A, a trestle or a plain panel."""
    z, sides = depth / 2 - radius, d.pick(4, 8)
    style = d.pick("sled", "sled", "cross", "a", "trestle", "trestle", "panel")
    beam_y = height * d(0.3, 0.85)
    if style == "sled":
        top = z * d.pick(1, 1, d(0.6, 1))
        path = ((0, height, top), (0, radius, z), (0, radius, -z), (0, height, -top))
        frame = tube(fillet(path, radius * d(1.5, 4)), radius * 0.7, sides=sides, wide=d.pick(1, 1, 2))
        frame += box(2 * radius, 1.5 * radius, 2 * top).at(y=height - 1.5 * radius)
        beam_y = height - radius
    elif style == "cross":
        frame, beam_y = tube(((0, 0, z), (0, height, -z)), radius, sides=sides).both_ends(), height / 2
    elif style == "a":
        top = z * d(0.15, 0.6)
        frame = tube(((0, 0, z), (0, height, top)), radius, sides=sides).both_ends()
        frame += box(1.5 * radius, 2 * radius, 2 * (z + (top - z) * beam_y / height)).at(y=beam_y - radius)
    elif style == "trestle":
        foot = box(2.5 * radius, 2 * radius, depth).row(2, y=height - 2 * radius)
        frame = foot + box(2 * radius, height, d(2 * radius, depth * 0.45))
    else:
        frame = box(radius * d(0.8, 2), height, depth)
    frames = frame.at(x=width / 2 - radius).mirrored()
    if d.chance(0.65):
        frames += box(width - 2 * radius, 2 * radius, 1.3 * radius).at(y=beam_y - radius)
    return frames


def star_base(d: Dice, reach: float, height: float, casters: bool) -> Part:
    """A column on radial arms, as under an office chair."""
    roller = reach * d(0.075, 0.1) if casters else 0
    bar, post = reach * d(0.04, 0.07), reach * d(0.07, 0.1)
    tip = 2.3 * roller + bar * 0.7
    hub = min(tip + reach * d(0.03, 0.25), 0.6 * height)
    arm = tube(((0, hub, 0), (0, tip, reach)), bar * 1.3, bar * 0.8, d.pick(4, 6))
    arm += caster(roller).at(z=reach * 0.97) if casters else NOTHING
    step = (hub + height) / 2
    profile = ((post * 1.2, hub - 2 * bar), (post * 1.2, step), (post * 0.7, step), (post * 0.7, height))
    return arm.ringed(5 if casters else d.count(4, 5)) + lathe(profile, circle(10))


def pedestal(d: Dice, reach: float, height: float, post: float) -> Part:
    """One column on a disc, a flared foot, curved feet or a star."""
    style = d.pick("disc", "disc", "tulip", "feet", "star")
    if style == "star":
        return star_base(d, reach, height, casters=False)
    if style == "tulip":
        return lathe(
            smooth(((reach, 0), (post, height * 0.06), (post * 0.8, height * 0.7), (post * 2.5, height)))
        )
    if style == "feet":
        hub = min(height * d(0.2, 0.4), reach)
        path = smooth(
            ((0, hub, 0), (0, hub * d(0.7, 1.2), reach * 0.5), (0, 0.02, reach * 0.8), (0, 0.01, reach)), 1
        )
        feet = tube(path, post * 0.6, post * 0.4, 4).ringed(d.count(3, 4))
        return feet + turned(d, post * 1.3, height - hub * 0.7, 12).at(y=hub * 0.7)
    rise = reach * d(0.04, 0.12)
    foot = lathe(((reach, 0), (reach, rise), (post, rise * d(1, 2))), d.pick(ROUND, ROUND, SQUARE * 0.85))
    return foot + cylinder(post, height, d.pick(4, 12, 12))


def radial_legs(d: Dice, top: float, height: float, radius: float) -> Part:
    """Three or four splayed legs under a round top, perhaps tied by a ring."""
    count, reach = d.pick(3, 4, 4), top + height * d(0.02, 0.25)
    legs = tube(((0, 0, reach), (0, height, top)), radius * d(0.6, 1), radius, d.pick(4, 8, 8)).ringed(count)
    if d.chance(0.5):
        share = d(0.25, 0.5)
        tie = torus(reach + (top - reach) * share, radius * 0.6, circle(16)).at(y=height * share)
        legs += tie
    return legs.yawed(pi / 4) if count == 4 else legs


def feet(d: Dice, width: float, depth: float, height: float) -> Part:
    """Short legs, a plinth or runners under something heavy."""
    style = d.pick("legs", "legs", "legs", "plinth", "runners")
    if style == "plinth":
        inset = d(0.85, 0.98)
        return box(width * (0.5 + inset / 2), height, depth * inset)
    if style == "runners":
        return box(width * 0.05, height, depth * 0.9).at(x=width * d(0.38, 0.46)).mirrored()
    inset = d(0, 0.12) * min(width, depth)
    return four_legs(d, width - inset, depth - inset, height, min(d(0.015, 0.035), 0.1 * min(width, depth)))
