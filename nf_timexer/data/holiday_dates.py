"""The argument `holidays`: which days are holidays for each series, and what they are called."""

import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple, Self

import holidays
import numpy as np
import pandas as pd

# So many holidays get an effect of their own: those that are most frequent in these years.
MOST_NAMES, TYPICAL_YEARS = 40, (2005, 2035)
OWN = "own dates"  # stands in the place of a country

Dates = tuple[tuple[int, str], ...]  # each day, counted from 1970, with its name


class SavedHolidays(NamedTuple):
    """All that the `holidays` package knew of a place."""

    place: str
    first_year: int
    last_year: int
    days: tuple[int, ...]
    numbers: tuple[int, ...]


@dataclass(frozen=True)
class Holidays:
    """One of the first three fields is set. A holiday's number counts `names` from 1, or is 0."""

    place: str = ""
    by_id: tuple[tuple[str, str], ...] = ()
    own: Dates = ()
    names: tuple[str, ...] = field(default=(), compare=False)
    saved: tuple[SavedHolidays, ...] = field(default=(), compare=False, repr=False)

    @classmethod
    def read(cls, value: Any) -> Self | None:
        """From a place, a mapping from ids to places, or anything that makes Prophet's frame."""
        if value is None:
            return None
        if isinstance(value, str):
            asked = cls(place=value)
        elif isinstance(value, Mapping | pd.Series) and all(
            isinstance(place, str) for _, place in value.items()
        ):
            asked = cls(by_id=tuple(sorted((str(name), place) for name, place in value.items())))
        else:
            asked = cls(own=_own_dates(value))
        if asked == cls():
            raise ValueError("holidays is empty. Name some, or leave it out.")
        dates = asked.own or [x for p in asked.places for x in _dates(p, *TYPICAL_YEARS)]
        frequent = Counter(name for _, name in dates).most_common(MOST_NAMES)
        return replace(asked, names=tuple(name for name, _ in frequent))

    def argument(self) -> Any:
        """What `read` takes, in a form that a saved file can hold."""
        if not self.own:
            return self.place or dict(self.by_id)
        days, names = zip(*self.own, strict=True)
        return {"ds": np.array(days, "M8[D]").astype(str).tolist(), "holiday": list(names)}

    @property
    def places(self) -> list[str]:
        return sorted({place for _, place in self.by_id}) or [self.place or OWN]

    def places_of(self, ids: pd.Index | None, count: int) -> np.ndarray:
        """Each series' position in `places`, or one more than the last if it has no place."""
        if not self.by_id:
            return np.zeros(count, int)
        if ids is None:
            raise ValueError(
                "holidays maps ids to places, and this data has no ids. Give one place."
            )
        found = pd.Index(self.places).get_indexer(ids.astype(str).map(dict(self.by_id)))
        if (found < 0).any():
            warnings.warn(
                f"holidays has no place for the ids {ids[found < 0][:10].tolist()}, so they count "
                "as having no holidays. Add them to the mapping.",
                stacklevel=2,
            )
        return np.where(found < 0, len(self.places), found)

    def with_saved_dates(self) -> Self:
        """The weights rely on these dates, and the package changes them from release to release."""
        if self.saved or self.own:
            return self
        saved = []
        for place in self.places:
            with warnings.catch_warnings(action="ignore"):  # about years that no row may ever have
                found = self._numbered(_dates(place, *_covered_years(place)))
            saved.append(SavedHolidays(place, *_covered_years(place), *map(tuple, found.tolist())))
        return replace(self, saved=tuple(saved))

    def around(self, place: str, first: int, last: int) -> np.ndarray:
        """The sorted days and their numbers (rows), for at least these years and those beside."""
        if self.own:
            return self._numbered(self.own)
        found, (low, high) = (
            self._numbered(_dates(place, first - 2, last + 2)),
            _covered_years(place),
        )
        for saved in self.saved:
            if saved.place == place:
                years = found[0].astype("M8[D]").astype("M8[Y]").astype(int) + 1970
                others = found[:, (years < saved.first_year) | (years > saved.last_year)]
                found = np.unique(np.hstack([np.array(saved[3:], int), others]), axis=1)
                low, high = min(low, saved.first_year), max(high, saved.last_year)
        if first < low or last > high:
            warnings.warn(
                f"The holidays package covers {place!r} only from {low} to {high}, and these rows "
                f"run from {first} to {last}. The other years count as having no holidays. Upgrade "
                "the package, or mark the holidays in a future covariate instead.",
                stacklevel=2,
            )
        return found

    def _numbered(self, dates: Dates) -> np.ndarray:
        numbers = {name: number for number, name in enumerate(self.names, 1)}
        return np.array([[day for day, _ in dates], [numbers.get(x, 0) for _, x in dates]], int)


def _own_dates(value: Any) -> Dates:
    """Prophet's windows add days, each under a name of its own. A day keeps its nearest holiday."""
    frame = pd.DataFrame(value.to_dict(as_series=False) if hasattr(value, "lazy") else value)
    if not {"ds", "holiday"} <= set(frame) or frame[["ds", "holiday"]].isna().any(axis=None):
        raise ValueError(
            "holidays must be a code such as 'DE', a mapping from ids to such codes, or a frame "
            "with a date in the column 'ds' and a name in the column 'holiday' in every row."
        )
    try:
        times = pd.DatetimeIndex(pd.to_datetime(frame["ds"].astype(str), format="ISO8601"))
    except ValueError:
        raise ValueError(
            "The column 'ds' of holidays must hold dates, or text such as '2024-12-31'."
        ) from None
    days = times.tz_localize(None).to_numpy().astype("M8[D]").astype(int).tolist()
    windows = frame.reindex(columns=["lower_window", "upper_window"]).fillna(0).astype(int)
    dates = sorted(
        (abs(shift), day + shift, f"{name} {shift:+}" if shift else str(name))
        for day, name, (low, high) in zip(days, frame["holiday"], windows.to_numpy(), strict=True)
        for shift in range(min(low, 0), max(high, 0) + 1)
    )
    return tuple(sorted({day: name for _, day, name in reversed(dates)}.items()))


def _package_holidays(place: str, years: range | None = None) -> holidays.HolidayBase:
    country, _, region = place.partition("-")
    try:  # in English where there is a choice, so that the names do not follow the locale
        return holidays.country_holidays(country, region or None, years, language="en_US")
    except NotImplementedError as error:
        raise ValueError(
            f"holidays={place!r} is not known ({error}). Give a country's ISO code, such as 'DE', "
            "or a region's, such as 'DE-BY'."
        ) from None


@lru_cache(maxsize=256)
def _dates(place: str, first_year: int, last_year: int) -> Dates:
    """An observed or estimated day has the name of its holiday."""
    found = sorted(_package_holidays(place, range(first_year, last_year + 1)).items())
    days = np.array([day for day, _ in found], "M8[D]").astype(int).tolist()
    names = [name.split("; ")[0].split(" (")[0] for _, name in found]
    return tuple(zip(days, names, strict=True))


@lru_cache(maxsize=256)
def _covered_years(place: str) -> tuple[int, int]:
    known = _package_holidays(place)
    return known.start_year, known.end_year
