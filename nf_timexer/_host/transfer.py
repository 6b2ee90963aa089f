"""Carries trained weights into a model with other settings."""

import warnings
from typing import Any

from nf_timexer._host.readouts import readout_for


def carry_weights(source: Any, target: Any) -> tuple[list[str], list[str]]:
    """Copy every part of the network that means the same in both. Gives the kept and lost names."""
    old, new = source.network.state_dict(), target.network.state_dict()
    # Equal shapes are not enough where the columns or the meaning of the outputs differ.
    changed = []
    if _covariates(source) != _covariates(target):
        changed.append("covariates.")
    if _outputs(source) != _outputs(target):
        changed += ["head.", "covariates.temporal.head."]
    changed += [
        _part(name) + "." for name in old if name in new and old[name].shape != new[name].shape
    ]
    kept = [name for name in old if name in new and not f"{name}.".startswith(tuple(changed))]
    target.network.load_state_dict({name: old[name] for name in kept}, strict=False)

    if _covariates(source) == _covariates(target):
        target.statistics.copy_(source.statistics)
    elif not target.is_fitted:
        target.statistics.zero_()  # which the next fit replaces
    target.is_fitted |= source.is_fitted
    if _outputs(source) == _outputs(target):
        weights = {name: p for name, p in source.loss.named_parameters() if p.requires_grad}
        target.loss.load_state_dict(weights, strict=False)
    lost = [name for name in old if name not in kept]
    if "head.weight" in kept:
        target.trained_lookback.clamp_(min=source.trained_lookback)
    same_forecasts = not lost and old.keys() == new.keys()
    target.widening.copy_(source.widening * same_forecasts)
    _carry_linear_path(source, target, same_forecasts)
    return kept, lost


def _carry_linear_path(source: Any, target: Any, same_forecasts: bool) -> None:
    old, new = source.linear_path, target.linear_path
    wanted = target.linear_share != 0 and readout_for(target.loss).centre_loss() is not None
    if same_forecasts and wanted and old.share and old.shape == new.shape:
        new.load_state_dict(old.state_dict())
        new.share.fill_(target.linear_share or old.share)
    else:
        new.forget()


def warm_start(source: Any, target: Any, freeze_encoder: bool) -> None:
    kept, lost = carry_weights(source, target)
    if not any("blocks" in name for name in kept):
        raise ValueError(
            "None of the encoder's weights fit the new settings. Keep the sizes that the model was "
            "trained with, such as hidden_size."
        )
    if lost:
        warnings.warn(
            f"These weights of {source!r} do not fit the new settings and are not carried over: "
            f"{', '.join(lost)}.",
            stacklevel=3,
        )
    if freeze_encoder:
        # Covariates that pretraining never saw have no statistics, and weights that are untrained.
        saw_covariates = target.statistics[1, 1:].any()
        trainable = {"head"} if saw_covariates else {"head", "covariates"}
        for name, parameter in target.network.named_parameters():
            parameter.requires_grad_(name not in kept or bool(trainable & set(name.split("."))))


def _part(name: str) -> str:
    """The layer that a weight belongs to: a bias is no use without its matrix."""
    layer, _, kind = name.rpartition(".")
    return layer if kind in ("weight", "bias") else name


def _covariates(model: Any) -> tuple[Any, ...]:
    layout = model.layout
    return layout.temporal, layout.historic, layout.static, layout.numeric, layout.static_numeric


def _outputs(model: Any) -> tuple[Any, ...]:
    loss = model.loss
    family = (
        getattr(loss, "distribution", type(loss))
        if loss.is_distribution_output
        else type(readout_for(loss))
    )
    return model.h, family, loss.outputsize_multiplier, getattr(loss, "cos_embedding_dim", None)
