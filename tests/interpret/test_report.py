"""`report` agrees with utilsforecast and with a naive forecast made by hand."""

import io

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest
from neuralforecast import NeuralForecast
from neuralforecast.losses.pytorch import MQLoss
from utilsforecast import losses

from nf_timexer import report
from tests.core.helpers import PER_SERIES, assert_equal, built_in, dated, fitted, of
from tests.helpers import H, assert_same, waves

DF = dated(waves(steps=60, levels=[5, 10, 20]))
WINDOWS = {"n_windows": 3, "step_size": H}


@pytest.fixture(scope="module")
def tested():
    models = [PER_SERIES.tiny(), built_in(loss=MQLoss(level=[80]))]
    nf = NeuralForecast(models, "D")
    return nf, nf.cross_validation(DF, level=[80], **WINDOWS)


def test_the_scores_are_utilsforecasts(tested):
    nf, backtest = tested
    result = report(nf, backtest.sample(frac=1, random_state=0), season_length=7)
    rows = backtest.merge(DF.assign(naive=DF["y"].shift(7)).drop(columns="y"))
    rows = rows.rename(columns={"NHITS-median": "NHITS"}).drop(columns="cutoff")
    names, train = ["TimeXer", "NHITS", "naive"], DF[DF["ds"] <= backtest["cutoff"].min()]
    scaled = losses.mase(rows, names, 7, train)[names].to_numpy()
    assert result.overall["model"].tolist() == ["TimeXer", "NHITS", "seasonal naive"]
    assert_same(result.by_series["scaled error"].to_numpy(), scaled.ravel())
    assert_same(result.overall["scaled error"].to_numpy(), scaled.mean(0))
    assert_same(result.overall["bias"].to_numpy(), (rows[names].sum() / rows["y"].sum() - 1).values)
    covered = losses.coverage(rows, names[:2], 80)[names[:2]].mean().to_numpy()
    assert_same(result.overall["80% coverage"].to_numpy()[:2], covered)
    last = rows[H - 1 :: H]
    assert result.by_step["step"].tolist() == np.repeat(range(1, H + 1), 3).tolist()
    errors = last[names].sub(last["y"], axis=0).abs().mean().to_numpy()
    assert_same(result.by_step["MAE"].to_numpy()[-3:], errors)


def test_polars_with_a_gap_quantiles_and_other_column_names():
    keys = {"id_col": "$shop^$", "time_col": "day", "target_col": "$y^$"}
    df = DF.replace("s00001", "$a_{$").set_axis(list(keys.values()), axis=1)
    df = pl.from_pandas(df).cast({"day": pl.Date, "$shop^$": pl.Categorical})
    nf = NeuralForecast([PER_SERIES.tiny(alias="_$m^$")], "1d")
    result = report(nf, nf.cross_validation(df, gap=2, quantiles=[0.05, 0.95], **WINDOWS, **keys))
    assert result.by_step["step"].to_list() == [3, 3, 4, 4]
    assert result.by_series["$shop^$"].dtype == pl.Categorical
    assert result.overall["90% coverage"].null_count() == 0
    figure = result.plot()
    figure.savefig(io.BytesIO(), dpi=30)
    assert "_$m^$" in figure.subfigs[0].texts[0].get_text()
    plt.close(figure)


def test_a_history_that_is_not_the_backtests_is_named():
    nf = fitted(PER_SERIES.tiny(), DF.groupby("unique_id").head(48))
    backtest = nf.cross_validation(DF, use_fitted=True, **WINDOWS)
    assert_same(
        report(nf, backtest).overall["MAE"].values, report(nf, backtest, DF).overall["MAE"].values
    )
    with pytest.warns(UserWarning, match="ends before some cutoffs.*as df"):
        report(nf, backtest[backtest["cutoff"] == backtest["cutoff"].max()])
    with pytest.warns(UserWarning, match="other values than the backtest"):
        report(nf, backtest, DF.assign(y=DF["y"] + 1))
    with pytest.raises(ValueError, match=r"lacks the backtest's series \['s00002'\]"):
        report(nf, backtest, of(DF, 0, 1))
    with pytest.raises(ValueError, match="no column 'cutoff'"):
        report(nf, nf.predict())
    with pytest.raises(ValueError, match="no point forecast of TimeXer"):
        report(nf, backtest.drop(columns="TimeXer"))


def test_forecasts_from_the_first_row_on_are_scaled_too(tested):
    nf, _ = tested
    assert report(nf, nf.predict_insample()).by_series["scaled error"].notna().all()


def test_a_series_that_never_changed_has_no_scaled_error(tested):
    nf, backtest = tested
    flat, df = (x.assign(y=x["y"].mask(x["unique_id"] == "s00000", 0)) for x in (backtest, DF))
    with pytest.warns(UserWarning, match=r"\['s00000'\] never changed"):
        result = report(nf, flat, df)
    assert result.by_series["scaled error"].isna().tolist() == [True] * 3 + [False] * 6
    others = report(nf, of(backtest, 1, 2), DF).overall
    assert_equal(result.overall[["scaled error"]].round(9), others[["scaled error"]].round(9))
