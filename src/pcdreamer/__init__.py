"""Turn one partial 3D scan of an object into the whole object."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pcdreamer.completion import Completion
    from pcdreamer.depth import DepthFrame
    from pcdreamer.errors import InputError
    from pcdreamer.io import read
    from pcdreamer.io.depth import read_depth
    from pcdreamer.pipeline import complete, sample
    from pcdreamer.priors import make_prior
    from pcdreamer.scan import Scan

__all__ = [
    "Completion",
    "DepthFrame",
    "InputError",
    "Scan",
    "complete",
    "make_prior",
    "read",
    "read_depth",
    "sample",
]

# Imported on first use, so that the command line's help and file reading need no torch.
_HOMES = {
    "Completion": "completion",
    "DepthFrame": "depth",
    "InputError": "errors",
    "Scan": "scan",
    "complete": "pipeline",
    "make_prior": "priors",
    "read": "io",
    "read_depth": "io.depth",
    "sample": "pipeline",
}


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return import_module(f"{__name__}.metrics")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
