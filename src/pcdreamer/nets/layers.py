"""Parts that the networks share."""

from functools import cache

import torch
from llvmlite.binding import get_host_cpu_features
from torch import Tensor, nn
from torch.nn.functional import gelu, linear, scaled_dot_product_attention

HEAD_WIDTH = 32
CACHED_SCORES = 1 << 19  # of attention at once, so that they stay in a CPU's cache


def _inferring() -> bool:
    """Only training is compiled, and asking for the mode there would cut the graph at every layer."""
    return not torch.compiler.is_compiling() and torch.is_inference_mode_enabled()


def _wants_onednn(values: Tensor) -> bool:
    """In float32, PyTorch keeps single scans away from oneDNN, which is up to six times as fast for them."""
    if values.dtype != torch.float32 or values.numel() < 16_384 or not _inferring():
        return False
    return values.is_cpu and torch.backends.mkldnn.is_available()


@cache
def has_avx512() -> bool:
    return torch.backends.cpu.get_cpu_capability() == "AVX512"


def _project(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """A linear map. Outside training, it computes in the precision of the weights."""
    if input.dtype != weight.dtype and _inferring():
        input = input.to(weight.dtype)
    # PyTorch's own products leave AVX-512 unused on AMD. Without it, they are quicker than oneDNN's.
    if not (_wants_onednn(input) and has_avx512()):
        return linear(input, weight, bias)
    image, kernel = input.reshape(1, -1, 1, input.shape[-1]).movedim(-1, 1), weight[..., None, None]
    image = torch.mkldnn_convolution(image, kernel, bias, [0, 0], [1, 1], [1, 1], 1)
    return image.movedim(1, -1).reshape(*input.shape[:-1], -1)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return _project(input, self.weight, self.bias)


class Norm(nn.LayerNorm):
    """Its weights stay in float32. Only the CPU's kernel takes an input of another precision with them."""

    def forward(self, input: Tensor) -> Tensor:
        if input.is_cpu or not _inferring():
            return super().forward(input)
        return super().forward(input.float()).to(input.dtype)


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
        angles = (points[..., None] * 2.0 ** torch.arange(6, device=points.device).float()).flatten(-2)
        radius = points.norm(dim=-1, keepdim=True)
        return self.project(torch.cat([2 * points, angles.sin(), angles.cos(), radius], -1))


class PatchEncoder(nn.Module):
    """Describes neighbourhoods [B, P, K, 3] by a small PointNet and by their first two moments."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.each = nn.Sequential(Linear(8, hidden), nn.ReLU(), Linear(hidden, hidden))
        self.project = mlp(hidden + 16, width, width)

    def forward(self, offsets: Tensor) -> Tensor:
        offsets = offsets.mT.contiguous()  # Sums along a short last axis are slow.
        squares = offsets.square().sum(2, keepdim=True)
        radius = (squares.mean(3, keepdim=True) + 1e-6).sqrt()
        near = (offsets * 50).tanh()
        closeness = (squares.clamp(max=5e-3) * -1e4).exp()
        each = torch.cat([offsets / radius, near, squares.sqrt() / radius, closeness], 2)
        mean = offsets.mean(3, keepdim=True)
        centred = offsets - mean
        moments = (centred[:, :, None] * centred[:, :, :, None]).mean(-1).flatten(2)
        moments = 3 * moments / (moments[..., ::4].sum(-1, keepdim=True) + 1e-9)
        summary = [moments, (mean / radius)[..., 0], near.mean(3), radius[..., 0].log() + 3.5]
        strongest = self.each(each.permute(0, 3, 1, 2).contiguous()).amax(1)
        return self.project(torch.cat([strongest, *summary], -1))


@cache
def _has_amx() -> bool:
    return bool(get_host_cpu_features().get("amx-bf16"))


def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Attention of heads [B, H, N, HEAD_WIDTH].

    On a CPU, PyTorch's own gains from bfloat16 only with Intel's AMX, and only in the forward pass.
    """
    if query.dtype != torch.bfloat16 or not query.is_cpu or (not query.requires_grad and _has_amx()):
        return scaled_dot_product_attention(query, key, value)
    heads = max(1, CACHED_SCORES // (query.shape[2] * key.shape[2]))
    groups = (part.flatten(0, 1).split(heads) for part in (query * HEAD_WIDTH**-0.5, key, value))
    answers = [torch.bmm(torch.bmm(q, k.mT).softmax(-1), v) for q, k, v in zip(*groups, strict=True)]
    return (answers[0] if len(answers) == 1 else torch.cat(answers)).view_as(query)


def _heads(tokens: Tensor, *layers: Linear) -> tuple[Tensor, ...]:
    """What each layer makes of tokens [B, N, C], in one product, as [B, H, N, HEAD_WIDTH]."""
    joined = _project(tokens, torch.cat([layer.weight for layer in layers]))
    return joined.unflatten(-1, (len(layers), -1, HEAD_WIDTH)).permute(2, 0, 3, 1, 4).contiguous().unbind()


class Attention(nn.Module):
    """A pre-norm Transformer block. Tokens [B, N, C] attend to `context`, or else to one another."""

    def __init__(self, width: int, expansion: int = 4) -> None:
        super().__init__()
        self.norm, self.norm_mlp = Norm(width), Norm(width)
        self.query, self.key, self.value = (Linear(width, width, bias=False) for _ in range(3))
        self.out = Linear(width, width, bias=False)
        self.widen = Linear(width, expansion * width, bias=False)
        self.narrow = Linear(expansion * width, width, bias=False)

    def forward(self, tokens: Tensor, context: Tensor | None = None) -> Tensor:
        asking = self.norm(tokens)
        if context is None:
            query, key, value = _heads(asking, self.query, self.key, self.value)
        else:
            (query,), (key, value) = _heads(asking, self.query), _heads(context, self.key, self.value)
        tokens = tokens + self.out(attend(query, key, value).transpose(1, 2).flatten(2))
        return tokens + self.narrow(gelu(self.widen(self.norm_mlp(tokens))))


def transformer(width: int, depth: int) -> nn.Sequential:
    return nn.Sequential(*(Attention(width) for _ in range(depth)), Norm(width))
