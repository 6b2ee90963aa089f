"""A model whose forecast is the weighted average of its own and those of other models."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from nf_timexer._neuralforecast.container import duplicate
from nf_timexer._neuralforecast.serialization import ModelFile, attached, with_attached
from nf_timexer.data.table import Cutoffs, Table
from nf_timexer.inference.ensemble import Regressions
from nf_timexer.models.attributes import FittedAttributes


class Averaging(FittedAttributes):
    """Only a search gives a model `companions`. They are fitted, saved and loaded with it."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        # A plain list, which keeps their weights out of this model's optimiser.
        self.companions: list[tuple[float, Self]] = []

    @property
    def members(self) -> list[tuple[float, Self]]:
        """The weight and the model of each forecast in the average. The first is this model's."""
        return [(1 - sum(weight for weight, _ in self.companions), self), *self.companions]

    def fit(self, *arguments: Any, **keywords: Any) -> Self:
        """Train every member on a table or on one of NeuralForecast's data sets."""
        companions = [(weight, duplicate(model)) for weight, model in self.companions]
        for _, model in companions:
            model.alias, model.trainer_kwargs = self.alias, dict(self.trainer_kwargs)
            model.fit(*arguments, **keywords)
        super().fit(*arguments, **keywords)
        self.companions = companions  # last, so that a failure changes nothing
        return self

    def forecast(
        self,
        table: Table,
        cutoffs: Cutoffs,
        quantiles: Sequence[float] | None = None,
        h: int | None = None,
        random_seed: int | None = None,
        regressions: Regressions | None = None,
    ) -> np.ndarray:
        asked = (
            table,
            cutoffs,
            quantiles,
            h,
            random_seed,
            {} if regressions is None else regressions,
        )
        values = super().forecast(*asked)
        if not self.companions:
            return values
        others = sum(weight * model.forecast(*asked) for weight, model in self.companions)
        return self.members[0][0] * values + others

    def serialize(self) -> bytes:
        files = [(weight, model.serialize()) for weight, model in self.companions]
        return with_attached(super().serialize(), files)

    @classmethod
    def from_file(cls, file: ModelFile, overrides: Mapping[str, Any]) -> Self:
        model = super().from_file(file, overrides)
        model.companions = [
            (weight, cls.from_file(other, overrides))
            for weight, other in attached(file, list(overrides))
        ]
        return model
