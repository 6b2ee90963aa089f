"""What a series did at the same time of earlier years, as features for the per-step head."""

import numpy as np
import torch
from dateutil.easter import easter
from torch import Tensor

from nf_timexer.data.local_units import LocalUnits, deviation, nanmean
from nf_timexer.data.step_layout import StepLayout

# Days this near Easter are compared with the same days around an earlier Easter.
NEAR_EASTER = 7
WEEKS_AROUND = np.array([0, -1, 1, -2, 2])


def from_earlier_years(
    units: LocalUnits, layout: StepLayout, leads: np.ndarray, days: np.ndarray, usual: Tensor
) -> tuple[Tensor, Tensor]:
    """Anchors and features, `B K ...`, for steps on these `days`, whose `usual` values are given.

    An earlier value is measured from its own year's level, or against the weeks around it.
    """
    step_days, years = layout.layout.calendar.step_days, np.arange(1, layout.years + 1)
    week = max(round(7 / step_days), 1)
    whole_weeks = np.round(years * 365.25 / 7).astype(int) * week
    then = units.at(np.arange(-layout.recent, 0) - whole_weeks[None, :, None])  # B years recent
    level, scale = nanmean(then), (deviation(then) + 1) / 2
    lags = np.round(_days_back(days, years) / step_days).astype(int)  # B K 2 years
    around = units.at(leads[..., None, None, None] - lags[..., None] + week * WEEKS_AROUND)
    around = (around - level[:, None, None]) / scale[:, None, None]

    values, smooth = around[:, :, 0, :, 0], around[:, :, 0, :, :3].nanmean((2, 3))[..., None]
    unusual = around[..., 0] - around[..., 1:].nanmean(-1)  # B K 2 years
    mean_unusual = unusual.nanmean(3)
    anchors = torch.cat([values[..., :1], nanmean(values), smooth, usual + mean_unusual], 2)
    features = [anchors[..., :3], unusual[..., 0], mean_unusual, unusual.nanmedian(3).values]
    return anchors, torch.cat(features, 2)


def _days_back(days: np.ndarray, years: np.ndarray) -> np.ndarray:
    """`... 2 years`: to the like weekday, and to the same date."""
    days, months = days[..., None], days.astype("M8[M]")[..., None]
    then = months - years.astype("m8[Y]")
    to_date = (months.astype("M8[D]") - then.astype("M8[D]")).astype(int)
    year = months.astype("M8[Y]").astype(int) + 1970
    first = year.min() - years[-1]
    easters = np.array([easter(max(x, 1)) for x in range(first, year.max() + 1)], "M8[D]")
    own, earlier = easters[year - first], easters[year - years - first]
    is_near = np.abs((days - own).astype(int)) <= NEAR_EASTER
    to_weekday = np.where(is_near, (own - earlier).astype(int), 7 * np.round(to_date / 7))
    return np.stack([to_weekday, to_date], -2)
