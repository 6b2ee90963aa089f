"""What a network is built for, and what it is given."""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor


class Category(NamedTuple):
    """The size of one categorical covariate's embedding table."""

    cardinality: int
    width: int


@dataclass(frozen=True)
class Shape:
    """The sizes that the data and the loss dictate."""

    lookback: int
    horizon: int
    outputs: int = 1
    future: bool = False
    numeric: int = 0
    categories: tuple[Category, ...] = ()
    static_numeric: int = 0
    static_categories: tuple[Category, ...] = ()
    series_ids: int = 0  # how many series have an embedding of their own
    horizon_patches: bool = True

    @property
    def ahead(self) -> int:
        """The steps past the cutoff that covariates span."""
        return self.horizon if self.future else 0

    @property
    def patched_ahead(self) -> int:
        """The steps past the cutoff that patches cover."""
        return self.ahead * self.horizon_patches

    @property
    def temporal(self) -> int:
        return self.numeric + len(self.categories)

    @property
    def static(self) -> int:
        return self.static_numeric + len(self.static_categories)


class Window(NamedTuple):
    """Scaled inputs, which hold 0 wherever nothing was observed.

    Numeric covariates come first. A categorical one holds 1 in `covariates` or `static`, and its
    category in the codes: that gives attribution a number to turn down.
    """

    target: Tensor  # B N L
    observed: Tensor  # B N L
    covariates: Tensor  # B N C T, numeric ones scaled by their own window
    known: Tensor  # B N C T
    level: Tensor  # B N numeric 1, the window's mean in standard deviations of the training rows
    spread: Tensor  # B N numeric 1, the window's standard deviation in the same unit
    codes: Tensor  # B N categorical T
    static: Tensor  # B N S
    static_codes: Tensor  # B N categorical, then the series' number if it has an embedding
