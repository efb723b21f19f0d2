"""The paper's network, as `pcdreamer train --preset paper-...` makes it. Importing this is quick.

    if paper.is_paper(folder):
        model = paper.load(folder, device)
        points = model.predict(item)  # [M, 3], for a dataset's item, in the dataset's frame
        coarse, result = model.complete(framed, views, count, rng)  # for any scan

`complete` stands for the fuse and consolidate stages: the built-in model frames the scan and a prior dreams
the `Views`, which may be None unless `model.needs_views`. It gives the `Coarse` and `Completion` of `Stages`.
"""

import json
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch

    from pcdreamer.paper.model import PaperModel

KIND = "paper"


def is_paper(folder: str | PathLike[str]) -> bool:
    """Whether a folder says that it holds the paper's network. Loading it reports whatever is wrong."""
    try:
        return json.loads((Path(folder) / "config.json").read_bytes())["kind"] == KIND
    except (OSError, ValueError, KeyError, TypeError):
        return False


def load(folder: str | PathLike[str], device: "str | torch.device" = "auto") -> "PaperModel":
    from pcdreamer.model import pick_device
    from pcdreamer.paper.model import PaperModel

    return PaperModel.load(Path(folder)).to(pick_device(str(device)))
