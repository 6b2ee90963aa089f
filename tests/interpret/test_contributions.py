"""A forecast taken apart."""

import io

import holidays
import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest
from neuralforecast import NeuralForecast
from neuralforecast.losses.pytorch import MAE, DistributionLoss, MQLoss

from nf_timexer import AutoTimeXer, contributions
from tests.helpers import COVARIATES, MODES, H, assert_same, dated, fit, frame, noise, shops, split

TIMEXER = MODES[0]


def totals(parts):
    return parts.groupby(["unique_id", "ds"])["contribution"].sum().to_numpy()


def test_the_components_add_up_to_the_forecast(mode):
    df, static, future = map(dated, shops())
    nf = fit(mode.tiny(linear_share=0.5, holidays="DE", **COVARIATES), df, "D", static_df=static)
    parts = contributions(nf, futr_df=future)
    assert parts.columns.tolist() == ["unique_id", "ds", "component", "contribution"]
    covariates = {"weekday", "price", "visits", "kind", "area"}
    assert set(parts["component"]) == {"baseline", "calendar", *covariates}
    assert_same(totals(parts), nf.predict(futr_df=future)[mode.model.__name__].to_numpy())
    assert parts["contribution"].abs().groupby(parts["component"]).max().min() > 0


@pytest.mark.parametrize("loss", [MAE(), MQLoss(), DistributionLoss("Normal")], ids=str)
def test_they_do_so_under_any_loss_a_scaler_and_a_longer_horizon(loss):
    df, future = split(frame(50 + noise(2, 60), x=noise(2, 60, seed=1)), 6)
    nf = NeuralForecast([TIMEXER.tiny(loss=loss, futr_exog_list=["x"])], 1, "standard")
    nf.fit(df)
    forecast = nf.predict(futr_df=future, h=6).iloc[:, 2].to_numpy()
    assert_same(totals(contributions(nf, futr_df=future, h=6)), forecast, 1e-3)


def test_known_effects_are_recovered_with_the_defaults(one_of_each):
    df = dated(frame(0.5 * noise(1, 1199), heat=noise(1199, seed=1), useless=noise(1199, seed=2)))
    closed = df["ds"].dt.date.isin(holidays.country_holidays("DE", years=range(2021, 2025)))
    df["promo"] = 1.0 * (df.index % 11 == 0)
    effects = {
        "heat": 4 * (df["heat"] - df["heat"][-49:-21].quantile(0.5, "lower")),
        "promo": 15 * df["promo"],
        "holidays": -20 * closed,
        "calendar": 10 * ((df["ds"].dt.day_of_week == 4) - 1 / 7),
    }
    df["y"] += 100 + sum(effects.values())
    model = one_of_each.default(1, h=21, futr_exog_list=["heat", "promo", "useless"], holidays="DE")
    parts = contributions(fit(model, df[:-21], "D"), futr_df=df[-21:].drop(columns="y"))
    found = parts.pivot(index="ds", columns="component", values="contribution")
    named = found[["Good Friday", "Easter Monday"]]
    assert named.idxmin().astype(str).tolist() == ["2024-03-29", "2024-04-01"]
    found["holidays"] = named.sum(axis=1)
    for name, effect in effects.items():
        truth = effect[-21:].to_numpy()
        assert np.abs(found[name].to_numpy() - truth).sum() < 0.1 * np.abs(truth).sum(), name
    assert found["useless"].abs().max() < 0.3
    assert_same(found["baseline"].to_numpy(), 100, 2)
    assert parts.ranking()["component"].tolist() == ["heat", "promo", "useless"]


def test_polars_an_auto_model_and_names_as_written():
    names = ["$a_^{ цена $", "_b", "calendar"]
    df = dated(frame(noise(2, 40), **{name: noise(2, 40, seed=1) for name in names}), "h", tz="CET")
    config = {"max_steps": 1, "enable_progress_bar": False}
    auto = AutoTimeXer(H, hist_exog_list=names, config=config, num_samples=1, backend="optuna")
    parts = contributions(fit(auto, pl.from_pandas(df), "1h"), level=[50, 90])
    assert isinstance(parts, pl.DataFrame) and isinstance(parts.ranking(), pl.DataFrame)
    figure = parts.plot("s00001")
    figure.savefig(io.BytesIO())
    above, below = figure.axes
    assert {text.get_text() for text in below.get_legend().texts} == {*names, "calendar (built in)"}
    assert len(above.collections) == 2 and above.get_title() == "AutoTimeXer: s00001"
    own = parts.to_pandas().query("unique_id == 's00001'")
    assert_same(np.asarray(above.lines[1].get_ydata()), totals(own))
    plt.close(figure)
    with pytest.raises(ValueError, match="'nobody' is not among the series"):
        parts.plot("nobody")
