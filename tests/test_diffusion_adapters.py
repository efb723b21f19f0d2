"""The adapters against the models' descriptions and against slow, obvious twins."""

import math

import pytest
import torch

pytest.importorskip("diffusers")

import tiny_models
from diffusers import UNet2DConditionModel
from diffusers.models.attention import BasicTransformerBlock

from pcdreamer.diffusion import sv3d, wonder3d

WIDTH, HEADS = 8, 2


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        yield


def stock_block():
    return BasicTransformerBlock(WIDTH, HEADS, WIDTH // HEADS, cross_attention_dim=3)


def test_the_full_wonder3d_unet_has_the_stock_tensors_and_112_more():
    with torch.device("meta"):
        ours = wonder3d.build_unet(tiny_models.WONDER3D).state_dict()
        stock = UNet2DConditionModel(
            in_channels=8,
            cross_attention_dim=768,
            class_embed_type="projection",
            projection_class_embeddings_input_dim=10,
        ).state_dict()
    expected = {key: tensor.shape for key, tensor in stock.items()}
    places = {"down_blocks.0": (2, 320), "down_blocks.1": (2, 640), "down_blocks.2": (2, 1280)}
    places |= {
        "mid_block": (1, 1280),
        "up_blocks.1": (3, 1280),
        "up_blocks.2": (3, 640),
        "up_blocks.3": (3, 320),
    }
    for place, (count, width) in places.items():
        for index in range(count):
            block = f"{place}.attentions.{index}.transformer_blocks.0"
            for name in ("to_q", "to_k", "to_v", "to_out.0"):
                expected[f"{block}.attn_joint_mid.{name}.weight"] = (width, width)
            for name in ("attn_joint_mid.to_out.0.bias", "norm_joint_mid.weight", "norm_joint_mid.bias"):
                expected[f"{block}.{name}"] = (width,)
    assert {key: tensor.shape for key, tensor in ours.items()} == expected
    assert len(ours) == len(stock) + 112


def test_with_one_view_and_no_joint_attention_the_block_is_the_stock_one():
    stock = stock_block()
    block, tokens, context = wonder3d.JointBlock(stock), torch.randn(2, 5, WIDTH), torch.randn(2, 1, 3)
    expected = stock(tokens, encoder_hidden_states=context)
    assert not torch.allclose(block(tokens, context), expected, atol=1e-3)
    for weights in block.attn_joint_mid.to_out[0].parameters():
        weights.zero_()
    torch.testing.assert_close(block(tokens, context), expected)


def attend_by_row(attention, tokens, partners):
    rows = []
    for row, own in enumerate(tokens):
        seen = torch.cat([tokens[other] for other in partners(row)])
        parts = attention.to_q(own), attention.to_k(seen), attention.to_v(seen)
        heads = [
            (query @ key.T / math.sqrt(WIDTH / HEADS)).softmax(1) @ value
            for query, key, value in zip(*(part.chunk(HEADS, 1) for part in parts), strict=True)
        ]
        rows.append(attention.to_out[0](torch.cat(heads, 1)))
    return torch.stack(rows)


def test_each_row_attends_to_its_domain_and_then_to_its_view():
    block, tokens, context = (
        wonder3d.JointBlock(stock_block()),
        torch.randn(12, 5, WIDTH),
        torch.randn(12, 1, 3),
    )
    for weights in block.parameters():  # Fresh norms are all alike.
        weights.normal_(std=0.5)
    slow = tokens + attend_by_row(
        block.attn1, block.norm1(tokens), lambda i: range(6) if i < 6 else range(6, 12)
    )
    slow += attend_by_row(block.attn_joint_mid, block.norm_joint_mid(slow), lambda i: [i % 6, i % 6 + 6])
    slow += block.attn2(block.norm2(slow), context)
    slow += block.ff(block.norm3(slow))
    torch.testing.assert_close(block(tokens, context), slow, atol=1e-4, rtol=1e-4)


def test_class_labels_are_sines_then_cosines_with_the_normals_first():
    labels = wonder3d.class_labels()
    for row, numbers in {
        0: [0, 0, 0, 1, 0],
        3: [0, 0.522, 3.1406, 1, 0],
        7: [0, -0.2362, 0.8125, 0, 1],
    }.items():
        assert labels[row].tolist() == pytest.approx(
            [*map(math.sin, numbers), *map(math.cos, numbers)], abs=1e-6
        )
    assert labels.shape == (12, 10)


def waves(value, width):
    angles = value * 10_000 ** (-torch.arange(width // 2) / (width // 2))
    return torch.cat([angles.cos(), angles.sin()])


def embeddings_received(azimuths):
    """What each of the UNet's blocks gets, and what the description says that it should."""
    torch.manual_seed(0)
    unet, time, received = tiny_models.sv3d_unet(), torch.tensor([0.7]), []
    codes = [torch.cat([waves(1e-5, 256), waves(math.radians(85), 512), waves(a, 512)]) for a in azimuths]
    expected = unet.time_embedding(unet.time_proj(time)) + unet.add_embedding(torch.stack(codes))
    sv3d.attach_cameras(unet, sv3d.camera_codes(5, azimuths))
    for block in (*unet.down_blocks, unet.mid_block, *unet.up_blocks):
        block.resnets[0].register_forward_pre_hook(lambda _, args: received.append(args[1]))
    unet(torch.randn(1, 21, 8, 4, 4), time, torch.randn(1, 1, tiny_models.WIDTH), torch.zeros(1, 5))
    return torch.stack(received), expected


def test_every_sv3d_block_is_told_each_frames_own_camera():
    received, expected = embeddings_received(sv3d.AZIMUTHS)
    torch.testing.assert_close(received, expected.expand(5, 21, -1))
    assert torch.pdist(received[0]).min() > 1e-3

    turned = sv3d.AZIMUTHS.clone()
    turned[4] += 0.1
    changed = (embeddings_received(turned)[0] - received).abs().amax(2) > 1e-6
    assert changed.tolist() == 5 * [[frame == 4 for frame in range(21)]]


def test_the_orbit_ends_at_the_input_and_guidance_peaks_at_frame_ten():
    kept = sv3d.AZIMUTHS.rad2deg()[[0, 2, 5, 11, 16, 19, 20]]
    assert kept.tolist() == pytest.approx([17.1, 51.4, 102.9, 205.7, 291.4, 342.9, 0], abs=0.05)
    assert sv3d.GUIDANCE.tolist() == pytest.approx([1 + 1.5 * (1 - abs(i - 10) / 10) for i in range(21)])
