"""Complete a bundled scan, and write it, its completion and pictures of them."""

from argparse import ArgumentParser
from pathlib import Path

SCAN = Path(__file__).parent / "demo-scan.ply"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="folder to write to")


def run(output: Path) -> int:
    from pcdreamer import io
    from pcdreamer.pipeline import Completer
    from pcdreamer.preview import before_and_after, picture

    files = before, after, both, preview = [
        output / f"demo-{name}" for name in ("scan.ply", "completed.ply", "before-after.png", "preview.png")
    ]
    io.write_atomically(before, SCAN.read_bytes())
    stages = Completer().stages(io.read(before))
    stages.result.write(after)
    io.write_atomically(both, before_and_after(stages))
    io.write_atomically(preview, picture(stages))
    print("wrote", *files)
    return 0
