"""The command line. Nothing here imports torch before a command needs it."""

import argparse
import atexit
import io
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from pcdreamer.cli import complete, dataset, demo, dream, evaluate, train, view
from pcdreamer.errors import InputError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")


def _with_negatives_attached(arguments: Sequence[str]) -> list[str]:
    """argparse would take the value in `--camera -1,0,2` for an option."""
    joined: list[str] = []
    for argument in arguments:
        if joined and joined[-1] in ("--camera", "--up") and re.match(r"-[\d.]", argument):
            joined[-1] += f"={argument}"
        else:
            joined.append(argument)
    return joined


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="pcdreamer", description="Turn a partial 3D scan into the whole object.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (complete, view, demo, dream, dataset, train, evaluate):
        name = command.__name__.rpartition(".")[2]
        subparser = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        subparser.set_defaults(command=command.run)
    options = vars(
        parser.parse_args(_with_negatives_attached(sys.argv[1:] if arguments is None else arguments))
    )
    try:
        status = options.pop("command")(**options)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # The reader of a pipe has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError) as error:  # The disk under the printed lines may be full.
        print(f"pcdreamer: {error}", file=sys.stderr)
        return 1


def script() -> None:
    """Run `main` as the whole process, and end it without taking PyTorch apart, which outlasts a scan."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's idle threads spin, and slow the networks.
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # A service may start us with one closed.
            setattr(sys, name, open(os.devnull, "w"))  # noqa: PTH123, SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A file's name may not fit the encoding.
    finished: list[int] = []

    @atexit.register  # Registered first, it runs last.
    def leave() -> None:
        if finished:
            with suppress(OSError):  # `main` has reported it.
                sys.stdout.flush()
            os._exit(finished[0])

    finished.append(main())
    sys.exit(finished[0])
