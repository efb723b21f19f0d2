"""Cabinets and shelves."""

from .dice import Dice
from .kit import NOTHING, QUARTER, Part, blob, box, cylinder, fillet, join, tube
from .supports import feet


def bar_handle(length: float, stand: float, radius: float) -> Part:
    """A level handle that stands out from the plane z = 0."""
    x = length / 2
    return tube(fillet(((-x, 0, 0), (-x, 0, stand), (x, 0, stand), (x, 0, 0)), stand / 2), radius, sides=4)


def _pull(d: Dice) -> Part:
    knob = blob(0.03, 0.03, 0.04, sides=6).at(z=0.012)
    return d.pick(NOTHING, knob, bar_handle(d(0.08, 0.18), 0.028, 0.005), box(d(0.06, 0.2), 0.012, 0.025))


def _open_bay(d: Dice, width: float, height: float, depth: float, board: float) -> Part:
    """Shelves, some of them with books or boxes."""
    count = max(1, round(height / d(0.26, 0.42)))
    step = height / count
    bay = box(width, board, depth).row(count, y=step)
    if d.chance(0.25):
        for level in range(count):
            filled = width * d(0.15, 0.8)
            books = box(filled, step * d(0.4, 0.8), depth * d(0.55, 0.85))
            bay += books.at(d(-0.45, 0.45) * (width - filled), level * step + board)
    return bay


def _closed_bay(width: float, height: float, depth: float, pull: Part, drawer: float) -> Part:
    """A block fronted by drawers about `drawer` high, or by doors where that is zero."""
    rows = max(1, min(round(height / drawer), 7)) if drawer else 1
    columns = 2 if not drawer and width > 0.55 else 1
    wide, tall = width / columns, height / rows
    front = box(wide - 0.008, tall - 0.008, 0.016).at(y=0.004)
    front += (
        pull.at(0, tall * 0.6, 0.008)
        if drawer
        else pull.rolled(QUARTER).at(0.05 - wide / 2, tall * 0.55, 0.008)
    )
    front = front.at(x=wide / 2).mirrored() if columns == 2 else front
    return box(width, height, depth) + front.row(rows, y=tall).at(z=depth / 2 + 0.006)


def carcass(d: Dice, width: float, height: float, depth: float, openness: float) -> Part:
    """A case divided into bays of drawers, doors and, with probability `openness`, open shelves."""
    board, pull, drawer = d(0.015, 0.035), _pull(d), d(0.14, 0.3)
    columns = max(1, round(width / d(0.4, 1)))
    wide = (width - board) / columns

    def bay(tall: float) -> Part:
        if d.chance(openness):
            return _open_bay(d, wide, tall, depth, board)
        return _closed_bay(wide, tall, depth, pull, d.pick(0, drawer) if tall < 1.3 else 0)

    def column() -> Part:
        split = height * d.maybe(0.45, 0.25, 0.75) if height > 0.45 else 0
        return bay(split) + bay(height - split).at(y=split) if split else bay(height)

    bays = [column() for _ in range(columns)] if d.chance(0.5) else [column()] * columns
    if d.chance(0.7):
        bays[-1] = bays[0].scaled(x=-1)
    case = join(part.at(x=(i - (columns - 1) / 2) * wide) for i, part in enumerate(bays))
    case += box(board, height, depth).row(columns + 1, x=wide)
    if d.chance(0.85):
        case += box(width, height, 0.008).at(z=0.004 - depth / 2)
    lip = d.maybe(0.5, 0.008, 0.03)
    return case + box(width + 2 * lip, board, depth + lip).at(0, height, lip / 2)


def _raised(d: Dice, width: float, height: float, depth: float, openness: float) -> Part:
    lift = d.pick(0, d(0.03, 0.1), d(0.03, 0.1), d(0.1, 0.3) if height < 1.2 else 0.08)
    case = carcass(d, width, height, depth, openness).at(y=lift)
    return case + feet(d, width, depth, lift) if lift else case


def cabinet(d: Dice) -> Part:
    """A bedside table, dresser, sideboard, television stand, filing cabinet, wardrobe or hutch."""
    width, height, depth = d.pick(
        (d(0.35, 0.6), d(0.3, 0.6), d(0.3, 0.48)),
        (d(0.6, 1.3), d(0.6, 1.25), d(0.38, 0.55)),
        (d(1.1, 2), d(0.55, 0.85), d(0.36, 0.55)),
        (d(1, 2), d(0.28, 0.5), d(0.35, 0.5)),
        (d(0.36, 0.55), d(0.6, 1.8), d(0.35, 0.65)),
        (d(0.7, 2), d(1.7, 2.2), d(0.45, 0.65)),
    )
    case = _raised(d, width, height, depth, d.pick(0, 0, 0.35))
    if 0.6 < height < 0.9 and d.chance(0.2):
        top = case.vertices[:, 1].max()
        case += carcass(d, width, d(0.7, 1.1), depth * 0.6, 0.7).at(0, top, -depth * 0.2)
    return case


def shelves(d: Dice) -> Part:
    """A bookcase, a rack on posts or a leaning ladder of shelves."""
    width, height, depth = d(0.4, 1.5), d(0.7, 2.1), d(0.22, 0.45)
    if d.chance(0.6):
        return _raised(d, width, height, depth, d.pick(1, 1, 0.75))
    count, post = max(2, round(height / d(0.3, 0.5))), d(0.008, 0.02)
    boards = box(width, d(0.015, 0.04), depth).at(y=0.08).row(count, y=(height - 0.13) / (count - 1))
    rack = boards + cylinder(post, height, d.pick(4, 8)).at(width / 2, 0, depth / 2 - post).corners()
    rack = rack.at(z=depth / 2)
    rack.vertices[:, 2] *= 1 - d.maybe(0.25, 0.4, 0.7) * rack.vertices[:, 1] / height
    return rack
