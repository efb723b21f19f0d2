"""Where each pretrained model comes from. Nothing slow is imported: the command line makes its flags here."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Sources:
    """Each model's id on the Hugging Face hub, or a folder in the hub's layout."""

    stable_diffusion: str = field(
        default="stable-diffusion-v1-5/stable-diffusion-v1-5",
        metadata={"help": "Stable Diffusion 1.x, which paints the scan"},
    )
    controlnet: str = field(
        default="lllyasviel/control_v11f1p_sd15_depth",
        metadata={"help": "a depth ControlNet for that Stable Diffusion"},
    )
    wonder3d: str = field(
        default="flamehaze1115/wonder3d-v1.0",
        metadata={"help": "Wonder3D, which draws six views"},
    )
    sv3d: str = field(
        default="chenguolin/sv3d-diffusers",
        metadata={"help": "SV3D_p in diffusers' format, which draws an orbit (non-commercial)"},
    )
    depth_anything: str = field(
        default="depth-anything/Depth-Anything-V2-Small-hf",
        metadata={"help": "a relative Depth Anything, which gives each view's depth"},
    )
