"""Complete scans: a file to a file, or many to OUT/<stem>.ply."""

from argparse import ArgumentParser, ArgumentTypeError
from typing import Any

from pcdreamer.cli import priors


def _vector(text: str) -> tuple[float, ...]:
    try:
        x, y, z = map(float, text.strip("()[] ").replace(",", " ").split())
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not three numbers, X,Y,Z") from None
    return x, y, z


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
    add(
        "--points",
        dest="count",
        type=int,
        default=16_384,
        metavar="N",
        help="rows of the result (default 16384)",
    )
    add("--seed", type=int, default=0, help="the same input and seed give the same result (default 0)")
    add("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    add(
        "--model", metavar="DIR", help="a folder that `pcdreamer train` wrote (default: the built-in weights)"
    )
    add("--camera", type=_vector, metavar="X,Y,Z", help="where the sensor stood (default: worked out)")
    add("--up", type=_vector, metavar="X,Y,Z", help="the object's upward direction (default: worked out)")
    add("--mesh", metavar="FILE", help="also write a watertight .ply, .obj, .stl or .glb mesh; or a folder")
    add("--preview", metavar="FILE", help="also write a .png picture of the stages; or a folder")
    add("--samples", type=int, metavar="N", help="write N plausible completions, as <name>-sample-<n>")
    add(
        "--min-confidence", type=float, default=0, metavar="P", help="leave out new points less likely than P"
    )
    add("--json", dest="as_json", action="store_true", help="print one JSON line for each object")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--missing-only", action="store_true", help="write only the new points")
    add("--keep-all", action="store_true", help="write every input point besides the new ones")
    add = parser.add_argument_group("depth images").add_argument
    add("--intrinsics", metavar="K", help="fx,fy,cx,cy, or Open3D's or BOP's JSON file")
    add("--mask", metavar="FILE", help="an image of the object's pixels; each label is one object")
    add("--depth-scale", type=float, metavar="S", help="multiplies the stored depths")
    priors.add_arguments(parser, views=True)


def run(**options: Any) -> int:
    from pcdreamer.cli.batch import complete_files

    return complete_files(**options)
