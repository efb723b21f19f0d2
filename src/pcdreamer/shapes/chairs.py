"""Chairs, stools and benches."""

import numpy as np

from .dice import Dice
from .kit import (
    NOTHING,
    Part,
    blob,
    box,
    circle,
    fillet,
    lathe,
    rectangle,
    sheet,
    slab,
    smooth,
    stack,
    torus,
    tube,
)
from .supports import apron, end_frames, four_legs, pedestal, radial_legs, star_base

_ACROSS = np.linspace(-1, 1, 7)


def _panel(width: float, height: float, thickness: float, taper: float = 1, crown: float = 0) -> Part:
    """An upright board that can be bent, `taper` times as wide at its top, which arches by `crown`."""
    grid = np.zeros((2, len(_ACROSS), 3))
    grid[..., 0] = np.outer((width / 2, taper * width / 2), _ACROSS)
    grid[1, :, 1] = height - crown * _ACROSS**2
    return sheet(grid, (0, 0, thickness)).at(z=-thickness / 2)


def _pad(d: Dice, width: float, height: float, thickness: float) -> Part:
    """An upright cushion that can be bent."""
    outline = circle(20, d.pick(2.5, 3, 4, 6, 10)) * (width / 2, height / 2)
    outline[:, 0] *= 1 - d(-0.08, 0.12) * outline[:, 1] / (height / 2)
    profile = ((0.4, -0.5), (0.9, -0.45), (1, -0.15), (1, 0.15), (0.9, 0.45), (0.4, 0.5))
    return lathe(profile, outline).scaled(y=thickness).forwards().at(y=height / 2)


def _seat(d: Dice, width: float, depth: float) -> tuple[Part, float]:
    """A board, slats or a cushion standing on the origin, and how thick it is."""
    style, board = (
        d.pick("board", "board", "tapered", "cushion", "cushion", "padded", "slats"),
        d(0.015, 0.04),
    )
    if style == "slats":
        count = d.count(4, 7)
        slats = box(width, board, 0.8 * depth / count).row(count, z=depth / count)
        return slats + box(0.04, 0.02, depth).at(width / 2 - 0.03, -0.02).mirrored(), board
    if style == "cushion":
        thickness = d(0.05, 0.12)
        return box(width, thickness, depth, d(0.015, 0.05)), thickness
    seat = slab(width, board, depth, d.maybe(0.6, 0.02, 0.1))
    if style == "tapered":
        seat.vertices[:, 0] *= 1.04 + d(0.08, 0.2) * seat.vertices[:, 2] / depth
    if style == "padded":
        seat += blob(width * 0.97, d(0.05, 0.09), depth * 0.97, 6, 3, 16).at(y=board + 0.012)
    return seat, board


def _framed_back(d: Dice, width: float, height: float, radius: float) -> Part:
    """Two posts or a hoop, filled with rails, spindles, a splat, a cross, a panel or a pad."""
    x, sides, board = width / 2 - radius, d.pick(4, 8), d(0.012, 0.025)
    style = d.pick("ladder", "ladder", "spindles", "spindles", "splat", "cross", "panel", "pad", "pad")
    rail, low = d(0.04, 0.12), d.maybe(0.6, 0.1, 0.3) * height
    if d.chance(0.25):
        hoop = fillet(((-x, 0, 0), (-x, height, 0), (0, height + 0.01, 0)), d(0.04, 0.15))
        back, top = tube(hoop, radius * 0.8, sides=sides).mirrored(), height
    else:
        back = tube(((x, -0.02, 0), (x, height + d.maybe(0.3, 0, 0.04), 0)), radius, sides=sides).mirrored()
        back += _panel(width, rail, board, crown=d.maybe(0.5, 0, 0.4) * rail).at(y=height - rail)
        top = height - rail / 2
    if style in ("spindles", "splat", "cross") and low:
        back += _panel(2 * x, 0.035, board).at(y=low - 0.02)
    if style == "ladder":
        count = d.count(1, 4)
        step = top / (count + 1)
        back += _panel(2 * x, step * d(0.25, 0.7), board).at(y=step * 0.75).row(count, y=step)
    elif style == "spindles":
        count = max(2, min(round(width / d(0.06, 0.13)), 14))
        bar = tube(((0, low, 0), (0, top, 0)), d(0.005, 0.009), sides=4, wide=d.pick(1, 1, 2, 3))
        back += bar.row(count, x=2 * x / (count + 1))
    elif style == "splat":
        back += _panel(width * d(0.2, 0.45), top - low, board, d(0.8, 1.5)).at(y=low)
    elif style == "cross":
        back += tube(
            [(x * t, low + (top - low) * (t + 1) / 2, 0) for t in _ACROSS[::2]], 0.011, sides=4
        ).mirrored()
    elif style == "panel":
        back += _panel(2 * x, top - 1.5 * low, board).at(y=1.5 * low)
    else:
        back += _pad(d, width, height - 1.5 * low, d(0.03, 0.07)).at(y=1.5 * low, z=0.01)
    return back


def _back(d: Dice, width: float, height: float, radius: float) -> Part:
    """A framed or upholstered back rest that leans backwards from the origin."""
    lean = -d(0.02, 0.28)
    if d.chance(0.2):
        return box(width, height, d(0.04, 0.1), d.maybe(0.85, 0.015, 0.05)).at(y=-0.03).pitched(lean)
    sag = d.maybe(0.65, 0.01, 0.06)
    return _framed_back(d, width, height, radius).bent(4 * sag / width**2).at(z=-sag).pitched(lean)


def _arms(d: Dice, width: float, depth: float, radius: float) -> Part:
    """Arm rests that rise from a seat at the origin and run into its back."""
    x, rise, front, rear = width / 2 - radius / 2, d(0.18, 0.26), depth * d(0.25, 0.47), -depth / 2 - 0.02
    style = d.pick("bent", "bent", "board", "board", "panel")
    if style == "panel":
        return (
            box(d(0.03, 0.08), rise, front - rear, d.maybe(0.7, 0.01, 0.04))
            .at(x, 0, (front + rear) / 2)
            .mirrored()
        )
    if style == "bent":
        path = fillet(
            ((x, 0, front), (x, rise, front * d(0.7, 1.1)), (x, rise + d(0, 0.04), rear)), d(0.03, 0.12)
        )
        return tube(path, radius * 0.75, sides=d.pick(4, 8), wide=d(1, 1.8)).mirrored()
    rest = slab(d(0.04, 0.075), d(0.018, 0.035), front - rear + 0.04, d.maybe(0.5, 0.01, 0.03))
    post = tube(((x, 0, front), (x, rise, front)), radius * 0.85, sides=d.pick(4, 8))
    return (rest.at(x, rise, (front + rear) / 2 + 0.02) + post).mirrored()


def chair(d: Dice) -> Part:
    """A dining, arm, lounge or bar chair."""
    width, depth, radius = d(0.38, 0.56), d(0.38, 0.52), d(0.011, 0.026)
    height = d.pick(d(0.38, 0.45), d(0.38, 0.45), d(0.38, 0.45), d(0.38, 0.45), d(0.26, 0.38), d(0.4, 0.72))
    width += 0.12 * (height < 0.36)
    seat, thickness = _seat(d, width, depth)
    upper = seat + _back(d, width, d(0.3, 0.62), radius).at(0, thickness / 2, radius - depth / 2)
    if d.chance(0.33):
        upper += _arms(d, width, depth, radius)
    if d.chance(0.15):
        return upper.at(y=height) + end_frames(d, width, depth, height, radius * 0.8)
    if d.chance(0.55):
        upper += apron(width - radius, depth - radius, d(0.03, 0.07), 0.018)
    legs = four_legs(d, width - 0.01, depth - 0.01, height, radius)
    _, y, z = legs.vertices.T
    z += np.minimum(z, 0) * d.maybe(0.6, 0.1, 0.4) * (1 - y / height)  # Back legs rake outwards.
    return upper.at(y=height) + legs


def office_chair(d: Dice) -> Part:
    """A swivel chair on a star base."""
    width, depth, height, pad = d(0.44, 0.56), d(0.42, 0.52), d(0.36, 0.5), d(0.05, 0.11)
    tall, gap, thick = d(0.3, 0.72), d.maybe(0.6, 0.04, 0.15), d(0.03, 0.1)
    back = _pad(d, width * d(0.82, 1.02), tall, thick).bent(d(0.2, 1.2)).at(y=gap)
    if tall > 0.48 and d.chance(0.4):
        back += _pad(d, d(0.22, 0.32), d(0.12, 0.18), 0.06).at(y=gap + tall + 0.03)
        back += box(0.05, 0.2, 0.015).at(0, gap + tall - 0.1, -thick / 3)
    lean, rear = d(0.03, 0.28), -depth / 2 - 0.01
    upper = back.pitched(-lean).at(0, pad * 0.7, rear) + box(0.2, 0.05, 0.26).at(y=-0.045)
    upper += blob(width, pad, depth, d.pick(3, 4, 6), d.pick(3, 5), 20).at(y=pad / 2)
    if gap or d.chance(0.4):
        reach = gap + tall * d(0.3, 0.6)
        spine = (
            (0, -0.02, 0),
            (0, -0.02, rear - thick / 2),
            (0, pad + reach, rear - thick / 2 - lean * reach),
        )
        upper += tube(fillet(spine, 0.08), 0.012, sides=4, wide=d(2, 4))
    x, rise = width / 2 + 0.025, pad + d(0.16, 0.23)
    style = d.pick("tee", "tee", "loop", "joined", "none")
    if style == "tee":
        post = tube(
            fillet(((0.08, -0.01, -0.03), (x, -0.01, -0.03), (x, rise, -0.03)), 0.05),
            0.014,
            sides=6,
            wide=1.6,
        )
        upper += (post + slab(d(0.05, 0.09), 0.028, d(0.2, 0.28), 0.02).at(x, rise)).mirrored()
    elif style == "loop":
        loop = (
            (x - 0.04, 0.01, 0.08),
            (x, rise, d(0.1, 0.2)),
            (x, rise, -d(0.14, 0.22)),
            (x - 0.04, 0.01, -0.1),
        )
        upper += tube(fillet(loop, 0.06), 0.012, sides=6, wide=2).mirrored()
    elif style == "joined":
        upper += _arms(d, width, depth, 0.02).at(y=pad / 2)
    return upper.at(y=height) + star_base(d, d(0.27, 0.35), height, casters=d.chance(0.85))


def _shell(d: Dice, width: float, depth: float) -> Part:
    """A seat and back moulded in one piece, with its sides curled up."""
    tall, lean, curl = d(0.3, 0.5), d(0.04, 0.14), d.pick(d(0.01, 0.04), d(0.03, 0.08), d(0.08, 0.18))
    half, rear, waist = width / 2, -depth / 2, d(0.75, 1.05)
    # Each control point is (half width, y, z, lift of the sides, forward pull of the sides).
    controls = (
        (half * 0.85, -0.015, depth / 2, 0, -0.03),
        (half * 1.05, 0.015, depth * 0.35, curl * 0.5, 0),
        (half, -0.01, rear * 0.6, curl, 0),
        (half * waist, 0, rear, curl, curl * 0.6),
        (half * d(0.9, 1.05), tall * 0.75, rear - lean * 0.7, 0, curl * 0.8),
        (half * d(0.65, 0.95), tall, rear - lean, -d(0, 0.05), curl * 0.4),
    )
    spine = smooth(controls, 1)[:, None]
    grid = np.empty((len(spine), len(_ACROSS), 3))
    grid[..., 0] = spine[..., 0] * np.sin(_ACROSS * 1.2) / 0.93
    grid[..., 1:] = spine[..., 1:3] + spine[..., 3:] * np.abs(_ACROSS[:, None]) ** 2.5
    thickness = d.pick(0.006, 0.01, d(0.015, 0.04))
    return sheet(grid, (0, thickness, thickness))


def _tub(d: Dice, width: float, depth: float) -> Part:
    """A cushion inside a wall that wraps around the back and sides."""
    angles = np.linspace(-1, 1, 13) * d(1.5, 2.2)
    plan = np.stack((np.sin(angles) * width / 2, 0 * angles, -np.cos(angles) * depth / 2), 1)
    top = plan * d(1.05, 1.25)
    top[:, 1] = d(0.3, 0.5) - d(0.02, 0.16) * (angles / angles[-1]) ** 2
    wall = sheet(np.stack((plan, top)), plan * d(0.06, 0.25))
    return wall + stack(((0.5, 0.5, 0, 0), (0.52, 0.54, 0.08, 0.01), (0.44, 0.46, 0.11, 0.01))).scaled(
        width, 1, depth
    )


def shell_chair(d: Dice) -> Part:
    """A moulded or tub chair on thin legs, a sled or a pedestal."""
    width, depth, height = d(0.43, 0.6), d(0.4, 0.52), d.pick(d(0.38, 0.46), d(0.38, 0.46), d(0.3, 0.7))
    seat = d.pick(_shell, _shell, _tub)(d, width, depth).at(y=height)
    seat += box(width * 0.5, 0.025, depth * 0.5).at(y=height - 0.018)
    style, x, z, bar = (
        d.pick("spider", "spider", "bent", "sled", "pedestal"),
        width / 2,
        depth / 2,
        d(0.008, 0.013),
    )
    if style == "pedestal":
        return seat + pedestal(d, d(0.2, 0.3), height, 0.028)
    if style == "spider":
        legs = tube(((x * 0.45, height, z * 0.45), (x * 0.95, 0, z * 1.05)), bar * d(1, 1.8), bar)
        if d.chance(0.4):
            legs += tube(
                ((-x * 0.45, height - 0.02, z * 0.45), (x * 0.7, height / 2, z * 0.75)), 0.004, sides=4
            )
        return seat + legs.corners()
    under = height - 0.015
    path = [(0, under, z * 0.45), (x * 0.85, under, z * 0.65), (x, bar, z * 1.05)]
    return (
        seat + tube(fillet([*path, (x, bar, 0)] if style == "sled" else path, 0.05), bar, sides=6).corners()
    )


def cantilever_chair(d: Dice) -> Part:
    """A seat and back slung in one bent tube."""
    width, depth, height, tall, bar = (
        d(0.44, 0.58),
        d(0.42, 0.54),
        d(0.38, 0.46),
        d(0.34, 0.55),
        d(0.01, 0.016),
    )
    x, z, lean, band = width / 2, depth / 2, d(0.05, 0.25), tall * d(0.4, 0.9)
    path = [
        (0, bar, -z),
        (x, bar, -z),
        (x, bar, z),
        (x, height, z),
        (x, height, -z),
        (x, height + tall, -z - lean * tall),
    ]
    frame = tube(fillet(path, d(0.04, 0.09)), bar).mirrored()
    back = _pad(d, width * 1.03, band, d(0.02, 0.07)) if d.chance(0.6) else _panel(width, band, 0.015)
    back = back.bent(0.1 / x**2 / 4).at(0, tall - band, -0.015).pitched(-lean).at(z=-z)
    upper = back + _seat(d, width, depth * 0.95)[0]
    return frame + (upper + _arms(d, width + bar, depth, bar * 1.3) if d.chance(0.45) else upper).at(y=height)


def folding_chair(d: Dice) -> Part:
    """A seat hung where two frames cross, the longer of which carries the back."""
    width, depth, height, top, bar = d(0.38, 0.46), d(0.34, 0.4), d(0.42, 0.46), d(0.75, 0.88), d(0.01, 0.017)
    x, toe, rear, sides = width / 2, d(0.2, 0.26), -d(0.22, 0.3), d.pick(4, 8)
    frame = tube(fillet(((x, 0, toe), (x, top, rear), (0, top, rear)), d(0.03, 0.1)), bar, sides=sides)
    frame += tube(((x - 2 * bar, 0, rear), (x - 2 * bar, height, depth * d(-0.1, 0.35))), bar, sides=sides)
    ties = box(width, bar, bar).at(0, 0.1, toe + (rear - toe) * 0.1 / top)
    ties += box(width - 4 * bar, bar, bar).at(0, 0.05, rear * 0.87)
    band = d(0.12, 0.24)
    back = _panel(width, band, d(0.01, 0.03)).at(y=-band).pitched((rear - toe) / top * 0.9).at(0, top, rear)
    return frame.mirrored() + ties + back + _seat(d, width - bar, depth)[0].at(0, height, 0.04)


def garden_chair(d: Dice) -> Part:
    """A stacking chair of thin plastic, with a fan of slats for a back and legs that run up into arms."""
    width, depth, height, tall = d(0.42, 0.5), d(0.4, 0.46), d(0.4, 0.44), d(0.36, 0.55)
    x, z, count, flare = width / 2, depth / 2, d.count(4, 7), d(0.05, 0.25)
    back = box(width * d(0.55, 0.85) / count, tall - 0.08, 0.008).row(count, x=width / count)
    back += _panel(width, 0.15, 0.012, 0.85, d(0.02, 0.08)).at(y=tall - 0.12)
    back.vertices[:, 0] *= 1 + flare * back.vertices[:, 1] / tall
    upper = back.bent(d(0.6, 1.3)).pitched(-d(0.12, 0.3)).at(z=-z - 0.02)
    upper += slab(width, 0.01, depth + 0.04, 0.06) + apron(width - 0.03, depth, 0.035, 0.008)
    if d.chance(0.75):
        path = (
            (x, 0, z * 0.85),
            (x + 0.03, 0.22, z * 0.85),
            (x + 0.02, 0.24, -z * 0.6),
            (x * 0.9, 0.28, -z - 0.04),
        )
        upper += tube(fillet(path, 0.08), 0.007, sides=4, wide=3.5).mirrored()
    legs = tube(((x + d(0, 0.03), 0, z + d(0, 0.06)), (x - 0.02, height, z - 0.03)), 0.013, 0.026, 4)
    return upper.at(y=height) + legs.corners()


def stool(d: Dice) -> Part:
    """A low or bar stool, or a pouffe."""
    half, height, thick = d(0.14, 0.22), d(0.28, 0.78), d(0.025, 0.09)
    style = d.pick("square", "square", "legs", "legs", "pedestal", "pouffe")
    if style == "pouffe":
        outline = d.pick(circle(24), rectangle(2, d(1.2, 2), d(0.1, 0.5)))
        return lathe(smooth(((0.8, 0), (1, 0), (d(0.95, 1.15), 0.5), (1, 1), (0.7, 1))), outline).scaled(
            0.3, d(0.3, 0.5), 0.3
        )
    if style == "square":
        width, depth = 2 * half * d(1, 1.4), 2 * half
        top = _seat(d, width, depth)[0] + apron(width - 0.03, depth - 0.03, d(0.02, 0.06), 0.018)
        return top.at(y=height) + four_legs(d, width - 0.01, depth - 0.01, height, d(0.012, 0.024))
    seat = lathe(((half * 0.93, 0), (half, thick * 0.3), (half, thick * 0.7), (half * 0.88, thick))).at(
        y=height
    )
    if style == "legs":
        return seat + radial_legs(d, half * 0.7, height, d(0.011, 0.022))
    rest = torus(0.13, 0.009, circle(16)).at(0, height * 0.4, 0.11) if height > 0.55 else NOTHING
    return (
        seat
        + rest
        + (star_base(d, 0.26, height, True) if d.chance(0.3) else pedestal(d, half * 1.15, height, 0.025))
    )


def bench(d: Dice) -> Part:
    """A long seat, often with a back and arms."""
    width, depth, height, radius = d(0.9, 2), d(0.33, 0.55), d(0.36, 0.45), d(0.018, 0.035)
    upper = _seat(d, width, depth)[0]
    if d.chance(0.65):
        upper += _back(d, width, d(0.32, 0.52), radius).at(z=radius - depth / 2)
        if d.chance(0.6):
            upper += _arms(d, width, depth, radius)
    if d.chance(0.5):
        upper += apron(width - 0.04, depth - 0.03, 0.06, 0.02)
    return upper.at(y=height) + d.pick(four_legs, end_frames)(
        d, width * d.pick(1, 0.85), depth, height, radius
    )
