"""Complete a bundled scan, and write it, its completion and a picture of both."""

from argparse import ArgumentParser
from pathlib import Path

SCAN = Path(__file__).parent / "demo-scan.ply"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="folder to write to")


def run(output: Path) -> int:
    from pcdreamer import io
    from pcdreamer.pipeline import complete
    from pcdreamer.preview import before_and_after

    files = before, after, picture = [
        output / f"demo-{name}" for name in ("scan.ply", "completed.ply", "before-after.png")
    ]
    io.write_atomically(before, SCAN.read_bytes())
    scan = io.read(before)
    result = complete(scan)
    result.write(after)
    io.write_atomically(picture, before_and_after(scan.points, result))
    print("wrote", *files)
    return 0
