"""Tiny random models in the hub's layout, loaded and run as the real ones are."""

import gc
import json
import shutil
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

pytest.importorskip("diffusers")

import diffusers
import tiny_models
import transformers

from pcdreamer import InputError
from pcdreamer.diffusion import chain
from pcdreamer.diffusion.chain import Pretrained

CPU = torch.device("cpu")
IMAGE = np.random.default_rng(0).random((8, 8, 3), np.float32)
CONTROL = np.random.default_rng(1).random((16, 16), np.float32)
WEIGHTS = "diffusion_pytorch_model"
RUN = {
    "stable_diffusion": lambda networks, seed=0: networks.paint(CONTROL, seed),
    "controlnet": lambda networks, seed=0: networks.paint(CONTROL, seed),
    "wonder3d": lambda networks, seed=0: np.stack(networks.wonder3d(IMAGE, seed)),
    "sv3d": lambda networks, seed=0: networks.sv3d(IMAGE, 5, seed),
    "depth_anything": lambda networks, seed=0: networks.inverse_depth(IMAGE[None]),
}


@pytest.fixture(scope="module", autouse=True)
def offline():
    gc.freeze()  # Every call collects garbage, which is slow with the libraries' objects in the way.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        yield
    gc.unfreeze()


@pytest.fixture
def sources(tmp_path_factory):
    return tiny_models.saved(tmp_path_factory.getbasetemp())


@pytest.fixture
def networks(sources):
    return Pretrained(sources, None, CPU, 2)


@pytest.fixture
def copied(sources, tmp_path):
    """A model's folder that a test may change, and networks that use it."""

    def copy(name):
        folder = shutil.copytree(getattr(sources, name), tmp_path / name)
        return folder, Pretrained(replace(sources, **{name: str(folder)}), None, CPU, 2)

    return copy


def edit(path, **settings):
    tiny_models.write_json(path, json.loads(path.read_text()) | settings)


@contextmanager
def calls_of(kind):
    """The module, arguments, keywords and output of every call to a class of network."""
    calls = []

    def record(module, args, kwargs, output):
        if isinstance(module, kind):
            calls.append((module, args, kwargs, output))

    with torch.nn.modules.module.register_module_forward_hook(record, with_kwargs=True):
        yield calls


@pytest.mark.parametrize("name", ["controlnet", "wonder3d", "sv3d"])
def test_the_seed_alone_decides_the_noise(networks, name):
    state = torch.get_rng_state()
    first = RUN[name](networks, np.int64(1))
    assert torch.equal(state, torch.get_rng_state())
    assert first.dtype == np.float32 and 0 <= first.min() < first.max() <= 1
    assert np.array_equal(RUN[name](networks, 1), first)
    assert np.abs(RUN[name](networks, 2) - first).mean() > 0.01


@pytest.mark.parametrize("name", ["controlnet", "wonder3d", "sv3d"])
def test_half_precision_runs_and_every_network_is_freed(networks, name):
    networks.dtype, used = torch.float16, set()
    with torch.nn.modules.module.register_module_forward_pre_hook(
        lambda module, _: used.update(weights.dtype for weights in module.parameters(recurse=False))
    ):
        assert RUN[name](networks).dtype == np.float32
    assert used == {torch.float16}
    kinds = diffusers.ModelMixin, transformers.PreTrainedModel
    assert not [thing for thing in gc.get_objects() if issubclass(type(thing), kinds)]


def test_controlnet_gets_the_depth_as_it_is_and_the_prompt(sources, networks):
    with calls_of(diffusers.ControlNetModel) as calls:
        plain = networks.paint(CONTROL, 0)
    keywords = calls[0][2]
    assert np.allclose(keywords["controlnet_cond"], np.broadcast_to(CONTROL, (2, 3, 16, 16)))
    assert keywords["conditioning_scale"] == 1
    assert not np.allclose(Pretrained(sources, "a chair", CPU, 2).paint(CONTROL, 0), plain, atol=1e-3)


def latent_of(folder, image):
    vae = diffusers.AutoencoderKL.from_pretrained(folder, subfolder="vae")
    with torch.no_grad():
        return vae.encode(torch.from_numpy(image).permute(2, 0, 1)[None] * 2 - 1).latent_dist.mode()


def test_wonder3d_is_given_the_scaled_latent_and_its_last_six_rows_are_colour(sources, networks):
    image = IMAGE.repeat(2, 0).repeat(2, 1)
    with (
        calls_of(diffusers.UNet2DConditionModel) as calls,
        calls_of(diffusers.models.autoencoders.vae.Decoder) as rows,
    ):
        colours, normals = networks.wonder3d(image, 0)
    sample, _, token = calls[0][1]
    torch.testing.assert_close(
        sample[:, 4:], 0.18215 * latent_of(sources.wonder3d, image).expand(12, -1, -1, -1)
    )
    assert [int(call[1][1]) for call in calls] == [501, 1] and token.shape == (12, 1, tiny_models.WIDTH)
    assert torch.pdist(sample[:, :4].flatten(1)).min() > 1
    decoded = (torch.cat([row[3] for row in rows]) / 2 + 0.5).clamp(0, 1).permute(0, 2, 3, 1)
    assert np.allclose(normals, decoded[:6], atol=1e-5) and np.allclose(colours, decoded[6:], atol=1e-5)


def test_sv3d_takes_guided_euler_steps_from_the_unscaled_latent(sources, networks):
    with calls_of(diffusers.UNetSpatioTemporalConditionModel) as calls:
        frames = networks.sv3d(IMAGE, 5, 0)
    blind, told, following, _ = (call[1] for call in calls)
    assert not blind[0][:, :, 4:].any() and not blind[2].any() and told[2].any()
    given = latent_of(sources.sv3d, IMAGE).expand(21, -1, -1, -1)
    torch.testing.assert_close(told[0][0, :, 4:], given, atol=1e-3, rtol=0)
    assert [float(told[1]), float(following[1])] == pytest.approx(np.log([700, 0.002]) / 4)

    guidance = torch.tensor([1 + 1.5 * (1 - abs(i - 10) / 10) for i in range(21)]).reshape(21, 1, 1, 1)
    velocity = torch.lerp(calls[0][3].sample, calls[1][3].sample, guidance)
    noisy = told[0][:, :, :4] * np.hypot(700, 1)
    clean = noisy / (700**2 + 1) - velocity * 700 / np.hypot(700, 1)
    torch.testing.assert_close(
        following[0][:, :, :4], clean + (noisy - clean) * 0.002 / 700, atol=2e-3, rtol=0
    )
    assert np.array_equal(frames[-1], IMAGE)


def test_inverse_depth_is_the_networks_raw_output(sources, networks):
    images = np.random.default_rng(0).integers(0, 256, (2, 56, 56, 3)).astype(np.float32) / 255
    pixels = torch.from_numpy((images - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).permute(0, 3, 1, 2)
    network = transformers.AutoModelForDepthEstimation.from_pretrained(sources.depth_anything)
    expected = network(pixels.float()).predicted_depth.detach().numpy()
    assert expected.std() > 0
    assert np.allclose(networks.inverse_depth(images), expected, atol=1e-3 * expected.max())


def test_older_names_and_other_file_forms_give_the_same_views(networks, copied):
    folder, other = copied("wonder3d")
    pickle = folder / f"unet/{WEIGHTS}.bin"
    tensors = {key.replace("joint_mid", "joint_twice"): value for key, value in torch.load(pickle).items()}
    save_file(tensors, pickle.with_suffix(".safetensors"))
    pickle.write_text("safetensors comes first")

    tensors = load_file(path := folder / f"vae/{WEIGHTS}.safetensors")
    for new, old in {"to_q": "query", "to_k": "key", "to_v": "value", "to_out.0": "proj_attn"}.items():
        tensors = {key.replace(new, old): value for key, value in tensors.items()}
    torch.save(tensors, path.with_suffix(".bin"))
    path.unlink()

    tensors = load_file(path := folder / "image_encoder/model.safetensors")
    tensors["vision_model.embeddings.position_ids"] = torch.arange(5)[None]
    torch.save(tensors, path.with_name("pytorch_model.bin"))
    path.unlink()
    assert np.array_equal(RUN["wonder3d"](other), RUN["wonder3d"](networks))


def test_weights_may_come_in_shards_but_all_of_them(networks, copied):
    folder, other = copied("controlnet")
    network = diffusers.ControlNetModel.from_pretrained(folder)
    (folder / f"{WEIGHTS}.safetensors").rename(folder / "unused")
    network.save_pretrained(folder, max_shard_size="50KB")
    assert np.array_equal(other.paint(CONTROL, 0), networks.paint(CONTROL, 0))
    next(folder.glob("*-00002-of-*")).unlink()
    with pytest.raises(InputError, match=f"lacks {WEIGHTS}-00002-of-"):
        other.check("sv3d")


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize(
    "name", [f"unet/{WEIGHTS}.bin", f"vae/{WEIGHTS}.bin", "image_encoder/pytorch_model.bin"]
)
def test_a_pickle_with_more_than_tensors_is_refused_unrun(copied, name):
    folder, networks = copied("wonder3d")
    for path in (folder / name).parent.glob("*.safetensors"):
        path.unlink()
    torch.save({"weight": Touch(folder / "ran")}, folder / name)
    with pytest.raises(InputError, match=f"{name}: .*get a fresh copy"):
        RUN["wonder3d"](networks)
    assert not (folder / "ran").exists()


def test_a_config_cannot_bring_in_code(networks, copied):
    folder, other = copied("depth_anything")
    (folder / "custom.py").write_text("raise SystemExit('it ran')")
    for name in ("config.json", "preprocessor_config.json"):
        edit(folder / name, auto_map={"AutoConfig": "custom.A", "AutoImageProcessor": "custom.B"})
    edit(folder / "config.json", attn_implementation="someone/kernel", _attn_implementation="someone/kernel")
    with calls_of(transformers.DepthAnythingForDepthEstimation) as calls:
        assert np.array_equal(RUN["depth_anything"](other), RUN["depth_anything"](networks))
    assert not calls[0][0].use_kernels


@pytest.mark.parametrize(
    ("name", "file", "dropped"),
    [
        ("wonder3d", f"unet/{WEIGHTS}.bin", "attn_joint_mid"),
        ("controlnet", f"{WEIGHTS}.safetensors", "controlnet_mid_block"),
        ("depth_anything", "model.safetensors", "head.conv3"),
    ],
)
def test_incomplete_weights_are_refused(copied, name, file, dropped):
    folder, networks = copied(name)
    load, save = (torch.load, torch.save) if file.endswith(".bin") else (load_file, save_file)
    save(
        {key: value.clone() for key, value in load(folder / file).items() if dropped not in key},
        folder / file,
    )
    with pytest.raises(InputError, match=dropped):
        RUN[name](networks)
    (folder / file).write_text("version 1\noid sha256:0\nsize 1\n")  # As a clone without Git LFS leaves it.
    with pytest.raises(InputError, match=f"{file}: [^\n]*get a fresh copy$"):
        RUN[name](networks)


@pytest.mark.parametrize(
    ("name", "file", "settings"),
    [
        ("depth_anything", "config.json", {"depth_estimation_type": "metric"}),
        ("stable_diffusion", "unet/config.json", {"addition_embed_type": "text_time"}),
        ("stable_diffusion", "unet/config.json", {"in_channels": 9}),
        ("sv3d", "unet/config.json", {"projection_class_embeddings_input_dim": 768}),
        ("wonder3d", "unet/config.json", {"sparse_mv_attention": True}),
    ],
)
def test_a_related_model_is_refused_before_any_work(copied, name, file, settings):
    folder, networks = copied(name)
    edit(folder / file, **settings)
    [(key, value)] = settings.items()
    with pytest.raises(InputError, match=f"{file}: its {key} is {value!r}, not "):
        networks.check("sv3d" if name == "sv3d" else "wonder3d")


def test_wrong_folders_are_refused_before_any_work(sources, tmp_path):
    for source, cause in {
        str(tmp_path / "absent"): "absent: no such folder",
        "": "no such folder",
        "x" * 300: "^xxx",
        f"{sources.controlnet}/config.json": "no such folder; give Wonder3D as a folder",
        str(tmp_path): "lacks unet/config.json",
        sources.stable_diffusion: "lacks feature_extractor/",
        sources.sv3d: "is 1280, not 10; give a copy of Wonder3D",
    }.items():
        networks = Pretrained(replace(sources, wonder3d=source), None, CPU)
        networks.check("sv3d")
        with pytest.raises(InputError, match=cause):
            networks.check("wonder3d")


def test_bad_options_are_refused(sources):
    for steps in (0, 1000, 2.5):
        with pytest.raises(InputError, match="from 1 to 999 steps"):
            Pretrained(sources, None, CPU, steps)
    with pytest.raises(InputError, match="the prompt is 21 tokens longer"):
        Pretrained(sources, "a " * 80, CPU).paint(CONTROL, 0)


def test_a_missing_extra_says_how_to_install_it(networks, monkeypatch):
    monkeypatch.setattr(chain, "find_spec", lambda name: name != "diffusers")
    with pytest.raises(InputError, match=r'diffusers is not installed.*pip install "\.\[diffusion\]"'):
        networks.check("sv3d")


def test_running_out_of_memory_says_what_to_do(networks, monkeypatch):
    def full_card(*_, **__):
        raise torch.OutOfMemoryError("CUDA out of memory.\nTried to allocate")

    for failure in (full_card, lambda *_, **__: torch.empty(2**60, dtype=torch.uint8)):
        monkeypatch.setattr(transformers.DepthAnythingForDepthEstimation, "forward", failure)
        with pytest.raises(InputError, match=r"Depth Anything.* ran out of memory on cpu; .*--device"):
            RUN["depth_anything"](networks)


def test_output_that_is_not_finite_is_refused(copied):
    folder, networks = copied("controlnet")
    path = folder / f"{WEIGHTS}.safetensors"
    save_file({key: value * np.nan for key, value in load_file(path).items()}, path)
    with pytest.raises(InputError, match="not finite"):
        networks.paint(CONTROL, 0)
