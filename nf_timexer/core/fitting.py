"""One fit of all the models, with the backtest that conformal intervals need."""

import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np
from neuralforecast.utils import PredictionIntervals

from nf_timexer._neuralforecast.container import is_search, same_search
from nf_timexer.core import ranges
from nf_timexer.core.conformal import Conformal
from nf_timexer.core.forecasting import Forecasts, has_point_loss
from nf_timexer.core.model_list import ModelList, training_labels
from nf_timexer.core.state import State, kinds_of
from nf_timexer.data.seen_rows import SeenRows
from nf_timexer.data.table import Table
from nf_timexer.data.windows import Windows, observed_before
from nf_timexer.frames.frequency import advance
from nf_timexer.frames.slicing import ids_of, last_times, times_of, up_to


@dataclass(frozen=True)
class Fitting:
    """How a call trains. `afresh` gives the models as they were before this object's first fit."""

    val_size: int
    intervals: PredictionIntervals | None
    afresh: Callable[[], ModelList]

    def fit(self, models: ModelList, state: State, table: Table) -> State:
        """Train the models in place, and give the state that goes with them."""
        conformal = None
        with ExitStack() as searches:
            if self.intervals is not None:
                conformal, calibrated, after = self._calibrate(models, state, table, self.intervals)
                if calibrated is models:  # the same models continue training on all rows
                    state = after
                    for model in filter(is_search, models.unwrapped):
                        searches.enter_context(same_search(model))
            return replace(self._train(models, state, table), conformal=conformal)

    def least_rows(self, models: ModelList) -> int:
        """What the longest series needs for a fit. A search holds out one horizon by itself."""
        rows = self.val_size or models.h * any(map(is_search, models.unwrapped))
        if self.intervals is not None:
            rows += models.h + (self.intervals.n_windows - 1) * self.intervals.step_size
        unpadded = [m for m in models if not getattr(m.model, "start_padding_enabled", True)]
        sizes = [entry.model.input_size for entry in unpadded]
        return rows + max(sizes, default=1) + 1

    def _train(self, models: ModelList, state: State, table: Table) -> State:
        scalers = state.scalers.fitted(table, table.lengths - self.val_size)
        labels = [training_labels(table, self.val_size)] if models.built_ins else []
        vocabularies = models.vocabularies(state.vocabularies, labels)
        scaled = scalers.scale(table)
        for entry in models:
            entry.fit(scaled, self.val_size, vocabularies)
        return replace(
            state,
            scalers=scalers,
            fitted=True,
            history=table,
            tested=None,
            partitions=(),
            ids=ids_of(table),
            typical_length=int(np.median(table.lengths)),
            kinds=kinds_of(table, state.kinds),
            vocabularies=vocabularies,
            ranges=ranges.extended(
                state.ranges, table, models.listed("futr_exog_list"), self.val_size
            ),
            seen_rows=state.seen_rows | SeenRows.of(table),
        )

    def _calibrate(
        self, models: ModelList, state: State, table: Table, intervals: PredictionIntervals
    ) -> tuple[Conformal, ModelList, State]:
        count, step = intervals.n_windows, intervals.step_size
        windows = Windows.rolling(table, table.lengths, count, step, models.h)
        check_room(table, windows, count, self.val_size, "prediction_intervals")
        scored = [entry for entry in models if has_point_loss(entry)]
        if not scored:
            return Conformal.of(intervals, table, windows, {}), ModelList([]), state
        models, state = self.unaware(models, state, table, windows)
        state = self._train(models, state, training_part(table, windows))
        forecasts = Forecasts(state, table, windows)
        points = {m.name: forecasts.of(m)[..., 0] for m in models if has_point_loss(m)}
        return Conformal.of(intervals, table, windows, points), models, state

    def unaware(
        self, models: ModelList, state: State, table: Table, windows: Windows
    ) -> tuple[ModelList, State]:
        """These models if their weights have seen none of the windows' rows, or else fresh ones."""
        series = np.flatnonzero(windows.wanted.any(1))
        first = windows.rows[series, windows.wanted[series].argmax(1)]
        times = advance(times_of(table)[table.indptr[:-1]], table.step, series, first)

        def has_seen(seen_rows: SeenRows) -> np.ndarray:
            return seen_rows.has_seen(ids_of(table)[series], times)

        records = [state.seen_rows, *(entry.seen_rows for entry in models)]
        # There is no record after a fit of built-in models alone on files or Spark, for example.
        if unknown := state.fitted and not any(each.last_times for each in records):
            warnings.warn(
                "Nothing records which rows this object was trained on, so its weights may have "
                "seen the test rows, and the models are trained from the start. To continue from "
                "the present weights, put nf.models in a new object.",
                stacklevel=2,
            )
        if unknown or (state.fitted and any(has_seen(each).any() for each in records)):
            models, state = self.afresh(), state.blank()
        for entry in models:
            if (seen := has_seen(entry.seen_rows.about(table))).any():
                warnings.warn(
                    f"The pretrained weights of {entry.name} have seen test rows of "
                    f"{table.named(series[seen])}, from {times[seen].min()} on, so its errors "
                    "there are too low. Pretrain on earlier rows.",
                    stacklevel=2,
                )
        return models, state


def training_part(table: Table, windows: Windows) -> Table:
    """The rows before the first window. Cutting off the rest means that they cannot leak."""
    return up_to(table, np.minimum(windows.rows[:, 0], table.lengths))


def check_room(
    table: Table, windows: Windows, count: int, val_size: int | None, asker: str
) -> None:
    """Refuse windows that leave nothing to score or, unless `val_size` is None, to train on."""
    trains = val_size is None or (
        windows.rows.shape[1] == count
        and observed_before(table, windows.rows[:, :1] - val_size).any()
    )
    if not (trains and windows.wanted.any()):
        raise ValueError(
            f"{asker} has {count:,} windows of h={windows.h} and val_size={val_size or 0}, which "
            f"leaves no observed rows to {'score' if trains else 'train on'}. The longest "
            f"series has {table.lengths.max():,} rows, and the last is at "
            f"{last_times(table).max()}. Choose fewer windows, other cutoffs or a smaller "
            "val_size."
        )
