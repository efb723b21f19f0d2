"""Wonder3D: a stock UNet whose Transformer blocks also look across views and across domains.

A batch is the normal maps of all views, then their colour images.
"""

from typing import Any

import numpy as np
import torch
from diffusers import AutoencoderKL, DDIMScheduler, UNet2DConditionModel
from diffusers.models.attention import BasicTransformerBlock
from diffusers.models.attention_processor import Attention
from torch import nn
from tqdm import tqdm

from pcdreamer.diffusion.images import clip_token, decode, encode, native_size, signed
from pcdreamer.diffusion.layouts import SCHEDULER, VAE, WONDER3D_UNET, read_config
from pcdreamer.diffusion.loading import Loader, reading

# The two angles by which training named each view. They are measured in a tilted frame and are no poses.
VIEW_CODES = [
    (0, 0),
    (-0.2362, 0.8125),
    (-0.1686, 1.6934),
    (0.522, 3.1406),
    (0.6904, 4.8359),
    (0.3733, 5.5859),
]


class JointBlock(nn.Module):
    """A stock block's layers and one more attention, under the names that the checkpoint gives them."""

    def __init__(self, stock: BasicTransformerBlock) -> None:
        super().__init__()
        self.norm1, self.attn1, self.norm2, self.attn2 = stock.norm1, stock.attn1, stock.norm2, stock.attn2
        self.norm3, self.ff = stock.norm3, stock.ff
        width, heads = stock.attn1.query_dim, stock.attn1.heads
        self.norm_joint_mid = nn.LayerNorm(width)
        self.attn_joint_mid = Attention(width, heads=heads, dim_head=width // heads)

    def forward(self, tokens: torch.Tensor, encoder_hidden_states: torch.Tensor, **_: Any) -> torch.Tensor:
        """[2 V, L, C] to the same."""
        domains = self.norm1(tokens).reshape(2, -1, tokens.shape[2])  # [2, V L, C]
        tokens = tokens + self.attn1(domains).reshape(tokens.shape)
        views = torch.cat(self.norm_joint_mid(tokens).chunk(2), dim=1)  # [V, 2 L, C]
        tokens = tokens + torch.cat(self.attn_joint_mid(views).chunk(2, dim=1))
        tokens = tokens + self.attn2(self.norm2(tokens), encoder_hidden_states)
        return tokens + self.ff(self.norm3(tokens))


def build_unet(config: dict[str, Any]) -> Any:
    """The UNet of a Wonder3D config. Diffusers passes over the keys that it does not know."""
    blocks = {
        key: [name.replace("MV2D", "2D") for name in config[key]]
        for key in ("down_block_types", "up_block_types")
    }
    unet: Any = UNet2DConditionModel.from_config(
        config | blocks | {"mid_block_type": "UNetMidBlock2DCrossAttn"}
    )
    for name, module in list(unet.named_modules()):
        if isinstance(module, BasicTransformerBlock):
            unet.set_submodule(name, JointBlock(module))
    return unet.eval()


def load_unet(load: Loader) -> Any:
    # Older checkpoints call the joint layers "twice".
    tensors = {
        key.replace("_joint_twice.", "_joint_mid."): tensor
        for key, tensor in load.tensors(WONDER3D_UNET).items()
    }
    folder = load.folder / WONDER3D_UNET.folder
    with reading(folder), torch.device("meta"):
        unet = build_unet(read_config(folder / WONDER3D_UNET.config))
        unet.load_state_dict(tensors, strict=True, assign=True)
    return unet.to(load.device, load.dtype)


def class_labels() -> torch.Tensor:
    """[12, 10]: which view and which domain each row is."""
    rows = torch.tensor([(0, *code, *domain) for domain in ((1, 0), (0, 1)) for code in VIEW_CODES])
    return torch.cat([rows.sin(), rows.cos()], dim=1)


def draw(load: Loader, image: np.ndarray, steps: int, generator: torch.Generator) -> np.ndarray:
    """[12, S, S, 3], without guidance and with fresh noise at every step, as its authors sample."""
    labels = class_labels().to(load.device, load.dtype)
    token = clip_token(load, image).expand(len(labels), -1, -1)
    unet, vae = load_unet(load), load.network(AutoencoderKL, VAE)
    given = encode(vae, signed(image, native_size(unet, vae))) * vae.config.scaling_factor
    given = given.expand(len(labels), -1, -1, -1)

    scheduler = load.helper(DDIMScheduler, SCHEDULER)
    scheduler.set_timesteps(steps)
    latents = torch.randn(given.shape, generator=generator).to(load.device)
    for time in tqdm(scheduler.timesteps, "Wonder3D", unit="step", leave=False, disable=None):
        noise = unet(
            torch.cat([latents.to(load.dtype), given], dim=1), time, token, class_labels=labels
        ).sample
        latents = scheduler.step(noise.float(), time, latents, eta=1.0, generator=generator).prev_sample
    return decode(vae, latents, len(image))
