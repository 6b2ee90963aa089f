"""Turns result files into the tables of docs/results.md."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import fev_bench
from benchmarks.harness import read

DOCS = Path(__file__).parents[1] / "docs"
COVARIATES = {"hist": "history only", "futr": "known ahead"}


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
    rows, keys = rows.replace({"covariates": COVARIATES}), ["covariates", "model"]
    means = rows.groupby(keys, sort=False).mean(numeric_only=True)
    names = {"test_mse": "MSE", "test_mae": "MAE", "every_73rd_mae": "MAE, every 73rd hour"}
    errors = means[list(names)].rename(columns=names).dropna()
    race = means.loc["known ahead", ["validation_mae", "fit_seconds"]].dropna()
    race = race[race.index.str.match("TimeXer|NHITS")]
    race["times less"] = race["fit_seconds"]["NHITS"] / race["fit_seconds"]
    return [markdown(errors.join(pivot(rows, keys, "market", "test_mse"))), markdown(race)]


def chronos(rows):
    mean = rows.mean(numeric_only=True).to_frame().T.assign(market="mean")
    return [markdown(pd.concat([rows, mean]).round({"ms_a_window": 0}))]


def kinds(rows):
    # Where a peer ran with several look-backs, the best counts.
    table = rows.pivot_table("mae", "field", "model", "min", sort=False)
    best_peer = table.drop(columns="TimeXer").min(axis=1)
    table["against the best"] = (table["TimeXer"] / best_peer - 1).map("{:+.1%}".format)
    coverage = rows[rows["model"] == "TimeXer"].set_index("field").filter(like="coverage")
    table["50%, 80% and 95% cover"] = coverage.map("{:.2f}".format).agg(", ".join, axis=1)
    return [markdown(table)]


def long(rows):
    return [markdown(pivot(rows, "model", "name", "test_mse"))]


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
    "fev": lambda rows: [markdown(table) for table in fev_bench.tables(rows)],
    "epf": epf,
    "fields": kinds,
    "chronos": chronos,
    "kinds": kinds,
    "published": kinds,
    "alone": kinds,
    "long": long,
    "pretraining": pretraining,
    "robustness": robustness,
    "step": step,
    "inference": inference,
}


def publish(name):
    """Give a table's parts as text, and write them between their markers if the page has those."""
    parts = RENDER.get(name, as_measured)(read(name))
    page = DOCS / "results.md"
    text = page.read_text()
    for number, part in enumerate(parts, 1):
        opening = f"<!-- {name} {number} -->\n"
        before, found, rest = text.partition(opening)
        if found:
            text = f"{before}{opening}{part}\n{rest[rest.index('<!-- end -->') :]}"
    page.write_text(text)
    return "\n\n".join(parts)
