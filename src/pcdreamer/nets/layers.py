"""Parts that the networks share."""

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, scaled_dot_product_attention

HEAD_WIDTH = 32


def _wants_onednn(values: Tensor) -> bool:
    """PyTorch keeps single scans away from oneDNN, which is up to six times as fast at these sizes."""
    on_cpu = values.device.type == "cpu" and torch.backends.mkldnn.is_available()
    return on_cpu and torch.is_inference_mode_enabled() and values.numel() >= 16_384


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        if not _wants_onednn(input):
            return super().forward(input)
        image, kernel = input.reshape(1, -1, 1, self.in_features).movedim(-1, 1), self.weight[..., None, None]
        image = torch.mkldnn_convolution(image, kernel, self.bias, [0, 0], [1, 1], [1, 1], 1)
        return image.movedim(1, -1).reshape(*input.shape[:-1], -1)


class Convolution(nn.Conv3d):
    """A 3³ convolution of a grid [B, S, S, S, C]."""

    def __init__(self, width: int) -> None:
        super().__init__(width, width, 3, padding=1, bias=False)

    def forward(self, input: Tensor) -> Tensor:
        grid, ones = input.movedim(-1, 1), [1, 1, 1]
        if _wants_onednn(grid):
            return torch.mkldnn_convolution(grid, self.weight, None, ones, ones, ones, 1).movedim(1, -1)
        return super().forward(grid).movedim(1, -1)


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(Linear(inputs, hidden), nn.GELU(), Linear(hidden, outputs))


def head(inputs: int, hidden: int, outputs: int, bias: float = 0.0) -> nn.Sequential:
    """An output MLP that starts at a constant."""
    last = Linear(hidden, outputs)
    nn.init.zeros_(last.weight)
    nn.init.constant_(last.bias, bias)
    return nn.Sequential(Linear(inputs, hidden), nn.GELU(), last)


def silent(inputs: int, outputs: int) -> Linear:
    """A side input that has no effect until it is learned."""
    layer = Linear(inputs, outputs, bias=False)
    nn.init.zeros_(layer.weight)
    return layer


def camera_features(camera: Tensor) -> Tensor:
    """The direction and nearness [B, 4] of a camera [B, 3]."""
    distance = camera.norm(dim=-1, keepdim=True).clamp(min=1e-6)
    return torch.cat([camera / distance, 1 / distance.clamp(min=0.4)], -1)


class Position(nn.Module):
    """Sinusoids of a position [..., 3] in units of the object's size, mapped to a token's width."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = mlp(3 + 36 + 1, width, width)

    def forward(self, points: Tensor) -> Tensor:
        points = points.clamp(-3, 3)
        angles = (points[..., None] * 2.0 ** torch.arange(6, device=points.device)).flatten(-2)
        radius = points.norm(dim=-1, keepdim=True)
        return self.project(torch.cat([2 * points, angles.sin(), angles.cos(), radius], -1))


class PatchEncoder(nn.Module):
    """Describes neighbourhoods [B, P, K, 3] by a small PointNet and by their first two moments."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.each = nn.Sequential(Linear(8, hidden), nn.ReLU(), Linear(hidden, hidden))
        self.project = mlp(hidden + 16, width, width)

    def forward(self, offsets: Tensor) -> Tensor:
        squares = offsets.square().sum(-1, keepdim=True)
        radius = (squares.mean(2, keepdim=True) + 1e-6).sqrt()
        near = (offsets * 50).tanh()
        each = torch.cat([offsets / radius, near, squares.sqrt() / radius, (squares * -1e4).exp()], -1)
        mean = offsets.mean(2, keepdim=True)
        centred = offsets - mean
        moments = (centred[..., None] * centred[..., None, :]).mean(2).flatten(2)
        moments = 3 * moments / (moments[..., ::4].sum(-1, keepdim=True) + 1e-9)
        summary = [moments, (mean / radius)[:, :, 0], near.mean(2), radius[:, :, 0].log() + 3.5]
        return self.project(torch.cat([self.each(each).max(2).values, *summary], -1))


def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Attention of heads [B, H, N, HEAD_WIDTH]. On a CPU, PyTorch's own gains nothing from bfloat16."""
    if query.dtype == torch.bfloat16 and query.device.type == "cpu":
        return (query * HEAD_WIDTH**-0.5 @ key.mT).softmax(-1) @ value
    return scaled_dot_product_attention(query, key, value)


class Attention(nn.Module):
    """A pre-norm Transformer block. Tokens [B, N, C] attend to `context`, or else to one another."""

    def __init__(self, width: int, expansion: int = 4) -> None:
        super().__init__()
        self.norm, self.norm_mlp = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query, self.key, self.value = (Linear(width, width, bias=False) for _ in range(3))
        self.out = Linear(width, width, bias=False)
        self.widen = Linear(width, expansion * width, bias=False)
        self.narrow = Linear(expansion * width, width, bias=False)

    def forward(self, tokens: Tensor, context: Tensor | None = None) -> Tensor:
        asking = self.norm(tokens)
        context = asking if context is None else context
        query, key, value = (
            part.unflatten(-1, (-1, HEAD_WIDTH)).transpose(1, 2)
            for part in (self.query(asking), self.key(context), self.value(context))
        )
        tokens = tokens + self.out(attend(query, key, value).transpose(1, 2).flatten(2))
        return tokens + self.narrow(gelu(self.widen(self.norm_mlp(tokens))))


def transformer(width: int, depth: int) -> nn.Sequential:
    return nn.Sequential(*(Attention(width) for _ in range(depth)), nn.LayerNorm(width))
