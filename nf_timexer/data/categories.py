"""The numbers that a model gives to categories, which they keep for its life."""

import unicodedata
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from nf_timexer.data.table import Label


def spelling(label: Label) -> Label:
    """What is left of a label without its case, spacing, encoding and final full stop."""
    if not isinstance(label, str):
        return label
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")


@dataclass(frozen=True)
class Vocabulary:
    """Room for `size` categories, numbered from 1 in the order of `labels`. 0 is the unknown one.

    A model that was given numbers and never their labels has none, and takes numbers as they come.
    """

    size: int
    labels: tuple[Label, ...] = ()

    def extended(self, labels: Sequence[Label]) -> Vocabulary:
        """With as many of the new labels as there is room for."""
        return Vocabulary(self.size, tuple(dict.fromkeys([*self.labels, *labels]))[: self.size])

    def encode(self, name: str, codes: np.ndarray, labels: Sequence[Label] | None) -> np.ndarray:
        """Renumber a column whose `codes` count `labels` from 1. NaN stays NaN."""
        if labels is None or not self.labels:
            return np.where(codes > self.size, 0, codes)
        if tuple(labels) == self.labels[: len(labels)]:
            return codes
        numbers = {label: number for number, label in enumerate(self.labels, 1)}
        lookup = np.array([0, *(numbers.get(label, 0) for label in labels)], np.float32)
        positions = np.nan_to_num(codes).astype(np.intp)
        occurs = np.bincount(positions, minlength=len(lookup)) > 0
        if unknown := list(compress(labels, (occurs & (lookup == 0))[1:])):
            self._report(name, unknown)
        return np.where(np.isnan(codes), codes, lookup[positions])

    def _report(self, name: str, unknown: list[Label]) -> None:
        # As text too, since a column of numbers is easily read as text the second time.
        known = {spelling(str(label)): label for label in self.labels}
        for label in unknown:
            if (twin := known.get(spelling(str(label)))) is not None:
                raise ValueError(
                    f"Column {name!r} holds {label!r}, and the model was trained on {twin!r}. "
                    "Spell them alike."
                )
        warnings.warn(
            f"Column {name!r} holds categories that the model was not trained on: {unknown[:10]}. "
            "They are treated as an average category.",
            stacklevel=2,
        )
