"""Panels: independence per series, and what joint models gain and must keep apart."""

import numpy as np
import pytest
from neuralforecast.losses.pytorch import MSE, DistributionLoss

from nf_timexer import Gateformer
from nf_timexer.checkpoint.transfer import SERIES_TABLE
from tests.helpers import (
    COVARIATES,
    SERIES,
    H,
    Mode,
    assert_same,
    backtest,
    fit,
    frame,
    mae,
    noise,
    shops,
    split,
    values,
    waves,
    weights,
)


def test_a_forecast_ignores_the_other_series(per_series):
    df, static, future = shops(500, 30)
    nf = fit(per_series.tiny(loss=DistributionLoss("StudentT"), **COVARIATES), df, static_df=static)
    everyone = nf.predict(futr_df=future)
    chosen = ["s00003", "s00250", "s00499"]
    few = [x[x["unique_id"].isin(chosen)].replace("s00499", "unseen") for x in (df, static, future)]
    assert_same(nf.predict(*few), everyone[everyone["unique_id"].isin(chosen)])


@pytest.mark.parametrize("series", [100, 1100])
def test_every_id_gets_its_own_rows(mode, series):
    levels = 100.0 * np.arange(series)
    df = waves(series, 24, levels).sample(frac=1, random_state=0)
    model = mode.tiny(series, batch_size=10, windows_batch_size=None, max_steps=1)
    forecast = fit(model, df).predict()
    assert_same(
        values(forecast)[:, 0], 100.0 * forecast["unique_id"].str[1:].astype(int).to_numpy(), 10
    )
    assert forecast.groupby("unique_id").size().tolist() == [H] * series


def test_the_wrong_number_of_series_is_named(joint):
    with pytest.raises(ValueError, match="n_series=7, but the data has 4 series"):
        fit(joint.tiny(n_series=7), waves(4))
    with pytest.raises(ValueError, match="n_series=3, but the data has 6 series"):
        fit(joint.tiny(n_series=3), waves()).predict(waves(6))


def test_too_many_series_are_refused_at_once(joint):
    with pytest.raises(ValueError, match=r"at most 4,096 series.*without n_series"):
        fit(joint.tiny(5000), waves(5000, 6))


def test_a_series_that_follows_another_is_forecast_from_it(joint):
    leader = noise(3000 + H)
    df = frame([leader[H:], leader[:-H]])
    result = backtest(joint.small(2, max_steps=500, loss=MSE()), df, 200)
    follower = result[result["unique_id"] == "s00001"]
    # White noise cannot be forecast from its own past: the best error is its variance, 1.
    assert np.mean((values(follower)[:, 0] - follower["y"]) ** 2) < 0.6


def test_gateformer_forecasts_other_series_in_any_order():
    nf = fit(Mode(Gateformer, joint=True).small(max_steps=100), waves(7, 200))
    df, future = split(waves(21, 60, levels=10 * np.arange(21), seed=1))
    df["unique_id"] = "new " + df["unique_id"]
    forecast = nf.predict(df)
    assert_same(values(forecast)[:, 0], future["y"].to_numpy(), 0.7)
    reversed_ids = dict(zip(df["unique_id"].unique(), df["unique_id"].unique()[::-1], strict=True))
    renamed = nf.predict(df.assign(unique_id=df["unique_id"].map(reversed_ids)))
    assert_same(values(renamed).reshape(21, H)[::-1], values(forecast).reshape(21, H), 1e-3)


def test_a_series_embedding_tells_apart_series_that_look_alike(one_of_each):
    x = noise(600)
    blind = {"exclude_insample_y": True, "futr_exog_list": ["x"], "series_embedding": True}
    # With nothing to tell them apart, the best forecast of both is 0, whose error is 0.8.
    assert mae(backtest(one_of_each.small(2, **blind), frame([x, -x], x=x))) < 0.4


def test_a_series_keeps_its_embedding_when_others_join_before_it():
    nf = fit(Mode(Gateformer, joint=True).tiny(), waves())
    model, before = nf.models[0], weights(nf.models[0])[SERIES_TABLE]
    model.learning_rate = 1e-9
    joined = fit(model, waves(4).replace("s00003", "a new one")).models[0]
    assert joined.plan.layout.series_ids == ("s00000", "s00001", "s00002", "a new one")
    assert_same(weights(joined)[SERIES_TABLE], np.vstack([before, 0 * before[:1]]), 1e-6)


@pytest.mark.parametrize("loss", [MSE(), DistributionLoss("Poisson")], ids=["MSE", "Poisson"])
def test_the_inference_batch_size_changes_nothing(mode, loss):
    df = waves(levels=5)
    first, *others = (
        backtest(mode.tiny(loss=loss, inference_windows_batch_size=size), df, 30)
        for size in (1, 16, 128)
    )
    assert len(first) == SERIES * 30 * H
    for other in others:
        assert_same(other, first)
