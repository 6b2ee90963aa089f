"""What `NeuralForecast.explain` gives."""

import numpy as np
import pytest
from neuralforecast import NeuralForecast
from neuralforecast.models import MLP, TSMixerx

from tests.helpers import (
    COVARIATES,
    MODES,
    SERIES,
    H,
    L,
    assert_same,
    fit,
    frame,
    noise,
    shops,
    split,
)


def test_explain_ranks_a_planted_driver_first(mode):
    x = noise(4, 2, 600, seed=1) * np.reshape([1, 1e3, 1, 1e-3], (4, 1, 1)) + 50
    df, future = split(frame(3 * x[2], a=x[0], b=x[1], driver=x[2], c=x[3] - 50))
    nf = fit(mode.small(2, futr_exog_list=["a", "b", "driver", "c"], max_steps=120), df)
    _, found = nf.explain(futr_df=future, horizons=[0, 3])
    shares = found[mode.model.__name__]["futr_exog"].abs().movedim(4, 0).flatten(1).sum(1)
    assert shares.argmax() == 2 and shares[2] > 2 * shares.sort().values[-2]


@pytest.mark.parametrize("explainer", ["IntegratedGradients", "InputXGradient"])
def test_attributions_have_the_hosts_shapes_and_add_up(mode, explainer):
    df, static, future = shops()
    ours = mode.tiny(linear_share=0.5, **COVARIATES)
    peer = (TSMixerx if mode.joint else MLP)(
        H,
        L,
        **({"n_series": SERIES} if mode.joint else {}),
        max_steps=1,
        val_check_steps=1,
        logger=False,
        enable_progress_bar=False,
        **COVARIATES,
    )
    nf = NeuralForecast([ours, peer], freq=1)
    nf.fit(df, static)
    forecast, found = nf.explain(futr_df=future, horizons=[1], explainer=explainer)
    parts, reference = found[str(ours)], found[str(peer)]
    assert {k: getattr(v, "shape", None) for k, v in parts.items()} == {
        k: getattr(v, "shape", None) for k, v in reference.items()
    }
    if explainer == "IntegratedGradients":
        total = sum(part.reshape(SERIES, -1).sum(1) for part in parts.values())
        assert_same(total.numpy(), forecast[str(ours)].to_numpy()[1::H], 0.05)


def test_explainer_kwargs_reach_captum():
    nf = fit(MODES[0].tiny(), frame(noise(2, 40)))
    rough, fine = (
        nf.explain(horizons=[0], explainer_kwargs={"n_steps": steps})[1]["TimeXer"]["insample"]
        for steps in (2, 50)
    )
    assert 0 < (rough - fine).abs().sum() < 0.5 * fine.abs().sum()
