"""Chooses the trials whose average forecasts best, and tells the user what happened."""

import math
import warnings
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from nf_timexer.config.settings import EXOG_LISTS
from nf_timexer.inference.backtest import Backtest, is_clear
from nf_timexer.search.trials import OBJECTS, Outcome

# Averaged models must read the same columns in the same way.
SHARED = (*EXOG_LISTS, "n_series", "holidays", "monotone", "allow_negative", "bounds")


@dataclass(frozen=True)
class Selection:
    """`weights` are by trial number, with the best of the chosen trials first."""

    outcomes: list[Outcome]  # without their forecasts and errors, which need not be kept
    weights: dict[int, float]
    loss: float
    starts_with_defaults: bool

    @property
    def configs(self) -> list[tuple[float, dict[str, Any]]]:
        return [(weight, self.outcomes[trial].config) for trial, weight in self.weights.items()]

    def frame(self) -> pd.DataFrame:
        """A row for each trial, and a column for each setting that is not the same in all."""
        outcomes = self.outcomes
        frame = pd.DataFrame(
            {
                "status": [each.status for each in outcomes],
                "loss": [each.loss if each.loss < math.inf else math.nan for each in outcomes],
                "weight": [self.weights.get(trial, 0.0) for trial in range(len(outcomes))],
                "seconds": [each.seconds for each in outcomes],
            }
        )
        for name in sorted({name for each in outcomes for name in each.config} - OBJECTS):
            values = [each.config.get(name) for each in outcomes]
            if len(set(map(repr, values))) > 1:
                frame[name] = pd.Series(values, dtype=object if None in values else None)
        return frame.rename_axis("trial")

    def summary(self) -> str:
        trials = sorted(self.weights)
        if self.starts_with_defaults and trials == [0]:
            return "No trial was clearly better than the defaults, so they are kept."
        if len(trials) == 1 and not self.starts_with_defaults:
            return f"Trial {trials[0]} has the lowest validation loss, {self.loss:#.4g}."
        chosen = f"Trial {trials[0]}"
        if len(trials) > 1:
            chosen = f"The average of trials {', '.join(map(str, trials[:-1]))} and {trials[-1]}"
        single = self.outcomes[0 if self.starts_with_defaults else next(iter(self.weights))]
        return (
            f"{chosen} has a validation loss {1 - self.loss / (single.loss or math.inf):.1%} below "
            f"that of {'the defaults' if self.starts_with_defaults else 'the best trial'}."
        )


def select(
    name: str,
    outcomes: list[Outcome],
    backtest: Backtest | None,
    most_models: int,
    starts_with_defaults: bool,
) -> Selection:
    """Forward selection: each round adds the trial, new or not, that improves the average most.

    The best of ten trials is often just the luckiest. So where the defaults were tried, they stay
    in the average, and another trial joins only if the average then beats them clearly.
    """
    _check_for_errors(name, outcomes)
    # A trial that was cut short has not shown what its refit will do.
    ranked = sorted(
        range(len(outcomes)), key=lambda i: (outcomes[i].status != "finished", outcomes[i].loss)
    )
    starts_with_defaults &= outcomes[0].status == "finished"
    start = 0 if starts_with_defaults else ranked[0]
    first, kept = outcomes[start], [replace(each, forecasts=None, error=None) for each in outcomes]
    if not backtest or first.forecasts is None:
        return Selection(kept, {ranked[0]: 1.0}, outcomes[ranked[0]].loss, starts_with_defaults)

    forecasts = {
        trial: each.forecasts
        for trial, each in enumerate(outcomes)
        if each.forecasts is not None
        and each.status == "finished"
        and all(each.config.get(key) == first.config.get(key) for key in SHARED)
    }
    to_beat = backtest.scores_by_group(first.forecasts)
    chosen, loss = [start] * (most_models > 1), first.loss
    while len(chosen) < most_models:
        total = sum(forecasts[trial].astype(float) for trial in chosen)
        losses = {}
        for trial, values in forecasts.items():
            average = (total + values) / (len(chosen) + 1)
            is_free = trial == start or not starts_with_defaults
            if is_free or is_clear(to_beat - backtest.scores_by_group(average)):
                losses[trial] = backtest.score(average)
        chosen.append(min(losses, key=losses.__getitem__))
        loss = losses[chosen[-1]]
    if loss >= first.loss:
        chosen, loss = [start], first.loss
    counts = Counter(chosen)
    weights = {trial: counts[trial] / len(chosen) for trial in ranked if trial in counts}
    return Selection(kept, weights, loss, starts_with_defaults)


def _check_for_errors(name: str, outcomes: list[Outcome]) -> None:
    errors = [each.error for each in outcomes if each.error]
    if any(each.loss < math.inf for each in outcomes):
        if errors:
            warnings.warn(f"{len(errors)} trials failed, the first with: {errors[0]}", stacklevel=2)
    elif errors:
        errors[0].add_note(f"All trials of {name} failed. This is the first one's error.")
        raise errors[0]
    else:
        raise ValueError(
            "No trial ended with a finite validation loss. Raise time_budget, or lower the "
            "learning rates."
        )
