"""How a model's errors move together, across steps and series."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Dependence:
    """Saved as JSON, so it holds only numbers, text and tuples."""
