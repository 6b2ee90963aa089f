"""The limits that a user has set on the target."""

from typing import NamedTuple


class Bounds(NamedTuple):
    """Each is None, a number, or the name of a static or future column."""

    low: float | str | None = None
    high: float | str | None = None

    @classmethod
    def read(cls, bounds: tuple[float | str | None, float | str | None] | None) -> "Bounds":
        return cls(*(bounds or ()))
