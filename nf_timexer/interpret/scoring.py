"""`report` and its result."""

import re
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from utilsforecast import losses

from nf_timexer.config import checks
from nf_timexer.core.baseline import naive_period
from nf_timexer.core.model_list import ModelList
from nf_timexer.frames.reading import FrameSchema, read_cells
from nf_timexer.frames.slicing import ids_of
from nf_timexer.interpret.backtest_rows import BacktestRows

NAIVE = "seasonal naive"


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """The scores of a backtest, for each model and for the seasonal naive forecast.

    The tables are frames of the same library as the backtest. Each has these columns, in which
    every row of the backtest counts once.

    - `model` is the model's name, or `"seasonal naive"`.
    - `scaled error` is the MASE: the absolute error, divided by the series' mean absolute change
      from one season to the next before its first cutoff. Lower is better.
    - `MAE` is the mean absolute error, in the target's unit.
    - `bias` is the mean of forecast minus actual, as a fraction of the mean absolute actual value.
      At 0.05, the forecasts are 5% too high.
    - `80% coverage` is the fraction of actual values inside the 80% interval. There is such a
      column for each level of the backtest, and it is missing for a model without that interval.

    Args:
        overall: A row for each model.
        by_step: A row for each `step` and model. Step 1 follows the cutoff.
        by_series: A row for each id and model.
        season_length: The number of steps after which the naive forecast repeats.
        subject: How many forecasts of how many series were scored, and over which dates.
    """

    overall: Any
    by_step: Any
    by_series: Any
    season_length: int
    subject: str

    def __repr__(self) -> str:
        return f"{self.subject}\n{self.overall}"

    def plot(self) -> Figure:
        """Draw how accurate each model was, whether it ran high or low, and how its intervals held.

        The title gives the verdict. Errors are shown as a percentage of the naive forecast's.

        Returns:
            The Matplotlib figure. A notebook shows it, and its `savefig` writes it to a file.
        """
        from nf_timexer.interpret import report_plot  # pyplot is slow to import

        tables = self.overall, self.by_step, self.by_series
        frames = (x if isinstance(x, pd.DataFrame) else x.to_pandas() for x in tables)
        return report_plot.draw(self.subject, self.season_length, *frames)


def report(nf: Any, backtest: Any, df: Any = None, season_length: int | None = None) -> Report:
    """Score a backtest: each model's scaled error, bias and coverage, beside a simple forecast's.

    The simple forecast is the seasonal naive one, which repeats the last season before each cutoff.
    No model runs, so the call is quick.

    Args:
        nf: The object that made the backtest. All of its models are scored, NeuralForecast's own
            too.
        backtest: What `cross_validation` or `predict_insample` returned, or some of its rows. Pass
            `level` to those calls to have the intervals scored.
        df: The history that was backtested, which the naive forecast and the scales read. By
            default it is the stored data, together with the backtest's actual values.
        season_length: The season in steps. By default it is the shortest that the fit found, or
            else that of the calendar, such as 24 for hours and 7 for days. Without any it is 1.

    Returns:
        A `Report`, with the tables `overall`, `by_step` and `by_series`, and the method `plot`.

    Raises:
        ValueError: The frame is not a backtest of these models, or the history lacks its series.
    """
    if not hasattr(nf, "state"):
        raise TypeError(
            f"nf must be the object that made the backtest, got {type(nf).__name__}. "
            "For NeuralForecast's own models alone, construct it with nf_timexer.NeuralForecast."
        )
    if season_length is not None:
        checks.whole(season_length=season_length)
    models, keys = ModelList(nf.models), nf.state.schema.keys
    rows = BacktestRows.read(nf, backtest, df)
    cells = read_cells(backtest, "backtest", keys[:2], {}, None, rows.table.ids)
    forecasts = _forecast_columns(models, cells)
    levels = sorted({level for columns in forecasts.values() for level, _ in columns} - {0})
    period = season_length or naive_period(models, rows.table)

    bounds = [(level, side) for level in levels for side in (-1, 1)]
    naive = rows.naive(period, [0.5, *(0.5 + side * level / 200 for level, side in bounds)])
    forecasts[NAIVE] = dict(zip([(0, 0), *bounds], naive.T, strict=True))
    scales = rows.scales(period)
    if len(unscaled := np.intersect1d(np.flatnonzero(np.isnan(scales)), rows.series)):
        warnings.warn(
            f"Series {rows.table.named(unscaled)} never changed, so they have no scaled error. "
            "They count in the other columns.",
            stacklevel=2,
        )

    def table(groups: np.ndarray) -> pd.DataFrame:
        parts = [
            _scores(groups, rows.actual, scales[rows.series], columns, levels).assign(model=name)
            for name, columns in forecasts.items()
        ]
        scores = pd.concat(parts).sort_index(kind="stable")
        return scores[["model", *scores.columns[:-1]]]

    schema = FrameSchema.of(backtest, keys)

    def frame(scores: pd.DataFrame, first: dict[str, Any]) -> Any:
        values = {name: column.to_numpy() for name, column in scores.items()}
        return replace(schema, dates_only=False).frame(first | values)

    by_step, by_series = table(rows.steps), table(rows.series)
    return Report(
        frame(table(np.zeros_like(rows.series)), {}),
        frame(by_step, {"step": by_step.index.to_numpy()}),
        frame(by_series, {keys.id: ids_of(rows.table).take(by_series.index)}),
        period,
        rows.describe(),
    )


# By level and side: (0, 0) is the point forecast, and (80, -1) the low end of the 80% interval.
ForecastColumns = dict[tuple[float, int], np.ndarray]


def _forecast_columns(models: ModelList, cells: dict[str, pd.Series]) -> dict[str, ForecastColumns]:
    found = {}
    for name in (entry.name for entry in models):
        points = [name + end for end in ("", "-median", "_ql0.5", "-ql0.5") if name + end in cells]
        if not points:
            raise ValueError(
                f"backtest has no point forecast of {name}, only the columns {list(cells)[:20]}. "
                "Pass what cross_validation of this object returned. An MQLoss needs the median."
            )
        names = {(0.0, 0): points[0]}
        for column in cells:
            pattern = rf"{re.escape(name)}(?:-(lo|hi)-|[-_]ql)(\d+\.?\d*)"
            if match := re.fullmatch(pattern, str(column)):
                number, sign = float(match[2]), -1 if match[1] == "lo" else 1
                signed = round(sign * number if match[1] else 200 * number - 100, 3)
                names.setdefault((abs(signed), int(np.sign(signed))), column)
        found[name] = {
            (level, side): _numbers(cells[column])
            for (level, side), column in names.items()
            if (level, -side) in names
        }
    return found


def _numbers(column: pd.Series) -> np.ndarray:
    if column.hasnans:
        raise ValueError(
            f"backtest has no {column.name!r} in {column.isna().sum():,} rows. Drop them, so that "
            "all models are scored on the same rows."
        )
    return column.to_numpy(float)


def _scores(
    groups: np.ndarray,
    actual: np.ndarray,
    scales: np.ndarray,
    columns: ForecastColumns,
    levels: list[float],
) -> pd.DataFrame:
    """Of one model, with a row for each group."""

    def score(loss: Any, y: np.ndarray, forecast: dict[str, Any], **options: Any) -> pd.Series:
        frame = pd.DataFrame({"unique_id": groups, "y": y, **forecast})
        return loss(frame, ["model"], **options).set_index("unique_id")["model"]

    point = columns[0, 0]
    size = score(losses.mae, actual, {"model": 0.0})
    scores = {
        "scaled error": score(losses.mae, actual / scales, {"model": point / scales}),
        "MAE": score(losses.mae, actual, {"model": point}),
        "bias": score(losses.bias, actual, {"model": point}) / size.where(size > 0),
    }
    for level in levels:
        covered = np.nan
        if (level, 1) in columns:
            ends = {f"model-lo-{level}": columns[level, -1], f"model-hi-{level}": columns[level, 1]}
            covered = score(losses.coverage, actual, ends, level=level)
        scores[f"{level:g}% coverage"] = covered
    return pd.DataFrame(scores, dtype=float)
