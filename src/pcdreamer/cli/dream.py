"""Dream a scan's views and save them, for `complete --views` to use here or elsewhere."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from pcdreamer.cli import priors
from pcdreamer.cli.complete import _vector
from pcdreamer.errors import InputError

SHEET = "views.png"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("scan", type=Path, metavar="SCAN", help="a point file; a depth image with --intrinsics")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="folder to write to")
    add("--seed", type=int, default=0, help="the same input and seed give the same views (default 0)")
    add("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    add(
        "--model", metavar="DIR", help="a folder that `pcdreamer train` wrote (default: the built-in weights)"
    )
    add("--camera", type=_vector, metavar="X,Y,Z", help="where the sensor stood (default: worked out)")
    add("--up", type=_vector, metavar="X,Y,Z", help="the object's upward direction (default: worked out)")
    add = parser.add_argument_group("depth images").add_argument
    add("--intrinsics", metavar="K", help="fx,fy,cx,cy, or Open3D's or BOP's JSON file")
    add("--mask", metavar="FILE", help="an image of the object's pixels")
    add("--depth-scale", type=float, metavar="S", help="multiplies the stored depths")
    priors.add_arguments(parser, views=False)


def run(
    scan: Path,
    output: Path,
    intrinsics: str | None,
    mask: str | None,
    depth_scale: float | None,
    **options: Any,
) -> int:
    from pcdreamer import io
    from pcdreamer.io.depth import read_depth
    from pcdreamer.io.files import naming
    from pcdreamer.io.views import check_room, write_views
    from pcdreamer.multiview.sheet import contact_sheet
    from pcdreamer.pipeline import Completer

    if options["prior"] == "none":
        raise InputError("the prior `none` dreams no views")
    if intrinsics is not None:
        scans = read_depth(scan, intrinsics=intrinsics, mask=mask, depth_scale=depth_scale)
    elif mask is not None or depth_scale is not None:
        raise InputError("--mask and --depth-scale are for depth images, which need --intrinsics")
    else:
        scans = {1: io.read(scan)}
    folders = {label: output / f"{scan.stem}-{label}" if len(scans) > 1 else output for label in scans}
    for folder in folders.values():
        check_room(folder, [Path(path) for path in (scan, mask, intrinsics) if path], SHEET)

    prior = priors.take(options)
    completer = Completer(prior=prior, **options)
    for label, folder in folders.items():
        with naming(scan):
            framed = completer.frame(scans[label])
            if (views := completer.dream(framed)) is None:
                raise InputError("the prior dreamed no views")
        write_views(folder, framed, views)
        io.write_atomically(folder / SHEET, contact_sheet(views))
        print(f"{scan} -> {folder}: {len(views.depth)} views")
    return 0
