"""Attributions for `NeuralForecast.explain`, in its own axis order.

Inputs are attributed after scaling, with the scaling held fixed. Captum's baseline of zeros then
means "every input at its window's mean, every category unknown", whatever the units.
The attributions are the network's, times its weight. The rest of the forecast is in the baseline.
"""

from itertools import product
from typing import Any

import torch
from einops import rearrange
from neuralforecast.common.enums import ADDITIVE_EXPLAINERS
from torch import Tensor

from nf_timexer.data.batch import Batch
from nf_timexer.data.panel import Panel
from nf_timexer.inference.blend import NETWORK
from nf_timexer.inference.forecast import Forecast
from nf_timexer.inference.predictor import Predictor
from nf_timexer.layers.window import Window

# Captum runs about 50 copies of a batch at once.
WINDOWS_AT_ONCE = 8


def explain(
    predictor: Predictor, forecast: Forecast, config: dict[str, Any]
) -> dict[str, Tensor | None]:
    """The baseline and the attributions add up to `forecast`, whose first model is `predictor`."""
    layout, scaler = predictor.plan.layout, predictor.scaler()
    panel, (share, blends) = Panel(forecast.table, layout), forecast.terms[0]
    weights = share * torch.cat([blend.weights()[NETWORK] for blend in blends]).float()
    parts = [
        _attribute(predictor, scaler.to_forecast(panel, part), final, weight, config)
        for part, final, weight in zip(
            forecast.cutoffs.split(WINDOWS_AT_ONCE),
            torch.from_numpy(forecast.columns()).split(WINDOWS_AT_ONCE),
            weights.split(WINDOWS_AT_ONCE),
            strict=True,
        )
    ]
    target, covariates, static, baseline = (
        torch.cat(part).cpu() for part in zip(*parts, strict=True)
    )

    start = layout.lookback - layout.exog_input_size
    # The mask is held as it is, so its share is 0.
    target = torch.stack([target, torch.zeros_like(target)], -1)[..., -layout.input_size :, :]

    def temporal(names: tuple[str, ...], stop: int | None) -> Tensor | None:
        chosen = covariates[..., [layout.channels.index(name) for name in names], start:stop]
        order = "... n c t -> ... c t n" if layout.joint else "... 1 c t -> ... t c"
        return rearrange(chosen, order) if names else None

    static = static[..., [layout.static.index(name) for name in layout.stat_columns]]
    additive = config["explainer"].__name__ in ADDITIVE_EXPLAINERS
    return {
        "insample_explanations": rearrange(
            target, "... n t two -> ... t n two" if layout.joint else "... 1 t two -> ... t two"
        ),
        "futr_exog_explanations": temporal(layout.futr_columns, None),
        "hist_exog_explanations": temporal(layout.hist_columns, layout.lookback),
        "stat_exog_explanations": (static if layout.joint else static.squeeze(-2))
        if layout.static
        else None,
        "baseline_predictions": baseline if additive else None,
    }


def _attribute(
    predictor: Predictor, batch: Batch, final: Tensor, weights: Tensor, config: dict[str, Any]
) -> list[Tensor]:
    """Shares of target, covariates and statics, and the baseline: `B steps series outputs ...`."""
    batch = batch.to(predictor.device)
    window, layout = batch.window, predictor.plan.layout
    calendar = [name in layout.calendar.names for name in layout.channels]
    held = window.covariates.new_tensor(calendar)[:, None]
    weights = weights.to(predictor.device).unsqueeze(-1)
    present = [name for name in ("target", "covariates", "static") if getattr(window, name).numel()]
    inputs = tuple(getattr(window, name).clone().requires_grad_() for name in present)

    def forecast(*varied: Tensor) -> Tensor:
        def repeated(tensor: Tensor) -> Tensor:
            return torch.cat([tensor] * (len(varied[0]) // len(tensor)))

        moved = Window(*map(repeated, window))._replace(**dict(zip(present, varied, strict=True)))
        moved = moved._replace(covariates=moved.covariates.lerp(repeated(window.covariates), held))
        output = predictor.network_output(
            Batch.of(list(map(repeated, batch.tensors)))._replace(window=moved)
        )
        return repeated(weights) * output.in_scale()

    axes = (
        config["horizons"],
        config["series"] if predictor.plan.layout.joint else [0],
        config["output_index"],
    )
    explainer, shares = config["explainer"](forecast), []
    options = config.get("explainer_kwargs", {})
    with torch.no_grad():
        baseline = final - (forecast(*inputs) - forecast(*map(torch.zeros_like, inputs))).cpu()
    for step, series, output in product(*axes):
        each = explainer.attribute(inputs, target=(series, step, output), **options)
        found = dict(zip(present, each, strict=True))
        shares.append(
            [
                found.get(name, getattr(window, name)).detach().float()
                for name in ("target", "covariates", "static")
            ]
            + [baseline[:, series, step, output]]
        )
    return [
        torch.stack(part, 1).unflatten(1, [len(axis) for axis in axes])
        for part in zip(*shares, strict=True)
    ]
