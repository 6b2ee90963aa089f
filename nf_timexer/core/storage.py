"""An object's models and the data that it holds, and the attributes that show them."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from neuralforecast.tsdataset import TimeSeriesDataset
from neuralforecast.utils import PredictionIntervals

from nf_timexer._neuralforecast.container import Container
from nf_timexer.core import inputs, saving, surprises
from nf_timexer.core.built_ins import as_dataset
from nf_timexer.core.model_list import ModelList
from nf_timexer.core.named_models import Model, is_ours
from nf_timexer.core.scalers import Scalers
from nf_timexer.core.state import State
from nf_timexer.core.subsets import chosen_series
from nf_timexer.data.table import Table
from nf_timexer.frames.grid import warn_of_empty_ends
from nf_timexer.frames.history import as_columns
from nf_timexer.frames.slicing import ids_of, last_times, selected, times_of
from nf_timexer.training.report import WEIGHTS, facts


class Storage(Container):
    """The half of our `NeuralForecast` that stores the models and the data."""

    def __init__(
        self,
        models: Sequence[Model],
        freq: Any,
        local_scaler_type: str | None = None,
        local_static_scaler_type: str | None = None,
    ) -> None:
        if not isinstance(models, list | tuple) or not models:
            raise TypeError(f"models must be a list of one or more models, got {models!r}.")
        if len(horizons := {model.h for model in models}) > 1:
            raise ValueError(f"All models must have the same h, but they have {sorted(horizons)}.")
        super().__init__(models, freq, local_scaler_type, local_static_scaler_type)
        self.models: list[Any] = list(self.models)
        self.state = State(Scalers(local_scaler_type, local_static_scaler_type))
        self.was_loaded = False

    def _keep(self, models: ModelList, state: State) -> None:
        self.models, self.state = models.unwrapped, state
        self._mark(state.fitted, state.vocabularies)

    def _afresh(self) -> ModelList:
        """The models as they were constructed. Loaded ones start from their seed."""
        if self.was_loaded or len(self.models) != len(self.models_init):
            return ModelList([entry.untrained() for entry in ModelList(self.models)])
        return ModelList(deepcopy(self.models_init))

    def fitted_state(self) -> State:
        """The object's state, for calls that need trained models. It raises an error otherwise."""
        if not self.state.fitted:
            raise ValueError("This object is not fitted. Call fit first, even after pretraining.")
        return self.state

    def update(self, df: Any, static_df: Any = None) -> None:
        """Add rows to the stored data without training. The next forecast starts after them.

        To train on the new rows as well, call `fit()` afterwards. To keep them on disk, call `save`
        again.

        A warning names the series whose rows lie far outside what was forecast for them, or are
        dated far ahead. Such rows are stored all the same.

        Args:
            df: The new rows, with the same columns as in `fit`, for any of the series. A row
                replaces a stored row with the same id and time, which is how you correct one. A
                frame of corrections alone may leave out covariates, which then keep their values.
                A new id starts a new series, unless there is a joint model.
            static_df: The static covariates of new series, or changed values for known ones.

        Raises:
            ValueError: The object is not fitted or stores no data, or the rows are ambiguous.
        """
        models, state = ModelList(self.models), self.fitted_state()
        reader, before = inputs.reader_for(models, state, self.freq, state.schema), state.stored()
        rows = reader.changes(before, df)
        table = reader.updated(before, rows, df, static_df, *inputs.known_static(state))
        same_series = len(table) == len(before)
        scalers = (
            state.scalers if same_series else state.scalers.for_other_series(table, table.lengths)
        )
        state = replace(state, history=table, tested=None, scalers=scalers).knowing(static_df)
        if np.isnan(rows.columns[table.target]).any():
            warn_of_empty_ends(table)
        surprises.warn_of_far_dates(before, rows, models.h)
        surprises.warn_of_far_values(models, reader, before, state, rows)
        self.state = state

    def history(self, ids: Sequence[Any] | None = None) -> Any:
        """Return a copy of the stored rows, from which `predict` forecasts.

        Args:
            ids: The series to return. By default it is all of them.

        Returns:
            A frame of the same library as the data, with the id, the time, the target and the
                covariates that the models list, static ones too. Steps without any value are left
                out. Numbers are float32, unless that would blur them.

        Raises:
            ValueError: The object stores no data, or lacks one of the ids.
        """
        table, schema = self.state.stored(), self.state.schema
        return schema.frame(as_columns(selected(table, chosen_series(table, ids)), schema.keys))

    def summary(self) -> Any:
        """Show what the last fit found, and how it did on rows that it held out.

        A fit keeps its last rows from training for a while, and backtests on them. For the average
        of a search, the weights are those of the whole average, and the rest is its best trial's.

        Returns:
            A frame with a row for each model of this package. It has the `seasons` and the
                network's `look-back` in steps, the `network weight`, `per-step head weight` and
                `regression weight`, and the number of `held-out rows` of each series. `MAE` and
                `80% coverage` are measured on those rows, beside the same for the seasonal naive
                forecast.

        Raises:
            ValueError: The object is not fitted.
        """
        schema, rows = self.fitted_state().schema, []
        for entry in ModelList(self.models):
            if is_ours(entry.model):
                members = [(share, facts(each.plan)) for share, each in entry.trained.members]
                weights = {x: sum(share * own[x] for share, own in members) for x in WEIGHTS}
                rows.append({"model": entry.name, **members[0][1], **weights})
        return schema.frame(dict(pd.DataFrame(rows).fillna(np.nan).infer_objects().items()))

    def save(
        self,
        path: Any,
        model_index: Sequence[int] | None = None,
        save_dataset: bool = True,
        overwrite: bool = False,
    ) -> None:
        """Save the models and the stored data to a folder that `load` can read.

        If saving fails or is interrupted, the folder still holds either the earlier save or the new
        one. Other files in it are left alone. Nothing is pickled, so callbacks, loggers and
        Lightning's `strategy` are not saved.

        Args:
            path: The folder, as a local path or a URL that fsspec can open. It is created if
                needed.
            model_index: The positions in `models` of the models to save. By default all are saved.
            save_dataset: Whether to save the stored data. Without it, the loaded object needs `df`
                in every forecast and cannot `update`.
            overwrite: Whether to replace an earlier save in the folder.

        Raises:
            FileExistsError: The folder holds an earlier save, and `overwrite` is not set.
        """
        saving.save(path, self.models, self.state, self.freq, model_index, save_dataset, overwrite)

    @property
    def id_col(self) -> str:
        """The name of the id column in the data of the last fit."""
        return self.state.schema.keys.id

    @property
    def time_col(self) -> str:
        """The name of the time column in the data of the last fit."""
        return self.state.schema.keys.time

    @property
    def target_col(self) -> str:
        """The name of the target column in the data of the last fit."""
        return self.state.schema.keys.target

    @property
    def scalers_(self) -> Any:
        """The fitted scalers of `local_scaler_type`, by column."""
        return self.state.scalers.temporal

    @property
    def static_scalers_(self) -> Any:
        """The fitted scalers of `local_static_scaler_type`, by column."""
        return self.state.scalers.static

    @property
    def prediction_intervals(self) -> PredictionIntervals | None:
        """The settings of the conformal intervals, or None if the last fit had none."""
        return self.state.conformal and self.state.conformal.settings

    @property
    def _history(self) -> Table:
        if self.state.history is None:
            raise AttributeError(
                "This object stores no data. Call fit with a pandas or polars frame."
            )
        return self.state.history

    @property
    def dataset(self) -> TimeSeriesDataset:
        """The stored data as NeuralForecast's own models read it. Each access builds it anew."""
        return as_dataset(self.state.scalers.scale(self._history), self.state.vocabularies)

    @property
    def uids(self) -> Any:
        """The ids of the stored series."""
        return self.state.schema.frame({self.id_col: ids_of(self._history)})[self.id_col]

    @property
    def last_dates(self) -> Any:
        """The last time of each stored series, in the order of `uids`."""
        times = self.state.schema.frame({self.time_col: last_times(self._history)})[self.time_col]
        return times if self.state.schema.polars else pd.Index(times)

    @property
    def ds(self) -> Any:
        """The time of every stored row, one series after another."""
        return times_of(self._history).to_numpy()
