"""Complete scans: a file to a file, or many to OUT/<stem>.ply."""

import gc
from argparse import ArgumentParser
from typing import Any

from pcdreamer.cli import priors
from pcdreamer.cli.options import add_completing, add_depth


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="point files, folders or globs; depth images with --intrinsics",
    )
    add(
        "-o",
        "--output",
        required=True,
        metavar="OUT",
        help="a .ply, .pcd, .las, .laz, .xyz or .npy file, or a folder",
    )
    add_completing(parser)
    add("--mesh", metavar="FILE", help="also write a watertight .ply, .obj, .stl or .glb mesh; or a folder")
    add("--preview", metavar="FILE", help="also write a .png picture of the stages; or a folder")
    add("--samples", type=int, metavar="N", help="write N plausible completions, as <name>-sample-<n>")
    add(
        "--min-confidence", type=float, default=0, metavar="P", help="leave out new points less likely than P"
    )
    add("--workers", type=int, metavar="N", help="processes that share the files (default: worked out)")
    add("--json", dest="as_json", action="store_true", help="print one JSON line for each object")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--missing-only", action="store_true", help="write only the new points")
    add("--keep-all", action="store_true", help="write every input point besides the new ones")
    add_depth(parser)
    priors.add_arguments(parser, views=True)


def _collect_again() -> None:
    if not gc.isenabled():
        gc.freeze()
        gc.enable()


def run(**options: Any) -> int:
    gc.disable()  # What is loaded lives to the end. Searching it for garbage would only slow the start.
    try:
        from pcdreamer.cli.batch import complete_files

        return complete_files(started=_collect_again, **options)
    finally:
        _collect_again()
