"""The columns for holidays: what all have in common, and what each has of its own."""

import torch
from torch import Tensor

from nf_timexer.regression.design import Group
from nf_timexer.regression.history import History, mean
from nf_timexer.regression.priors import Priors
from nf_timexer.regression.seasons import Season


def holiday_groups(history: History, seasons: tuple[Season, ...], p: Priors) -> list[Group]:
    """A holiday moves the level, and may turn the day into the week's quietest."""
    if history.holidays is None:
        return []
    counts, numbers = history.holidays.tensor_split(2, 1)
    names = torch.arange(1, history.holiday_names + 1)[:, None]
    each = torch.cat([counts[:, None], (numbers[:, None] == names[..., None]).float()], 1)
    before, on, after = each.unbind(2)
    days_off = on * _gap_to_a_day_off(history, seasons)[:, None]
    groups = []
    for values, variance in [(on, 1), (days_off, 1), (before, p.beside), (after, p.beside)]:
        groups += [
            Group("holiday", values[:, :1], variance * p.holidays, p.holiday_dof),
            Group("holiday", values[:, 1:], variance * p.holiday, p.holiday_dof),
        ]
    return groups


def _gap_to_a_day_off(history: History, seasons: tuple[Season, ...]) -> Tensor:
    """`B T+h`: the usual value at this time of the week's lowest day, less that of this row's day.

    It is 0 on that day, so a holiday there counts once. Its root mean square is 1.
    """
    assert history.holidays is not None
    weeks = [index for index, season in enumerate(seasons) if season.clock == "week"]
    rows_a_day = round(seasons[0].slots) if weeks and weeks[0] else 1
    if not weeks or round(seasons[weeks[0]].slots) % rows_a_day:
        return torch.zeros(len(history.target), len(history.time))
    slots, past = history.slots(weeks[0], seasons[weeks[0]]), slice(history.rows)
    usable = history.seen * history.is_consecutive[past] * (history.holidays[:, 1, past] == 0)
    week = slots.sums(usable * history.target.nan_to_num()) / slots.sums(usable)
    week = week.unflatten(1, (-1, rows_a_day))
    lowest = week.nanmean(2, keepdim=True).nan_to_num(torch.inf).argmin(1, keepdim=True)
    gaps = (week.take_along_dim(lowest, 1) - week).flatten(1)
    return slots.spread((gaps / (mean(gaps**2).sqrt() + 0.05)).nan_to_num())
