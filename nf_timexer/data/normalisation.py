"""Location and scale of windows in which NaN marks what was not observed.

This runs on the CPU, before a batch moves to the model's device, which may have no float64.
"""

from typing import Literal

import torch
from torch import Tensor

Centre = Literal["mean", "median", "last"]

# A spread this small beside the level is rounding, not signal. The key is the bytes of a value.
FLAT = {4: 1e-7, 8: 1e-13}
# Past about this many deviations, `softened` grows like a logarithm.
SOFT = 3.0


def window_statistics(values: Tensor, centre: Centre = "mean") -> tuple[Tensor, Tensor]:
    """Location and scale over the last axis: 0 and 0 if empty, a scale of 0 if flat.

    Sums are in float64 and there is no epsilon, so the unit of the data does not matter.
    """
    dtype, values = values.dtype, values.detach().double()
    count = (values == values).sum(-1, keepdim=True).clamp_(min=1)
    if centre == "median":
        loc = values.nanmedian(-1, keepdim=True).values.nan_to_num_()
        scale = (values - loc).abs_().nansum(-1, keepdim=True) / count
    else:
        loc = values.nansum(-1, keepdim=True) / count
        scale = ((values - loc).square_().nansum(-1, keepdim=True) / count).sqrt_()
    if centre == "last":
        newest = (torch.arange(values.shape[-1]) * (values == values)).argmax(-1, keepdim=True)
        loc = values.gather(-1, newest).nan_to_num_()
    return loc.to(dtype), (scale * (scale > FLAT[dtype.itemsize] * loc.abs())).to(dtype)


def softened(scaled: Tensor) -> Tensor:
    """Leaves ordinary values much as they are, and keeps a spike from drowning them."""
    return SOFT * (scaled / SOFT).asinh()


def unsoftened(values: Tensor) -> Tensor:
    return SOFT * (values / SOFT).clamp(-8, 8).sinh()


def standardise(values: Tensor, loc: Tensor | float, scale: Tensor) -> Tensor:
    """`(values - loc) / scale` in float32, with 0 where a value is missing or the scale is 0."""
    return ((values - loc) / scale).float().nan_to_num(0.0, 0.0, 0.0)
