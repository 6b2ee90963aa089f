"""The final fit of a search."""

from collections.abc import Callable, Mapping
from typing import Any

from nf_timexer.data.summary import Split
from nf_timexer.models.forecaster import Forecaster
from nf_timexer.search.selection import Selection
from nf_timexer.search.trials import NO_BAR, keeps_best_weights


def refit(
    build: Callable[..., Forecaster],
    selection: Selection,
    dataset: Any,
    split: Split,
    refit_with_val: bool,
    options: Mapping[str, Any],
) -> Forecaster:
    """The best of the chosen trials, with the others as its companions, all trained in full."""
    members = []
    for weight, config in selection.configs:
        model = build(**{name: value for name, value in config.items() if name != "alias"})
        val_size = split.val_size * keeps_best_weights(model, refit_with_val)
        own, model.trainer_kwargs = model.trainer_kwargs, model.trainer_kwargs | NO_BAR
        model.fit(dataset, val_size, split.test_size, **options)
        model.trainer_kwargs = own
        members.append((weight, model))
    (_, best), *others = members
    best.companions = others
    return best
