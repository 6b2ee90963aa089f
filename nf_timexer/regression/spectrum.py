"""Cycles that are found in the data, since no calendar names them."""

import torch
from torch import Tensor
from torch.nn import functional as F

from nf_timexer.regression.history import mean
from nf_timexer.regression.seasons import Season, calendar_seasons, main, week

# The evidence that a season needs, and that a cycle needs beside the calendar's seasons.
ENOUGH, ENOUGH_BESIDE_CALENDAR = 1.3, 2.0
MOST_DETECTED, LONGEST_PERIOD = 2, 400


class Spectrum:
    """Of the changes `N T`, pooled over the series, against its own smoothed background."""

    def __init__(self, changes: Tensor, length: int) -> None:
        self.length = length
        changes = (changes / (3 * mean(changes.abs()))).tanh().nan_to_num()
        self.points = 16 * changes.shape[1]
        self._series = len(changes)
        self._power = power = torch.fft.rfft(changes, self.points).abs().square().mean(0) + 1e-6
        reach = min(8 * self.points // length, len(power) // 2)
        around = F.pad(power[None], (reach, reach), "reflect")[0].unfold(0, 2 * reach + 1, 1)
        self._weigh(around[:, ::8].median(1).values)

    def _weigh(self, background: Tensor) -> None:
        self._background, self._excess = background, self._power - background
        # Pooling steadies the spectrum, so a lower peak will do. Each harmonic must pay for itself.
        self._evidence = self._series**0.25 * (self._power / background).log() - 1.4

    def discount(self, season: Season) -> None:
        """Count as noise what this season explains: its waves, and the overtones of a sharp shape.

        A cycle that divides the season, as an hour does a day, stands out among those overtones.
        """
        frequencies = torch.arange(len(self._power)) / self.points
        orders = (frequencies * season.period).round().clamp(min=1)
        is_near = (frequencies - orders / season.period).abs() < 1.5 / self.length
        # A year's high harmonics are held near zero, so they explain no shorter cycle.
        has_wave = orders <= (4 if season.kind == "year" else season.harmonics)
        explained = self._power * has_wave
        if season.kind != "month" and 4 * season.period <= self.length:
            beside = (orders[:, None] + torch.tensor([-2, -1, 1, 2])) * self.points / season.period
            overtones = self._power[beside.round().long().clamp(0, len(self._power) - 1)]
            explained = explained.maximum(overtones.amax(1))
        self._weigh(self._background.maximum(explained * is_near))

    def evidence(self, period: int, orders: Tensor | None = None) -> float:
        """How surely these harmonics stand out. By default, the first twelve."""
        return self._sum(self._evidence, period, orders)

    def strength(self, period: int) -> float:
        """How much of the changes the period explains."""
        return max(self._sum(self._excess, period, None), 0)

    def _sum(self, values: Tensor, period: int, orders: Tensor | None) -> float:
        orders = torch.arange(1, min(period // 2, 12) + 1) if orders is None else orders
        return float(values[(orders * self.points / period).round().long()].cumsum(0).max())


def find_seasons(y: Tensor, calendar: tuple[Season, ...] = ()) -> tuple[Season, ...]:
    """The calendar's seasons, if any, and those that the training rows `N T` show."""
    changes = y[:256, -4096:].double().diff()
    changes = changes - mean(changes)
    length = int((changes == changes).sum(1).max())
    if length < 10:
        return calendar
    spectrum = Spectrum(changes, length)
    return _beside(calendar, spectrum) if calendar else _without_calendar(spectrum)


def _beside(seasons: tuple[Season, ...], spectrum: Spectrum) -> tuple[Season, ...]:
    for _ in range(MOST_DETECTED):
        for season in seasons:
            spectrum.discount(season)
        period = _period(spectrum, ENOUGH_BESIDE_CALENDAR)
        # A strong season spills into the frequencies beside it.
        if not period or any(abs(period / x.period - 1) < 0.06 for x in seasons):
            break
        kept = (x for x in seasons if x.kind != "detected" or period % x.period)
        seasons = (*kept, main(period)._replace(kind="detected"))
    return seasons


def _without_calendar(spectrum: Spectrum) -> tuple[Season, ...]:
    if not (period := _period(spectrum, ENOUGH)):
        return ()
    if period in (7, 52, 53):  # days or weeks, which have a year too
        return tuple(x._replace(clock=None) for x in calendar_seasons(1 if period == 7 else 1 / 7))
    for days in (7, 5):  # a long season may be a day, in a week of so many
        orders = torch.arange(1, 3 * days)
        fits = 12 < period <= spectrum.length / (3 * days)
        if fits and spectrum.evidence(days * period, orders[orders % days > 0]) > ENOUGH:
            return main(period), week(period, days)
    return (main(period),)


def _period(spectrum: Spectrum, enough: float) -> int | None:
    longest = min(spectrum.length // 3, LONGEST_PERIOD)
    evidence = {period: spectrum.evidence(period) for period in range(2, longest + 1)}
    strengths = {p: spectrum.strength(p) for p in evidence if evidence[p] >= enough}
    if not strengths:
        return None
    # A long series can be surer of a faint year, with its many harmonics, than of a strong week.
    strong = (p for p in strengths if strengths[p] >= max(strengths.values()) / 4)
    best = max(strong, key=evidence.__getitem__)
    # A multiple of the season has all its harmonics, and may win by chance.
    period = min(p for p in evidence if best % p == 0 and evidence[p] >= 0.75 * evidence[best])
    # Half of a long season reaches higher harmonics, and may win though it lacks every other one.
    while 12 < period <= longest / 2:
        odd = spectrum.evidence(2 * period, torch.arange(1, 12, 2))
        if odd < max(enough, evidence[period] / 4):
            break
        period *= 2
    return period
