"""Serve a page on which to upload, complete, inspect and download scans."""

import time
from argparse import ArgumentParser
from contextlib import suppress
from pathlib import Path
from typing import Any

from pcdreamer.cli.options import add_completing


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("scan", nargs="?", type=Path, metavar="SCAN", help="a point file that every new tab starts with")
    add("--host", default="127.0.0.1", help="the address to listen on (default 127.0.0.1: this machine only)")
    add("--port", type=int, default=8080, help="0 takes any free port (default 8080)")
    add("--prior", choices=["builtin", "none"], default="builtin", help="`none` uses the scan alone")
    add_completing(parser)


def run(scan: Path | None, host: str, port: int, **options: Any) -> int:
    from pcdreamer.viewer.server import Address

    with Address(host, port) as address:  # before torch is imported, so that a busy port is refused at once
        from pcdreamer.viewer.tab import viewing

        with viewing(address, scan, options), suppress(KeyboardInterrupt):
            reach = "" if address.is_loopback else " Anyone who can reach this port can use it."
            print(f"Open {address.url} in a browser. Ctrl-C stops the viewer.{reach}", flush=True)
            while True:
                time.sleep(0.2)  # A Ctrl-C that comes just before a sleep is seen only after it.
    return 0
