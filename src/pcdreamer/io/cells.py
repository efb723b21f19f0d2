"""The cells of a line of text, and the numbers that people and spreadsheets write in them."""

import csv
import math
import re
from collections.abc import Iterable

COMMENT = re.compile(r"^[ \t\"]*(#|//|%|!|(totals?|sum|mean|average)\b)", re.IGNORECASE | re.MULTILINE)

_END_COMMENT = re.compile(r"\s(#\s|//).*")
_TUPLE = re.compile(r"\s*[\[(]+([^\[\]()]*)[\])]+,?\s*")
_MISSING = re.compile(
    r"|-+|n/?a|null|none|#[a-z/0]+[!?]?|[-+]?(nan(\(\w*\))?|inf(inity)?|1\.#(ind|inf|qnan)0*)", re.IGNORECASE
)
_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
# The typographic minus, Fortran's exponent, and the spaces and apostrophes that group digits.
_PLAIN = str.maketrans("\u2212\u2013Dd", "--ee", "\xa0\u202f\u2009'\u2019")
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{group} ]\d{{3}})+([{mark}]\d*)?")
    for mark, group in (".,", ",.")
}


def split(line: str, separator: str | None) -> list[str]:
    """The line's cells, without quotes, padding or a closing comment. None splits at white space."""
    line = _END_COMMENT.sub("", line)
    if bracketed := _TUPLE.fullmatch(line):
        line = bracketed[1]
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    line = line if separator else " ".join(line.split())
    return [
        cell.strip() for cell in next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))
    ]


def number(cell: str, mark: str) -> float | None:
    """The cell's value under a decimal mark: NaN if it stands for a missing one, None if it is text."""
    if "_" not in cell and (mark == "." or "." not in cell):
        try:
            return float(cell.replace(mark, "."))
        except ValueError:
            pass
    if _MISSING.fullmatch(cell):
        return math.nan
    plain = cell.translate(_PLAIN)
    if negative := _NEGATIVE.fullmatch(plain):
        plain = "-" + (negative[1] or negative[2])
    if _GROUPED[mark].fullmatch(plain):
        plain = re.sub(f"[^-\\d{mark}]", "", plain)
    return None if plain == cell or not plain or plain.startswith("--") else number(plain, mark)


def is_number(cell: str) -> bool:
    return bool(cell) and (number(cell, ".") is not None or number(cell, ",") is not None)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark of the first cell that is a number under only one. 1,234 and 1.234 are under both."""
    for cell in cells:
        if len(marks := [mark for mark in ".," if number(cell, mark) is not None]) == 1:
            return marks[0]
    return None
