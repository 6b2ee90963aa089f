"""Means, paths and totals of the default model, on series whose dependence is known."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from neuralforecast import NeuralForecast
from neuralforecast.losses.pytorch import MAE, IQLoss, MQLoss

from tests.core.helpers import assert_equal, auto, built_in, dated, fitted, of
from tests.helpers import BLENDED, H, assert_same, frame, noise

DEFAULT, JOINT = BLENDED
# Four shops in the north share a shock, and so do four in the south. Their own noise is slight.
SHOCKS = 10 * noise(2, 200).repeat(4, 0)
DF = dated(frame(100 + SHOCKS + 3 * noise(8, 200, seed=1)))
STATIC = pd.DataFrame(
    {
        "unique_id": DF["unique_id"].unique(),
        "region": np.repeat(["north", "south"], 4),
        "size": np.tile([1, 2], 4),
        "owner": ["007", None] * 4,
    }
)
REGION_WIDTH = 2.563 * np.hypot(40, 6)


def quick(mode=DEFAULT, **arguments):
    return mode.default(8, **{"max_steps": 4, "hidden_size": 8, "alias": "M"} | arguments)


def width(totals):
    return (totals["M-hi-80"] - totals["M-lo-80"]).mean()


def correlations(paths):
    return paths.pivot(index=["sample_id", "ds"], columns="unique_id", values="M").corr().to_numpy()


@pytest.fixture(scope="module")
def nf():
    return fitted(quick(), DF, STATIC)


@pytest.mark.parametrize("mode", BLENDED, ids=str)
def test_paths_learn_which_series_move_together(nf, mode):
    nf = nf if mode is DEFAULT else fitted(quick(mode), DF)
    found = correlations(nf.simulate(n_paths=300, seed=0))
    assert found[:4, :4].min() > 0.7 and found[4:, 4:].min() > 0.7
    assert abs(found[:4, 4:]).max() < 0.35


def test_neuralforecasts_methods_stay_and_draw_each_series_alone(nf):
    found = correlations(nf.simulate(n_paths=300, seed=0, method="gaussian_copula"))
    assert abs(found - np.eye(8)).max() < 0.2


def test_paths_learn_how_long_an_error_lasts():
    def ratio(y):
        """The variance of a sum of steps, over what it would be if they were independent."""
        paths = fitted(quick(h=8), frame(y), freq=1).simulate(n_paths=200, seed=0)
        sums = paths.groupby(["unique_id", "sample_id"])["M"].sum().groupby("unique_id").var()
        return sums.sum() / paths.groupby(["unique_id", "ds"])["M"].var().sum()

    assert ratio(noise(12, 150)) < 2 and 4.5 < ratio(noise(12, 150).cumsum(1)) < 7.5  # 1 and 5.7


def test_a_hierarchy_adds_up_and_its_intervals_have_the_true_width(nf):
    items = nf.predict(mean=True).merge(STATIC)
    regions = nf.predict(sum_by=["region"], level=[80], mean=True)
    assert list(regions) == ["region", "ds", "M", "M-lo-80", "M-hi-80", "M-mean"]
    assert_same(regions["M"].to_numpy(), items.groupby(["region", "ds"])["M-mean"].sum(), 1e-3)
    assert width(regions) == pytest.approx(REGION_WIDTH, rel=0.25)
    everything = nf.predict(sum_by=[], sum_over=H, level=[80])
    assert everything["ds"].tolist() == [items["ds"].max()]
    assert everything["M"].item() == pytest.approx(regions["M"].sum())
    assert width(everything) == pytest.approx(REGION_WIDTH * np.sqrt(2 * H), rel=0.4)


def test_a_total_of_one_step_of_one_series_has_the_quantiles_of_predict(nf):
    own, summed = (nf.predict(quantiles=[0.1, 0.9], sum_over=over) for over in (None, 1))
    assert_same(summed.filter(like="_ql"), own.filter(like="_ql"), 1.5)


def test_labels_keep_their_types_and_a_missing_one_is_a_group(nf):
    totals = nf.predict(sum_by=["owner", "size"], sum_over=H)
    assert totals["owner"].fillna("").tolist() == ["007", ""] and totals["size"].tolist() == [1, 2]
    other = nf.predict(static_df=STATIC.assign(size=7), sum_by=["size"], sum_over=H)
    assert other["M"].item() == pytest.approx(totals["M"].sum())


def test_paths_and_totals_survive_saving_and_a_further_fit(tmp_path):
    nf = fitted(quick(max_steps=None, linear_share=1), DF, STATIC)
    nf.save(tmp_path)
    loaded, asked = NeuralForecast.load(tmp_path), {"sum_by": ["owner"], "level": [80]}
    assert_equal(loaded.simulate(n_paths=5, seed=3), nf.simulate(n_paths=5, seed=3))
    assert not nf.simulate(n_paths=5, seed=4).equals(nf.simulate(n_paths=5, seed=3))
    assert_equal(loaded.predict(**asked), nf.predict(**asked))
    loaded.fit()
    assert loaded.models[0].plan.dependence == nf.models[0].plan.dependence is not None


def test_a_model_without_an_estimate_still_widens_its_totals():
    nf = fitted(quick(), DF)
    predictor = nf.models[0].predictor
    predictor.plan = replace(predictor.plan, dependence=None)
    single, total = (width(nf.predict(level=[80], sum_by=by)) for by in (None, []))
    assert 1.2 * np.sqrt(8) * single < total < 0.8 * 8 * single


def test_an_average_of_models_has_totals_and_paths_from_a_data_set(nf):
    average = deepcopy(nf)
    average.models[0].companions = [(0.5, fitted(quick(random_seed=2), DF).models[0])]
    totals = average.predict(sum_by=["region"], level=[80])
    assert totals["M"].sum() == pytest.approx(average.predict(mean=True)["M-mean"].sum())
    assert width(totals) == pytest.approx(REGION_WIDTH, rel=0.25)
    paths = average.models[0].simulate(average.dataset, 300, 0)  # it has no ids
    assert paths.shape == (8, 300, H) and np.corrcoef(paths[:, :, 0]).min() > 0.2


def test_series_that_the_fit_never_saw_move_with_their_group():
    nf = fitted(quick(stat_exog_list=["region"]), DF, STATIC)
    renamed = (x.assign(unique_id="new " + x["unique_id"]) for x in (DF, STATIC))
    found = correlations(nf.simulate(*renamed, n_paths=300, seed=0))
    assert found[:4, :4].min() > 0.7 and abs(found[:4, 4:]).max() < 0.35


@pytest.mark.filterwarnings("ignore:futr_df has ids without any history")
def test_an_id_without_history_counts_in_its_groups_total(nf):
    future = nf.make_future_dataframe()
    future = pd.concat([future, of(future, 0).assign(unique_id="new")])
    asked = {"futr_df": future, "static_df": pd.DataFrame({"unique_id": ["new"], "size": [2]})}
    means = nf.predict(**asked, mean=True)["M-mean"]
    totals = nf.predict(**asked, sum_by=["size"], sum_over=H, level=[80])
    assert totals["M"].sum() == pytest.approx(means.sum())
    assert_same(totals["M"] / (100 * H), [4, 5], 0.2)
    assert totals["M"].between(totals["M-lo-80"], totals["M-hi-80"]).all()


def test_series_are_summed_by_date(nf):
    df = DF.drop(index=199)
    with pytest.warns(UserWarning, match="end before others"):
        totals = nf.predict(df, sum_by=["region"])
    items = nf.predict(df, mean=True).merge(STATIC).groupby(["region", "ds"])["M-mean"]
    assert totals["region"].value_counts().to_dict() == {"north": H - 1, "south": H}
    assert_same(totals["M"].to_numpy(), items.sum(min_count=4).dropna(), 1e-3)


def test_a_backtest_sums_the_same_rows_and_leaves_out_totals_with_a_gap(nf):
    df = DF.drop(index=195)
    asked = {"n_windows": 30, "step_size": H, "use_fitted": True, "gap": 1}
    totals = nf.cross_validation(df, sum_by=["region"], sum_over=3, level=[80], **asked)
    items = nf.cross_validation(df, mean=True, **asked).merge(STATIC).groupby(["region", "cutoff"])
    expected = items[["M-mean", "y"]].sum(min_count=12).dropna()
    assert len(totals) == 59 and (totals["ds"] - totals["cutoff"] == pd.Timedelta(days=H)).all()
    assert_same(totals[["M", "y"]].to_numpy(), expected.to_numpy(), 1e-2)
    assert 0.68 < totals["y"].between(totals["M-lo-80"], totals["M-hi-80"]).mean() < 0.95


def test_a_backtest_with_refits_keeps_each_group_on_the_same_cutoffs():
    # The south ends 90 days early, one shop there opens late, and a northern one ends a day early.
    day, shop = np.tile(np.arange(200), 8), np.arange(8).repeat(200)
    df = DF[(day < np.array([199, 200, 200, 200, 110, 110, 110, 110])[shop]) & (shop < 7)]
    df = pd.concat([df, of(DF, 7)[104:110]])
    with pytest.warns(UserWarning, match="s00000.* end before others"):
        totals = NeuralForecast([quick()], "D").cross_validation(
            df, STATIC, 2, H, refit=True, sum_by=["region"]
        )
    assert totals["region"].value_counts().to_dict() == {"north": 2 * H - 1, "south": 2 * H}
    assert_same((totals["M"] / 100).round(), [4] * 7 + [3] * H + [4] * H, 0)


def test_counts_have_whole_paths_that_keep_the_mean_under_a_scaler_too():
    y = np.random.default_rng(0).poisson(0.6, (4, 150)) + np.array([[0], [0], [0], [0.25]])
    nf = fitted(quick(), frame(y), freq=1, scaler="standard")
    paths, means = nf.simulate(n_paths=500, seed=0), nf.predict(mean=True)["M-mean"]
    is_whole = (paths["M"] % 1 == 0).groupby(paths["unique_id"]).all()
    assert is_whole.tolist() == [True, True, True, False] and paths["M"].min() == 0
    assert means.mean() == pytest.approx(y.mean(), rel=0.15)
    assert paths["M"].mean() == pytest.approx(y.mean(), rel=0.3)
    assert (nf.predict(sum_over=H, quantiles=[0.9])["M_ql0.9"][:3] % 1 == 0).all()


def test_the_mean_under_a_nonlinear_scaler_is_not_the_unscaled_mean():
    nf = NeuralForecast([quick()], 1, "boxcox")
    nf.fit(frame(np.exp(0.7 * noise(4, 200))))
    means, paths = nf.predict(mean=True), nf.simulate(n_paths=2000, seed=0)
    assert means["M-mean"].mean() == pytest.approx(paths["M"].mean(), rel=0.05)
    assert means["M-mean"].mean() > 1.1 * means["M"].mean()


def test_models_without_a_distribution_give_the_sum_of_their_point_forecasts():
    ours = [quick(loss=MAE(), alias="point"), quick(loss=IQLoss()), auto()]
    nf = fitted([*ours, built_in(loss=MQLoss())], DF)
    with pytest.warns(UserWarning, match=r"\['point', 'NHITS'\] give no -mean column and no int"):
        totals = nf.predict(sum_by=[], sum_over=H, level=[80], mean=True)
    whole = [m + x for m in ("M", "AutoTimeXer") for x in ("", "-lo-80", "-hi-80", "-mean")]
    assert list(totals) == ["ds", "point", *whole, "NHITS"]
    expected = nf.predict()[["point", "NHITS-median"]].sum()
    assert_same(totals[["point", "NHITS"]].to_numpy()[0], expected, 0.01)


def test_polars_gives_the_same_totals(nf):
    asked = {"sum_by": ["region"], "sum_over": "2D", "level": [80]}
    found = nf.predict(pl.from_pandas(DF), pl.from_pandas(STATIC), **asked)
    assert_equal(found.to_pandas(), nf.predict(DF, **asked))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sum_by": "region"}, r"Write \['region'\]"),
        ({"sum_by": ["regoin"]}, "Did you mean 'region'"),
        ({"sum_by": ["ds"]}, "always by time"),
        ({"sum_over": 0}, "at least 1"),
        ({"sum_over": H + 1}, "more than the 4 steps"),
        ({"sum_over": "weekly"}, "not a pandas frequency"),
        ({"sum_over": "h"}, "shorter than a step"),
        ({"sum_over": "YS"}, "part"),
        ({"mean": "yes"}, "True or False"),
        ({"sum_by": ["region"], "df": of(DF, 0).assign(unique_id="z")}, r"no row for \['z'\]"),
    ],
)
def test_a_mistake_is_named(nf, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        nf.predict(**arguments)
    with pytest.raises((TypeError, ValueError), match=message):
        nf.cross_validation(use_fitted=True, **arguments)
