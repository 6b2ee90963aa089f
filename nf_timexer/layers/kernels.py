"""Drop-in `Linear` and `Dropout` that take quicker routes on a CPU."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# torch multiplies float32 with MKL, which runs at half of oneDNN's speed on AMD processors.
ONEDNN = torch.backends.mkldnn.is_available() and "AVX" in torch.backends.cpu.get_cpu_capability()
# Under this many multiplications, calling oneDNN costs more than it saves.
ONEDNN_FROM = 2_000_000


def _product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        x = x.contiguous()
        ctx.save_for_backward(x, weight)
        return _product(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        for_x, for_weight, for_bias = ctx.needs_input_grad
        gradient = gradients[0].contiguous()
        inputs, outputs = x.flatten(0, -2), gradient.flatten(0, -2)
        return (
            _product(gradient, weight.T) if for_x else None,
            _weight_gradient(inputs, outputs) if for_weight else None,
            outputs.sum(0) if for_bias else None,
        )


def _weight_gradient(inputs: Tensor, outputs: Tensor) -> Tensor:
    # oneDNN copies its first operand into transposed order, so that should be the narrow one.
    rows, width = inputs.shape
    if width < outputs.shape[1] and rows > outputs.shape[1]:
        return _product(inputs.T, outputs.T).T
    return _product(outputs.T, inputs.T)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`."""
    large = x.numel() * len(weight) >= ONEDNN_FROM and min(weight.shape) >= 32
    plain = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if large and plain and ONEDNN and torch.backends.mkldnn.enabled:
        return _OneDnnLinear.apply(x, weight, bias)
    return F.linear(x, weight, bias)


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


class Dropout(nn.Dropout):
    """Dropout that cuts four masks from each random draw, which is most of the cost on a CPU."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.p == 0:
            return x
        if not x.is_cpu:
            return F.dropout(x, self.p)
        draws = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        noise = draws.view(torch.int16)[: x.numel()].view(x.shape)
        # Comparing straight into floats skips a slow cast from booleans.
        keep = noise.float().ge_(round(self.p * 2**16) - 2**15)
        return x * keep.mul_(1 / (1 - self.p)).to(x.dtype)
