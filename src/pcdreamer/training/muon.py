"""The Muon optimiser."""

from typing import Any

import torch
from torch import Tensor


def orthogonalise(matrices: Tensor, bf16: bool) -> Tensor:
    """Push the singular values of matrices [N, R, C] towards 1, by Muon's Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT, bf16).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    x = x.bfloat16() if bf16 else x
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.float()


class Muon(torch.optim.Optimizer):
    """Unlike torch's own Muon, this takes convolutions and treats each group of equal shapes at once."""

    def __init__(self, groups: list[dict[str, Any]], lr: Tensor, weight_decay: float, bf16: bool) -> None:
        super().__init__(groups, {"lr": lr, "weight_decay": weight_decay})
        self.bf16 = bf16 or lr.is_cuda

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            weights = group["params"]
            gradients = torch.stack([weight.grad for weight in weights]).flatten(2)
            state = self.state[weights[0]]
            if not state:
                state["momentum"] = torch.zeros_like(gradients)
            update = orthogonalise(gradients.lerp(state["momentum"].lerp_(gradients, 0.05), 0.95), self.bf16)
            update = update.reshape(-1, *weights[0].shape) * (0.2 * max(gradients.shape[1:]) ** 0.5)
            update = (update + group["weight_decay"] * torch.stack(weights)) * group["lr"]
            torch._foreach_sub_(weights, list(update))
