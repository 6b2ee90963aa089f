"""Turns result files into the tables of docs/results.md."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.harness import read

DOCS = Path(__file__).parents[1] / "docs"
COVARIATES = {"hist": "history only", "futr": "known ahead"}
PAPERS = {
    ("look-back 96", "TimeXer's paper"): {
        "ETTh1": 0.437,
        "ETTh2": 0.367,
        "ETTm1": 0.382,
        "ETTm2": 0.274,
        "Weather": 0.241,
    },
    ("OT", "TimeXer's paper"): {"ETTh1": 0.073, "ETTh2": 0.189, "ETTm1": 0.052, "ETTm2": 0.120},
    ("look-back 336", "PatchTST's paper"): {"ETTh1": 0.417, "Weather": 0.230},
}


def markdown(frame, digits=3):
    def cell(value):
        if not isinstance(value, float):
            return str(value)
        places = (
            0 if abs(value) >= 1000 or value.is_integer() else 1 if abs(value) >= 10 else digits
        )
        return "" if np.isnan(value) else f"{value:,.{places}f}"

    frame = frame.reset_index() if any(frame.index.names) else frame
    header = [str(name).replace("_", " ") for name in frame.columns]
    rows = [
        header,
        ["---"] * len(header),
        *(map(cell, row) for row in frame.itertuples(index=False)),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def pivot(rows, index, columns, values):
    return rows.pivot_table(values, index, columns, sort=False)


def epf(rows):
    rows = rows.replace({"covariates": COVARIATES})
    keys = ["covariates", "model"]
    seeds = (
        rows.groupby([*keys, "seed"], sort=False).mean(numeric_only=True).groupby(keys, sort=False)
    )
    means = seeds.mean()
    _plot_error_against_time(means)
    table = pd.DataFrame(
        {
            "MSE": means["test_mse"],
            "MAE": means["test_mae"],
            "seeds": seeds.size(),
            "MSE range": (seeds["test_mse"].max() - seeds["test_mse"].min()).replace(0, np.nan),
            "MAE, every 73rd hour": means["every_73rd_mae"],
            "fit, s": means["fit_seconds"].round(),
        }
    ).join(pivot(rows, keys, "market", "test_mse"))
    table = table[~table.index.get_level_values("model").str.contains("steps")]
    return [
        markdown(table.sort_index(level="covariates", sort_remaining=False)),
        markdown(_time_to_error(means)),
    ]


def _own_ladder(means, covariates):
    own = means.loc[covariates]
    return own[own.index.str.fullmatch(r"TimeXer(, \d+ steps)?")].sort_values("fit_seconds")


def _time_to_error(means):
    table = []
    for (covariates, model), peer in means.iterrows():
        if re.match("built-in|NHITS|XLinear", model):
            ladder = _own_ladder(means, covariates)
            reached = ladder[ladder["validation_mae"] <= peer["validation_mae"]]["fit_seconds"]
            table.append(
                {
                    "peer": f"{model} ({covariates})",
                    "its validation MAE": peer["validation_mae"],
                    "its fit, s": peer["fit_seconds"],
                    "first to reach it": reached.index[0] if len(reached) else "none",
                    "that fit, s": reached.min(),
                    "times less": peer["fit_seconds"] / reached.min(),
                }
            )
    return pd.DataFrame(table)


def _plot_error_against_time(means):
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    for ax, covariates in zip(figure.subplots(1, 2, sharey=True), COVARIATES.values(), strict=True):
        ladder = _own_ladder(means, covariates)
        ax.plot(
            ladder["fit_seconds"], ladder["validation_mae"], "o-", label="TimeXer, by max_steps"
        )
        for model, row in means.loc[covariates].drop(ladder.index).dropna().iterrows():
            ax.plot(row["fit_seconds"], row["validation_mae"], "D", label=model)
        ax.set(
            xscale="log",
            xlabel="seconds to fit a market, one core",
            title=f"Covariates: {covariates}",
        )
        ax.legend(frameon=False)
    figure.supylabel("validation MAE", fontsize="medium")
    figure.savefig(DOCS / "error_against_time.png", dpi=100)


def fields(rows):
    point, quantile = (rows[rows["loss"] == loss] for loss in ("MAE", "MQLoss"))
    errors = pivot(point, "model", "field", "mae")
    intervals = [
        pivot(quantile, "model", "field", column).add_suffix(f", {column}")
        for column in ("quantile_loss", "coverage")
    ]
    return [markdown(errors), markdown(pd.concat(intervals, axis=1), 2)]


def chronos(rows):
    mean = rows.mean(numeric_only=True).to_frame().T.assign(market="mean")
    return [markdown(pd.concat([rows, mean]).round({"ms_a_window": 0}))]


def kinds(rows):
    point, quantile = (rows[rows["loss"] == loss] for loss in ("MAE", "MQLoss"))
    # Where a peer ran with several look-backs, the best counts.
    table = point.pivot_table("mae", "field", "model", "min", sort=False)
    best_peer = table.drop(columns="TimeXer").min(axis=1)
    table["against the best"] = (table["TimeXer"] / best_peer - 1).map("{:+.1%}".format)
    table["coverage"] = quantile.set_index("field")["coverage"].map("{:.2f}".format)
    return [markdown(table)]


def little(rows):
    return [
        markdown(pivot(rows, "model", "field", "coverage"), 2),
        markdown(pivot(rows, "model", "field", "quantile_loss")),
    ]


def alone(rows):
    return [markdown(pivot(rows, "model", "field", "mase"))]


def long(rows):
    keys = ["setting", "model"]
    whole = rows[rows.groupby([*keys, "name"])["h"].transform("size") == 4]
    papers = pd.DataFrame(PAPERS).T.rename_axis(keys)
    means = pd.concat([pivot(whole, keys, "name", "test_mse"), papers]).sort_index(
        level="setting", sort_remaining=False
    )
    shortest = rows[(rows["h"] <= 96) & (rows["setting"] != "OT")]
    return [markdown(means), markdown(pivot(shortest, [*keys, "h"], "name", "test_mse"))]


def pretraining(rows):
    rows = rows.assign(data=rows["target"] + rows["share"].map(", {:.0%}".format))
    return [markdown(pivot(rows, "method", "data", "test_mse"))]


def robustness(rows):
    table = pivot(rows, "covariates", "market", "test_mse")
    table["against none"] = ((table / table.loc["none"]).mean(axis=1) - 1).map("{:+.1%}".format)
    return [markdown(table)]


def against_peer(rows):
    rows = rows.assign(**{"times faster": rows["peer_ms"] / rows["ours_ms"]})
    return [markdown(rows, 2)]


def inference(rows):
    in_model = rows.pop("in_peer_ms") / rows.pop("in_our_model_ms")
    return against_peer(rows.assign(**{"times faster in the model": in_model}))


def step(rows):
    ratios = (rows["peer_ms"] / rows["ours_ms"])[rows["family"] != "Gateformer"]
    return [
        *against_peer(rows),
        f"Geometric mean against the built-ins: **{np.exp(np.log(ratios).mean()):.2f}x**.",
    ]


def as_measured(rows):
    return [markdown(rows.drop(columns="test_windows", errors="ignore"))]


RENDER = {
    "epf": epf,
    "fields": fields,
    "chronos": chronos,
    "kinds": kinds,
    "published": kinds,
    "little": little,
    "alone": alone,
    "long": long,
    "pretraining": pretraining,
    "robustness": robustness,
    "step": step,
    "inference": inference,
}


def publish(name):
    """Write a table's parts between its markers, and give them as text."""
    parts = RENDER.get(name, as_measured)(read(name))
    page = DOCS / "results.md"
    text = page.read_text()
    for number, part in enumerate(parts, 1):
        opening = f"<!-- {name} {number} -->\n"
        start = text.index(opening) + len(opening)
        text = f"{text[:start]}{part}\n{text[text.index('<!-- end -->', start) :]}"
    page.write_text(text)
    return "\n\n".join(parts)
