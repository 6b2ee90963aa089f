"""What repeats in series that have no dates."""

import torch
from torch import Tensor
from torch.nn import functional as F

from nf_timexer.regression.scaling import mean
from nf_timexer.regression.seasons import Season, calendar_seasons, main, week

# The evidence that a season needs.
ENOUGH = 1.3


class Spectrum:
    """Of the changes `N T`, pooled over the series, against its own smoothed background."""

    def __init__(self, changes: Tensor, length: int) -> None:
        changes = (changes / (3 * mean(changes.abs()))).tanh().nan_to_num()
        self.points = 16 * changes.shape[1]
        power = torch.fft.rfft(changes, self.points).abs().square().mean(0) + 1e-6
        reach = min(8 * self.points // length, len(power) // 2)
        around = F.pad(power[None], (reach, reach), "reflect")[0].unfold(0, 2 * reach + 1, 1)
        background = around[:, ::8].median(1).values
        self._excess = power - background
        # Pooling steadies the spectrum, so a lower peak will do. Each harmonic must pay for itself.
        self._evidence = len(changes) ** 0.25 * (power / background).log() - 1.4

    def evidence(self, period: int, orders: Tensor | None = None) -> float:
        """How surely these harmonics stand out. By default, the first twelve."""
        return self._sum(self._evidence, period, orders)

    def strength(self, period: int) -> float:
        """How much of the changes the period explains."""
        return max(self._sum(self._excess, period, None), 0)

    def _sum(self, values: Tensor, period: int, orders: Tensor | None) -> float:
        orders = torch.arange(1, min(period // 2, 12) + 1) if orders is None else orders
        return float(values[(orders * self.points / period).round().long()].cumsum(0).max())


def find_seasons(y: Tensor) -> tuple[Season, ...]:
    """From the training rows `N T`."""
    changes = y[:256, -4096:].double().diff()
    changes = changes - mean(changes)
    length = int((changes == changes).sum(1).max())
    if length < 10:
        return ()
    spectrum = Spectrum(changes, length)
    if not (period := _period(spectrum, min(length // 3, 400))):
        return ()
    if period in (7, 52, 53):  # days or weeks, which have a year too
        return calendar_seasons(1 if period == 7 else 1 / 7)
    for days in (7, 5):  # a long season may be a day, in a week of so many
        orders = torch.arange(1, 3 * days)
        fits = 12 < period <= length / (3 * days)
        if fits and spectrum.evidence(days * period, orders[orders % days > 0]) > ENOUGH:
            return main(period), week(period, days)
    return (main(period),)


def _period(spectrum: Spectrum, longest: int) -> int | None:
    evidence = {period: spectrum.evidence(period) for period in range(2, longest + 1)}
    strengths = {p: spectrum.strength(p) for p in evidence if evidence[p] >= ENOUGH}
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
        if odd < max(ENOUGH, evidence[period] / 4):
            break
        period *= 2
    return period
