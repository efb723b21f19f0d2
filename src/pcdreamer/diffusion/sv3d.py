"""SV3D_p: Stable Video Diffusion's UNet, told each frame's camera."""

import math
from typing import Any

import numpy as np
import torch
from diffusers import AutoencoderKL, EulerDiscreteScheduler, UNetSpatioTemporalConditionModel
from diffusers.models.embeddings import get_timestep_embedding
from tqdm import tqdm

from pcdreamer.diffusion.images import clip_token, decode, encode, native_size, signed
from pcdreamer.diffusion.layouts import SV3D_SCHEDULER, SV3D_UNET, VAE
from pcdreamer.diffusion.loading import Loader

FRAMES = 21
AZIMUTHS = torch.arange(1, FRAMES + 1) % FRAMES * (2 * math.pi / FRAMES)  # The last frame is the input's.
GUIDANCE = 2.5 - 1.5 * torch.linspace(-1, 1, FRAMES).abs()  # Strongest at the back.
INPUT_NOISE = 1e-5


def camera_codes(elevation: float, azimuths: torch.Tensor) -> torch.Tensor:
    """[F, 1280] for an elevation in degrees and azimuths [F] in radians."""
    noise, polar = (torch.full_like(azimuths, value) for value in (INPUT_NOISE, math.radians(90 - elevation)))
    waves = [
        get_timestep_embedding(values, width, flip_sin_to_cos=True, downscale_freq_shift=0)
        for values, width in ((noise, 256), (polar, 512), (azimuths, 512))
    ]
    return torch.cat(waves, dim=1)


def attach_cameras(unet: Any, codes: torch.Tensor) -> None:
    """Replace the stock UNet's added embedding, one for a clip, with one for each frame of a single clip."""
    added = unet.add_embedding(codes.to(unet.device, unet.dtype))
    unet.add_embedding.register_forward_hook(lambda _module, _inputs, output: torch.zeros_like(output))
    for block in (*unet.down_blocks, unet.mid_block, *unet.up_blocks):
        block.register_forward_pre_hook(
            lambda _, args, kwargs: (args, kwargs | {"temb": kwargs["temb"] + added}), with_kwargs=True
        )


def draw(
    load: Loader, image: np.ndarray, elevation: float, steps: int, generator: torch.Generator
) -> np.ndarray:
    """[21, S, S, 3], in even steps around the object."""
    token = clip_token(load, image)
    unet, vae = load.network(UNetSpatioTemporalConditionModel, SV3D_UNET), load.network(AutoencoderKL, VAE)
    attach_cameras(unet, camera_codes(elevation, AZIMUTHS))
    pixels = signed(image, native_size(unet, vae))
    given = encode(vae, pixels + INPUT_NOISE * torch.randn(pixels.shape, generator=generator))  # Not scaled.
    given = given.expand(1, FRAMES, -1, -1, -1)
    unused = torch.zeros(1, 5, device=load.device)  # Five ids are as wide as the camera codes.
    guidance = GUIDANCE.to(load.device)[:, None, None, None]

    scheduler = load.helper(EulerDiscreteScheduler, SV3D_SCHEDULER)
    scheduler.set_timesteps(steps)
    latents = torch.randn(given.shape, generator=generator).to(load.device) * scheduler.init_noise_sigma
    for time in tqdm(scheduler.timesteps, "SV3D", unit="step", leave=False, disable=None):
        noisy = scheduler.scale_model_input(latents, time).to(load.dtype)
        # Two passes need half the memory of one batch of two.
        blind, told = (
            unet(torch.cat([noisy, given * shown], dim=2), time, token * shown, unused).sample.float()
            for shown in (0, 1)
        )
        latents = scheduler.step(blind + guidance * (told - blind), time, latents).prev_sample
    frames = decode(vae, latents[0], len(image))
    frames[-1] = image
    return frames
