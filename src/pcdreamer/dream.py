"""Dream: a prior turns a framed scan into posed depth views of the whole object."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch

from pcdreamer import volume
from pcdreamer.frame import FramedScan
from pcdreamer.nets.dreamer import STATE_SIDE, Dreamer, observe
from pcdreamer.views import Views

VIEW_SIDE = 64
SAMPLING_STEPS = 2  # More give less accurate samples.


class Prior(Protocol):
    def dream(self, scan: FramedScan, rng: np.random.Generator) -> Views:
        """Views of the whole object in the scan's coordinates. `rng` is the only source of chance."""
        ...


@dataclass(frozen=True)
class BuiltinPrior:
    """Denoises one volume and renders it, so that the views agree by construction.

    One step gives the best single estimate; more steps draw one of the plausible shapes.
    """

    network: Dreamer
    steps: int = 1

    def dream(self, scan: FramedScan, rng: np.random.Generator) -> Views:
        device = scan.located.points.device
        state, snr = scan.located.points.new_zeros(1, *[STATE_SIDE] * 3), scan.located.points.new_zeros(1)
        logits = self.network(scan.located, state, snr)
        for power in np.geomspace(0.005, 1, self.steps)[:-1].tolist():
            noise = torch.from_numpy(rng.standard_normal(state.shape, np.float32)).to(device)
            state = state + observe(logits.sigmoid(), power - snr, noise)
            snr = torch.full_like(snr, power)
            logits = self.network(scan.located, state, snr)
        mesh, trust = volume.to_mesh(volume.closed(logits)[0], scan.located.half[0])
        return Views.of_mesh(mesh, trust.cpu().numpy(), VIEW_SIDE)
