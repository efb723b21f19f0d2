"""Painting a depth image with Stable Diffusion and ControlNet."""

from typing import Any

import diffusers
import numpy as np
import torch
from diffusers import AutoencoderKL, ControlNetModel, UNet2DConditionModel
from diffusers.schedulers import KarrasDiffusionSchedulers
from transformers import CLIPTextModel, CLIPTokenizer

from pcdreamer.diffusion.images import as_array, native_size, resized
from pcdreamer.diffusion.layouts import (
    CONTROLNET,
    PAINTING_UNET,
    SCHEDULER,
    TEXT_ENCODER,
    TOKENIZER,
    VAE,
    read_config,
)
from pcdreamer.diffusion.loading import Loader
from pcdreamer.errors import InputError

STRENGTH, GUIDANCE = 1.0, 5.0  # The paper's.


def paint(
    base: Loader,
    guide: Loader,
    control: np.ndarray,
    prompt: str | None,
    steps: int,
    generator: torch.Generator,
) -> np.ndarray:
    # Paint that the scan's mask takes for the object then matches the white on which it is placed.
    text = f"{(prompt or '').strip() or 'an object'}, white background"
    tokenizer = base.helper(CLIPTokenizer, TOKENIZER)
    if (extra := len(tokenizer(text).input_ids) - tokenizer.model_max_length) > 0:
        raise InputError(f"the prompt is {extra} tokens longer than Stable Diffusion reads; shorten it")
    path = base.folder / SCHEDULER.path(SCHEDULER.config)
    scheduler = str(read_config(path).get("_class_name"))
    if scheduler not in KarrasDiffusionSchedulers.__members__:
        raise InputError(f"{path}: {scheduler} is not a scheduler for Stable Diffusion 1.x")
    unet, controlnet = (
        base.network(UNet2DConditionModel, PAINTING_UNET),
        guide.network(ControlNetModel, CONTROLNET),
    )
    if unet.config.cross_attention_dim != controlnet.config.cross_attention_dim:
        raise InputError(
            f"{guide.folder}: this ControlNet is for another Stable Diffusion than {base.folder}"
        )

    pipeline: Any = diffusers.StableDiffusionControlNetPipeline(
        vae=base.network(AutoencoderKL, VAE),
        text_encoder=base.network(CLIPTextModel, TEXT_ENCODER),
        tokenizer=tokenizer,
        unet=unet,
        controlnet=controlnet,
        scheduler=base.helper(getattr(diffusers, scheduler), SCHEDULER),
        # The picture only feeds the next network, and a false alarm would turn it black.
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )
    pipeline.set_progress_bar_config(desc="ControlNet", unit="step", leave=False, disable=None)
    hint = resized(torch.from_numpy(control.copy()).expand(1, 3, -1, -1), native_size(unet, pipeline.vae))
    images = pipeline(
        text,
        hint,
        num_inference_steps=steps,
        guidance_scale=GUIDANCE,
        controlnet_conditioning_scale=STRENGTH,
        generator=generator,
        output_type="pt",
    ).images
    return as_array(images, len(control))[0]
