"""Which rows and columns the per-step head reads."""

from dataclasses import dataclass
from functools import cached_property

from nf_timexer.data.calendar import HOLIDAY_COLUMNS
from nf_timexer.data.layout import Layout
from nf_timexer.layers.steps import StepShape
from nf_timexer.regression.seasons import Season

# The waves that it reads of each of the calendar's cycles.
HARMONICS = {"hour": 4, "weekday": 3, "day of the month": 2, "year": 2}
MOST_YEARS, DAYS_FOR_A_YEAR = 3, 400


def earlier_years(step_days: float, rows: int) -> int:
    """How many a fit on series of so many rows can learn to use."""
    return min(int(step_days * rows // DAYS_FOR_A_YEAR), MOST_YEARS) * (step_days <= 7)


@dataclass(frozen=True)
class StepLayout:
    layout: Layout
    seasons: tuple[Season, ...]
    years: int

    @cached_property
    def cycles(self) -> list[tuple[Season, int]]:
        """A short and perhaps a long season, each with the number of like rows that it gives."""
        usable = [x for x in self.seasons if x.kind in ("main", "week", "detected")][:2]
        counts = [7, 4] if usable[1:] else [8 if usable and usable[0].period <= 7 else 4]
        return list(zip(usable, counts, strict=False))

    @property
    def short(self) -> int:
        return round(self.cycles[0][0].period) if self.cycles else 1

    @property
    def long(self) -> int:
        return round(self.cycles[1][0].period) if self.cycles[1:] else 4 * self.short

    @property
    def recent(self) -> int:
        """The rows that give a window its level."""
        return max(2 * self.short, min(self.layout.h, 4 * self.long), 8)

    @property
    def rows(self) -> int:
        """The rows that are all read."""
        return max(min(self.layout.history, 8 * self.recent), self.long + max(self.short, 3))

    @property
    def last_rows(self) -> int:
        """So many of the newest rows count as like rows too."""
        return 2 if self.cycles else 6

    def _temporal(self, names: tuple[str, ...], categorical: bool) -> list[str]:
        layout = self.layout
        return [
            x for x in layout.temporal if x in names and (x in layout.categories) == categorical
        ]

    @cached_property
    def future(self) -> list[str]:
        return self._temporal(self.layout.futr_columns, False)

    @cached_property
    def historic(self) -> list[str]:
        return self._temporal(self.layout.hist_columns, False)

    @cached_property
    def categorical(self) -> list[str]:
        return self._temporal(self.layout.futr_columns, True)

    @cached_property
    def shape(self) -> StepShape:
        layout, cycles, calendar = self.layout, len(self.cycles), self.layout.calendar
        waves = {cycle: 2 * HARMONICS[cycle] for cycle in calendar.cycles}
        holidays = len(HOLIDAY_COLUMNS) * bool(calendar.holidays)
        names = len(calendar.holidays.names) if calendar.holidays else 0
        like_rows = self.last_rows + sum(count for _, count in self.cycles)
        coded = [*self.categorical, *layout.static[layout.static_numeric :]]
        return StepShape(
            window=20 + 3 * len(self.historic) + layout.static_numeric,
            yearly=waves.pop("year", 0) + 9 * bool(self.years),
            step=5
            + 6 * cycles
            + sum(waves.values())
            + holidays
            + (8 + 2 * cycles) * len(self.future),
            anchors=like_rows + 3 * cycles + 5,
            yearly_anchors=5 * bool(self.years),
            like_rows=like_rows,
            covariates=len(self.future),
            codes=(*(layout.categories[name].size for name in coded), *[names] * holidays),
        )
