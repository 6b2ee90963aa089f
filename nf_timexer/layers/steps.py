"""What the per-step head is built for, and what it is given."""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor


@dataclass(frozen=True)
class StepShape:
    """The sizes of the last axes of `Steps`."""

    window: int
    step: int
    yearly: int
    anchors: int
    yearly_anchors: int
    like_rows: int
    covariates: int
    codes: tuple[int, ...]  # the highest of each


class Steps(NamedTuple):
    """`K` steps of each of `B` windows, in local units. A feature is 0 where it is not known.

    An anchor is a simple forecast of its step, or NaN. The first are the values of `J` like rows.
    """

    window: Tensor  # B F, features of the history
    step: Tensor  # B K F, of the step and its like rows
    yearly: Tensor  # B K F, of the time of year and the earlier years
    anchors: Tensor  # B K A, ending in those from the earlier years
    gaps: Tensor  # B K J C, each future covariate at the step less its value at a like row
    codes: Tensor  # B K n, of categories and holidays
