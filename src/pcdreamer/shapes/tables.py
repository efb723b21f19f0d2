"""Tables and desks."""

from .dice import Dice
from .kit import ROUND, Part, box, circle, cylinder, lathe, prism, slab, sleeve, tube
from .storage import carcass
from .supports import apron, end_frames, four_legs, pedestal, radial_legs


def _top(d: Dice, width: float, depth: float) -> Part:
    thickness = d.pick(d(0.012, 0.03), d(0.02, 0.045), d(0.03, 0.07))
    if d.chance(0.1):
        count = d.count(4, 9)
        planks = box(width, thickness, 0.88 * depth / count).row(count, z=depth / count)
        return planks + box(0.05, 0.03, depth).at(width * 0.38, -0.03).mirrored()
    if d.chance(0.15):
        return box(width, thickness, depth, thickness / 2)
    return slab(width, thickness, depth, d.maybe(0.3, 0.02, 0.15))


def table(d: Dice) -> Part:
    """A dining, coffee, side or console table."""
    width, height, depth = d.pick(
        (d(1.1, 2.2), d(0.68, 0.76), d(0.7, 1.05)),
        (d(0.7, 1.5), d(0.68, 0.76), d(0.6, 0.9)),
        (d(0.7, 1.3), d(0.28, 0.48), d(0.45, 0.8)),
        (d(0.38, 0.65), d(0.4, 0.7), d(0.35, 0.55)),
        (d(0.8, 1.5), d(0.7, 0.95), d(0.3, 0.5)),
    )
    depth = width if width < 1 and d.chance(0.35) else depth
    top, overhang, radius = (
        _top(d, width, depth).at(y=height),
        d.maybe(0.7, 0.02, 0.2) * depth,
        d(0.013, 0.04),
    )
    inner_width, inner_depth = (
        width - overhang * d.pick(1, 1, 1.8 if width > 1.5 * depth else 1),
        depth - overhang,
    )
    style = d(0, 1)
    if style < 0.12:
        column = pedestal(d, min(width, depth) * d(0.3, 0.45), height, d(0.03, 0.06))
        return top + (column.row(2, x=width * 0.55) if width > 1.6 * depth else column)
    if style < 0.15:
        return top + box(width * d(0.4, 0.85), height, depth * d(0.4, 0.85))
    if style < 0.4:
        base = end_frames(d, inner_width, inner_depth, height, radius)
    else:
        base = four_legs(d, inner_width, inner_depth, height, radius)
        if d.chance(0.7):
            base += apron(inner_width - radius, inner_depth - radius, d(0.04, 0.13), 0.02).at(y=height)
    if d.chance(0.4 if min(height, depth) < 0.55 else 0.08):
        base += box(inner_width - radius, 0.02, inner_depth - radius).at(y=height * d(0.18, 0.55))
    return top + base


def round_table(d: Dice) -> Part:
    """A round or oval table."""
    radius, height = d.pick(
        (d(0.35, 0.7), d(0.68, 0.76)), (d(0.3, 0.55), d(0.3, 0.48)), (d(0.18, 0.35), d(0.45, 0.9))
    )
    thickness, stretch = d(0.012, 0.05), 1 + d.maybe(0.25, 0.25, 0.8)
    outline = d.pick(ROUND, ROUND, ROUND, ROUND, circle(32, 3), circle(8))
    top = lathe(((radius - d.maybe(0.5, 0, 0.03), 0), (radius, thickness / 2), (radius, thickness)), outline)
    style = d.pick("pedestal", "pedestal", "radial", "four", "four", d.pick("drum", "pedestal"))
    if style == "pedestal":
        base = pedestal(d, radius * d(0.5, 0.8), height, d(0.02, 0.035) + radius * d(0, 0.08))
        base += cylinder(radius * 0.3, 0.015, 8).at(y=height - 0.015)
    elif style == "drum":
        base = lathe([(radius * d(0.3, 0.8), height * share) for share in (0, 0.5, 1)])
    elif style == "radial":
        base = radial_legs(d, radius * d(0.5, 0.8), height, d(0.01, 0.028))
    else:
        span = radius * d(1.1, 1.35)
        base = four_legs(d, span * stretch, span, height, d(0.012, 0.032))
        if d.chance(0.6):
            top += sleeve(((span * 0.68, -d(0.03, 0.09)), (span * 0.68, 0)), 0.02)
        if d.chance(0.25):
            top += prism(outline * span * 0.68, 0.018).at(y=-height * d(0.5, 0.75))
    return top.scaled(x=stretch).at(y=height) + base


def desk(d: Dice) -> Part:
    """A desk whose ends are drawer units, panels or legs, perhaps with a hutch or a wing."""
    width, height, depth = d(1, 1.8), d(0.7, 0.75), d(0.5, 0.8)
    unit, leg = d(0.32, 0.48), d(0.015, 0.028)

    def end() -> Part:
        style = d.pick("unit", "unit", "hung", "panel", "legs")
        if style == "panel":
            return box(0.025, height, depth - 0.03).at(x=width / 2 - 0.025)
        legs = box(2 * leg, height, 2 * leg).at(width / 2 - 0.04, 0, depth / 2 - 0.04).both_ends()
        if style == "legs":
            return legs
        lift = height * d(0.4, 0.75) if style == "hung" else 0
        drawers = carcass(d, unit, height - lift - 0.03, depth - 0.06, 0.15).at(
            (width - unit) / 2 - 0.03, lift
        )
        return drawers + legs if lift else drawers

    right = end()
    body = right + (right if d.chance(0.4) else end()).scaled(x=-1) + _top(d, width, depth).at(y=height)
    if d.chance(0.55):
        drop = d(0.2, height)
        body += box(width - 0.06, drop, 0.018).at(0, height - drop, 0.04 - depth / 2)
    if d.chance(0.4):
        body += box(width - 0.08, 0.1, depth - 0.06).at(y=height - 0.1)
    if d.chance(0.15):
        body += carcass(d, width, d(0.15, 0.7), 0.24, 0.85).at(0, height + 0.02, 0.12 - depth / 2)
    elif d.chance(0.15):
        reach = d(0.5, 1)
        wing = box(0.5, 0.03, reach).at(y=height) + box(0.5, height, 0.025).at(z=reach / 2 - 0.02)
        body += wing.at(d.pick(-1, 1) * (width / 2 - 0.25), 0, (depth + reach) / 2)
    return body


def picnic_table(d: Dice) -> Part:
    """An outdoor table with a bench fixed along each side."""
    width, depth, height, seat, reach = d(1.2, 2.2), d(0.65, 0.85), d(0.7, 0.76), d(0.4, 0.45), d(0.58, 0.72)
    leg = tube(((0, 0, reach * d(0.8, 1)), (0, height, depth * 0.3)), 0.04, sides=4, wide=0.6)
    frame = leg.both_ends() + box(0.04, 0.08, 2 * reach + 0.2).at(y=seat - 0.08)
    frame += box(0.04, 0.07, depth).at(y=height - 0.07)
    benches = box(width, 0.04, d(0.22, 0.3)).at(0, seat, reach).both_ends()
    return frame.row(2, x=width * d(0.6, 0.8)) + benches + _top(d, width, depth).at(y=height)
