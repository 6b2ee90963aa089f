"""Reads the state from folders of release 0.5 and earlier, which NeuralForecast itself wrote."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from neuralforecast.tsdataset import TimeSeriesDataset

from nf_timexer._neuralforecast import directory
from nf_timexer.checkpoint.category_numbers import vocabulary_key, with_labels
from nf_timexer.core import ranges
from nf_timexer.core.built_ins import BuiltIn
from nf_timexer.core.conformal import Conformal
from nf_timexer.core.model_list import COVARIATE_LISTS, Labels, ModelList
from nf_timexer.core.records import Record
from nf_timexer.core.scalers import Scalers
from nf_timexer.core.state import State
from nf_timexer.data.categories import Vocabulary
from nf_timexer.data.seen_rows import SeenRows
from nf_timexer.data.table import Table
from nf_timexer.frames.columns import ranks
from nf_timexer.frames.frequency import advance, anchored, follows_wall_clock, read_step
from nf_timexer.frames.reading import FrameSchema, Keys
from nf_timexer.frames.rows import FrameRows, Kinds


def restore_state(saved: Record, dataset: Any, models: ModelList) -> State:
    """Our models are also told the labels of their categories, which they knew only by number."""
    keys = Keys(saved["id_col"], saved["time_col"], saved["target_col"])
    labels = {n: tuple(sorted(v, key=v.get)) for n, v in saved["categorical_vocab_"].items()}
    vocabularies = dict[str, Vocabulary]()
    for entry in models:
        if isinstance(entry, BuiltIn):
            sizes = entry.cardinalities
            vocabularies |= {n: Vocabulary(sizes.get(n, len(v)), v) for n, v in labels.items()}
        else:
            entry.model.predictor.plan = with_labels(entry.model.plan, labels)
            read = {name for argument in COVARIATE_LISTS for name in entry.listed(argument)}
            for name in (read & labels.keys()) - set(entry.listed("cat_exog_list")):
                vocabularies[vocabulary_key(entry.name, name)] = Vocabulary(
                    len(labels[name]), labels[name]
                )
    listed = {name for argument in COVARIATE_LISTS for name in models.listed(argument)}
    types = saved["local_scaler_type"], saved["local_static_scaler_type"]
    state = State(
        scalers=Scalers(*types, saved["scalers_"], saved["static_scalers_"]),
        fitted=saved[directory.FITTED],
        schema=FrameSchema(keys),
        kinds=Kinds(labels, frozenset(listed - labels.keys())),
        vocabularies=vocabularies,
        conformal=_conformal(saved, keys),
    )
    if not isinstance(dataset, TimeSeriesDataset):
        return state
    polars = not isinstance(saved["uids"], pd.Series)
    table = state.scalers.scale(_table(saved, dataset, models, labels, polars), "inverse_transform")
    return replace(
        state,
        schema=FrameSchema(keys, polars, polars and str(saved["last_dates"].dtype) == "Date"),
        history=table,
        ranges=ranges.extended({}, table, models.listed("futr_exog_list")),
        ids=table.ids,
        typical_length=int(np.median(table.lengths)),
        seen_rows=SeenRows.of(table),
    )


def _table(
    saved: Record, dataset: TimeSeriesDataset, models: ModelList, labels: Labels, polars: bool
) -> Table:
    """The rows count as consecutive steps, as they did for the release that saved them."""
    ids, ends = (
        pd.Index(x.to_pandas() if polars else x).rename(None)
        for x in (saved["uids"], saved["last_dates"])
    )
    step = anchored(read_step(saved["freq"], polars), ends)
    if not isinstance(step, int) and follows_wall_clock(step) and ends.tz is None:
        ends = ends + step - step  # onto the calendar, which nothing checked then
    indptr = dataset.indptr.astype(np.int64)
    lengths = np.diff(indptr)
    series = np.repeat(np.arange(len(ids)), lengths)
    times = advance(ends, step, series, ranks(lengths) - lengths[series] + 1)

    def by_name(names: Any, values: Any) -> dict[str, np.ndarray]:
        columns = {} if values is None else dict(zip(names, values.numpy().T.copy(), strict=True))
        return columns | {n: np.where(x, x, np.nan) for n, x in columns.items() if n in labels}

    temporal = (*models.listed("futr_exog_list"), *models.listed("hist_exog_list"))
    rows = FrameRows(ids, series, times, by_name(dataset.temporal_cols, dataset.temporal))
    rows = rows.with_gaps_as_nan(saved["target_col"], temporal)
    static = by_name(dataset.static_cols, dataset.static)
    static = {name: static[name] for name in models.listed("stat_exog_list")}
    return Table(
        indptr,
        saved["target_col"],
        rows.columns,
        static,
        {name: known for name, known in labels.items() if name in (*rows.columns, *static)},
        rows.independent,
        ids,
        times,
        step,
    )


def _conformal(saved: Record, keys: Keys) -> Conformal | None:
    errors, settings = saved[directory.CONFORMAL_SCORES], saved["prediction_intervals"]
    if errors is None:
        return None
    errors = errors if isinstance(errors, pd.DataFrame) else errors.to_pandas()
    ids = pd.Index(errors[keys.id].unique())
    scores = {
        name: errors[name].to_numpy().reshape(len(ids), settings.n_windows, -1)
        for name in errors.columns.drop([keys.id, keys.time, "cutoff"])
    }
    return Conformal(settings, ids, np.full(len(ids), np.nan), scores)
