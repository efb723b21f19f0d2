"""Depth Anything: each image's inverse depth, up to a scale and a shift."""

import numpy as np
from tqdm import tqdm
from transformers import DepthAnythingForDepthEstimation, DPTImageProcessorPil

from pcdreamer.diffusion.images import prepared, resized
from pcdreamer.diffusion.layouts import DEPTH_ANYTHING, DEPTH_PROCESSOR
from pcdreamer.diffusion.loading import Loader


def inverse_depth(load: Loader, images: np.ndarray) -> np.ndarray:
    processor = load.helper(DPTImageProcessorPil, DEPTH_PROCESSOR)
    network = load.network(DepthAnythingForDepthEstimation, DEPTH_ANYTHING)
    maps = []
    for image in tqdm(images, "Depth Anything", unit="view", leave=False, disable=None):
        predicted = network(prepared(processor, image).to(load.device, load.dtype)).predicted_depth
        maps.append(resized(predicted[None], len(image))[0, 0].cpu().numpy())
    return np.stack(maps)
