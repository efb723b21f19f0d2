"""Options that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError


def vector(text: str) -> tuple[float, ...]:
    try:
        x, y, z = map(float, text.strip("()[] ").replace(",", " ").split())
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not three numbers, X,Y,Z") from None
    return x, y, z


def add_completing(parser: ArgumentParser, *, count: bool = True) -> None:
    """The arguments of `Completer`."""
    add = parser.add_argument
    if count:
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
    add("--precision", default="auto", help="float32 or bfloat16; auto is bfloat16 on a CPU that has it")
    add(
        "--model", metavar="DIR", help="a folder that `pcdreamer train` wrote (default: the built-in weights)"
    )
    add("--camera", type=vector, metavar="X,Y,Z", help="where the sensor stood (default: worked out)")
    add("--up", type=vector, metavar="X,Y,Z", help="the object's upward direction (default: worked out)")
    add("--no-floor", dest="floor", action="store_false", help="remove no floor, wall or neighbour")


def add_depth(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("depth images").add_argument
    add("--intrinsics", metavar="K", help="fx,fy,cx,cy, or Open3D's or BOP's JSON file")
    add("--mask", metavar="FILE", help="an image of the object's pixels; each label is one object")
    add("--depth-scale", type=float, metavar="S", help="multiplies the stored depths")
