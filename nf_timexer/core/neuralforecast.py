"""`NeuralForecast`, with the methods and arguments of the class that it extends."""

from collections.abc import Sequence
from contextlib import nullcontext
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

from neuralforecast.utils import PredictionIntervals

from nf_timexer._neuralforecast.container import duplicate, undone_on_failure
from nf_timexer.config import checks
from nf_timexer.core import backtesting, distributed, further_fits, inputs, saving, stages
from nf_timexer.core.fitting import Fitting
from nf_timexer.core.forecasting import Forecasts, check_levels
from nf_timexer.core.levels import Levels
from nf_timexer.core.model_list import ModelList
from nf_timexer.core.request import ForecastRequest, horizon, missing_future
from nf_timexer.core.storage import Storage
from nf_timexer.core.sums import Sums
from nf_timexer.data.windows import Windows
from nf_timexer.frames import slicing
from nf_timexer.frames.history import own
from nf_timexer.frames.reading import FrameSchema, Keys
from nf_timexer.frames.vintages import Vintages
from nf_timexer.totals.grouping import Grouping


class NeuralForecast(Storage):
    """Fits, forecasts and backtests a list of models on raw pandas or polars frames.

    This is a subclass of `neuralforecast.NeuralForecast`. You rarely need to name it, because that
    class returns an instance of this one whenever a model of this package is among its models.
    Construct it yourself to get the same handling of data for NeuralForecast's own models alone.

    Rows are matched by id and time, so they may be unsorted, absent or incomplete. Dates may be
    text, and a covariate of text is categorical. What cannot be repaired without guessing, such as
    a duplicate time, raises a `ValueError` that names the rows. Your frames are never changed.

    A call that fails or is interrupted leaves the object as it was. Several threads may forecast
    with one object, but not while it trains.

    Args:
        models: The models, which must all have the same horizon `h`. They may come from this
            package, from NeuralForecast, or from both.
        freq: The time between rows. It is a pandas frequency such as `"h"`, `"D"` or `"MS"`, a
            pandas offset such as a trading calendar, a polars duration such as `"1d"` for polars
            frames, or a whole number if the times are whole numbers.
        local_scaler_type: Scales each series' target and numeric covariates before any model sees
            them, by statistics of its training rows. The choices are `"standard"`, `"robust"`,
            `"robust-iqr"`, `"minmax"` and `"boxcox"`. The models of this package scale their own
            inputs and do not need it.
        local_static_scaler_type: Scales the numeric static covariates across the series. It has the
            same choices.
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
        """Train the models, and store the data so that `predict` can forecast from its end.

        A second call continues from the present weights. If it is on the same series with up to
        half as many rows again, and `max_steps` is not set, it only brings the weights up to date,
        in about an eighth of the steps.

        Args:
            df: The history, with a row for each series and time. It needs the time, the target, and
                the future and historic covariates that the models list. Without a `unique_id`
                column it is one series. It can be a pandas, polars or Spark frame, or a list of
                parquet directories with one series in each. A frame is added to the stored data if
                it shares ids with it, most of its rows are new, and it overlaps the stored end or
                starts within `h` steps of it. Any other frame replaces the stored data, with a
                warning if that discards most of it. Pass None to train on the stored data.
            static_df: The static covariates, with the id column and a row for each series. You can
                leave it out if they are columns of `df`. All its columns are stored, for `sum_by`.
            val_size: How many rows at the end of each series are held out for validation. It must
                be 0, or at least `h`. With validation rows, the models of this package keep the
                weights that had the lowest validation loss.
            val_df: The validation rows as a frame like `df`, in place of `val_size`. They must come
                after the rows of `df`.
            use_init_models: Whether to discard what the models have learnt and train from the
                start.
            verbose: Has no effect. It is accepted so that code written for NeuralForecast runs.
            id_col: The name of the column that says which series a row belongs to.
            time_col: The name of the column of timestamps, dates as text, or whole numbers.
            target_col: The name of the column to forecast.
            distributed_config: NeuralForecast's `DistributedConfig`, which a Spark frame requires.
                It gives the numbers of nodes and devices, and a folder that all workers can reach.
            prediction_intervals: NeuralForecast's `PredictionIntervals`, to give conformal
                intervals to the models that have a point loss such as MAE. It adds a backtest to
                the fit. The default loss gives intervals without it.

        Raises:
            ValueError: The data is ambiguous, lacks a column, or is too short to train on. Parquet
                and Spark data also refuse `val_df`, `prediction_intervals` and local scalers.
        """
        val_size = val_size or 0
        checks.whole(0, val_size=val_size)
        if val_size and val_df is not None:
            raise ValueError("Both val_size and val_df were given. Pass only one of them.")
        models = self._afresh() if use_init_models else ModelList(self.models)
        state = self.state.blank() if use_init_models else self.state
        if df is not None:
            state = replace(state, schema=FrameSchema.of(df, Keys(id_col, time_col, target_col)))
        reader = inputs.reader_for(models, state, self.freq, state.schema, static_df)
        models.check(val_size if val_df is None else None)
        if distributed.is_spark(df) or isinstance(df, list | tuple):
            distributed.refuse_options(
                state, val_df=val_df, prediction_intervals=prediction_intervals
            )
            with undone_on_failure(self.models):
                state = distributed.fit(
                    models, state, reader, (df, static_df), val_size, distributed_config
                )
                return self._keep(models, state.knowing(static_df))
        table = inputs.read_history(reader, state, df, static_df)
        if df is not None:
            table = further_fits.with_stored_rows(models, reader, state, table, (df, static_df))
        history = table
        if val_df is not None:
            history = reader.with_validation(table, val_df)
            val_size = max(int((history.lengths - table.lengths).max()), models.h)
            table = slicing.between(history, 0, table.lengths + val_size)
        further_fits.warn_of_discarded_history(state.history, history)
        with undone_on_failure(self.models):
            state = Fitting(val_size, prediction_intervals, self._afresh).fit(models, state, table)
            return self._keep(models, replace(state, history=history).knowing(static_df))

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
        ids: Sequence[Any] | None = None,
        mean: bool = False,
        sum_by: Sequence[str] | None = None,
        sum_over: int | str | None = None,
        **data_kwargs: Any,
    ) -> Any:
        """Forecast the next `h` steps of every series.

        Args:
            df: The history to forecast from, with the same columns as in `fit`. It may hold series
                that the models never trained on, and it is not stored. By default the forecast
                starts where the stored data ends.
            static_df: The static covariates. Those given to `fit` are remembered, so you need it
                only for new series or changed values.
            futr_df: The future covariates, with a row for each series and each time of the horizon.
                It is required if a model has a `futr_exog_list`. Use NaN for a value that is not
                known. Rows outside the horizon are ignored. An id that the object has never seen is
                forecast from the series with the most similar static covariates, with a warning,
                unless there is a joint model.
            verbose: Has no effect. It is accepted so that code written for NeuralForecast runs.
            engine: The Spark session. It is needed only to forecast without `df` after a fit on
                Spark.
            level: The coverage of each prediction interval in percent, such as `[80, 95]`.
            quantiles: The quantiles to forecast, such as `[0.1, 0.9]`, in place of `level`.
            h: A horizon longer than the one the models were trained for. They then read their own
                forecasts as history, and their intervals are widened to match. Training with the
                longer horizon is faster to forecast with, and conformal intervals require it. The
                limit is 100,000 steps.
            same_dates: Whether to forecast all series from the end of the one that ends last. The
                rows that a series lacks up to there count as missing, not as zero. By default each
                series is forecast from its own last row.
            ids: The series to forecast. By default it is all of them. `futr_df` needs only their
                rows, unless there is a joint model, which still reads every series.
            mean: Whether to add each model's mean, in a column such as `TimeXer-mean`. Means add
                up, and medians do not. A model needs a distribution, as with the default loss.
            sum_by: Static covariates or other columns of `static_df`, by which the series are
                summed. They take the place of the id, and `[]` sums all series. A total's forecast
                is the sum of the means, and its intervals allow for errors that move together.
            sum_over: A number of steps or a pandas frequency, such as `7` or `"MS"`, over which the
                steps are summed. A period is labelled by its last time, and is left out if the
                horizon covers only a part of it.
            **data_kwargs: Passed on to NeuralForecast's own models, which take `random_seed` and
                the arguments of PyTorch's `DataLoader`. The models of this package ignore them.

        Returns:
            A frame of the same library as the data, with the id, the time and a column for each
                model, named after its class or `alias`. With the default loss, that column is the
                median. `level=[80]` adds columns such as `TimeXer-lo-80` and `TimeXer-hi-80`, and
                `quantiles=[0.1]` adds `TimeXer_ql0.1`.

        Raises:
            ValueError: The models are not fitted, `futr_df` does not reach the end of the horizon,
                or no model's loss can give the intervals that you asked for.
        """
        inputs.check_options(data_kwargs, NeuralForecast.predict)
        models, state = ModelList(self.models), self.fitted_state()
        levels, frames = Levels.read(level, quantiles, mean), (df, static_df, futr_df)
        grouping = Grouping.read(sum_by, sum_over)
        check_levels(models, levels, state.conformal is not None, bool(grouping))
        if distributed.runs_on_spark(state, df):
            horizon(models, h)
            if ids is not None:
                raise ValueError("ids does not work on Spark. Filter the frame, and pass it as df.")
            if sum_by is not None:
                raise ValueError(
                    "sum_by does not work on Spark, which splits the series between workers. Pass "
                    "a pandas or polars frame as df, or sum the column that mean=True adds."
                )
            data_kwargs |= {"mean": mean, "sum_over": sum_over}
            call = partial(
                NeuralForecast.predict, level=level, quantiles=quantiles, h=h, **data_kwargs
            )
            return distributed.forecast(self, call, frames, engine, same_dates)
        with_new_ids = "explainer_config" not in data_kwargs
        request = ForecastRequest.read(
            self, frames, h, same_dates, with_new_ids, ids, **data_kwargs
        )
        return request.totals(levels, grouping, frames) if grouping else request.predict(levels)

    def simulate(
        self,
        df: Any = None,
        static_df: Any = None,
        futr_df: Any = None,
        n_paths: int = 100,
        quantiles: Sequence[float] | None = None,
        seed: int | None = None,
        method: str | None = None,
        verbose: bool = False,
        engine: Any = None,
        same_dates: bool = False,
        **data_kwargs: Any,
    ) -> Any:
        """Draw possible paths of each series over the horizon.

        Use paths for a question that spans several steps or series, such as the day on which stock
        runs out. For a plain total, `predict` has `sum_by` and `sum_over`. A model with a point
        loss must have been fitted with `prediction_intervals`. With the models of this package,
        the paths of a series of counts are whole numbers.

        Args:
            df: The history to forecast from. By default it is the stored data.
            static_df: The static covariates of new series, or changed values for known ones.
            futr_df: The future covariates over the horizon, as in `predict`.
            n_paths: How many paths to draw for each series.
            quantiles: The quantiles that describe each step's distribution. By default there are 65
                from 0.0007 to 0.9993, or the 99 percentiles for NeuralForecast's methods.
            seed: A random seed, which makes the paths repeatable.
            method: By default, the steps and the series of a path move together as the model's
                errors did on held-out rows. NeuralForecast's methods draw each series alone.
                `"gaussian_copula"`, the default for its own models, uses the autocorrelation of the
                history, and `"schaake_shuffle"` copies the order of the values in stretches of it.
            verbose: Has no effect. It is accepted so that code written for NeuralForecast runs.
            engine: The Spark session. It is needed only to simulate without `df` after a fit on
                Spark.
            same_dates: Whether to start all series from the end of the one that ends last.
            **data_kwargs: Passed on to NeuralForecast's own models, which take `random_seed` and
                the arguments of PyTorch's `DataLoader`. The models of this package ignore them.

        Returns:
            A frame with a row for each path, series and time. It has the id, the time, the number
                of the path in `sample_id`, and a column for each model.
        """
        inputs.check_options(data_kwargs, NeuralForecast.simulate)
        checks.whole(n_paths=n_paths)
        grid, frames = Levels.read(None, quantiles).quantiles, (df, static_df, futr_df)
        if distributed.runs_on_spark(self.fitted_state(), df):
            data_kwargs |= {"n_paths": n_paths, "quantiles": grid, "seed": seed, "method": method}
            call = partial(NeuralForecast.simulate, **data_kwargs)
            return distributed.forecast(self, call, frames, engine, same_dates)
        request = ForecastRequest.read(self, frames, None, same_dates, **data_kwargs)
        return request.simulate(n_paths, grid, seed, method)

    def explain(
        self,
        horizons: list[int] | None = None,
        outputs: list[int] | None = None,
        series: list[int] | None = None,
        explainer: str = "IntegratedGradients",
        df: Any = None,
        static_df: Any = None,
        futr_df: Any = None,
        h: int | None = None,
        verbose: bool = True,
        engine: Any = None,
        level: Sequence[float] | None = None,
        quantiles: Sequence[float] | None = None,
        explainer_kwargs: dict[str, Any] | None = None,
        **data_kwargs: Any,
    ) -> Any:
        """Forecast, and measure how much each input value moved the network's forecast.

        This needs captum, which the `explain` extra installs, and a point or quantile loss. It
        describes the network's inputs, at the weight that the network has in the forecast. To rank
        covariates, or to explain the regression's part too, use `contributions`.

        Attributions are in the target's unit. They are measured from a baseline in which every
        input is at its mean over the window and every category is unknown. The regression's part
        of the forecast is counted in that baseline.

        Args:
            horizons: The steps of the horizon to explain, counted from 0. By default all are
                explained.
            outputs: The positions of the forecast columns to explain, for a loss with several such
                as `MQLoss`. By default the first is explained.
            series: For a joint model, the positions of the series to explain. By default all are
                explained.
            explainer: The attribution method, which is `"IntegratedGradients"`,
                `"ShapleyValueSampling"` or `"InputXGradient"`. With the first two, the attributions
                and the baseline add up to about the forecast.
            df: The history to forecast from. By default it is the stored data.
            static_df: The static covariates of new series, or changed values for known ones.
            futr_df: The future covariates over the horizon, as in `predict`.
            h: The horizon. The models of this package explain only the one they were trained for.
            verbose: Whether to warn about models that are skipped because they cannot be explained.
            engine: The Spark session, as in `predict`.
            level: The coverage in percent of the intervals in the returned forecast.
            quantiles: The quantiles in the returned forecast, in place of `level`.
            explainer_kwargs: Arguments of the captum explainer's `attribute`, such as `n_steps`.
            **data_kwargs: Passed on to NeuralForecast's own models, which take `random_seed` and
                the arguments of PyTorch's `DataLoader`. The models of this package ignore them.

        Returns:
            A pair of the frame that `predict` returns and a dict with an entry for each model. An
                entry holds the tensors `insample` (the target's history), `futr_exog`, `hist_exog`,
                `stat_exog` and `baseline_predictions`, or None where there is no such input. For a
                per-series model, the axes of `futr_exog` and `hist_exog` are series, horizon step,
                an axis of length 1, output, covariate and time. For a joint model, the first axis
                has length 1, the third is the series explained, and a last one is the series that
                the input belongs to.
        """
        # On a copy, since NeuralForecast swaps the list of models and stores its results on them.
        apart = copy(self)
        apart.models = list(map(duplicate, self.models))
        return Storage.explain(
            apart,
            horizons,
            outputs,
            series,
            explainer,
            df,
            static_df,
            futr_df,
            h,
            verbose,
            engine,
            level,
            quantiles,
            explainer_kwargs,
            **data_kwargs,
        )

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
        gap: int = 0,
        futr_df: Any = None,
        mean: bool = False,
        sum_by: Sequence[str] | None = None,
        sum_over: int | str | None = None,
        **data_kwargs: Any,
    ) -> Any:
        """Backtest the models, and return their forecasts beside the actual values.

        The models train on the rows up to the first cutoff, so no test row reaches their weights.
        If an earlier fit has seen a test row, training starts again from the initial weights. After
        `fit`, the backtest trains copies and leaves the fitted models as they are. Otherwise the
        object keeps the backtest's models and data.

        Choose the windows with one of `n_windows`, `test_size` and `cutoffs`. The first two count
        back from each series' own end, or from the common end if there is a joint model. Dated
        series that end early get a second fit, which reads no series past their cutoffs.

        Args:
            df: The history, as a pandas or polars frame like that of `fit`. Without `futr_df`,
                each window reads its future covariates from it. By default it is the stored data.
            static_df: The static covariates, with the id column and a row for each series.
            n_windows: How many forecasts to make for each series.
            step_size: The number of steps from one cutoff to the next. Set it to `h` for windows
                that do not overlap.
            val_size: How many rows before the first cutoff are held out for validation. It must be
                0, or at least `h`.
            test_size: How many rows at the end of each series the windows cover. It must be `h`
                plus a multiple of `step_size`.
            use_init_models: Whether to train from the initial weights, even if the present ones
                have seen no test row.
            use_fitted: Whether to skip training and test the models as they are. The errors will be
                too low if they were trained on the test rows.
            verbose: Has no effect. It is accepted so that code written for NeuralForecast runs.
            refit: Whether to train again before each window. A whole number trains again after that
                many windows. By default the models train once.
            id_col: The name of the column that says which series a row belongs to.
            time_col: The name of the column of timestamps, dates as text, or whole numbers.
            target_col: The name of the column to forecast.
            prediction_intervals: NeuralForecast's `PredictionIntervals`, to give conformal
                intervals to the models that have a point loss.
            level: The coverage of each prediction interval in percent, such as `[80, 95]`.
            quantiles: The quantiles to forecast, such as `[0.1, 0.9]`, in place of `level`.
            h: A horizon longer than the one the models are trained for, as in `predict`.
            cutoffs: The last time that each forecast may read. These times are the same for every
                series, and one without a time zone is taken to be in the data's zone.
            gap: How many of each window's first steps to leave out of the result. They count
                towards `h`, so a forecast of tomorrow's 24 hours, made after the row of 11:00, has
                `h=36` and `gap=12`.
            futr_df: The forecasts of the future covariates as they were at the time, with the id,
                the time, and a `cutoff` column that says when each was made. Each step of a window
                gets the newest row from its cutoff or before, for every model. Training, and the
                history before each cutoff, use the actual values in `df`.
            mean: Whether to add each model's mean, as in `predict`.
            sum_by: The columns by which the series are summed, as in `predict`. The windows count
                back from the end of each group. The target is the total of the same rows, and a
                total with an unobserved row is left out.
            sum_over: The number of steps, or the pandas frequency, over which the steps after the
                `gap` are summed, as in `predict`.
            **data_kwargs: Passed on to NeuralForecast's own models, which take `random_seed` and
                the arguments of PyTorch's `DataLoader`. The models of this package ignore them.

        Returns:
            A frame with the id, the time, the `cutoff`, the forecast columns of `predict` and the
                actual target. Rows without an observed target are left out, and so are windows that
                have no history before them, so the frame can be scored as it is.

        Raises:
            ValueError: The windows leave no rows to train on, or none to score, or `futr_df` lacks
                a row that is scored.
        """
        inputs.check_options(data_kwargs, NeuralForecast.cross_validation)
        models, levels = ModelList(self.models), Levels.read(level, quantiles, mean)
        grouping = Grouping.read(sum_by, sum_over)
        state = self.fitted_state() if use_fitted else self.state
        if use_fitted and (refit or use_init_models or prediction_intervals):
            raise ValueError(
                "use_fitted=True tests the models without training them, so it cannot be combined "
                "with refit, use_init_models or prediction_intervals. Leave those out, or set "
                "use_fitted=False."
            )
        h, val_size = horizon(models, h), val_size or 0
        checks.whole(0, val_size=val_size, refit=int(refit))
        conformal = bool(state.conformal if use_fitted else prediction_intervals)
        check_levels(models, levels, conformal, bool(grouping))
        schema = (
            state.schema if df is None else FrameSchema.of(df, Keys(id_col, time_col, target_col))
        )
        reader = inputs.reader_for(models, state, self.freq, schema, static_df)
        exact = inputs.read_history(reader, state, df, static_df)
        table = exact if df is None else own(exact)
        sums, ends, held_out = None, table.lengths, None if use_fitted else val_size
        if grouping:
            ids = slicing.ids_of(table)
            sums = Sums.read(grouping, state, schema, [table], ids, (static_df, df))
            ends = sums.ends(table)
        windows = backtesting.choose_windows(
            table, h, held_out, n_windows, test_size, step_size, cutoffs, ends
        )
        fitting = Fitting(val_size, prediction_intervals, self._afresh)
        if not use_fitted and stages.is_staggered(table, windows):
            windows = stages.trainable(table, windows, fitting.least_rows(models))
        if models.joint and cutoffs is None:
            stages.warn_of_untested_series(table, windows)
        backtesting.check_gap(table, windows, gap)
        if sums:
            sums.grouping.check(h - gap, table.step)
            windows = (sums := replace(sums, gap=gap)).complete(table, windows)
        vintages = Vintages.read(reader, table, windows, futr_df, gap)
        tester = backtesting.Backtester(table, windows, levels, data_kwargs, vintages, sums)
        if use_fitted:
            return tester.frame(exact, tester.of_fitted(models, state), schema, gap)

        models.check(val_size)
        keeps_fit = state.fitted and state.tested is None
        if use_init_models:
            models, state = self._afresh(), state.blank()
        elif keeps_fit:
            models = ModelList(list(map(duplicate, self.models)))
        state = replace(state, schema=schema).knowing(static_df)
        with nullcontext() if keeps_fit else undone_on_failure(self.models):
            columns, models, state = tester.run(fitting, models, state, int(refit))
            result = tester.frame(exact, columns, schema, gap)
            if not keeps_fit:
                self._keep(models, state)
        return result

    def predict_insample(
        self,
        step_size: int = 1,
        level: Sequence[float] | None = None,
        quantiles: Sequence[float] | None = None,
    ) -> Any:
        """Forecast the stored history from cutoffs within it, to see how well the models fit it.

        The models were trained on these rows, so the errors are lower than they will be on new
        data. Use `cross_validation` to measure accuracy.

        Args:
            step_size: The number of steps from one cutoff to the next. Setting it to `h` forecasts
                each row once, and is much faster than the default.
            level: The coverage of each prediction interval in percent, such as `[80, 95]`.
            quantiles: The quantiles to forecast, such as `[0.1, 0.9]`, in place of `level`.

        Returns:
            A frame like that of `cross_validation`, with the id, the time, the `cutoff`, the
                forecast columns and the actual target of each observed row.
        """
        checks.whole(step_size=step_size)
        models, state = ModelList(self.models), self.fitted_state()
        levels, table = Levels.read(level, quantiles), state.stored()
        check_levels(models, levels, state.conformal is not None)
        ends = table.lengths - (0 if state.tested is None else state.tested)
        windows = Windows.rolling(table, ends, int(ends.max()), step_size, models.h)
        if not windows.wanted.any():
            raise ValueError(
                f"No series has more than h={models.h} observed rows, so there is nothing to "
                "forecast in sample. Fit on a longer history, or use a shorter h."
            )
        columns = Forecasts(state, table, windows).columns(models, levels)
        return backtesting.beside_actuals(table, windows, columns, state.schema)

    def make_future_dataframe(
        self, df: Any = None, h: int | None = None, same_dates: bool = False
    ) -> Any:
        """List the ids and times that `predict` will forecast.

        Add your future covariates to the result, and pass it to `predict` as `futr_df`.

        Args:
            df: The history that the forecast will start from. By default it is the stored data.
            h: The number of steps. By default it is the models' horizon.
            same_dates: Whether to start all series from the end of the one that ends last.

        Returns:
            A frame of ids and times, with `h` rows for each series.
        """
        return missing_future(self, df, None, h, same_dates)

    def get_missing_future(
        self, futr_df: Any, df: Any = None, h: int | None = None, same_dates: bool = False
    ) -> Any:
        """List the ids and times that `predict` needs and `futr_df` lacks.

        Args:
            futr_df: The frame of future covariates to check.
            df: The history that the forecast will start from. By default it is the stored data.
            h: The number of steps. By default it is the models' horizon.
            same_dates: Whether to start all series from the end of the one that ends last.

        Returns:
            A frame of ids and times, which is empty if `futr_df` has every row.
        """
        return missing_future(self, df, futr_df, h, same_dates)

    @staticmethod
    def load(
        path: Any,
        verbose: bool = False,
        allow_pickle: bool = False,
        trust_remote: bool = False,
        **kwargs: Any,
    ) -> NeuralForecast:
        """Load an object that `save` wrote, in this release or an earlier one.

        `neuralforecast.NeuralForecast.load` does the same, provided that `nf_timexer` has been
        imported.

        Args:
            path: The folder, as a local path or a URL that fsspec can open.
            verbose: Has no effect. It is accepted so that code written for NeuralForecast runs.
            allow_pickle: Whether NeuralForecast's own models may be read from pickle files, which
                can run code. The models of this package never use pickle.
            trust_remote: Whether to allow a path that is not on this machine, such as one on S3.
            **kwargs: Passed on to the `load` method of each model.

        Returns:
            The object with its models in their saved order, and with its data if that was saved. It
                can forecast, take new rows and train further.

        Raises:
            FileNotFoundError: The folder holds no saved object.
            ValueError: A file is damaged, or was saved by a later release.
        """
        models, freq, state = saving.load(path, trust_remote, allow_pickle=allow_pickle, **kwargs)
        loaded = NeuralForecast(
            models, freq, state.scalers.temporal_type, state.scalers.static_type
        )
        loaded._keep(ModelList(loaded.models), state)
        loaded.was_loaded = True
        return loaded
