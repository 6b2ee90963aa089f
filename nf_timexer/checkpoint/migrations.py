"""Rewrites a model of an older format so that today's code opens it whole."""

from dataclasses import replace
from typing import Any

import torch
from neuralforecast.losses.pytorch import MAE
from torch import Tensor

from nf_timexer.checkpoint.linear_path import MOST_SMOOTHED
from nf_timexer.checkpoint.record import FORMAT_TENSOR, FORMAT_VERSION, RECORD_TENSOR, Record
from nf_timexer.config.trainer_arguments import REFUSED
from nf_timexer.inference.predictor import Predictor

Tensors = dict[str, Tensor]


def migrated_arguments(version: int, arguments: dict[str, Any]) -> dict[str, Any]:
    if version >= 5:
        return arguments
    # These were accepted, and did nothing.
    kept = {name: value for name, value in arguments.items() if name not in REFUSED}
    loss = arguments.get("loss") or MAE()
    return kept | {
        "loss": loss,
        "calendar": False,
        "series_embedding": False,
        "allow_negative": True,
    }


def migrated_tensors(tensors: Tensors, blank: Predictor) -> Tensors:
    """`blank` was built from the migrated arguments."""
    steps = [_from_format_1, _from_format_2, _from_format_3, _from_format_4, _from_format_5]
    for step in steps[int(tensors[FORMAT_TENSOR]) - 1 :]:
        tensors = step(tensors, blank)
    return tensors | {FORMAT_TENSOR: torch.tensor(FORMAT_VERSION)}


def _from_format_1(tensors: Tensors, blank: Predictor) -> Tensors:
    layout, fitted = blank.plan.layout, tensors["is_fitted"]
    new = tensors | {"widening": torch.tensor(0.0), "trained_lookback": fitted * layout.lookback}
    if not layout.temporal:
        return new
    embedding = "network.covariates.temporal."
    new[embedding + "centring"] = 1 - fitted.float()
    if layout.h > 48:
        # Format 1 fed zeros for these covariates' levels, so their weights are untrained.
        levels = [layout.numeric + index for index in layout.historic if index < layout.numeric]
        for name in (embedding + "straight.weight", embedding + "widen.weight"):
            new[name] = tensors[name].clone()
            new[name][:, levels] = 0
    return new


def _from_format_2(tensors: Tensors, blank: Predictor) -> Tensors:
    return tensors | {"linear_path.share": torch.tensor(0.0)}


def _from_format_3(tensors: Tensors, blank: Predictor) -> Tensors:
    steps = min(blank.plan.layout.lookback, MOST_SMOOTHED)
    return tensors | {"linear_path.covariances": torch.zeros(steps)}


def _from_format_4(tensors: Tensors, blank: Predictor) -> Tensors:
    statistics = tuple(map(tuple, tensors["statistics"].T.tolist()))
    plan = replace(
        blank.plan,
        statistics=statistics if tensors["is_fitted"] else None,
        trained_lookback=int(tensors["trained_lookback"]),
        has_linear_path=bool(tensors["linear_path.share"]),
    )
    weights = {f"predictor.{name}": tensor for name, tensor in tensors.items()}
    # Some belong to the losses or to a user's subclass, so each is offered under both names.
    return tensors | weights | {RECORD_TENSOR: Record(plan).to_tensor()}


def _from_format_5(tensors: Tensors, blank: Predictor) -> Tensors:
    """Its seasons counted rows. Those that came from the calendar now keep to the clock."""
    record = Record.from_tensor(tensors[RECORD_TENSOR])
    plan, days = record.plan, record.plan.layout.calendar.step_days
    if blank.config.covariates.calendar and days and len(plan.seasons) > 1:
        shortest = "day" if plan.seasons[1].kind == "week" else "week"
        seasons = (x._replace(clock=shortest if x.kind == "main" else x.kind) for x in plan.seasons)
        record = replace(record, plan=replace(plan, seasons=tuple(seasons)))
    if plan.layout.calendar.holidays and days > 2:
        layout = replace(plan.layout, calendar=replace(plan.layout.calendar, whole_periods=False))
        record = replace(record, plan=replace(record.plan, layout=layout))
    return tensors | {RECORD_TENSOR: record.to_tensor()}
