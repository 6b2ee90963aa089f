"""Attention maps and their plots."""

import io
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from neuralforecast import NeuralForecast

from nf_timexer import Gateformer, PatchTSTx, TimeXer, attention_maps
from tests.helpers import (
    COVARIATES,
    MODES,
    SERIES,
    assert_same,
    fit,
    frame,
    noise,
    shops,
    waves,
)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def fitted(mode):
    df, static, future = shops()
    return fit(mode.tiny(**COVARIATES), df, static_df=static), df, static, future


def test_weights_sum_to_one_and_the_forecast_is_unchanged(mode):
    nf, _, _, future = fitted(mode)
    before = nf.predict(futr_df=future)
    maps = attention_maps(nf, futr_df=future, cutoffs=2)
    assert nf.predict(futr_df=future).equals(before)
    assert ("series" in maps.frames()) == mode.joint and ("covariates" in maps.frames()) == (
        mode.model is TimeXer
    )
    for name in maps.frames().keys() - {"gates"}:
        keys = ["unique_id", "layer", "head"] + ["query"] * (name == "patches")
        assert_same(getattr(maps, name).groupby(keys)["weight"].sum().to_numpy(), 1)
    assert maps.covariates.columns.tolist() == ["unique_id", "layer", "head", "covariate", "weight"]
    assert (
        len(maps.gates) == SERIES * {TimeXer: 0, PatchTSTx: mode.joint, Gateformer: 2}[mode.model]
    )
    assert len(maps.plot().axes) >= len(maps.frames())


def test_picked_ids_get_their_own_rows(mode):
    nf, _, _, future = fitted(mode)
    everyone, one = (
        attention_maps(nf, futr_df=future),
        attention_maps(nf, futr_df=future, ids=["s00002"]),
    )
    for name, rows in one.frames().items():
        expected = getattr(everyone, name).query("unique_id == 's00002'").reset_index(drop=True)
        pd.testing.assert_frame_equal(rows, expected, atol=1e-5)


def test_cutoffs_average_the_forecasts_made_from_them(mode):
    df = waves()
    nf = fit(mode.tiny(), df)
    apart = [attention_maps(nf, df[df["ds"] <= cutoff]).patches for cutoff in (79, 75)]
    for cutoffs in (2, [75, 79]):
        assert_same(
            attention_maps(nf, cutoffs=cutoffs).patches["weight"].to_numpy(),
            np.mean([x["weight"] for x in apart], 0),
        )
    pd.testing.assert_frame_equal(attention_maps(nf, df, cutoffs=[75]).patches, apart[1])


@pytest.mark.parametrize("column", ["visits", "price", "weekday", "area", "kind"])
def test_a_covariates_label_follows_its_token(column):
    nf, df, static, future = fitted(MODES[0])
    # With a constant query, only the token of a column that changes can change its odds.
    nf.models[0].network.blocks[0].consult.sublayer.query.weight.data.zero_()

    def odds(*frames):
        rows = attention_maps(nf, *frames).covariates.query("layer == 0")
        table = rows.pivot(index=["unique_id", "head"], columns="covariate", values="weight")
        return table.div(table["y"], axis=0)

    changed = [
        x.assign(**{column: np.roll(x[column], 1)}) if column in x else x
        for x in (df, static, future)
    ]
    moved = (odds(*changed) - odds(df, static, future)).abs().max()
    assert moved.index[moved > 1e-6].tolist() == [column]


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_patches_carry_their_times_in_a_loaded_model(library, tmp_path):
    df = waves().assign(ds=lambda d: pd.Timestamp("2024-01-01") + pd.to_timedelta(d["ds"], "h"))
    nf = NeuralForecast([MODES[0].tiny(patch_len=8, calendar=False)], "1h")
    nf.fit(df if library is pd else pl.from_pandas(df))
    nf.save(str(tmp_path / "nf"))
    patches = attention_maps(
        NeuralForecast.load(str(tmp_path / "nf")), cutoffs=[pd.Timestamp("2024-01-03 23:00")]
    ).patches
    assert isinstance(patches, library.DataFrame)
    first = (patches if library is pd else patches.to_pandas()).head(3)
    assert first["key"].tolist() == ["-16", "-8", "global"]
    assert first["key_start"].tolist() == [
        pd.Timestamp("2024-01-03 08:00"),
        pd.Timestamp("2024-01-03 16:00"),
        pd.NaT,
    ]


def test_what_cannot_be_mapped_is_named():
    nf = NeuralForecast([MODES[0].tiny(), MODES[2].tiny()], freq=1)
    with pytest.raises(ValueError, match="not fitted"):
        attention_maps(nf)
    nf.fit(waves())
    for arguments, message in [
        ({"model": None}, r"model must be one of \['TimeXer', 'PatchTSTx'\]"),
        ({"ids": ["nobody"]}, "must name series"),
        ({"cutoffs": [500]}, "500, which is not a time"),
        ({"cutoffs": 500}, "cutoffs must be at most 20"),
    ]:
        with pytest.raises(ValueError, match=message):
            attention_maps(nf, **{"model": "TimeXer", **arguments})
    with pytest.raises(ValueError, match="PatchTSTx has no map of covariates"):
        attention_maps(nf, model="PatchTSTx").plot_covariates()


@pytest.mark.parametrize("count", [3, 300])
def test_names_are_plotted_as_written(count):
    names = [f"${i}_^{{ цена $" for i in range(count)]
    df = frame(noise(1, 40), **dict(zip(names, noise(count, 1, 40, seed=1), strict=True)))
    maps = attention_maps(fit(MODES[0].tiny(hist_exog_list=names, alias="$_^$"), df))
    figure, ax = plt.subplots()
    assert maps.plot_covariates(ax, layer=0, head=1) is figure
    labels = {label.get_text() for label in ax.get_yticklabels()}
    assert len(labels) == min(count + 1, 20) and labels <= {*names, "y"}
    with warnings.catch_warnings(action="error", category=UserWarning):
        maps.plot().savefig(io.BytesIO())
