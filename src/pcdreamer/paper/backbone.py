"""The pretrained ResNet. This is the only file that needs transformers."""

from typing import Any

from torch import Tensor, nn

from pcdreamer.errors import InputError

# Only these are stored and read back, since other keys of a config can make transformers fetch code.
_SIZES = (
    "embedding_size",
    "hidden_sizes",
    "depths",
    "layer_type",
    "hidden_act",
    "downsample_in_first_stage",
    "downsample_in_bottleneck",
)
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's


def _classes() -> tuple[Any, Any]:
    try:
        from transformers import ResNetConfig, ResNetModel
    except ImportError as error:
        raise InputError(
            'the image encoder needs transformers; in a clone of pcdreamer, run: pip install ".[paper]"'
        ) from error
    return ResNetConfig, ResNetModel


def _config(described: dict[str, Any]) -> Any:
    return _classes()[0](**{name: described[name] for name in _SIZES if name in described})


class Backbone(nn.Module):
    """Images [N, 1 or 3, S, S] in [0, 1] to features [N, width]."""

    def __init__(self, resnet: Any) -> None:
        super().__init__()
        self.resnet, self.width = resnet, resnet.config.hidden_sizes[-1]
        self.sizes = {name: getattr(resnet.config, name) for name in _SIZES}

    @classmethod
    def blank(cls, sizes: dict[str, Any]) -> "Backbone":
        return cls(_classes()[1](_config(sizes)))

    @classmethod
    def pretrained(cls, source: str) -> "Backbone":
        """From a hub id or a folder with safetensors."""
        config, model = _classes()
        from transformers.utils import logging

        verbosity = logging.get_verbosity()
        logging.set_verbosity_error()  # It would list the classifier's weights, which are not needed.
        try:
            described = config.get_config_dict(source)[0]
            if described.get("model_type") != "resnet":
                raise ValueError("it has no config.json of a ResNet from transformers")
            resnet, found = model.from_pretrained(
                source,
                config=_config(described),
                use_safetensors=True,
                use_kernels=False,
                output_loading_info=True,
            )
            if missing := [key for key in found["missing_keys"] if "num_batches" not in key]:
                raise ValueError(f"it lacks the weights {min(missing)}")
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            raise InputError(f"{source}: cannot load the backbone: {cause}") from error
        finally:
            logging.set_verbosity(verbosity)
        return cls(resnet.float())

    def train(self, mode: bool = True) -> "Backbone":
        """Batch norms keep their pretrained statistics, so that no example depends on its batch."""
        return super().train(False)

    def forward(self, images: Tensor) -> Tensor:
        mean, deviation = (images.new_tensor(values)[:, None, None] for values in (_MEAN, _DEVIATION))
        images = ((images - mean) / deviation).permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2)
        return self.resnet(images).pooler_output.flatten(1)
