"""The settings of a training run. The command line is made from them, so this file imports no torch."""

from dataclasses import dataclass, field
from typing import Any

from pcdreamer.errors import InputError

NETWORKS = ("viewfinder", "locator", "dreamer", "fuser")  # The judge learns with the fuser.


def _setting(default: Any, meaning: str) -> Any:
    return field(default=default, metadata={"help": meaning})


@dataclass(frozen=True)
class TrainConfig:
    steps: int = _setting(20_000, "length of the run; the learning rate falls to zero at its end")
    shapes: int = _setting(4, "shapes in a batch")
    scans: int = _setting(2, "scans of each shape in a batch")
    fused: int = _setting(8, "shapes in a batch that the fuser learns from, at most")
    generated: float = _setting(0.5, "share of shapes that are generated instead of read from the folder")
    networks: str = _setting(",".join(NETWORKS), "the networks that learn; the others stay as they are")
    learning_rate: float = _setting(2e-3, "peak learning rate")
    weight_decay: float = _setting(0.05, "decay of the weight matrices")
    decay_share: float = _setting(0.6, "share of the run over which the learning rate falls")
    seed: int = _setting(0, "seed of the first weights and of every batch")
    bf16: bool = _setting(False, "compute in bfloat16: faster on recent GPUs and on CPUs that have it")
    compile: bool = _setting(False, "compile the repeated blocks: a slower start and faster steps on a GPU")

    @property
    def learners(self) -> frozenset[str]:
        return frozenset(self.networks.replace(",", " ").split())

    def __post_init__(self) -> None:
        wrong = {
            f"some of {', '.join(NETWORKS)}": [] if set() < self.learners <= set(NETWORKS) else ["networks"],
            "at least 1": [
                name for name in ("steps", "shapes", "scans", "fused") if not getattr(self, name) >= 1
            ],
            "from 0 to 1": [
                name
                for name in ("generated", "learning_rate", "weight_decay")
                if not 0 <= getattr(self, name) <= 1
            ],
            "above 0": [] if self.decay_share > 0 else ["decay_share"],
            "from 0 to 2147483647": [] if 0 <= self.seed < 2**31 else ["seed"],
        }
        for allowed, names in wrong.items():
            if names:
                raise InputError(f"{names[0]} must be {allowed}, not {getattr(self, names[0])}")
