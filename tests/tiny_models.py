"""Tiny random versions of the large models, saved as the hub's repositories are."""

import json
import string
from dataclasses import fields
from functools import cache

import diffusers
import torch
import transformers

from pcdreamer.diffusion.sources import Sources
from pcdreamer.diffusion.wonder3d import build_unet

WIDTH = 16  # Of the CLIP tokens.
CLIP = {"hidden_size": WIDTH, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
BETAS = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear", "steps_offset": 1}
UNET = {
    "sample_size": 8,
    "block_out_channels": [8, 16],
    "norm_num_groups": 4,
    "layers_per_block": 1,
    "attention_head_dim": 2,
    "cross_attention_dim": WIDTH,
    "down_block_types": ["CrossAttnDownBlock2D", "DownBlock2D"],
    "up_block_types": ["UpBlock2D", "CrossAttnUpBlock2D"],
}
WONDER3D = {
    "_class_name": "UNetMV2DConditionModel",
    "_diffusers_version": "0.19.3",
    "sample_size": 32,
    "in_channels": 8,
    "out_channels": 4,
    "block_out_channels": [320, 640, 1280, 1280],
    "layers_per_block": 2,
    "attention_head_dim": 8,
    "cross_attention_dim": 768,
    "class_embed_type": "projection",
    "projection_class_embeddings_input_dim": 10,
    "down_block_types": 3 * ["CrossAttnDownBlockMV2D"] + ["DownBlock2D"],
    "mid_block_type": "UNetMidBlockMV2DCrossAttn",
    "up_block_types": ["UpBlock2D"] + 3 * ["CrossAttnUpBlockMV2D"],
    "num_views": 6,
    "multiview_attention": True,
    "cd_attention_mid": True,
    "cd_attention_last": False,
    "sparse_mv_attention": False,
    "mvcd_attention": False,
    "joint_attention": False,
    "joint_attention_twice": True,
    "cross_domain_attention": False,
}


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def vae():
    return diffusers.AutoencoderKL(
        block_out_channels=[4, 4],
        norm_num_groups=2,
        down_block_types=2 * ["DownEncoderBlock2D"],
        up_block_types=2 * ["UpDecoderBlock2D"],
    )


def sv3d_unet():
    return diffusers.UNetSpatioTemporalConditionModel(
        sample_size=4,
        block_out_channels=[32, 32],
        layers_per_block=1,
        num_attention_heads=2,
        cross_attention_dim=WIDTH,
        projection_class_embeddings_input_dim=1280,
        down_block_types=["CrossAttnDownBlockSpatioTemporal", "DownBlockSpatioTemporal"],
        up_block_types=["UpBlockSpatioTemporal", "CrossAttnUpBlockSpatioTemporal"],
    ).eval()


def save_stable_diffusion(folder):
    diffusers.UNet2DConditionModel(**UNET).save_pretrained(folder / "unet")
    diffusers.UNet2DConditionModel(**UNET).half().save_pretrained(folder / "unet", variant="fp16")
    vae().save_pretrained(folder / "vae")
    diffusers.PNDMScheduler(skip_prk_steps=True, **BETAS).save_pretrained(folder / "scheduler")
    letters = [letter + end for letter in string.ascii_lowercase + "," for end in ("", "</w>")]
    words = [*letters, "<|startoftext|>", "<|endoftext|>"]
    write_json(folder / "tokenizer/vocab.json", {word: index for index, word in enumerate(words)})
    write_json(folder / "tokenizer/tokenizer_config.json", {"model_max_length": 77})
    (folder / "tokenizer/merges.txt").write_text("#version: 0.2\n")
    config = transformers.CLIPTextConfig(vocab_size=len(words), bos_token_id=0, eos_token_id=2, **CLIP)
    transformers.CLIPTextModel(config).save_pretrained(folder / "text_encoder")


def save_controlnet(folder):
    unet = diffusers.UNet2DConditionModel(**UNET)
    network = diffusers.ControlNetModel.from_unet(unet, conditioning_embedding_out_channels=[4, 4])
    for weights in network.parameters():  # Its outputs start at zero.
        torch.nn.init.normal_(weights, std=0.2)
    network.save_pretrained(folder)


def save_image_parts(folder):
    vae().save_pretrained(folder / "vae")
    config = transformers.CLIPVisionConfig(image_size=32, patch_size=16, projection_dim=WIDTH, **CLIP)
    transformers.CLIPVisionModelWithProjection(config).save_pretrained(folder / "image_encoder")
    write_json(
        folder / "feature_extractor/preprocessor_config.json",
        {"feature_extractor_type": "CLIPFeatureExtractor", "size": 32, "crop_size": 32, "resample": 3},
    )
    write_json(folder / "model_index.json", {"unet": ["code.from.elsewhere", "UNet"]})


def save_wonder3d(folder):
    save_image_parts(folder)
    config = WONDER3D | UNET
    config["down_block_types"] = ["CrossAttnDownBlockMV2D", "DownBlock2D"]
    config["up_block_types"] = ["UpBlock2D", "CrossAttnUpBlockMV2D"]
    write_json(folder / "unet/config.json", config)
    torch.save(build_unet(config).state_dict(), folder / "unet/diffusion_pytorch_model.bin")
    scheduler = diffusers.DDIMScheduler(clip_sample=False, set_alpha_to_one=False, **BETAS)
    scheduler.save_pretrained(folder / "scheduler")


def save_sv3d(folder):
    save_image_parts(folder)
    sv3d_unet().save_pretrained(folder / "unet")
    path = folder / "unet/config.json"
    write_json(path, json.loads(path.read_text()) | {"_class_name": "SV3DUNetSpatioTemporalConditionModel"})
    diffusers.EulerDiscreteScheduler(
        use_karras_sigmas=True,
        sigma_min=0.002,
        sigma_max=700.0,
        timestep_type="continuous",
        prediction_type="v_prediction",
        timestep_spacing="leading",
        **BETAS,
    ).save_pretrained(folder / "scheduler")


def save_depth_anything(folder):
    backbone = transformers.Dinov2Config(
        image_size=56,
        hidden_size=8,
        num_hidden_layers=4,
        num_attention_heads=2,
        out_indices=[1, 2, 3, 4],
        reshape_hidden_states=False,
    )
    config = transformers.DepthAnythingConfig(
        backbone_config=backbone,
        reassemble_hidden_size=8,
        neck_hidden_sizes=[4, 4, 4, 4],
        fusion_hidden_size=8,
        head_hidden_size=4,
        initializer_range=0.2,
    )
    network = transformers.DepthAnythingForDepthEstimation(config)
    network.head.conv3.weight.data.abs_()  # Or its last ReLU might leave nothing.
    network.save_pretrained(folder)
    write_json(
        folder / "preprocessor_config.json",
        {
            "image_processor_type": "DPTImageProcessor",
            "size": {"height": 56, "width": 56},
            "keep_aspect_ratio": True,
            "ensure_multiple_of": 14,
            "image_mean": [0.485, 0.456, 0.406],
            "image_std": [0.229, 0.224, 0.225],
        },
    )


@cache
def saved(temporary):
    """One copy under pytest's temporary folder for all the tests, which must leave it as it is."""
    folder = temporary / "models"
    names = [field.name for field in fields(Sources)]
    savers = [save_stable_diffusion, save_controlnet, save_wonder3d, save_sv3d, save_depth_anything]
    with torch.random.fork_rng():
        torch.manual_seed(0)
        for name, save in zip(names, savers, strict=True):
            save(folder / name)
    return Sources(*(str(folder / name) for name in names))
