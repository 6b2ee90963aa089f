"""The models of one object, and what they need together."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
from neuralforecast.models import HINT

from nf_timexer.config.requirements import check_val_size
from nf_timexer.core.built_ins import BuiltIn
from nf_timexer.core.named_models import Model, NamedModel, Reconciled, Vocabularies, is_ours
from nf_timexer.data.categories import Vocabulary
from nf_timexer.data.table import Label, Table

COVARIATE_LISTS = ("futr_exog_list", "hist_exog_list", "stat_exog_list")
Labels = dict[str, tuple[Label, ...]]


class ModelList:
    def __init__(self, models: Sequence[Model]) -> None:
        self.entries: list[NamedModel] = []
        seen = Counter({"model": 1})  # as NeuralForecast numbers its columns
        for model in models:
            kind = Reconciled if isinstance(model, HINT) else NamedModel
            name = f"{model!r}{seen[repr(model)] or ''}"
            seen[repr(model)] += 1
            self.entries.append((kind if is_ours(model) else BuiltIn)(model, name))

    def __iter__(self) -> Iterator[NamedModel]:
        return iter(self.entries)

    @property
    def unwrapped(self) -> list[Model]:
        return [entry.model for entry in self]

    @property
    def h(self) -> int:
        return self.entries[0].model.h

    @property
    def joint(self) -> bool:
        """Whether some model reads all series at once, so that they must end together."""
        return any(entry.joint for entry in self)

    def listed(self, argument: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for entry in self for name in entry.listed(argument)))

    def check(self, val_size: int | None = None, h: int | None = None) -> None:
        check_val_size(val_size or 0, self.h)
        for entry in self:
            entry.check(val_size, h)

    @property
    def built_ins(self) -> list[BuiltIn]:
        return [entry for entry in self if isinstance(entry, BuiltIn)]

    def vocabularies(self, earlier: Vocabularies, parts: Sequence[Labels]) -> Vocabularies:
        """The numbers that the built-in models give to the labels in some parts of the data."""
        sizes = {name: size for m in self.built_ins for name, size in m.cardinalities.items()}
        read = {name for m in self.built_ins for key in COVARIATE_LISTS for name in m.listed(key)}
        result = dict(earlier)
        for name in read & set().union(*parts):
            labels = list(dict.fromkeys(label for part in parts for label in part.get(name, ())))
            size = sizes.get(name, sys.maxsize)
            if name not in earlier and len(labels) > size:
                raise ValueError(
                    f"Column {name!r} holds {len(labels)} categories, but "
                    f"categorical_cardinalities gives it {size}. Raise that number to at least "
                    f"{len(labels)}."
                )
            result[name] = earlier.get(name, Vocabulary(size)).extended(labels)
        return result


def training_labels(table: Table, val_size: int) -> Labels:
    """The categories that occur before each series' last `val_size` rows."""
    labels = {}
    for name, known in table.categories.items():
        is_static = name in table.static
        codes = (
            table.static[name] if is_static else table.columns[name][table.training_rows(val_size)]
        )
        counts = np.bincount(np.nan_to_num(codes).astype(np.intp))
        labels[name] = tuple(compress(known, counts[1:]))
    return labels
