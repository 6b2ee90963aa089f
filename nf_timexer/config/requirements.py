"""What a model's arguments require of the data."""

from collections.abc import Sequence

from nf_timexer.config import checks, limits
from nf_timexer.config.settings import Config
from nf_timexer.data.bounds import Bounds
from nf_timexer.data.summary import Split, Summary
from nf_timexer.data.table import Table
from nf_timexer.outputs.distributions import family_of


def check_columns(
    table: Table, hist: Sequence[str], futr: Sequence[str], stat: Sequence[str]
) -> None:
    for argument, wanted, frame, present in [
        ("hist_exog_list", hist, "df", table.columns),
        ("futr_exog_list", futr, "df", table.columns),
        ("stat_exog_list", stat, "static_df", table.static),
    ]:
        for column in wanted:
            if column not in present:
                found = f"has {list(present)[:20]}" if present else "was not passed"
                raise ValueError(
                    f"{argument} has {column!r}, which is not in {frame} ({frame} {found})."
                    f"{checks.suggestion(str(column), present)}"
                )
    check_future_covariates(table.target, futr)


def check_future_covariates(target: str, futr: Sequence[str]) -> None:
    if target in futr:
        raise ValueError(
            f"futr_exog_list has the target {target!r}, which would show the model the "
            "values that it must forecast. Remove it from the list."
        )


def check_joint_series(count: int, n_series: int | None) -> None:
    if n_series not in (None, count):
        raise ValueError(
            f"n_series={n_series}, but the data has {count} series. Pass all the series that the "
            "model is for, correct n_series, or leave it out."
        )
    limits.check_joint_series(count)


def check_table(table: Table, config: Config) -> None:
    covariates = config.covariates
    check_columns(table, covariates.hist, covariates.futr, covariates.stat)
    check_bounds(table, config.bounds, covariates.hist)
    if config.joint:
        check_joint_series(len(table), config.n_series)


def check_bounds(table: Table, bounds: Bounds, hist: Sequence[str]) -> None:
    for name in bounds.columns:
        if name == table.target or name in hist:
            raise ValueError(
                f"bounds has {name!r}, whose future values are not known. Name a static or a "
                "future column."
            )
        if name not in (present := [*table.columns, *table.static]):
            raise ValueError(
                f"bounds has {name!r}, which is in neither df nor static_df."
                f"{checks.suggestion(name, present)}"
            )
        if name in table.categories:
            raise ValueError(f"bounds has {name!r}, which holds categories. Convert it to numbers.")


def check_val_size(val_size: int, h: int) -> None:
    if 0 < val_size < h:
        raise ValueError(
            f"val_size={val_size} is too short for one forecast. It must be 0, or at least h={h}."
        )


def check_split(split: Split, config: Config) -> None:
    training = config.training
    check_val_size(split.val_size, config.h)
    if training.stops_early and not split.val_size and training.val_monitor != "train_loss":
        raise ValueError(
            f"early_stop_patience_steps={training.early_stop_patience_steps} needs validation "
            "rows. Set val_size."
        )


def checked_summary(table: Table, config: Config, split: Split) -> Summary:
    """The summary of a table that can train this model."""
    check_table(table, config)
    if config.loss.is_distribution_output:
        family_of(config.loss).check_targets(table.columns[table.target], table.target)
    return Summary.of(table, config.covariates.temporal, config.covariates.stat, split)


def check_explained_horizon(h: int, config: Config) -> None:
    if h > config.h:
        raise ValueError(
            f"explain covers only the model's own horizon, h={config.h}, but h={h} was given. "
            "Leave h out."
        )
