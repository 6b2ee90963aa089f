"""`NeuralForecast`, with the methods and arguments of the class that it extends."""

from collections.abc import Sequence
from contextlib import nullcontext
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

from neuralforecast.utils import PredictionIntervals

from nf_timexer._neuralforecast.container import duplicate
from nf_timexer.config import checks
from nf_timexer.core import backtesting, distributed, inputs, saving
from nf_timexer.core.fitting import Training
from nf_timexer.core.forecasting import Forecasts, check_levels
from nf_timexer.core.holder import Holder
from nf_timexer.core.levels import Levels
from nf_timexer.core.lineup import Lineup
from nf_timexer.core.outlook import Outlook, horizon, missing_future
from nf_timexer.core.windows import Windows
from nf_timexer.frames import slicing
from nf_timexer.frames.history import own
from nf_timexer.frames.reading import Keys, Style


class NeuralForecast(Holder):
    """NeuralForecast's class, for frames as they come and with rows matched by id and date.

    `neuralforecast.NeuralForecast(...)` gives one of these when a model of this package is among
    its models. The arguments are the same. A call that fails leaves the object as it was, and
    threads may share it for forecasts.
    """

    def fit(
        self,
        df: Any = None,
        static_df: Any = None,
        val_size: int | None = 0,
        val_df: Any = None,
        use_init_models: bool = False,
        verbose: bool = False,
        id_col: str = "unique_id",
        time_col: str = "ds",
        target_col: str = "y",
        distributed_config: Any = None,
        prediction_intervals: PredictionIntervals | None = None,
    ) -> None:
        """Train the models, from their present weights unless `use_init_models` is set.

        `df` is a pandas, polars or Spark frame, a list of parquet directories, or None for the data
        that the object holds. Rows that directly follow that data are added to it.
        """
        val_size = val_size or 0
        checks.whole(0, val_size=val_size)
        if val_size and val_df is not None:
            raise ValueError("Pass val_size or val_df, not both.")
        lineup = self._afresh() if use_init_models else Lineup(self.models)
        state = self.state.blank() if use_init_models else self.state
        if df is not None:
            state = replace(state, style=Style.of(df, Keys(id_col, time_col, target_col)))
        reader = inputs.reader_for(lineup, state, self.freq, state.style)
        lineup.check(val_size if val_df is None else None)
        if distributed.is_spark(df) or isinstance(df, list | tuple):
            distributed.refuse_options(
                state, val_df=val_df, prediction_intervals=prediction_intervals
            )
            with self._undone_on_failure():
                state = distributed.fit(
                    lineup, state, reader, (df, static_df), val_size, distributed_config
                )
                return self._keep(lineup, state)
        table = inputs.read_history(reader, state, df, static_df)
        if df is not None:
            table = inputs.after_held_rows(reader, state, table, (df, static_df), lineup.h)
        history = table
        if val_df is not None:
            history = reader.with_validation(table, val_df)
            val_size = max(int((history.lengths - table.lengths).max()), lineup.h)
            table = slicing.between(history, 0, table.lengths + val_size)
        spare = reader.spare_static(table, static_df) or state.spare_static
        with self._undone_on_failure():
            state = Training(val_size, prediction_intervals, self._afresh).fit(lineup, state, table)
            return self._keep(lineup, replace(state, history=history, spare_static=spare))

    def predict(
        self,
        df: Any = None,
        static_df: Any = None,
        futr_df: Any = None,
        verbose: bool = False,
        engine: Any = None,
        level: Sequence[float] | None = None,
        quantiles: Sequence[float] | None = None,
        h: int | None = None,
        same_dates: bool = False,
        **data_kwargs: Any,
    ) -> Any:
        """Forecast the steps that follow `df`, or the data that the object holds.

        Each series is forecast from its own end, or with `same_dates` from the latest end. An id in
        `futr_df` that the object has never seen is forecast from the series that are like it.
        """
        inputs.check_options(data_kwargs, NeuralForecast.predict)
        lineup, state = Lineup(self.models), self.fitted_state()
        levels, frames = Levels.read(level, quantiles), (df, static_df, futr_df)
        check_levels(lineup, levels, state.conformal is not None)
        if distributed.runs_on_spark(state, df):
            call = partial(
                NeuralForecast.predict, level=level, quantiles=quantiles, h=h, **data_kwargs
            )
            return distributed.forecast(self, call, frames, engine, same_dates)
        with_new_ids = "explainer_config" not in data_kwargs
        return Outlook.read(self, frames, h, same_dates, with_new_ids, **data_kwargs).predict(
            levels
        )

    def simulate(
        self,
        df: Any = None,
        static_df: Any = None,
        futr_df: Any = None,
        n_paths: int = 100,
        quantiles: Sequence[float] | None = None,
        seed: int | None = None,
        method: str = "gaussian_copula",
        verbose: bool = False,
        engine: Any = None,
        same_dates: bool = False,
        **data_kwargs: Any,
    ) -> Any:
        """Sample `n_paths` futures of each series. The frames are those of `predict`."""
        inputs.check_options(data_kwargs, NeuralForecast.simulate)
        checks.whole(n_paths=n_paths)
        grid, frames = Levels.read(None, quantiles).quantiles, (df, static_df, futr_df)
        if distributed.runs_on_spark(self.fitted_state(), df):
            data_kwargs |= {"n_paths": n_paths, "quantiles": grid, "seed": seed, "method": method}
            call = partial(NeuralForecast.simulate, **data_kwargs)
            return distributed.forecast(self, call, frames, engine, same_dates)
        outlook = Outlook.read(self, frames, None, same_dates, **data_kwargs)
        return outlook.simulate(n_paths, grid, seed, method)

    def explain(self, *arguments: Any, **keywords: Any) -> Any:
        """Forecasts and their attributions, with the arguments that NeuralForecast takes."""
        # It swaps the list of models, and leaves its results on them.
        apart = copy(self)
        apart.models = list(map(duplicate, self.models))
        return Holder.explain(apart, *arguments, **keywords)

    def cross_validation(
        self,
        df: Any = None,
        static_df: Any = None,
        n_windows: int | None = 1,
        step_size: int = 1,
        val_size: int | None = 0,
        test_size: int | None = None,
        use_init_models: bool = False,
        use_fitted: bool = False,
        verbose: bool = False,
        refit: bool | int = False,
        id_col: str = "unique_id",
        time_col: str = "ds",
        target_col: str = "y",
        prediction_intervals: PredictionIntervals | None = None,
        level: Sequence[float] | None = None,
        quantiles: Sequence[float] | None = None,
        h: int | None = None,
        cutoffs: Sequence[Any] | None = None,
        **data_kwargs: Any,
    ) -> Any:
        """Backtest, and give the observed rows with their forecasts.

        Weights that have seen the test rows start afresh, unless `use_fitted` is set, which trains
        nothing. An earlier `fit` is left as it was.

        `cutoffs` lists the last time that each forecast may read, in place of `n_windows`.
        """
        inputs.check_options(data_kwargs, NeuralForecast.cross_validation)
        lineup, levels = Lineup(self.models), Levels.read(level, quantiles)
        state = self.fitted_state() if use_fitted else self.state
        if use_fitted and (refit or use_init_models or prediction_intervals):
            raise ValueError(
                "use_fitted=True trains nothing. Leave out refit, use_init_models and "
                "prediction_intervals, or leave it out."
            )
        h, val_size = horizon(lineup, h), val_size or 0
        checks.whole(0, val_size=val_size, refit=int(refit))
        check_levels(lineup, levels, bool(state.conformal if use_fitted else prediction_intervals))
        style = state.style if df is None else Style.of(df, Keys(id_col, time_col, target_col))
        reader = inputs.reader_for(lineup, state, self.freq, style)
        exact = inputs.read_history(reader, state, df, static_df)
        table = exact if df is None else own(exact)
        schedule = backtesting.Schedule(n_windows, test_size, step_size, cutoffs)
        windows = schedule.windows(table, h, None if use_fitted else val_size)
        if use_fitted:
            columns = backtesting.of_fitted(lineup, state, table, windows, levels, data_kwargs)
            return windows.beside_actuals(exact, columns, style)

        lineup.check(val_size)
        training = Training(val_size, prediction_intervals, self._afresh)
        keeps_fit = state.fitted and state.tested is None
        if use_init_models:
            lineup, state = self._afresh(), state.blank()
        elif keeps_fit:
            lineup = Lineup(list(map(duplicate, self.models)))
        lineup, state = training.unaware(lineup, replace(state, style=style), table, windows)
        with nullcontext() if keeps_fit else self._undone_on_failure():
            columns, state = backtesting.backtest(
                training, lineup, state, table, windows, int(refit), levels, data_kwargs
            )
            result = windows.beside_actuals(exact, columns, style)
            if not keeps_fit:
                self._keep(lineup, state)
        return result

    def predict_insample(
        self,
        step_size: int = 1,
        level: Sequence[float] | None = None,
        quantiles: Sequence[float] | None = None,
    ) -> Any:
        """Forecast the rows that the models trained on, from cutoffs `step_size` apart."""
        checks.whole(step_size=step_size)
        lineup, state = Lineup(self.models), self.fitted_state()
        levels, table = Levels.read(level, quantiles), state.stored()
        check_levels(lineup, levels, state.conformal is not None)
        ends = table.lengths - (0 if state.tested is None else state.tested)
        windows = Windows.rolling(table, ends, int(ends.max()), step_size, lineup.h)
        if not windows.wanted.any():
            raise ValueError(f"No series has more than h={lineup.h} observed rows to forecast.")
        columns = Forecasts(state, table, windows).columns(lineup, levels)
        return windows.beside_actuals(table, columns, state.style)

    def make_future_dataframe(
        self, df: Any = None, h: int | None = None, same_dates: bool = False
    ) -> Any:
        """The ids and times that `predict` forecasts, and that `futr_df` needs."""
        return missing_future(self, df, None, h, same_dates)

    def get_missing_future(
        self, futr_df: Any, df: Any = None, h: int | None = None, same_dates: bool = False
    ) -> Any:
        """Those rows of `make_future_dataframe` that `futr_df` lacks."""
        return missing_future(self, df, futr_df, h, same_dates)

    @staticmethod
    def load(
        path: Any,
        verbose: bool = False,
        allow_pickle: bool = False,
        trust_remote: bool = False,
        **kwargs: Any,
    ) -> "NeuralForecast":
        """Read a folder that `save` wrote, in this release or an earlier one."""
        models, freq, state = saving.load(path, trust_remote, allow_pickle=allow_pickle, **kwargs)
        loaded = NeuralForecast(
            models, freq, state.scalers.temporal_type, state.scalers.static_type
        )
        loaded._keep(Lineup(loaded.models), state)
        loaded.was_loaded = True
        return loaded
