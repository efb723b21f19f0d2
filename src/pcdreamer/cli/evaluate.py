"""Score a model on a dataset, or a folder of results against a folder of truths."""

from argparse import SUPPRESS, ArgumentParser
from pathlib import Path
from typing import Any

from pcdreamer.cli import priors
from pcdreamer.errors import InputError

_DATASET_ONLY = ("model", "scans", "split", "level", "hints", "seed")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, metavar="DATA|RESULTS", help="a dataset, or results if TRUTHS follows")
    add("truths", type=Path, nargs="?", metavar="TRUTHS", help="clouds or meshes, named as the results are")
    add("-o", "--output", type=Path, metavar="OUT", help="folder for scores.json and scores.csv")
    add(
        "--scale",
        choices=["stored", "box", "cases"],
        help="divide each object by nothing, by its truth's box diagonal, or by its diagonal in "
        "TRUTHS/cases.json (default: stored for a dataset; cases if there is that file, or else box)",
    )
    add("--emd", action="store_true", help="add the earth mover's distance, which takes seconds a case")
    add("--limit", type=int, metavar="N", help="score a fixed random N of the cases")
    add("--workers", type=int, metavar="N", help="processes (default: all cores)")
    add = parser.add_argument_group("with a dataset", argument_default=SUPPRESS).add_argument
    add("--model", type=Path, metavar="RUN", help="what `pcdreamer train` wrote (default: built-in weights)")
    add("--scans", action="store_true", help="score the scans unchanged, as a baseline")
    add("--split", choices=["train", "val", "test"], help="(default test)")
    add("--level", choices=["easy", "median", "hard"], help="only these of ShapeNet-55's crops")
    add("--no-hints", dest="hints", action="store_false", help="do not tell the model the camera and up")
    add("--seed", type=int, help="(default 0)")
    add("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    priors.add_arguments(parser, views=False)


def run(data: Path, truths: Path | None, output: Path | None, **options: Any) -> int:
    for name in ("limit", "workers"):
        if options[name] is not None and options[name] < 1:
            raise InputError(f"--{name} must be at least 1, not {options[name]}")
    if truths is not None and (options["prior"] != "builtin" or options.keys() & _DATASET_ONLY):
        raise InputError("a model, a split and their options are for a dataset, not for RESULTS and TRUTHS")

    from pcdreamer.datasets.workers import cores
    from pcdreamer.evaluation.report import check_room
    from pcdreamer.evaluation.run import evaluate_dataset, evaluate_folders

    if output is not None:
        check_room(output)
    options["workers"] = options["workers"] or cores()
    prior = priors.take(options)
    if truths is None:
        report = evaluate_dataset(data, prior=prior, **options)
    else:
        del options["device"]
        report = evaluate_folders(data, truths, **options)
    if output is not None:
        report.write(output)
    print(report.table())
    return 0
