"""Which columns a model reads, in which order, and how far back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from nf_timexer.data.calendar import Calendar
from nf_timexer.data.categories import Vocabulary


@dataclass(frozen=True)
class Layout:
    """Numeric columns come before categorical ones, among temporal and static covariates alike."""

    h: int
    input_size: int
    exog_input_size: int
    joint: bool
    hist_columns: tuple[str, ...] = ()
    futr_columns: tuple[str, ...] = ()
    stat_columns: tuple[str, ...] = ()
    categories: Mapping[str, Vocabulary] = field(default_factory=dict)
    calendar: Calendar = field(default_factory=Calendar)
    history: int = (
        0  # the latest rows, which the regression reads in full, or 0 for the network alone
    )
    series_ids: tuple[str, ...] = ()  # those that have an embedding, numbered from 1
    sampled_history: int = 0  # how far back the regression reads a sample of the older rows
    monotone: tuple[tuple[str, int], ...] = ()  # future covariates with a declared direction

    @cached_property
    def temporal(self) -> list[str]:
        return sorted([*self.hist_columns, *self.futr_columns], key=self.categories.__contains__)

    @cached_property
    def channels(self) -> list[str]:
        """What the network reads at each step. The calendar follows the numeric covariates."""
        numbers, codes = self.temporal[: self.numeric], self.temporal[self.numeric :]
        return [*numbers, *self.calendar.names, *codes]

    @cached_property
    def static(self) -> list[str]:
        return sorted(self.stat_columns, key=self.categories.__contains__)

    @cached_property
    def numeric(self) -> int:
        return sum(name not in self.categories for name in self.temporal)

    @cached_property
    def static_numeric(self) -> int:
        return sum(name not in self.categories for name in self.static)

    @cached_property
    def historic(self) -> list[int]:
        """The positions in `temporal` of the covariates that stop at the cutoff."""
        return [i for i, name in enumerate(self.temporal) if name in self.hist_columns]

    @property
    def lookback(self) -> int:
        """The longer of the two look-backs; the shorter one is padded to it."""
        return max(self.input_size, self.exog_input_size) if self.temporal else self.input_size

    @property
    def reach(self) -> int:
        """How far back the regression reads, or 0 for the network alone."""
        return max(self.history, self.sampled_history) if self.history else 0

    @property
    def ahead(self) -> int:
        return self.h if self.futr_columns or self.calendar.names else 0

    def series_a_window(self, series: int) -> int:
        """How many of so many series one window holds."""
        return series if self.joint else 1
