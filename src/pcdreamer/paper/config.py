"""The sizes and ablations of the paper's network. This file imports no torch."""

from dataclasses import dataclass
from functools import partial

from pcdreamer.errors import InputError
from pcdreamer.settings import Checked, setting

_fixed = partial(setting, fixed=True)


@dataclass(frozen=True)
class Architecture(Checked):
    inputs: str = _fixed("both", "what the coarse cloud is made from", choices=("both", "points", "views"))
    images: str = _fixed("depth", "what the views show", choices=("depth", "colour", "both"))
    views: int = _fixed(6, "views of each object that are read, from the first", 1, 64)
    filtered: float = _fixed(0.25, "share of the coarse points that the confidence filter drops", 0, 0.95)
    backbone: str = _fixed("microsoft/resnet-50", "hub id or folder of the pretrained ResNet")
    image_side: int = _fixed(224, "pixels along a view's side", 32, 1024)
    points: int = _fixed(2048, "points of the scan", 32, 65_536)
    patches: int = _fixed(128, "patches of the scan", 1, 4096)
    radius: float = _fixed(0.2, "radius of a patch, in the dataset's unit", 1e-6)
    width: int = _fixed(128, "width of the features; a multiple of 32", 32, 2048)
    depth: int = _fixed(4, "blocks of each Transformer", 1, 64)
    coarse: int = _fixed(512, "points of the coarse cloud", 32, 16_384)
    merged: int = _fixed(2048, "points sampled from the scan and the filtered cloud", 32, 65_536)
    ratio: int = _fixed(8, "output points for each merged one; it divides twice the width", 1, 64)

    @property
    def kept(self) -> int:
        return round(self.coarse * (1 - self.filtered))

    def __post_init__(self) -> None:
        super().__post_init__()
        rules = {
            "width must be a multiple of 32": self.width % 32 == 0,
            "ratio must divide twice the width": 2 * self.width % self.ratio == 0,
            "patches must be at most points": self.patches <= self.points,
            f"merged must be at most {self.points + self.kept}: the scan and the filtered cloud": (
                self.merged <= self.points + self.kept
            ),
        }
        for rule, holds in rules.items():
            if not holds:
                raise InputError(rule)
