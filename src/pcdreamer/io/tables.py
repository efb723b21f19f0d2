"""Text tables. The first lines show the separator, where the rows start, and what the columns are."""

import io
import itertools
import re
from collections import Counter
from typing import BinaryIO

import numpy as np

from pcdreamer.errors import InputError
from pcdreamer.io import cells, columns
from pcdreamer.io.files import TRUNCATED, as_text, check_count
from pcdreamer.io.rows import RowReader, blocks, count_in
from pcdreamer.scan import Scan

_SEPARATORS = (";", "\t", "|", ",", None)  # a tie goes to the earlier one
_SAMPLE_LINES = 1000
_MOST_COLUMNS = 12  # of a table without names
_ADD_HEADER = "add a header line that names each column, with x, y and z among them"
_HEADER_PREFIX = re.compile(r"^[ #/%!]*((columns?|fields|format) *[:=])?", re.IGNORECASE)
_SPLIT_DECIMAL = re.compile(r",0\d|(^|,)-0,|\d,\d+, |^([^,]*,){5}\d{4}")


def read(file: BinaryIO) -> Scan:
    with as_text(file) as text:
        pieces = blocks(text)
        lines = next(pieces, "").split("\n")
        separator, numeric, sample = _dialect(lines[:_SAMPLE_LINES])
        start = _first_row(lines, separator, numeric)
        roles, muddled = _header(lines[:start], separator, sample[0], numeric)
        if not roles and separator == ",":
            _check_commas(lines[start:_SAMPLE_LINES], muddled is not None)
        used = list(roles.values()) or _unnamed(sample, numeric, muddled)
        counts = [n for line in lines[:start] if (n := count_in(cells.split(line, separator))) is not None]
        check_count(counts[-1] if counts else 0)
        width = max(*numeric, *used) + 1
        reader = RowReader(separator, width, used, lines[:start], counts[-1] if counts else None)
        points, rest = reader.read(itertools.chain(["\n".join(lines[start:])], pieces), start + 1)
    if len(points) < (reader.declared or 0):
        raise InputError(TRUNCATED)
    if roles:
        return columns.from_roles(dict(zip(list(roles)[3:], rest.T, strict=True)), points)
    return columns.from_unnamed(points, rest, intensity_first=file.name.lower().endswith(".pts"))


def encode(points: np.ndarray, colours: np.ndarray | None, fields: dict[str, np.ndarray]) -> bytes:
    """Every digit of the coordinates, under a comment that names the columns if there are others."""
    table = columns.to_columns(points, colours, fields)
    out = io.BytesIO()
    if len(table) > 3:
        out.write(f"# {' '.join(table)}\n".encode())
    line = b"%r %r %r" + b" %.9g" * (len(table) - 3) + b"\n"
    for start in range(0, len(points), 1 << 16):
        piece = (column[start : start + (1 << 16)].tolist() for column in table.values())
        out.writelines(line % row for row in zip(*piece, strict=True))
    return out.getvalue()


def _numeric(row: list[str]) -> tuple[int, ...]:
    return tuple(column for column, cell in enumerate(row) if cells.is_number(cell))


def _dialect(lines: list[str]) -> tuple[str | None, tuple[int, ...], list[list[str]]]:
    """The separator that makes most of the text numbers, the columns they fill, and the rows that do."""
    lines = [line for line in lines if not cells.COMMENT.match(line)]
    options = []
    for separator in _SEPARATORS:
        rows = [cells.split(line, separator) for line in lines if (separator or "") in line]
        found = [(numeric, row) for row in rows if len(numeric := _numeric(row)) >= 3]
        # Of equally common rows the later ones count, since titles come first.
        for usual, _ in Counter(numeric for numeric, _ in reversed(found)).most_common(1):
            sample = [row for numeric, row in found if numeric == usual]
            score = sum(len(usual) / sum(map(bool, row)) for row in sample)
            options.append((score, (separator, usual, sample)))
    if not options:
        raise InputError("no line has three numbers: this is not a table of points")
    return max(options, key=lambda option: option[0])[1]


def _first_row(lines: list[str], separator: str | None, usual: tuple[int, ...]) -> int:
    """The first line that is a row, or so near one that it must not pass for a title."""
    rows = (
        (i, cells.split(line, separator)) for i, line in enumerate(lines) if not cells.COMMENT.match(line)
    )
    index, row = next(
        (i, row)
        for i, row in rows
        if len(set(numeric := _numeric(row)) ^ set(usual)) < 2 or 3 <= len(numeric) == sum(map(bool, row))
    )
    # pandas numbers columns that have no names, and writes every float with a point.
    names = row[1:] if not row[0] else row
    if separator and names == [str(i) for i in range(len(names))]:
        below = next(rows, (0, []))[1]
        if not row[0] or all("." in cell for cell in below):
            return index + 1
    return index


def _header(
    titles: list[str], separator: str | None, row: list[str], numeric: tuple[int, ...]
) -> tuple[dict[str, int], dict[str, int] | None]:
    """The roles that a title line gives the columns. Failing that, those of one that does not fit `row`."""
    muddled = None
    for title in reversed(titles):
        line = columns.UNITS.sub("", _HEADER_PREFIX.sub("", title))
        for names in (cells.split(line, separator), re.findall(r"[^\s,;|]+", line)):
            roles = columns.find_roles(names)
            fits = len(names) > numeric[-1] and len(names) - names.count("") <= len(row)
            if fits and {"x", "y"} <= roles.keys():
                roles = columns.require_roles(names, "column")
                return {r: i for r, i in roles.items() if r != "rgb" or i in numeric}, None
            if fits and len([n for n in names if re.fullmatch(r"(?i)(lat|lon|long|lng)(g?itude)?", n)]) > 1:
                raise InputError("the points are in degrees of latitude and longitude: project them first")
            if roles.keys() >= set(columns.XYZ):
                muddled = muddled or roles
    return {}, muddled


def _check_commas(lines: list[str], has_names: bool) -> None:
    """Refuse what may be three decimal commas between commas, such as 1,05,2,5,3,25."""
    rows = [line.strip() for line in lines if line.strip()]
    pairs = [row for row in rows if re.fullmatch(r"-?\d+,\d+(, *-?\d+,\d+){2,}", row)]
    if 2 * len(pairs) > len(rows) and (has_names or any(map(_SPLIT_DECIMAL.search, pairs))):
        raise InputError(f"commas may mark decimals as well as columns: use semicolons, or {_ADD_HEADER}")


def _unnamed(sample: list[list[str]], numeric: tuple[int, ...], muddled: dict[str, int] | None) -> list[int]:
    """The columns to read where they have no names: the numbers, after any labels and row numbers."""
    used = list(numeric)
    while len(used) > 3 and (any(sample[0][used[0] : used[1]][1:]) or _is_index(sample, used)):
        used.pop(0)
    if sum(map(bool, sample[0][used[0] : used[2]])) > 2 or sum(map(bool, sample[0][: used[0]])) > 3:
        raise InputError("no line has three numbers side by side: this is not a table of points")
    if muddled:
        x, y, z = (muddled[axis] for axis in columns.XYZ)
        if not x < y < z or (x and not used[0] and len(used) > 3):
            raise InputError(f"the header does not fit the rows: {_ADD_HEADER}")
    return used[:_MOST_COLUMNS]


def _is_index(sample: list[list[str]], used: list[int]) -> bool:
    """Whether the first of four or more columns numbers the rows."""
    first, *others = ([row[column] for row in sample] for column in used[:4])
    if not all(cell.isdecimal() for cell in first) or 1 in (len(set(first)), len(set(others[0]))):
        return False
    counts_up = all(int(b) - int(a) == 1 for a, b in itertools.pairwise(first))
    fractions = all(any(re.search("[.,]", cell) for cell in column) for column in others)
    if counts_up or (fractions and len(set(first)) == len(first) >= 10):
        return True
    if fractions:
        raise InputError(f"the first column may be x or a label: {_ADD_HEADER}")
    return False
