"""The files that each model needs, and the settings by which it is known. Nothing slow is imported."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pcdreamer.errors import InputError

DIFFUSERS, TRANSFORMERS = "diffusion_pytorch_model", "model"  # How each library names its weights.


@dataclass(frozen=True)
class Part:
    """One component of a model, in a subfolder. `settings` lists the values that its config may have."""

    folder: str
    config: str = "config.json"
    weights: str | None = None
    settings: Mapping[str, tuple[object, ...]] = field(default_factory=dict)

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}" if self.folder else name

    def files(self, present: Collection[str]) -> list[str]:
        """The files to load, config first. If no form of them is complete, some will not be present."""
        forms: list[list[str]] = [[]]
        if stem := self.weights:
            pickle = "pytorch_model.bin" if stem == TRANSFORMERS else f"{stem}.bin"
            forms = [[f"{stem}.fp16.safetensors"], [pickle], [f"{stem}.safetensors"]]
            shard = re.compile(rf"{re.escape(self.path(stem))}-\d+-of-(\d{{5}})\.safetensors")
            if count := max((int(m[1]) for m in map(shard.fullmatch, present) if m), default=0):
                shards = [f"{stem}-{i + 1:05}-of-{count:05}.safetensors" for i in range(count)]
                forms.append([f"{stem}.safetensors.index.json", *shards])
        elif self.folder == "tokenizer":
            forms = [["tokenizer.json"], ["vocab.json", "merges.txt"]]
        complete = [form for form in forms if all(self.path(name) in present for name in form)]
        best = min(complete, key=lambda form: any(name.endswith(".bin") for name in form), default=forms[-1])
        return [self.path(name) for name in (self.config, *best)]


@dataclass(frozen=True)
class Layout:
    title: str
    licence: str
    parts: tuple[Part, ...]

    def files(self, present: Collection[str], source: str | Path) -> list[str]:
        """Those of a folder's or a repository's files that are needed, and no others."""
        needed = [name for part in self.parts for name in part.files(present)]
        if missing := [name for name in needed if name not in present]:
            raise InputError(
                f"{source}: it lacks {missing[0]}; give a whole copy of {self.title}, laid out as on the hub"
            )
        return needed

    def verify(self, folder: Path) -> None:
        """Refuse a folder that holds another model, which might well load and give nonsense."""
        self.files(files_in(folder), folder)
        for part in self.parts:
            path = folder / part.path(part.config)
            config = read_config(path)
            for key, allowed in part.settings.items():
                if (value := config.get(key)) not in allowed:
                    raise InputError(
                        f"{path}: its {key} is {value!r}, not {allowed[0]!r}; give a copy of {self.title}"
                    )


def files_in(folder: Path) -> set[str]:
    paths = [*folder.glob("*"), *folder.glob("*/*")]
    return {path.relative_to(folder).as_posix() for path in paths if path.exists()}


def read_config(path: Path) -> dict:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path}: cannot read the config: {error}") from error


VAE = Part("vae", weights=DIFFUSERS)
SCHEDULER = Part("scheduler", "scheduler_config.json")
TOKENIZER = Part("tokenizer", "tokenizer_config.json")
TEXT_ENCODER = Part("text_encoder", weights=TRANSFORMERS)
IMAGE_ENCODER = Part("image_encoder", weights=TRANSFORMERS)
FEATURE_EXTRACTOR = Part("feature_extractor", "preprocessor_config.json")
PAINTING_UNET = Part(
    "unet", weights=DIFFUSERS, settings={"in_channels": (4,), "addition_embed_type": (None,)}
)
CONTROLNET = Part(
    "", weights=DIFFUSERS, settings={"_class_name": ("ControlNetModel",), "addition_embed_type": (None,)}
)
WONDER3D_UNET = Part(
    "unet",
    weights=DIFFUSERS,
    settings={
        "projection_class_embeddings_input_dim": (10,),
        "num_views": (6,),
        "multiview_attention": (True, None),
        "sparse_mv_attention": (False, None),
        "mvcd_attention": (False, None),
        "cross_domain_attention": (False, None),
    },
)
SV3D_UNET = Part("unet", weights=DIFFUSERS, settings={"projection_class_embeddings_input_dim": (1280,)})
SV3D_SCHEDULER = Part("scheduler", "scheduler_config.json", settings={"timestep_type": ("continuous",)})
DEPTH_ANYTHING = Part(
    "",
    weights=TRANSFORMERS,
    settings={
        "model_type": ("depth_anything",),
        "depth_estimation_type": ("relative", None),  # Metric checkpoints run the other way.
        "backbone": (None,),  # A named backbone would be fetched from elsewhere.
    },
)
DEPTH_PROCESSOR = Part("", "preprocessor_config.json")

# By the fields of `Sources`. The licences are those of its defaults.
LAYOUTS = {
    "stable_diffusion": Layout(
        "Stable Diffusion 1.x",
        "CreativeML OpenRAIL-M, which forbids some uses",
        (PAINTING_UNET, VAE, SCHEDULER, TOKENIZER, TEXT_ENCODER),
    ),
    "controlnet": Layout("ControlNet for depth", "OpenRAIL, which forbids some uses", (CONTROLNET,)),
    "wonder3d": Layout(
        "Wonder3D",
        "AGPL-3.0 by its model card, though its code is MIT",
        (WONDER3D_UNET, VAE, SCHEDULER, FEATURE_EXTRACTOR, IMAGE_ENCODER),
    ),
    "sv3d": Layout(
        "SV3D_p in diffusers' format",
        "Stability AI's, for non-commercial use only",
        (SV3D_UNET, VAE, SV3D_SCHEDULER, FEATURE_EXTRACTOR, IMAGE_ENCODER),
    ),
    "depth_anything": Layout(
        "Depth Anything for relative depth",
        "Apache-2.0 for V2 Small, and non-commercial (CC-BY-NC-4.0) for V2 Base and Large",
        (DEPTH_ANYTHING, DEPTH_PROCESSOR),
    ),
}
