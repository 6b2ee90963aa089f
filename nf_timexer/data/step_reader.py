"""Makes the per-step head's inputs from a panel."""

from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from nf_timexer.data.calendar import HOLIDAY_COLUMNS
from nf_timexer.data.earlier_years import from_earlier_years
from nf_timexer.data.local_units import LocalUnits, deviation, nanmean
from nf_timexer.data.normalisation import softened, standardise
from nf_timexer.data.panel import Panel
from nf_timexer.data.step_layout import HARMONICS, StepLayout
from nf_timexer.data.table import Cutoffs
from nf_timexer.layers.covariates import LEVEL_LIMIT
from nf_timexer.layers.steps import Steps
from nf_timexer.regression.seasons import Season

LOWEST_ZERO = -30.0  # in local units
FARTHEST = 100.0  # in standard deviations: past this, the effect of a covariate stops growing


class StepReader:
    """Windows are `B 1`, and steps are counted from 0 at the horizon's first row."""

    def __init__(self, panel: Panel, layout: StepLayout, statistics: Tensor) -> None:
        self.panel, self.layout, self.statistics = panel, layout, statistics

    def read(
        self, cutoffs: Cutoffs, leads: np.ndarray, forecasting: bool = False
    ) -> tuple[Steps, LocalUnits]:
        """For the steps `leads` (`B K`) of each window."""
        layout, units = self.layout, LocalUnits(self.panel, cutoffs, self.layout)
        like_steps = self._like_steps(cutoffs, leads)
        window, levels, changes = self._window(units)
        like = units.at(like_steps)
        groups = self._by_season(like)
        summaries = [
            torch.cat([nanmean(x), x[..., :3].nanmedian(2, True).values, x[..., :1] + change], 2)
            for x, change in zip(groups, changes[:, None].split(1, 2), strict=False)
        ]
        anchors = [like, *summaries, levels[:, None].expand(-1, leads.shape[1], -1)]
        firsts = [x[..., :2] for x in [*groups, like[..., -layout.last_rows :]]]
        lead, h = torch.from_numpy(leads).float()[..., None], layout.layout.h
        step = [
            softened(torch.cat([*firsts, *summaries], 2)),
            *(_logged(deviation(x)) for x in groups),
            *(2 * lead / h - 1, (-lead / 2).exp(), (-lead / max(h / 6, 4)).exp()),
        ]
        calendar, yearly, holidays = self._calendar(cutoffs, leads)
        if layout.years:
            usual = summaries[-1][..., :1] if summaries else torch.zeros(())
            days = self.panel.days(cutoffs.rows + leads)
            earlier, features = from_earlier_years(units, layout, leads, days, usual)
            anchors, yearly = [*anchors, earlier], torch.cat([yearly, softened(features)], 2)
        covariates, gaps = self._future(cutoffs, leads, like_steps, forecasting)
        static, codes = self._static(cutoffs)
        own = self._covariates(layout.categorical, cutoffs, leads).mT
        codes = torch.cat([own, codes[:, None].expand(-1, leads.shape[1], -1), holidays], 2)
        steps = Steps(
            torch.cat([window, self._historic(cutoffs), static], 1).nan_to_num(0, 0, 0),
            torch.cat([*step, calendar, covariates], 2).nan_to_num(0, 0, 0),
            yearly.nan_to_num(0, 0, 0),
            softened(torch.cat(anchors, 2)),
            softened(gaps).nan_to_num(0, 0, 0),
            codes.nan_to_num().long(),
        )
        return steps, units

    def _window(self, units: LocalUnits) -> tuple[Tensor, Tensor, Tensor]:
        """Its features, its levels as anchors, and the change of level over each season."""
        layout, z = self.layout, units.latest
        short, few, recent = layout.short, max(layout.short // 4, 3), layout.recent
        is_amount = torch.from_numpy(self.panel.signs.are_amounts(units.cutoffs, z.shape[1]))
        zero = units.of(torch.zeros_like(units.loc)).clamp(min=LOWEST_ZERO)
        means = [nanmean(z[:, -rows:]) for rows in (few, max(short, 6), layout.long, 0)]
        levels = torch.cat([*means, zero.where(is_amount, torch.nan)], 1)
        differences = [z[:, lag:] - z[:, :-lag] for lag in (short, layout.long)]
        changes = torch.cat([nanmean(x[:, -n:]) for n in (short, few, 1) for x in differences], 1)
        sizes = [z[:, -recent:], z[:, -recent:].diff()]
        sizes += [differences[0][:, -rows:] for rows in (few, recent, 0)]
        features = [
            softened(torch.cat([z[:, -3:], levels, changes], 1)),
            *(_logged(nanmean(x.abs())) for x in sizes),
            nanmean(z[:, -recent:].isnan().float()),
        ]
        return torch.cat(features, 1), levels, changes[:, :2]

    def _like_steps(self, cutoffs: Cutoffs, leads: np.ndarray) -> np.ndarray:
        """`B K J`: the latest rows at each step's point of each season, then the newest rows."""
        parts, leads = [], leads[..., None]
        for season, count in self.layout.cycles:
            cycles = leads // round(season.period) + 1 + np.arange(count)
            steps = leads - np.round(cycles * season.period).astype(int)
            if season.clock and self._leaves_the_clock:
                steps = self._on_the_clock(season, cutoffs.rows[..., None], leads, steps)
            parts.append(steps)
        return np.concatenate([*parts, 0 * leads - 1 - np.arange(self.layout.last_rows)], 2)

    def _by_season(self, values: Tensor) -> tuple[Tensor, ...]:
        counts = [count for _, count in self.layout.cycles]
        return values.split([*counts, self.layout.last_rows], 2)[:-1]

    @cached_property
    def _leaves_the_clock(self) -> bool:
        """Whether a day or a week may have more or fewer rows than usual."""
        table = self.panel.table
        closes = isinstance(table.step, pd.offsets.BusinessDay | pd.offsets.BusinessHour)
        return isinstance(table.times, pd.DatetimeIndex) and (closes or table.times.tz is not None)

    def _on_the_clock(
        self, season: Season, first: np.ndarray, leads: np.ndarray, steps: np.ndarray
    ) -> np.ndarray:
        """Moves each step to where the season has the lead's position, or else into the future."""
        distinct, positions = self.panel.distinct_times[0], self.panel.clock_positions(season)

        def behind(steps: np.ndarray) -> np.ndarray:
            own, other = (positions[distinct.take(first + x, mode="clip")] for x in (leads, steps))
            turns = ((own - other) / season.slots + 0.5) % 1 - 0.5
            return np.round(turns * season.period).astype(int)

        is_inside = first + steps >= 0
        steps = steps + behind(steps)
        return np.where((behind(steps) == 0) & is_inside, steps, self.layout.layout.h)

    def _calendar(self, cutoffs: Cutoffs, leads: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        """`B K ...`: waves and counts of holidays, yearly waves, and the holidays' numbers."""
        calendar, rows = self.panel.layout.calendar, cutoffs.rows + leads
        outside, none = rows >= self.panel.ends[cutoffs.series], torch.zeros(*leads.shape, 0)
        if not calendar.names:
            return none, none, none
        columns, waves = torch.from_numpy(self.panel.calendar(rows, outside)).mT, {}
        for cycle, pair in zip(calendar.cycles, columns.split(2, 2), strict=False):
            angles = pair[..., :1].atan2(pair[..., 1:]) * torch.arange(1, HARMONICS[cycle] + 1)
            waves[cycle] = torch.cat([angles.sin(), angles.cos()], 2)
        yearly, (counts, numbers) = waves.pop("year", none), (none, none)
        if calendar.holidays:
            found = torch.from_numpy(self.panel.holidays(rows, outside)).mT
            counts, numbers = found.split(len(HOLIDAY_COLUMNS), 2)
        return torch.cat([*waves.values(), counts], 2), yearly, numbers

    def _covariates(
        self, names: list[str], cutoffs: Cutoffs, steps: np.ndarray, forecasting: bool = False
    ) -> Tensor:
        """`B C steps`. Numbers are in standard deviations of the training rows."""
        panel, layout = self.panel, self.panel.layout
        columns = [torch.zeros(len(cutoffs.rows), 0, steps.shape[1])]
        for name in names:
            index = panel.names.index(name)
            values = panel.known(index, cutoffs, (cutoffs.rows + steps)[:, None])
            if forecasting and name in dict(layout.monotone):
                recent = panel.recent_values(name, cutoffs)[..., None]
                values = np.where(steps[:, None] < 0, values, recent)
            is_read = (steps >= -layout.reach) & (steps < layout.h)
            column = torch.from_numpy(np.where(is_read[:, None], values, np.nan))
            if name not in layout.categories:  # what never varied in training taught nothing
                mean, spread = self.statistics[:, index].tolist()
                column = ((column - mean) / (spread or torch.nan)).clamp(-FARTHEST, FARTHEST)
            columns.append(column.float())
        return torch.cat(columns, 1)

    def _future(
        self, cutoffs: Cutoffs, leads: np.ndarray, like_steps: np.ndarray, forecasting: bool
    ) -> tuple[Tensor, Tensor]:
        """Their features, `B K F`, and their gaps to the like rows, `B K J C`."""
        layout, past = self.layout, 2 * self.layout.recent
        if not layout.future:
            return torch.zeros(*leads.shape, 0), torch.zeros(*like_steps.shape, 0)
        steps = np.arange(-past, layout.layout.h + 1)[None]
        x = self._covariates(layout.future, cutoffs, steps, forecasting)
        level = nanmean(x[..., layout.recent : past])
        scale = 0.3 + 0.7 * nanmean((x[..., :past] - level).abs())
        z, index = (x - level) / scale, torch.from_numpy(leads + past)[:, None]
        sums = F.pad(z.nan_to_num().cumsum(2), (1, 0))

        def at(values: Tensor, shift: int = 0) -> Tensor:
            return values.take_along_dim(index + shift, 2)

        like = self._covariates(layout.future, cutoffs, like_steps.reshape(len(leads), -1))
        gaps = at(z)[..., None] - ((like - level) / scale).unflatten(2, like_steps.shape[1:])
        gaps = gaps.permute(0, 2, 3, 1)
        spans = max(layout.short // 4, 3), max(layout.short, 6), past
        changes = [at(z), at(z, -1) - at(z), at(z, 1) - at(z)]
        changes += [(at(sums, 1) - at(sums, 1 - span)) / span for span in spans]
        features = [torch.cat(changes, 1).mT, gaps[:, :, -layout.last_rows]]
        features += [y for x in self._by_season(gaps) for y in (x[:, :, 0], x.nanmean(2))]
        own = at(x).mT.clamp(-LEVEL_LIMIT, LEVEL_LIMIT)
        return torch.cat([own, 0.7 * softened(torch.cat(features, 2))], 2), gaps

    def _historic(self, cutoffs: Cutoffs) -> Tensor:
        layout = self.layout
        x = self._covariates(layout.historic, cutoffs, np.arange(-2 * layout.recent, 0)[None])
        z = (x - nanmean(x)) / (deviation(x) + 0.05)
        newest, few = z[..., -1:], nanmean(z[..., -max(layout.short // 4, 3) :])
        change = newest - z[..., -1 - layout.short, None]
        return 0.5 * softened(torch.cat([newest, few, change], 2)).flatten(1)

    def _static(self, cutoffs: Cutoffs) -> tuple[Tensor, Tensor]:
        layout = self.panel.layout
        static = torch.from_numpy(self.panel.static[cutoffs.series[:, 0]])
        numbers, codes = static.tensor_split([layout.static_numeric], 1)
        mean, spread = self.statistics[:, 1 + len(layout.temporal) :][:, : layout.static_numeric]
        return standardise(numbers, mean, spread).clamp(-LEVEL_LIMIT, LEVEL_LIMIT), codes.float()


def _logged(sizes: Tensor) -> Tensor:
    return (sizes + 0.05).log()
