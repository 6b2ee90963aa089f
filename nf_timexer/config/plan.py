"""Every choice that depends on the data, made by one pure function before a fit starts."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from nf_timexer.config import defaults, limits
from nf_timexer.config.settings import Config
from nf_timexer.data.calendar import Calendar, days_a_step
from nf_timexer.data.categories import Vocabulary
from nf_timexer.data.clock import seasons_of
from nf_timexer.data.layout import Layout
from nf_timexer.data.step_layout import StepLayout, earlier_years
from nf_timexer.data.summary import Summary
from nf_timexer.layers.window import Category, Shape
from nf_timexer.outputs.dependence import Dependence
from nf_timexer.outputs.quantiles import DefaultLoss
from nf_timexer.outputs.readouts import readout_for
from nf_timexer.regression import seasons
from nf_timexer.regression.seasons import Season
from nf_timexer.regression.spectrum import find_seasons

# The mean and the spread of the target, then of each temporal and static covariate.
Statistics = tuple[tuple[float, float], ...]
# The coefficients that the series share: for those that may be negative, and for amounts.
Shared = tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Schedule:
    """The course of one fit."""

    steps: int
    batch_size: int
    lookback_dropout: float
    holdout_steps: int  # the first steps, which leave some rows out
    little_data: bool
    rows: int  # the observed rows of the last fit that was not a further one
    # A further fit only brings trained weights up to date: it is short, gentle, and keeps the rest.
    further: bool = False
    rate: float = 1.0  # what the learning rate is multiplied by
    seen_before: bool = False  # whether an earlier fit has trained on the rows that are held out


@dataclass(frozen=True)
class Findings:
    """How a fit did on the rows that it held out, beside the seasonal naive forecast."""

    rows: int  # of each series
    error: float  # the mean absolute one
    naive_error: float
    coverage: float | None  # of the 80% interval, if the loss gives one
    naive_coverage: float
    loses: bool  # clearly, to the naive forecast


@dataclass(frozen=True)
class Plan:
    """What a network is built for, how its inputs are scaled, and how it was last trained."""

    layout: Layout
    patch_len: int
    statistics: Statistics | None = None  # None until a fit
    trained_lookback: int = 0  # 0 until the head has trained
    schedule: Schedule | None = None
    seasons: tuple[Season, ...] = ()
    ensemble_weight: float = 0.0  # the regression's weight in the forecast
    learns_quantiles: bool = False  # with no loss chosen; the default network has one output
    has_linear_path: bool = False  # only in a model that release 0.4 or 0.5 fitted
    pretrained_rows: int = 0  # of other data, on which the whole network learnt to forecast
    width: float = 1.0  # the factor on both members' spreads
    findings: Findings | None = None
    dependence: Dependence | None = None
    shared: Shared = ()
    head_years: int | None = None  # the earlier years that the per-step head reads, if there is one
    head_seasons: tuple[Season, ...] = ()  # those that it reads, which pretraining may have found
    head_shares: tuple[float, ...] = ()  # its forms' parts of the weight that the regression leaves

    @property
    def step_layout(self) -> StepLayout | None:
        if self.head_years is None or not self.layout.history:
            return None
        return StepLayout(self.layout, self.head_seasons, self.head_years)

    @property
    def naive_period(self) -> int:
        return round(self.seasons[0].period) if self.seasons else 1

    def loss(self, config: Config) -> Any:
        return DefaultLoss() if self.learns_quantiles else config.loss

    def shape(self, config: Config) -> Shape:
        layout = self.layout

        def embeddings(columns: list[str]) -> tuple[Category, ...]:
            sizes = (layout.categories[name].size for name in columns)
            rule = config.covariates.cat_emb_dim
            return tuple(Category(size, defaults.category_width(rule, size)) for size in sizes)

        return Shape(
            lookback=layout.lookback,
            horizon=layout.h,
            outputs=readout_for(self.loss(config)).outputs,
            future=bool(layout.ahead),
            numeric=layout.numeric + len(layout.calendar.names),
            categories=embeddings(layout.temporal[layout.numeric :]),
            static_numeric=layout.static_numeric,
            static_categories=embeddings(layout.static[layout.static_numeric :]),
            series_ids=len(layout.series_ids),
            # The calendar ahead follows from the one behind, and joint windows are costly.
            horizon_patches=not layout.joint
            or bool(layout.futr_columns or layout.calendar.holidays),
        )

    def values_a_window(self, config: Config) -> int:
        """Roughly the floats that training holds for one window of one series."""
        size, stride = config.architecture.size, config.architecture.stride or self.patch_len
        return limits.values_a_window(self.shape(config), size, stride)


def default_plan(config: Config) -> Plan:
    """The plan before any data is seen."""
    covariates, architecture = config.covariates, config.architecture
    input_size = config.input_size or defaults.input_size(config.h)
    layout = Layout(
        config.h,
        input_size,
        covariates.exog_input_size or input_size,
        config.joint,
        covariates.hist,
        covariates.futr,
        covariates.stat,
        {
            name: Vocabulary(covariates.cardinalities.get(name, 0))
            for name in covariates.categorical
        },
        monotone=covariates.monotone,
    )
    plan = Plan(layout, architecture.patch_len or defaults.patch_len(layout.lookback))
    _check_size(plan, config)
    return plan


def plan_fit(
    config: Config, summary: Summary, earlier: Plan, batches_a_step: int = 1, known: bool = False
) -> Plan:
    """The plan of a fit on this data. `batches_a_step` counts all devices and accumulation.

    The series are `known` if the earlier plan's weights have trained on most of them.
    """
    if known and _goes_further(config, summary, earlier):
        return _further_plan(config, summary, earlier)
    calendar = _calendar(config, summary, earlier)
    found = _seasons(summary, calendar if config.covariates.calendar else Calendar())
    history = (config.history_size or seasons.history_size(found, config.h)) if config.mixes else 0
    layout = replace(
        earlier.layout,
        categories=_vocabularies(summary, earlier),
        calendar=calendar,
        history=history,
        sampled_history=0 if config.history_size else seasons.sampled_history_size(found),
        series_ids=_series_ids(config, summary, earlier),
    )
    # Read no further back than training windows do: older steps would meet untrained weights.
    patch_len, trainable = earlier.patch_len, max(summary.longest - config.h, summary.longest // 2)
    if earlier.statistics is None:  # or else trained weights have settled these
        usual = min(defaults.input_size(config.h, found), max(trainable, config.h))
        input_size = config.input_size or usual
        exog_input_size = config.covariates.exog_input_size or input_size
        layout = replace(layout, input_size=input_size, exog_input_size=exog_input_size)
        patch_len = config.architecture.patch_len or max(
            defaults.patch_len(layout.lookback, found), config.architecture.stride or 1
        )
    reach = min(trainable, layout.lookback)
    builds_on = _builds_on_pretraining(config, layout, earlier)
    plan = Plan(
        layout,
        patch_len,
        _statistics(layout, summary, earlier),
        max(earlier.trained_lookback, reach),
        seasons=found,
        learns_quantiles=not config.chose_loss,
        head_years=max(earlier_years(calendar.step_days, summary.longest), earlier.head_years or 0)
        * bool(calendar.cycles),
        head_seasons=found,
    )
    if builds_on:
        plan = _with_pretraining(plan, earlier)
    _check_size(plan, config)
    schedule = _schedule(config, summary, plan, batches_a_step)
    drawn = schedule.steps * schedule.batch_size * batches_a_step
    drawn *= layout.series_a_window(len(summary.observed))
    weight = defaults.ensemble_weight(schedule.rows, summary.longest, drawn)
    if known or builds_on:  # what the network learnt earlier still counts
        weight = min(weight, earlier.ensemble_weight or 1)
    weight = (config.training.linear_share or weight) * config.mixes
    if known and earlier.schedule:
        is_grown = (1 - defaults.HOLDOUT_ROWS) * schedule.rows >= earlier.schedule.rows
        schedule = replace(schedule, seen_before=not is_grown)
    width = earlier.width if schedule.seen_before and config.mixes else 1.0
    shares = (schedule.seen_before and earlier.head_shares) or defaults.HEAD_SHARES * config.mixes
    return replace(plan, schedule=schedule, ensemble_weight=weight, width=width, head_shares=shares)


def _builds_on_pretraining(config: Config, layout: Layout, earlier: Plan) -> bool:
    """Whether the network reads this data as it read the other, and the regression can back it."""
    return (
        earlier.pretrained_rows > 0
        and config.mixes
        and config.training.linear_share is None
        and layout.calendar == earlier.layout.calendar
        and layout.categories.keys() == earlier.layout.categories.keys()
    )


def _with_pretraining(plan: Plan, earlier: Plan) -> Plan:
    """A few new rows could not train a head with other inputs, so it keeps its own."""
    return replace(
        plan,
        statistics=earlier.statistics,
        pretrained_rows=earlier.pretrained_rows,
        shared=earlier.shared,
        head_years=earlier.head_years,
        head_seasons=earlier.head_seasons,
    )


def _goes_further(config: Config, summary: Summary, earlier: Plan) -> bool:
    """Whether this is the same job as the last fit's, with few more rows and no steps asked for."""
    if config.training.max_steps or not (earlier.schedule and earlier.statistics):
        return False
    layout, rows = earlier.layout, summary.observed.sum()
    # A week's rows cannot be expected to look like a year's.
    alike = (
        rows < earlier.schedule.rows / 2
        or _statistics(layout, summary, earlier) == earlier.statistics
    )
    return (
        rows <= defaults.GROWTH_BEFORE_FULL_FIT * earlier.schedule.rows
        and alike
        and _still_holds(earlier.statistics[0], summary.target.mean, 0)
        and layout.calendar.step_days == days_a_step(summary.step)
        and summary.categories.keys() <= layout.categories.keys()
        and bool(layout.history) == config.mixes
    )


def _further_plan(config: Config, summary: Summary, earlier: Plan) -> Plan:
    assert earlier.schedule
    layout = replace(
        earlier.layout,
        categories=_vocabularies(summary, earlier),
        series_ids=_series_ids(config, summary, earlier),
    )
    full = _schedule(config, summary, earlier, 1)
    share_of_rows = min(full.rows / earlier.schedule.rows, 1)
    schedule = replace(
        earlier.schedule,
        steps=max(round(defaults.FURTHER_STEPS * full.steps * share_of_rows), 1),
        batch_size=full.batch_size,
        holdout_steps=0,
        further=True,
        rate=defaults.FURTHER_RATE * full.rate,
    )
    weight = config.training.linear_share or earlier.ensemble_weight
    return replace(earlier, layout=layout, schedule=schedule, ensemble_weight=weight)


def _check_size(plan: Plan, config: Config) -> None:
    stride = config.architecture.stride or plan.patch_len
    if stride > plan.patch_len:
        raise ValueError(
            f"stride={stride} would skip steps. Keep it at most patch_len={plan.patch_len}."
        )
    limits.check_network(plan.shape(config), config.architecture.size, stride)


def _calendar(config: Config, summary: Summary, earlier: Plan) -> Calendar:
    covariates, days = config.covariates, days_a_step(summary.step)
    if covariates.holidays and not days:
        raise ValueError(
            "holidays needs dates, and these times are whole numbers. Convert them, or leave "
            "holidays out."
        )
    if earlier.layout.calendar.step_days == days:
        return earlier.layout.calendar  # the weights rely on its columns
    cycles = Calendar.cycles_for(days, summary.longest) if covariates.calendar else ()
    return Calendar(days, cycles, covariates.holidays)


def _seasons(summary: Summary, calendar: Calendar) -> tuple[Season, ...]:
    """The calendar's, if there is one, and whatever else repeats in the training rows."""
    known = seasons_of(summary.step) if calendar.step_days else ()
    return find_seasons(torch.from_numpy(summary.sample), known)


def _vocabularies(summary: Summary, earlier: Plan) -> dict[str, Vocabulary]:
    vocabularies = dict(earlier.layout.categories)
    for name, labels in summary.categories.items():
        known = vocabularies.get(name, Vocabulary(0))
        if not known.labels and 0 < known.size < len(labels):
            raise ValueError(
                f"Column {name!r} has {len(labels)} categories, but categorical_cardinalities "
                f"allows {known.size}. Raise it, or leave it out."
            )
        vocabularies[name] = (known if known.size else Vocabulary(len(labels))).extended(labels)
    for name in vocabularies.keys() - summary.categories.keys():
        if not vocabularies[name].size:
            raise ValueError(
                f"cat_exog_list has {name!r}, whose categories this data does not name. Give their "
                f"number, as in categorical_cardinalities={{{name!r}: df[{name!r}].nunique()}}."
            )
    return vocabularies


def _series_ids(config: Config, summary: Summary, earlier: Plan) -> tuple[str, ...]:
    """An id keeps its number, and so its embedding, from fit to fit."""
    if not config.embeds_series:
        return ()
    return tuple(dict.fromkeys([*earlier.layout.series_ids, *summary.ids]))


def _statistics(layout: Layout, summary: Summary, earlier: Plan) -> Statistics:
    """Keep a column's statistics while they still describe the data, since weights rely on them.

    One more winter of temperatures keeps them; another unit or another data set replaces them.
    """
    columns = [summary.target, *(summary.covariates[n] for n in layout.temporal + layout.static)]
    new = tuple((moments.mean, moments.spread) for moments in columns)
    if earlier.statistics is None or layout.categories.keys() != earlier.layout.categories.keys():
        return new
    pairs = zip(earlier.statistics, new, strict=True)
    return tuple(old if _still_holds(old, *now) else now for old, now in pairs)


def _still_holds(old: tuple[float, float], mean: float, spread: float) -> bool:
    alike = spread <= 5 * old[1] and (spread >= old[1] / 5 or spread == 0)
    return alike and abs(mean - old[0]) <= 3 * old[1]


def _schedule(config: Config, summary: Summary, plan: Plan, batches_a_step: int) -> Schedule:
    training, layout = config.training, plan.layout
    series = layout.series_a_window(len(summary.observed))
    batch_size = training.windows_batch_size or defaults.training_windows(series)
    limits.check_batch(batch_size, series, plan.values_a_window(config))

    rows = np.array([summary.longest]) if layout.joint else summary.observed
    needed = 1 if training.start_padding_enabled else layout.input_size
    windows = max(int(np.maximum(rows - needed, 0).sum()) / training.step_size, 1)
    alone = not config.mixes or config.loss.is_distribution_output
    least = defaults.LEAST_STEPS_ALONE if alone else defaults.LEAST_STEPS
    is_unused = training.linear_share == 1 and not alone
    steps = training.max_steps or (
        1 if is_unused else defaults.max_steps(windows, batch_size, least)
    )
    epochs, dropout = steps * batches_a_step * batch_size / windows, training.lookback_dropout
    observed = int(summary.observed.sum())
    return Schedule(
        steps,
        batch_size,
        defaults.lookback_dropout(epochs) if dropout is None else dropout,
        defaults.holdout_steps(steps, training.stops_early),
        epochs >= defaults.EPOCHS_ON_LITTLE_DATA,
        observed,
        rate=defaults.rate_after_pretraining(observed, plan.pretrained_rows),
    )
