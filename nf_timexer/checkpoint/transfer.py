"""Carries trained weights into a predictor with other settings."""

import warnings
from dataclasses import replace
from typing import Any

from torch.nn import functional as F

from nf_timexer.config.plan import Plan
from nf_timexer.config.settings import Config
from nf_timexer.inference.predictor import Predictor
from nf_timexer.outputs.readouts import readout_for

SERIES_TABLE = "covariates.series.table"


def successor(source: Predictor, target: Predictor) -> tuple[Predictor, list[str], list[str]]:
    """A predictor like `target`, with all that `source` learnt and that means the same in both.

    Also gives the names of the network's weights that were kept, and of those that were lost.
    """
    predictor = Predictor(target.config, _inherited_plan(source.plan, target.plan, target.config))
    if target.fits(predictor.plan):
        predictor.load_state_dict(target.state_dict())
    kept, lost = carry_weights(source, predictor)
    plan, is_whole = source.plan, not lost and len(kept) == len(predictor.network.state_dict())
    rows = plan.pretrained_rows + (plan.schedule.rows if plan.schedule else 0)
    rows *= is_whole and plan.ensemble_weight > 0  # which shows that the head has trained
    predictor.plan = replace(predictor.plan, pretrained_rows=rows)
    return predictor, kept, lost


def _inherited_plan(source: Plan, target: Plan, config: Config) -> Plan:
    """What the data settled for `source` holds for `target` too, unless `config` says otherwise."""
    if source.statistics is None:
        return target
    layout, categories = target.layout, dict(target.layout.categories)
    for name, vocabulary in source.layout.categories.items():
        asked = categories[name].size if name in categories else 0
        if name in _columns(target) and asked in (0, vocabulary.size):
            categories[name] = vocabulary
    calendar, input_size = source.layout.calendar, config.input_size or source.layout.input_size
    cycles = calendar.cycles if config.covariates.calendar else ()
    holidays = config.covariates.holidays
    layout = replace(
        layout,
        input_size=input_size,
        exog_input_size=config.covariates.exog_input_size or input_size,
        categories=categories,
        calendar=replace(
            calendar,
            cycles=cycles,
            holidays=calendar.holidays if calendar.holidays == holidays else holidays,
        ),
        history=source.layout.history * config.mixes,
        sampled_history=0 if config.history_size else source.layout.sampled_history,
        series_ids=source.layout.series_ids * config.embeds_series,
    )
    plan = replace(
        target,
        layout=layout,
        patch_len=config.architecture.patch_len or source.patch_len,
        seasons=source.seasons,
        head_years=source.head_years,
        head_seasons=source.head_seasons,
        learns_quantiles=(source.learns_quantiles or target.learns_quantiles)
        and not config.chose_loss,
    )
    if _columns(source) == _columns(plan):
        return replace(plan, statistics=source.statistics)
    unknown = ((0.0, 0.0),) * (1 + len(_columns(plan)))  # the next fit's to set
    return replace(plan, statistics=target.statistics or unknown)


def carry_weights(source: Predictor, target: Predictor) -> tuple[list[str], list[str]]:
    """Copy every part of the network that means the same in both. Gives the kept and lost names."""
    old, new = source.network.state_dict(), target.network.state_dict()
    if SERIES_TABLE in old.keys() & new.keys():  # new ids follow the old ones, and start at zero
        old[SERIES_TABLE] = F.pad(
            old[SERIES_TABLE], (0, 0, 0, len(new[SERIES_TABLE]) - len(old[SERIES_TABLE]))
        )
    # Equal shapes are not enough where the columns or the meaning of the outputs differ.
    changed = []
    if _covariates(source.plan) != _covariates(target.plan):
        changed.append("covariates.")
    if _outputs(source) != _outputs(target):
        changed += ["head.", "covariates.temporal.head."]
    changed += [
        _part(name) + "." for name in old if name in new and old[name].shape != new[name].shape
    ]
    kept = [name for name in old if name in new and not f"{name}.".startswith(tuple(changed))]
    lost = [name for name in old if name not in kept]
    target.network.load_state_dict({name: old[name] for name in kept}, strict=False)

    if _outputs(source) == _outputs(target):
        weights = {name: p for name, p in source.loss.named_parameters() if p.requires_grad}
        target.loss.load_state_dict(weights, strict=False)
    if "head.weight" in kept:
        reach = max(source.plan.trained_lookback, target.plan.trained_lookback)
        weight = target.config.training.linear_share or source.plan.ensemble_weight
        weight *= bool(target.plan.layout.history)
        target.plan = replace(target.plan, trained_lookback=reach, ensemble_weight=weight)
    _carry_long_history(source, target)
    same_forecasts = not lost and old.keys() == new.keys()
    if same_forecasts and target.plan.ensemble_weight:
        target.plan = replace(target.plan, width=source.plan.width)
    target.widening.copy_(source.widening * same_forecasts)
    return kept, lost


def _carry_long_history(source: Predictor, target: Predictor) -> None:
    """The per-step head and what the series share, if they read the same columns."""
    old, new = source.plan, target.plan
    if _covariates(old) != _covariates(new) or old.layout.calendar != new.layout.calendar:
        return
    target.plan = replace(new, shared=old.shared)
    if source.head and target.head and source.head.shape == target.head.shape:
        target.head.load_state_dict(source.head.state_dict())
        is_same_job = source.config.h == target.config.h
        target.plan = replace(target.plan, head_shares=old.head_shares * is_same_job)


def warm_start(source: Predictor, target: Predictor, freeze_encoder: bool) -> Predictor:
    predictor, kept, lost = successor(source, target)
    if not any("blocks" in name for name in kept):
        raise ValueError(
            "None of the encoder's weights fit the new settings. Keep the sizes that the model was "
            "trained with, such as hidden_size."
        )
    if lost:
        warnings.warn(
            f"These weights do not fit the new settings, and are not carried over: "
            f"{', '.join(lost)}.",
            stacklevel=3,
        )
    if freeze_encoder:
        # Covariates that pretraining never saw have no statistics, and weights that are untrained.
        spreads = predictor.statistics()[1, 1:]
        trainable = {"head", "covariates"} if len(spreads) and not spreads.any() else {"head"}
        for name, parameter in predictor.network.named_parameters():
            parameter.requires_grad_(name not in kept or bool(trainable & set(name.split("."))))
    return predictor


def _part(name: str) -> str:
    """The layer that a weight belongs to: a bias is no use without its matrix."""
    layer, _, kind = name.rpartition(".")
    return layer if kind in ("weight", "bias") else name


def _columns(plan: Plan) -> list[str]:
    return plan.layout.temporal + plan.layout.static


def _covariates(plan: Plan) -> tuple[Any, ...]:
    layout = plan.layout
    return layout.channels, layout.historic, layout.static, layout.numeric, layout.static_numeric


def _outputs(predictor: Predictor) -> tuple[Any, ...]:
    loss = predictor.loss
    family = (
        getattr(loss, "distribution", type(loss))
        if loss.is_distribution_output
        else type(readout_for(loss))
    )
    size = getattr(loss, "cos_embedding_dim", None)
    return predictor.config.h, family, loss.outputsize_multiplier, size
