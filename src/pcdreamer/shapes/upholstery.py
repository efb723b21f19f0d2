"""Sofas, armchairs and beds."""

from .dice import Dice
from .kit import NOTHING, QUARTER, Part, blob, box, cylinder, fillet, plate, slab, tube
from .supports import feet


def _pillow(width: float, thickness: float, depth: float) -> Part:
    return blob(width, thickness, depth, 6, 1.8, 16)


def _arm(d: Dice, width: float, height: float, depth: float, edge: float) -> Part:
    """The right arm of a sofa: square, rolled, sloping, flared or an open frame."""
    style = d.pick("square", "square", "square", "rolled", "sloping", "flared", "frame")
    if style == "frame":
        z = depth / 2 - 0.03
        path = fillet(((0, 0, z), (0, height, z), (0, height, -z), (0, 0, -z)), d(0.03, 0.15))
        return tube(path, 0.016, sides=4, wide=d(1, 2.5)).at(x=0.02 - width / 2)
    arm = box(width, height, depth, width / 2 if d.chance(0.2) else edge)
    x, y, z = arm.vertices.T
    if style == "rolled":
        roll = width * d(0.55, 0.75) + 0.01
        arm += cylinder(roll, depth + 0.01).forwards().at(roll - width / 2, height - roll * 0.6, -depth / 2)
    elif style == "sloping":
        y *= 1 - d(0.15, 0.4) * z / depth
    elif style == "flared":
        x += d(0.1, 0.3) * y
    return arm


def _couch(d: Dice, seats: int, seat_width: float, back_height: float) -> Part:
    inner, depth, edge = seats * seat_width, d(0.72, 1), d.pick(0.012, d(0.02, 0.05), d(0.04, 0.1))
    lift, cushion = d.pick(d(0.02, 0.06), d(0.04, 0.12), d(0.12, 0.22)), d(0.1, 0.18)
    deck, back, arm = max(d(0.38, 0.47) - cushion - lift, 0.06), d(0.1, 0.24), d.maybe(0.88, 0.07, 0.26)
    width, rear, lean = inner + 2 * arm, -depth / 2, d.maybe(0.65, 0.05, 0.25)
    pieces = d.pick(seats, seats, seats, 1)
    piece, soft = inner / pieces, max(edge, d(0.025, 0.06))
    body = box(width - arm, deck, depth - 0.02, min(edge, 0.03))
    body += box(piece, cushion, depth - back, soft).row(pieces, x=piece).at(0, deck - 0.01, back / 2 + 0.01)
    tall = back_height - lift
    rest = box(d.pick(width, width - arm), tall, back, edge)
    if d.chance(0.7):
        padding, high = d(0.1, 0.2), max(tall - deck - cushion + d(-0.04, 0.14), 0.2)
        pads = box(piece, high, padding, soft * 1.4).pitched(-d(0.03, 0.2)).row(pieces, x=piece)
        rest += pads.at(0, deck + cushion - 0.03, (back + padding) / 2)
    if arm and tall > 0.8 and d.chance(0.5):
        wing = plate(((0, tall * 0.45), (0.2, tall * 0.5), (0.3, tall * 0.85), (0, tall * 0.98)), 0.07)
        rest += wing.at(x=(inner + arm) / 2).mirrored()
    rest.vertices[:, 2] -= lean * rest.vertices[:, 1]
    body += rest.at(z=rear + back / 2)
    if arm:
        arm_height = min(tall, deck + cushion + d.pick(d(0.08, 0.25), d(0.08, 0.25), 0.35))
        body += _arm(d, arm, arm_height, depth, edge).at(x=(inner + arm) / 2).mirrored()
    if d.chance(0.25):
        pillow = _pillow(0.4, 0.15, 0.38).pitched(d(0.9, 1.25)).yawed(-d(0, 0.7) * (seats > 1))
        pillow = pillow.at(inner / 2 - 0.26, deck + cushion + 0.16, rear + back + 0.22)
        body += pillow.mirrored() if seats > 1 and d.chance(0.7) else pillow
    base = feet(d, width - arm, depth - 0.04, lift + 0.01)
    if seats > 2 and d.chance(0.4):
        reach, side = d(0.5, 1.3), d.pick(-1, 1)
        wide = seat_width + arm
        wing = box(wide, deck, reach + 0.05, min(edge, 0.03)) + box(wide, cushion, reach, soft).at(
            y=deck - 0.01
        )
        if reach > 0.85:
            wing += box(back, tall, reach + depth, edge).at(side * (wide - back) / 2, 0, -depth / 2)
        place = (side * (width - wide) / 2, 0, (depth + reach) / 2)
        body += wing.at(*place)
        base += feet(d, wide, reach, lift + 0.01).at(*place)
    return body.at(y=lift) + base


def sofa(d: Dice) -> Part:
    """A straight or L-shaped sofa."""
    return _couch(d, d.pick(2, 2, 3, 3, 4), d(0.52, 0.78), d(0.62, 0.92))


def armchair(d: Dice) -> Part:
    """A club, lounge or wing chair."""
    return _couch(d, 1, d(0.5, 0.68), d(0.68, 1.1)).scaled(z=d(0.8, 1))


def _bed_end(d: Dice, width: float, height: float, low: float) -> Part:
    style, post = d.pick("board", "padded", "arched", "bars"), d(0.02, 0.035)
    if style in ("board", "padded"):
        return (
            box(width, height, d(0.03, 0.06)) if style == "board" else box(width, height, d(0.08, 0.14), 0.04)
        )
    posts = cylinder(post, height + d(0, 0.08), d.pick(4, 8)).at(x=width / 2).mirrored()
    if style == "arched":
        arch = d(0.04, 0.2)
        top = [(width * t / 8, height + arch * (0.7 - (t / 4) ** 2)) for t in range(-4, 5)]
        return posts + plate([*top, (width / 2, low), (-width / 2, low)], 0.03).yawed(QUARTER)
    count = d.count(5, 12)
    bars = box(d(0.015, 0.06), height - low, 0.015).at(y=low).row(count, x=width / (count + 1))
    return posts + bars + box(width, 0.05, 0.03).at(y=low).row(2, y=height - low - 0.04)


def bed(d: Dice) -> Part:
    """A single, double or bunk bed."""
    width, length, lift, frame, mattress = (
        d(0.85, 1.9),
        d(1.9, 2.15),
        d(0.04, 0.25),
        d(0.08, 0.25),
        d(0.14, 0.28),
    )
    top = lift + frame + mattress
    berth = slab(width + 0.06, frame, length + 0.04, d.maybe(0.3, 0.02, 0.08)).at(y=lift)
    berth += box(width, mattress + 0.02, length, d(0.03, 0.08)).at(y=lift + frame - 0.02)
    if d.chance(0.8):
        count = 1 + (width > 1.2)
        pillow = _pillow(min(0.7, width / count - 0.08), d(0.12, 0.2), 0.42).pitched(d(0, 0.7))
        berth += pillow.row(count, x=width / 2).at(0, top + 0.07, 0.27 - length / 2)
    if d.chance(0.5):
        drop, cover = d(0.12, mattress + frame), length * d(0.4, 0.75)
        berth += box(width + 0.1, drop, cover, 0.06).at(0, top + 0.03 - drop, (length - cover) / 2 + 0.03)
    if width < 1.1 and d.chance(0.3):
        storey = d(0.95, 1.15)
        posts = box(0.06, top + storey + 0.22, 0.06).at(width / 2, 0, length / 2).corners()
        rails = (
            box(0.025, 0.07, length).at(x=width / 2).mirrored()
            + box(width, 0.07, 0.025).at(z=length / 2).both_ends()
        )
        return berth.row(2, y=storey) + posts + rails.at(y=top + storey + 0.13)
    head = (
        _bed_end(d, width + 0.08, top + d(0.25, 0.75), lift).at(z=-length / 2 - 0.03)
        if d.chance(0.9)
        else NOTHING
    )
    foot = (
        _bed_end(d, width + 0.08, top + d(-0.05, 0.25), lift).at(z=length / 2 + 0.04)
        if d.chance(0.35)
        else NOTHING
    )
    return berth + head + foot + feet(d, width, length, lift)
