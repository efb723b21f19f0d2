"""Train a model on a dataset or a folder of meshes, or resume a run."""

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

from pcdreamer.training.config import FINE_TUNING, PRESETS, PaperConfig, Settings, TrainConfig, flag


def _defaults(name: str) -> str:
    values = {preset: getattr(config, name) for preset, config in PRESETS.items() if hasattr(config, name)}
    first = next(iter(values.values()))
    others = [f"{preset} {value}" for preset, value in values.items() if value != first]
    tuned = [f"with --from {FINE_TUNING[name]}"] if name in FINE_TUNING else []
    return "; ".join([f"default {first}", *tuned, *others])


def _parsing(field: Field[Any]) -> dict[str, Any]:
    if field.type is bool:
        return {"action": BooleanOptionalAction}
    choices = field.metadata["choices"]
    return (
        {"choices": choices}
        if choices
        else {"type": field.type, "metavar": "TEXT" if field.type is str else "N"}
    )


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, help="a dataset, or for the default preset a folder of meshes with y up")
    add(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="RUN",
        help="folder of the run; it resumes if it exists",
    )
    add(
        "--preset", choices=PRESETS, help="the network and its recipe (default: that of the built-in weights)"
    )
    add("--from", dest="start", metavar="MODEL", help="begin with this model folder, or `builtin`")
    add("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    add(
        "--workers",
        type=int,
        metavar="N",
        help="processes that make batches (default: on a GPU, the spare cores)",
    )
    add(
        "--minutes",
        type=float,
        metavar="N",
        help="stop after this long; without --steps, the default preset's schedule fits it",
    )
    add("--save-seconds", type=float, default=120, metavar="N", help="time between checkpoints (default 120)")
    add(
        "--tensorboard",
        action=BooleanOptionalAction,
        default=True,
        help="write curves and pictures to RUN/logs",
    )
    groups = {
        Settings: ("settings of every preset", "A resumed run keeps the settings that are not given."),
        TrainConfig: ("settings of the default preset", None),
        PaperConfig: ("settings of the paper's presets", None),
    }
    shared = {field.name for field in fields(Settings)}
    for kind, heading in groups.items():
        group = parser.add_argument_group(*heading)
        for field in fields(kind):
            if kind is Settings or field.name not in shared:
                meaning = f"{field.metadata['help']} ({_defaults(field.name)})"
                group.add_argument(flag(field.name), default=SUPPRESS, help=meaning, **_parsing(field))


def run(data: Path, output: Path, start: str | None, **options: Any) -> int:
    from pcdreamer.model import BUILTIN
    from pcdreamer.training.run import train

    train(data, output, start=BUILTIN if start == "builtin" else Path(start) if start else None, **options)
    return 0
