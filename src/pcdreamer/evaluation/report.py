"""Scores as a table, and as JSON and CSV files."""

import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from pcdreamer.errors import InputError
from pcdreamer.evaluation.scoring import POINTS, Scale, Score
from pcdreamer.io import write_atomically
from pcdreamer.io.files import naming
from pcdreamer.io.scans import check_target

FORMAT_VERSION = 1
JSON_FILE, CSV_FILE = "scores.json", "scores.csv"
_COLUMNS = {
    "cd_l1": ("CD-L1", 2),
    "cd_l2": ("CD-L2", 3),
    "f_score": ("F@1%", 3),
    "dcd": ("DCD", 3),
    "nc": ("NC", 3),
    "emd": ("EMD", 2),
}
_SCALES = {
    "stored": "Objects are scored as they are stored, unscaled.",
    "box": "Each object is divided by the diagonal of its truth's box, along the file's axes.",
    "cases": "Each object is divided by its diagonal in cases.json.",
}
_BEGINNINGS = {JSON_FILE: b'{\n "format_version"', CSV_FILE: "\ufeffname,category,".encode()}


def is_report(path: Path) -> bool:
    """Whether a file is one that an earlier evaluation wrote."""
    if path.name not in _BEGINNINGS:
        return False
    with naming(path), path.open("rb") as file:
        return file.read(100).startswith(_BEGINNINGS[path.name])


def check_room(folder: Path) -> None:
    for path in (folder / JSON_FILE, folder / CSV_FILE):
        check_target(path, [path.suffix])
        if path.exists() and not is_report(path):
            raise InputError(f"{path}: was not written by `evaluate`, so it is kept; choose another output")


def _as_text(name: str) -> str:
    """A name that a spreadsheet would run, or read as a number or a date, goes behind an apostrophe."""
    months = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
    converted = re.match(rf"(?i)[\W\d]|(true|false)$|({months})[a-z]*\W*\d", name)
    # Where semicolons or tabs part the cells, a formula could also start after one of those.
    return "'" * bool(converted) + re.sub(r"([;\t\r\n])(?=[\s\"]*[=+@-])", r"\1'", name)


def _means(scores: Sequence[Score]) -> dict[str, float]:
    return {"cases": len(scores)} | {key: fmean(s.figures[key] for s in scores) for key in scores[0].figures}


@dataclass(frozen=True)
class Report:
    subject: str  # what was scored, as a sentence
    scale: Scale
    scores: list[Score]

    def _by(self, field: str) -> dict[str, dict[str, float]]:
        groups = defaultdict(list)
        for score in self.scores:
            groups[getattr(score, field)].append(score)
        return {name: _means(scores) for name, scores in groups.items() if name}

    def summary(self) -> dict[str, Any]:
        categories, everything = dict(sorted(self._by("category").items())), _means(self.scores)
        balanced = {key: fmean(row[key] for row in categories.values()) for key in everything}
        return {
            "categories": categories,
            "levels": dict(sorted(self._by("level").items(), key=lambda row: row[0].replace("hard", "z"))),
            "all": everything,
            "mean_of_categories": balanced | {"cases": len(self.scores)},
        }

    def notes(self) -> list[str]:
        distances = "CD-L1, CD-L2 and EMD" if "emd" in self.scores[0].figures else "CD-L1 and CD-L2"
        notes = [self.subject, f"{_SCALES[self.scale]} {distances} are times 1000."]
        if thinned := sum(score.thinned for score in self.scores):
            notes.append(f"Results cut at random to {POINTS:,} points, or their truth's count: {thinned:,}.")
        return notes

    def table(self) -> str:
        summary, keys = self.summary(), list(self.scores[0].figures)
        rows = [*summary["categories"].items(), *summary["levels"].items(), ("all", summary["all"])]
        if len(summary["categories"]) > 1:
            rows.append(("mean of categories", summary["mean_of_categories"]))
        cells = [["", "cases", *(_COLUMNS[key][0] for key in keys)]]
        for name, row in rows:
            shown = "".join(letter if letter.isprintable() else "?" for letter in name)
            cells.append([shown, str(row["cases"]), *(f"{row[key]:.{_COLUMNS[key][1]}f}" for key in keys)])
        first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
        lines = ["  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in cells]
        return "\n".join([*lines, "", *self.notes()])

    def write(self, folder: Path) -> None:
        cases = [{k: v for k, v in vars(s).items() if k != "figures"} | s.figures for s in self.scores]
        described = {"format_version": FORMAT_VERSION, "notes": self.notes(), "scale": self.scale}
        described |= self.summary() | {"cases": cases}
        write_atomically(folder / JSON_FILE, json.dumps(described, indent=1).encode() + b"\n")
        text = io.StringIO()
        writer = csv.DictWriter(text, list(cases[0]))
        writer.writeheader()
        writer.writerows(
            case | {key: _as_text(str(case[key])) for key in ("name", "category")} for case in cases
        )
        # Without the byte order mark, Excel misreads names that are not ASCII.
        write_atomically(folder / CSV_FILE, text.getvalue().encode("utf-8-sig", errors="replace"))
