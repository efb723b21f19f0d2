"""Between images, which are arrays [..., S, S, 3] in [0, 1], and what the networks take and give."""

from typing import Any

import numpy as np
import torch
from torch.nn import functional
from transformers import CLIPImageProcessorPil, CLIPVisionModelWithProjection

from pcdreamer.diffusion.layouts import FEATURE_EXTRACTOR, IMAGE_ENCODER
from pcdreamer.diffusion.loading import Loader


def resized(images: torch.Tensor, size: int) -> torch.Tensor:
    """[B, C, size, size] in float32."""
    return functional.interpolate(images.float(), (size, size), mode="bilinear", antialias=True)


def as_array(images: torch.Tensor, size: int) -> np.ndarray:
    """[B, size, size, 3] of [B, 3, H, W]."""
    return resized(images, size).clamp(0, 1).permute(0, 2, 3, 1).contiguous().cpu().numpy()


def native_size(unet: Any, vae: Any) -> int:
    return unet.config.sample_size * 2 ** (len(vae.config.block_out_channels) - 1)


def prepared(processor: Any, image: np.ndarray) -> torch.Tensor:
    """[1, 3, H, W] as a transformers model expects it."""
    levels = np.rint(image.clip(0, 1) * 255).astype(np.uint8)
    return processor(images=levels, return_tensors="pt").pixel_values


def clip_token(load: Loader, image: np.ndarray) -> torch.Tensor:
    """[1, 1, C]. The encoder is gone again before the UNet is loaded."""
    pixels = prepared(load.helper(CLIPImageProcessorPil, FEATURE_EXTRACTOR), image)
    encoder = load.network(CLIPVisionModelWithProjection, IMAGE_ENCODER)
    return encoder(pixels.to(load.device, load.dtype)).image_embeds[:, None]


def signed(image: np.ndarray, size: int) -> torch.Tensor:
    """[1, 3, size, size] in [-1, 1]."""
    return resized(torch.from_numpy(image.copy()).permute(2, 0, 1)[None], size) * 2 - 1


def encode(vae: Any, pixels: torch.Tensor) -> torch.Tensor:
    """The likeliest latent, not yet multiplied by the VAE's scaling factor."""
    return vae.encode(pixels.to(vae.device, vae.dtype)).latent_dist.mode()


def decode(vae: Any, latents: torch.Tensor, size: int) -> np.ndarray:
    """One image at a time: decoding takes more memory than anything else."""
    latents = (latents / vae.config.scaling_factor).to(vae.dtype)
    return np.concatenate(
        [as_array(vae.decode(row).sample.float() / 2 + 0.5, size) for row in latents.split(1)]
    )
