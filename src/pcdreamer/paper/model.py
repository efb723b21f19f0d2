"""The paper's network with what it needs to be used, and the folder that stores them."""

import json
from dataclasses import asdict, fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from safetensors.torch import save
from torch import nn

from pcdreamer.datasets.items import Item
from pcdreamer.io import write_atomically
from pcdreamer.model import FORMAT_VERSION, loading, read_config, read_weights
from pcdreamer.paper import KIND
from pcdreamer.paper.backbone import Backbone
from pcdreamer.paper.config import Architecture
from pcdreamer.paper.inputs import prepared, views_of
from pcdreamer.paper.network import Inputs, Network, Outputs
from pcdreamer.paper.placement import Placement

if TYPE_CHECKING:
    from pcdreamer.completion import Completion
    from pcdreamer.frame import FramedScan
    from pcdreamer.fuse import Coarse
    from pcdreamer.views import Views

WEIGHTS = "network.safetensors"


def description(folder: Path) -> tuple[Architecture, dict[str, Any]]:
    """A model folder's architecture, and its whole config."""
    described = read_config(folder)
    with loading(folder / "config.json"):
        return Architecture(**described["model"]), described


class PaperModel(nn.Module):
    def __init__(self, sizes: Architecture, resnet: dict[str, Any] | None = None) -> None:
        """With the sizes of a `resnet` it is blank. Without, the pretrained backbone is fetched."""
        super().__init__()
        self.sizes, self.placement, backbone = sizes, Placement(), None
        if self.needs_views:
            backbone = Backbone.blank(resnet) if resnet else Backbone.pretrained(sizes.backbone)
        self.resnet = None if backbone is None else backbone.sizes
        self.network = Network(sizes, backbone)

    @property
    def needs_views(self) -> bool:
        return self.sizes.inputs != "points"

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def described(self) -> dict[str, Any]:
        sizes = {each.name: getattr(self.sizes, each.name) for each in fields(Architecture)}
        return {"kind": KIND, "model": sizes, "resnet": self.resnet, "placement": asdict(self.placement)}

    def save(self, folder: Path) -> None:
        tensors = {name: value.contiguous().cpu() for name, value in self.network.state_dict().items()}
        write_atomically(folder / WEIGHTS, save(tensors))
        described = {"format_version": FORMAT_VERSION} | self.described()
        write_atomically(folder / "config.json", json.dumps(described, indent=2).encode() + b"\n")

    @classmethod
    def load(cls, folder: Path, sizes: Architecture | None = None) -> "PaperModel":
        """The model in a folder, on the CPU. Other `sizes` than its own must fit its weights."""
        own, described = description(folder)
        with loading(folder / "config.json"), torch.random.fork_rng(devices=[]):
            if (sizes or own).inputs != "points" and not described["resnet"]:
                raise ValueError("it has no image encoder")
            model = cls(sizes or own, described["resnet"]).float()
            model.placement = Placement(**described["placement"])
        with loading(folder / WEIGHTS):
            model.network.load_state_dict(read_weights(folder / WEIGHTS))
        return model.eval()

    def infer(self, inputs: Inputs) -> Outputs:
        """The outputs for one scan, on the CPU and with no batch axis."""
        with torch.inference_mode(), torch.autocast(self.device.type, enabled=False):
            outputs = self.network(Inputs(*(part[None].to(self.device) for part in inputs)))
        return Outputs(*(part[0].cpu() for part in outputs))

    def predict(self, item: Item) -> np.ndarray:
        """The network's own output [merged * ratio, 3] for a dataset's item, in the dataset's frame."""
        views = partial(views_of, item, self.sizes)
        return self.infer(
            prepared(item.load().partial, views, self.sizes, np.random.default_rng(0))
        ).dense.numpy()

    def complete(
        self, scan: "FramedScan", views: "Views | None", count: int, rng: np.random.Generator
    ) -> tuple["Coarse", "Completion"]:
        """Complete any framed scan to exactly `count` rows, of which the observed ones are the scan's own."""
        from pcdreamer.paper.completing import complete

        return complete(self, scan, views, count, rng)
