"""Quicker routes on a CPU for linear maps, dropout and attention."""

import math
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Under this many multiplications, calling oneDNN costs more than it saves.
ONEDNN_FROM = 2_000_000
# A dropout mask is pieced together from runs of a ring, which is small enough to stay in cache.
RING, RUN = 2**16, 128
# Under this many tokens in a batch, a loop over the heads costs more than it saves.
BY_HEAD_FROM = 512


def _product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


@cache
def has_onednn() -> bool:
    """Whether torch's private route to oneDNN is there, right and worth taking.

    torch multiplies float32 with MKL, which runs at half of oneDNN's speed on AMD processors with
    AVX-512. Without that, MKL is the quicker of the two.
    """
    x = torch.arange(6.0).view(2, 3)
    try:
        right = _product(x, x, x[:, 0].clone()).equal(F.linear(x, x, x[:, 0]))
    except AttributeError, RuntimeError:
        return False
    return right and torch.backends.cpu.get_cpu_capability() == "AVX512"


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _product(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        for_x, for_weight, for_bias = ctx.needs_input_grad
        gradient = gradients[0].contiguous()
        inputs, outputs = x.flatten(0, -2), gradient.flatten(0, -2)
        # The private operator has no derivative, which a gradient of this gradient would need.
        product = F.linear if torch.is_grad_enabled() else _product
        return (
            product(gradient, weight.T) if for_x else None,
            _weight_gradient(product, inputs, outputs) if for_weight else None,
            outputs.sum(0) if for_bias else None,
        )


def _weight_gradient(
    product: Callable[[Tensor, Tensor], Tensor], inputs: Tensor, outputs: Tensor
) -> Tensor:
    # oneDNN copies its first operand into transposed order, so that should be the narrow one.
    rows, width = inputs.shape
    if width < outputs.shape[1] and rows > outputs.shape[1]:
        return product(inputs.T, outputs.T).T
    return product(outputs.T, inputs.T)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`."""
    large = x.numel() * len(weight) >= ONEDNN_FROM and min(weight.shape) >= 16
    plain = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if large and plain and torch.backends.mkldnn.enabled and has_onednn():
        return _OneDnnLinear.apply(x.contiguous(), weight, bias)
    return F.linear(x, weight, bias)


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


@lru_cache(maxsize=16)
def _mask_runs(rate: float) -> Tensor:
    """Every run of `RUN` values in a ring of ready-made ones, of which `rate` are 0."""
    order = torch.randperm(RING, generator=torch.Generator().manual_seed(0))
    ring = (order >= rate * RING) / (1 - rate)
    return torch.cat([ring, ring[: RUN - 1]]).unfold(0, RUN, 1)


class Dropout(nn.Dropout):
    """Dropout that draws once for a run of values, since draws are most of the cost on a CPU.

    With torch's own, a whole fit at a rate of 0.1 takes 15 to 20% longer.
    """

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.p == 0:
            return x
        if not x.is_cpu:
            return F.dropout(x, self.p)
        mask = _mask_runs(self.p).index_select(0, torch.randint(RING, (-(-x.numel() // RUN),)))
        return x * mask.view(-1)[: x.numel()].view(x.shape).to(x.dtype)


def attention_by_head(projected: Tensor, scale: float) -> Tensor | None:
    """Attention from `B M 3 H d` to `B M H d` for forecasting, or None where it does not serve.

    Each head is multiplied where it lies, without a copy. Softmax skips its search for the largest
    score, and uses powers of 2, which torch computes several times faster than those of e. With
    PatchTST's 42 narrow tokens, a whole backtest takes 40% less time than with the spelt-out form.
    """
    batch, count, _, _, width = projected.shape
    if projected.requires_grad or projected.dtype != torch.float32 or batch * count < BY_HEAD_FROM:
        return None
    mixed = torch.empty_like(projected[:, :, 0])
    powers = projected.new_empty(batch, count, count)
    for head, output in zip(projected.unbind(3), mixed.unbind(2), strict=True):
        query, key, value = head.unbind(2)
        powers.baddbmm_(query, key.mT, beta=0, alpha=scale / math.log(2)).exp2_()
        totals = powers.sum(-1, keepdim=True)
        least, most = totals.aminmax()
        if not 1e-25 < least <= most < 1e25:
            return None  # too near the ends of float32's range
        # MKL is slow to write rows of only a few values.
        weighted = value.mT.bmm(powers.mT).mT if width < 8 else powers.bmm(value)
        torch.div(weighted, totals, out=output)
    return mixed
