"""The settings of a training run. The command line is made from them, so this file imports no torch."""

from dataclasses import dataclass, fields, replace
from typing import Any

from pcdreamer.errors import InputError
from pcdreamer.paper.config import Architecture
from pcdreamer.settings import Checked, setting

NETWORKS = ("viewfinder", "locator", "dreamer", "fuser")  # The judge learns with the fuser.


@dataclass(frozen=True)
class Settings(Checked):
    """What every preset has."""

    steps: int = setting(
        20_000, "length of the run; 0 leaves it to --minutes, or to a paper preset's epochs", 0
    )
    learning_rate: float = setting(2e-3, "peak learning rate", 0, 1)
    warmup: int = setting(150, "steps over which the learning rate rises", 0)
    weight_decay: float = setting(0.05, "decoupled decay of the weights", 0, 1)
    seed: int = setting(0, "seed of the first weights and of every batch", 0)
    bf16: bool = setting(False, "compute in bfloat16: faster on recent GPUs and on CPUs that have it")


@dataclass(frozen=True)
class TrainConfig(Settings):
    """The recipe of the built-in weights."""

    shapes: int = setting(4, "shapes in a batch, over all processes", 1)
    scans: int = setting(2, "scans of each shape in a batch", 1)
    fused: int = setting(8, "shapes in a batch that the fuser learns from, at most", 1)
    generated: float = setting(
        0.5, "share of shapes that are generated instead of read from the folder", 0, 1
    )
    networks: str = setting(",".join(NETWORKS), "the networks that learn, or refiner alone", fixed=True)
    pool: int = setting(2500, "scans that the refiner learns from", 1, 50_000, fixed=True)
    decay_share: float = setting(0.6, "last share of the run, over which the learning rate falls to 0", 1e-6)
    compile: bool = setting(False, "compile the repeated blocks: a slower start and faster steps on a GPU")

    @property
    def learners(self) -> frozenset[str]:
        return frozenset(self.networks.replace(",", " ").split())

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.learners != {"refiner"} and not set() < self.learners <= set(NETWORKS):
            raise InputError(
                f"networks must be some of {', '.join(NETWORKS)}, or refiner alone, not {self.networks}"
            )


@dataclass(frozen=True)
class PaperConfig(Architecture, Settings):
    """The paper's recipe."""

    batch: int = setting(24, "objects in a batch, over all processes", 1)
    epochs: int = setting(300, "passes over the training set", 1)
    decay: float = setting(0.7, "factor by which the learning rate falls", 0, 1)
    decay_epochs: int = setting(40, "epochs between two falls of the learning rate", 1)
    truth: int = setting(16_384, "points of the true surface that the loss uses", 32, 1_000_000)
    chamfer: str = setting("l2", "the Chamfer distance inside HyperCD", choices=("l2", "l1"))
    freeze_backbone: bool = setting(False, "leave the ResNet as it was pretrained", fixed=True)


_PAPER = PaperConfig(steps=0, learning_rate=1e-4, warmup=0, weight_decay=0)
PRESETS: dict[str, Settings] = {
    "default": TrainConfig(),
    "paper-pcn": _PAPER,
    "paper-shapenet55": replace(_PAPER, decay=0.98, decay_epochs=2),
}
FINE_TUNING = {"steps": 2000, "learning_rate": 3e-4, "warmup": 20}  # the default preset's, from a model


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def configured(preset: str, settings: dict[str, Any]) -> Settings:
    """A preset with some of its settings replaced."""
    if preset not in PRESETS:
        raise InputError(f"unknown preset {preset!r}; choose from {', '.join(PRESETS)}")
    if foreign := sorted(settings.keys() - {each.name for each in fields(PRESETS[preset])}):
        raise InputError(f"{flag(foreign[0])} is not a setting of the preset {preset}")
    return replace(PRESETS[preset], **settings)
