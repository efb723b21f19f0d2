"""Rows of numbers in text, read a block at a time: by numpy where it is plain, otherwise cell by cell."""

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TextIO

import numpy as np

from pcdreamer.errors import InputError
from pcdreamer.io import cells
from pcdreamer.io.files import check_count

_BLOCK = 1 << 17


def blocks(text: TextIO) -> Iterator[str]:
    """The text in pieces of whole lines."""
    while block := text.read(_BLOCK):
        rest = text.readline(_BLOCK)
        if "\0" in block.rstrip("\0"):
            raise InputError("the file is not plain text: save it as UTF-8")
        if len(rest) == _BLOCK:
            raise InputError("a line is too long: each point needs a line of its own")
        yield (block + rest).rstrip("\0\x1a")


@dataclass
class RowReader:
    separator: str | None  # None for white space
    width: int  # cells in a row, up to its last number; text may follow
    columns: Sequence[int]  # the ones to read, x, y and z first
    titles: Sequence[str] = ()  # lines that come again where files were joined
    declared: int | None = None  # the sum of the count lines, in a file that starts with one
    mark: str | None = None  # the decimal mark, once the text has shown it

    def read(self, pieces: Iterable[str], line: int) -> tuple[np.ndarray, np.ndarray]:
        """The [N, 3] points and the [N, K] other columns of text whose first line has this number."""
        points, rest = array("d"), array("d")
        for block in pieces:
            table = self._plain(block)
            if table is None:
                table = self._by_cell(block, line)
            points.frombytes(table[:, :3].tobytes())
            rest.frombytes(table[:, 3:].tobytes())
            check_count(len(points) // 3)
            line += block.count("\n")
        count = len(points) // 3
        return np.frombuffer(points).reshape(count, 3), np.frombuffer(rest).reshape(
            count, len(self.columns) - 3
        )

    def _plain(self, block: str) -> np.ndarray | None:
        if not block.strip() or (0 not in self.columns and cells.COMMENT.search(block)):
            return None
        if self.mark == ",":
            if "." in block or self.separator == ",":
                return None
            block = block.replace(",", ".")
        lines = block.split("\n")
        first = cells.split(lines[0], self.separator)
        if not self._fits(first):
            return None
        dtype = [("", "f8" if column in self.columns else "U1") for column in range(len(first))]
        try:
            rows = np.loadtxt(lines, dtype, comments=None, delimiter=self.separator, quotechar='"', ndmin=1)
        except ValueError:
            return None
        if len(rows) != len(lines) - lines.count(""):  # an open quote swallows lines
            return None
        table = np.column_stack([rows[f"f{column}"] for column in self.columns])
        if not self.mark and np.modf(table)[0].any():
            self.mark = "."
        return table

    def _by_cell(self, block: str, first_line: int) -> np.ndarray:
        rows = {}
        for number, line in enumerate(block.split("\n"), first_line):
            if cells.COMMENT.match(line):
                continue
            row = cells.split(line, self.separator)
            if self.declared is not None and (count := count_in(row)) is not None:
                self.declared += count
            elif line in self.titles or not (re.search(r"\d", line) or any(map(cells.is_number, row[:3]))):
                continue
            elif self._fits(row):
                rows[number] = [row[column] for column in self.columns]
            elif re.search(r"\w", line):
                raise InputError(f"line {number} should have {self.width} values, not {line.strip()[:80]!r}")
        self.mark = self.mark or self._decimal_mark(rows)
        values = []
        for number, row in rows.items():
            for cell in row:
                if (value := cells.number(cell, self.mark or ".")) is None:
                    raise InputError(
                        f"line {number}: {cell[:40]!r} is not a number like -1{self.mark or '.'}5"
                    )
                values.append(value)
        return np.reshape(values, (-1, len(self.columns)))

    def _fits(self, row: list[str]) -> bool:
        return len(row) >= self.width and not (len(row) > self.width and cells.is_number(row[self.width]))

    def _decimal_mark(self, rows: dict[int, list[str]]) -> str | None:
        if mark := cells.decimal_mark(cell for row in rows.values() for cell in row):
            return mark
        coordinates = [(number, cell) for number, row in rows.items() for cell in row[:3]]
        commas = [(number, cell) for number, cell in coordinates if "," in cell and cells.is_number(cell)]
        if not commas:
            return None
        if not any("." in cell for _, cell in coordinates) and (
            self.separator in (";", None) or len(commas) == len(coordinates)
        ):
            return ","
        number, cell = commas[0]
        raise InputError(
            f"line {number}: the comma in {cell!r} may mark decimals or thousands:"
            " save the table with decimal points and no thousands separator"
        )


def count_in(row: list[str]) -> int | None:
    """The number in a row that holds nothing but a whole one."""
    return int(row[0]) if row and row[0].isdecimal() and not any(row[1:]) else None
