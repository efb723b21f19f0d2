"""The command line. Nothing here imports torch before a command needs it."""

import argparse
import sys
from collections.abc import Sequence

from pcdreamer.cli import train
from pcdreamer.errors import InputError


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="pcdreamer", description="Turn a partial 3D scan into the whole object.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (train,):
        name = command.__name__.rpartition(".")[2]
        subparser = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        subparser.set_defaults(command=command.run)
    options = vars(parser.parse_args(arguments))
    try:
        return options.pop("command")(**options)
    except InputError as error:
        print(f"pcdreamer: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
