"""Dream a scan's views and save them, for `complete --views` to use here or elsewhere."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from pcdreamer.cli import priors
from pcdreamer.cli.options import add_completing, add_depth
from pcdreamer.errors import InputError

SHEET = "views.png"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("scan", type=Path, metavar="SCAN", help="a point file; a depth image with --intrinsics")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="folder to write to")
    add_completing(parser, count=False)
    add_depth(parser)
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
    from pcdreamer.cli.inputs import reader
    from pcdreamer.io.files import naming
    from pcdreamer.io.views import check_room, write_views
    from pcdreamer.multiview.sheet import contact_sheet
    from pcdreamer.pipeline import Completer

    if options["prior"] == "none":
        raise InputError("the prior `none` dreams no views")
    scans = reader(intrinsics, mask, depth_scale)(scan)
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
