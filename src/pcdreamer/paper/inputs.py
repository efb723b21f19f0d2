"""One scan and its views, in the sizes that the network takes."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.random import Generator
from torch.nn.functional import interpolate

from pcdreamer.datasets.items import Images, Item
from pcdreamer.errors import InputError
from pcdreamer.paper.config import Architecture
from pcdreamer.paper.network import Inputs


def resampled(points: np.ndarray, count: int, rng: Generator) -> torch.Tensor:
    """`count` shuffled rows, repeated where there are fewer."""
    return torch.from_numpy(points[np.resize(rng.permutation(len(points)), count)].astype(np.float32))


def views_of(item: Item, sizes: Architecture, colour: bool) -> Images:
    """The first of an item's views, as many as the network reads."""
    if (views := item.views(colour)) is None:
        raise InputError(
            f"{item.category}/{item.name}: has no views, which only --inputs points does without; "
            "add them with `pcdreamer dataset --views`"
        )
    images, poses = views
    if len(images) < sizes.views:
        raise InputError(
            f"{item.category}/{item.name}: has {len(images)} views, and {sizes.views} are needed"
        )
    return images[: sizes.views], poses[: sizes.views]


def prepared(
    scan: np.ndarray, views: Callable[[bool], Images], sizes: Architecture, rng: Generator
) -> Inputs:
    """The inputs for one scan, with no batch axis. `views` is told whether colour is wanted."""
    side, poses, kinds = sizes.image_side, np.zeros((0, 3)), []
    for kind, channels in (("depth", 1), ("colour", 3)):
        images = torch.zeros(0, channels, side, side, dtype=torch.float32)
        if sizes.inputs != "points" and sizes.images in (kind, "both"):
            pixels, poses = views(kind == "colour")
            images = torch.from_numpy(pixels).float().reshape(*pixels.shape[:3], channels).movedim(-1, 1)
            if images.shape[-1] != side:
                images = interpolate(images, (side, side), mode="bilinear", antialias=True)
        kinds.append(images.half())
    return Inputs(resampled(scan, sizes.points, rng), kinds[0], kinds[1], torch.from_numpy(poses).float())
