"""Train a model on a folder of meshes, or resume a run."""

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction
from dataclasses import fields
from pathlib import Path
from typing import Any

from pcdreamer.training.config import TrainConfig


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "meshes",
        type=Path,
        help="folder of OBJ, PLY, STL, OFF or GLB meshes with y up; subfolders are categories",
    )
    add(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="RUN",
        help="folder of the run; it resumes if it exists",
    )
    add("--from", dest="start", metavar="MODEL", help="begin with this model folder, or `builtin`")
    add("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    add("--workers", type=int, default=0, help="processes that simulate scans; a GPU needs all cores but one")
    add("--minutes", type=float, default=float("inf"), help="save and stop after this long")
    settings = parser.add_argument_group("settings", "A resumed run keeps those that are not given.")
    for field in fields(TrainConfig):
        kind: dict[str, Any] = (
            {"action": BooleanOptionalAction} if field.type is bool else {"type": field.type}
        )
        meaning = f"{field.metadata['help']} (default {field.default})"
        settings.add_argument(f"--{field.name.replace('_', '-')}", default=SUPPRESS, help=meaning, **kind)


def run(meshes: Path, output: Path, start: str | None, **options: Any) -> int:
    from pcdreamer.model import BUILTIN
    from pcdreamer.training.run import train

    train(meshes, output, start=BUILTIN if start == "builtin" else Path(start) if start else None, **options)
    return 0
