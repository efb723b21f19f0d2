"""Serve a page on which to upload, complete, inspect and download scans."""

import time
from argparse import ArgumentParser
from contextlib import suppress
from pathlib import Path
from typing import Any

from pcdreamer.cli.complete import _vector


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("scan", nargs="?", type=Path, metavar="SCAN", help="a point file that every new tab starts with")
    add("--host", default="127.0.0.1", help="the address to listen on (default 127.0.0.1: this machine only)")
    add("--port", type=int, default=8080, help="0 takes any free port (default 8080)")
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
    add("--prior", choices=["builtin", "none"], default="builtin", help="`none` uses the scan alone")
    add("--camera", type=_vector, metavar="X,Y,Z", help="where the sensor stood (default: worked out)")
    add("--up", type=_vector, metavar="X,Y,Z", help="the object's upward direction (default: worked out)")


def run(scan: Path | None, host: str, port: int, **options: Any) -> int:
    from pcdreamer.viewer.server import Address

    with Address(host, port) as address:  # before torch is imported, so that a busy port is refused at once
        from pcdreamer.viewer.tab import viewing

        with viewing(address, scan, options), suppress(KeyboardInterrupt):
            reach = "" if address.is_loopback else " Anyone who can reach this port can use it."
            print(f"Open {address.url} in a browser. Ctrl-C stops the viewer.{reach}", flush=True)
            while True:
                time.sleep(3600)
    return 0
