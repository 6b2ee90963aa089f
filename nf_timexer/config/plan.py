"""Every choice that depends on the data, made by one pure function before a fit starts."""

from dataclasses import dataclass, replace

import numpy as np

from nf_timexer.config import defaults, limits
from nf_timexer.config.settings import Config
from nf_timexer.data.categories import Vocabulary
from nf_timexer.data.layout import Layout
from nf_timexer.data.summary import Summary
from nf_timexer.layers.window import Category, Shape
from nf_timexer.outputs.readouts import readout_for

# The mean and the spread of the target, then of each temporal and static covariate.
Statistics = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Schedule:
    """The course of one fit."""

    steps: int
    batch_size: int
    lookback_dropout: float
    holdout_steps: int  # the first steps, which leave some rows out
    little_data: bool
    fits_linear_path: bool


@dataclass(frozen=True)
class Plan:
    """What a network is built for, how its inputs are scaled, and how it was last trained."""

    layout: Layout
    patch_len: int
    statistics: Statistics | None = None  # None until a fit
    trained_lookback: int = 0  # 0 until the head has trained
    schedule: Schedule | None = None

    def shape(self, config: Config) -> Shape:
        layout = self.layout

        def embeddings(columns: list[str]) -> tuple[Category, ...]:
            sizes = (layout.categories[name].size for name in columns)
            rule = config.covariates.cat_emb_dim
            return tuple(Category(size, defaults.category_width(rule, size)) for size in sizes)

        return Shape(
            lookback=layout.lookback,
            horizon=layout.h,
            outputs=readout_for(config.loss).outputs,
            future=bool(layout.futr_columns),
            numeric=layout.numeric,
            categories=embeddings(layout.temporal[layout.numeric :]),
            static_numeric=layout.static_numeric,
            static_categories=embeddings(layout.static[layout.static_numeric :]),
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
    )
    plan = Plan(layout, architecture.patch_len or defaults.patch_len(config.h, layout.lookback))
    _check_size(plan, config)
    return plan


def plan_fit(config: Config, summary: Summary, earlier: Plan, batches_a_step: int = 1) -> Plan:
    """The plan of a fit on this data. `batches_a_step` counts all devices and accumulation."""
    layout = replace(earlier.layout, categories=_vocabularies(summary, earlier))
    # Read no further back than training windows do: older steps would meet untrained weights.
    reach = min(max(summary.longest - layout.h, summary.longest // 2), layout.lookback)
    plan = replace(
        earlier,
        layout=layout,
        statistics=_statistics(layout, summary, earlier),
        trained_lookback=max(earlier.trained_lookback, reach),
    )
    _check_size(plan, config)
    return replace(plan, schedule=_schedule(config, summary, plan, batches_a_step))


def _check_size(plan: Plan, config: Config) -> None:
    stride = config.architecture.stride or plan.patch_len
    if stride > plan.patch_len:
        raise ValueError(
            f"stride={stride} would skip steps. Keep it at most patch_len={plan.patch_len}."
        )
    limits.check_network(plan.shape(config), config.architecture.size, stride)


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


def _statistics(layout: Layout, summary: Summary, earlier: Plan) -> Statistics:
    """Keep a column's statistics while they still describe the data, since weights rely on them.

    One more winter of temperatures keeps them; another unit or another data set replaces them.
    """
    columns = [summary.target, *(summary.covariates[n] for n in layout.temporal + layout.static)]
    new = tuple((moments.mean, moments.spread) for moments in columns)
    if earlier.statistics is None or layout.categories.keys() != earlier.layout.categories.keys():
        return new

    def still_holds(old: tuple[float, float], mean: float, spread: float) -> bool:
        alike = spread <= 5 * old[1] and (spread >= old[1] / 5 or spread == 0)
        return alike and abs(mean - old[0]) <= 3 * old[1]

    pairs = zip(earlier.statistics, new, strict=True)
    return tuple(old if still_holds(old, *now) else now for old, now in pairs)


def _schedule(config: Config, summary: Summary, plan: Plan, batches_a_step: int) -> Schedule:
    training, layout = config.training, plan.layout
    series = layout.series_a_window(len(summary.observed))
    batch_size = training.windows_batch_size or defaults.training_windows(series)
    limits.check_batch(batch_size, series, plan.values_a_window(config))

    rows = np.array([summary.longest]) if layout.joint else summary.observed
    needed = 1 if training.start_padding_enabled else layout.input_size
    windows = max(int(np.maximum(rows - needed, 0).sum()) / training.step_size, 1)
    steps = training.max_steps or defaults.max_steps(windows, batch_size)
    passes = steps * batches_a_step * batch_size / windows

    readout, dropout = readout_for(config.loss), training.lookback_dropout
    holdout_steps = defaults.holdout_steps(steps, training.stops_early)
    little_data = holdout_steps > 0 and passes >= defaults.PASSES_ON_LITTLE_DATA
    chooses_share = training.linear_share is None and little_data and bool(readout.centre_loss())
    return Schedule(
        steps,
        batch_size,
        defaults.lookback_dropout(passes) if dropout is None else dropout,
        holdout_steps if chooses_share or readout.widens else 0,
        little_data,
        chooses_share or bool(training.linear_share),
    )
