"""NeuralForecast's own models beside ours: they get filled gaps, a mask and numbers for labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from neuralforecast.models import HINT
from neuralforecast.tsdataset import TimeSeriesDataset

from nf_timexer._neuralforecast import container
from nf_timexer.core.named_models import ONE_AT_A_TIME, Model, NamedModel, Vocabularies, inner
from nf_timexer.data.seen_rows import SeenRows
from nf_timexer.data.table import MASK, WEIGHT, Table
from nf_timexer.data.windows import Windows, observed_before
from nf_timexer.frames.filling import carried_forward
from nf_timexer.frames.slicing import selected

# Windows are copied for a forecast, this many values at a time (128 MB).
VALUES_AT_ONCE = 2**25


def as_dataset(table: Table, vocabularies: Vocabularies) -> TimeSeriesDataset:
    def numbered(name: str, values: np.ndarray) -> np.ndarray:
        if name not in vocabularies or name not in table.categories:
            return values
        return vocabularies[name].encode(name, values, table.categories[name])

    target = table.columns[table.target]
    temporal = {
        name: np.nan_to_num(x)
        if name == WEIGHT
        else carried_forward(numbered(name, x), table.indptr)
        for name, x in {table.target: target, **table.columns}.items()
    }
    temporal[MASK] = ~np.isnan(target)
    static = {}
    for name, values in table.static.items():
        known = values[~np.isnan(values)]
        usual = 0 if name in table.categories or not len(known) else known.mean()
        static[name] = np.nan_to_num(numbered(name, values), nan=usual)
    return TimeSeriesDataset(
        temporal=np.stack(list(temporal.values()), 1, dtype=np.float32),
        temporal_cols=pd.Index(temporal),
        indptr=table.indptr.astype(np.int32),
        y_idx=0,
        static=np.stack(list(static.values()), 1, dtype=np.float32) if static else None,
        static_cols=pd.Index(static) if static else None,
    )


class BuiltIn(NamedModel):
    """A model that reads only NeuralForecast's data sets."""

    @property
    def gives_quantiles(self) -> bool:
        return hasattr(self.trained.loss, "update_quantile")

    @property
    def loss(self) -> Any:
        """A copy, since another thread's forecast may change the loss for a moment."""
        with ONE_AT_A_TIME:
            return container.duplicate(self.trained.loss)

    @property
    def seen_rows(self) -> SeenRows:
        return SeenRows()

    def floor(self, table: Table, windows: Windows) -> np.ndarray:
        return np.full(len(windows.series), -np.inf)

    @property
    def input_size(self) -> int:
        network = self.trained
        return max(network.input_size, getattr(network, "inference_input_size", 0))

    @property
    def trained(self) -> Any:
        model = inner(self.model)
        return getattr(model, "model", model) if container.is_search(model) else model

    def _values(self, argument: str) -> list[Any]:
        model = inner(self.model)
        if container.is_search(model):
            return container.searched_values(model, argument)
        return [getattr(model, argument, None) or []]

    def listed(self, argument: str) -> list[str]:
        return [name for names in self._values(argument) for name in names]

    @property
    def cardinalities(self) -> dict[str, int]:
        declared = self._values("categorical_cardinalities")
        return {name: size for sizes in declared for name, size in dict(sizes).items()}

    def untrained(self) -> Model:
        return type(self.model)(**self.model.hparams | {"alias": self.model.alias})

    def check(self, val_size: int | None = None, h: int | None = None) -> None:
        if val_size == 0 and self.model.early_stop_patience_steps > 0:
            raise ValueError(
                f"{self.name} uses early stopping, which needs validation rows. Pass val_size or "
                "val_df."
            )
        if (h or 0) > self.model.h and (
            self.listed("hist_exog_list") or isinstance(self.model, HINT)
        ):
            raise ValueError(
                f"{self.name} cannot forecast past its own h={self.model.h}, because it has "
                f"historic covariates or reconciles a hierarchy. Train it with h={h}."
            )

    def _own_columns(self, table: Table) -> Table:
        temporal = [table.target, *self.listed("futr_exog_list"), *self.listed("hist_exog_list")]
        return replace(
            table,
            columns={n: x for n, x in table.columns.items() if n in temporal or n == WEIGHT},
            static={name: table.static[name] for name in self.listed("stat_exog_list")},
        )

    def fit(self, table: Table, val_size: int, vocabularies: Vocabularies) -> None:
        table = self._own_columns(table)
        if not self.joint:  # a batch of series that give no window would stop the fit
            trains = observed_before(table, table.lengths[:, None] - val_size)[:, 0] > 1
            table = selected(table, np.flatnonzero(trains)) if trains.any() else table
        self.model = self.model.fit(as_dataset(table, vocabularies), val_size=val_size)

    def forecast(
        self,
        table: Table,
        windows: Windows,
        quantiles: Sequence[float] | None,
        vocabularies: Vocabularies,
        options: Mapping[str, Any],
    ) -> np.ndarray:
        if not isinstance(self.model, HINT) and self.joint and self.trained.n_series != len(table):
            raise ValueError(
                f"{self.name} has n_series={self.trained.n_series}, but the data has {len(table)} "
                "series. Pass the series that it was trained on."
            )
        dataset = as_dataset(self._own_columns(table), vocabularies)
        rows, h = windows.rows[:, windows.wanted.any(0)], windows.h
        size = len(table) * (self.input_size + h) * len(dataset.temporal_cols)
        at_once = 1 if h > self.model.h else max(VALUES_AT_ONCE // size, 1)
        parts = [
            self._predict(dataset, rows[:, first : first + at_once], h, quantiles, options)
            for first in range(0, rows.shape[1], at_once)
        ]
        return windows.pick(np.concatenate(parts, 1).swapaxes(0, 1), joint=True)

    def _predict(
        self,
        dataset: TimeSeriesDataset,
        rows: np.ndarray,
        h: int,
        quantiles: Sequence[float] | None,
        options: Mapping[str, Any],
    ) -> np.ndarray:
        """`series, windows, h, columns`. Windows are laid end to end, to be rolled over."""
        span, loss = self.input_size + h, self.trained.loss
        laid_out = _end_to_end(dataset, rows - self.input_size, span)

        def predict(asked: Sequence[float] | None) -> np.ndarray:
            keywords = {"quantiles": asked} if asked else {}
            # It would take quantiles that are passed to it for the grid that it samples from.
            if isinstance(self.model, HINT) and self.model.SP is not None:
                loss.update_quantile(keywords.pop("quantiles", None))
            return self.model.predict(laid_out, step_size=span, h=h, **keywords, **options)

        with ONE_AT_A_TIME, container.unchanged(loss):
            self.model.set_test_size(rows.shape[1] * span - self.input_size)
            if quantiles and isinstance(loss, container.IMPLICIT_QUANTILES):
                bounds = np.sort(np.hstack([predict([quantile]) for quantile in quantiles]))
                forecasts = np.hstack([predict([0.5]), bounds])
            else:
                forecasts = predict(quantiles)
        return forecasts.reshape(*rows.shape, h, -1)


def _end_to_end(dataset: TimeSeriesDataset, firsts: np.ndarray, span: int) -> TimeSeriesDataset:
    rows = (firsts[..., None] + np.arange(span)).reshape(len(firsts), -1)
    inside = (rows >= 0) & (rows < np.diff(dataset.indptr)[:, None])
    temporal = dataset.temporal.numpy()[np.where(inside, dataset.indptr[:-1, None] + rows, 0)]
    temporal[~inside] = 0
    return TimeSeriesDataset(
        temporal=temporal.reshape(rows.size, -1),
        temporal_cols=dataset.temporal_cols,
        indptr=rows.shape[1] * np.arange(len(rows) + 1, dtype=np.int32),
        y_idx=0,
        static=dataset.static,
        static_cols=dataset.static_cols,
    )
