"""Turns result files into the tables of docs/results.md."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import fev_bench, folder, horizons
from benchmarks.harness import read

DOCS = Path(__file__).parents[1] / "docs"
COVARIATES = {"hist": "history only", "futr": "known ahead"}


def markdown(frame):
    def cell(value):
        if not isinstance(value, float):
            return str(value)
        places = (
            0
            if abs(value) >= 1000 or (value > 1 and value.is_integer())
            else 1
            if abs(value) >= 10
            else 3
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


def epf():
    rows, keys = read("epf").replace({"covariates": COVARIATES}), ["covariates", "model"]
    names = {"test_mse": "MSE", "test_mae": "MAE", "every_73rd_mae": "MAE, every 73rd hour"}
    errors = rows.groupby(keys, sort=False)[list(names)].mean().rename(columns=names).dropna()
    errors.loc[("known ahead", "Chronos-2"), names["every_73rd_mae"]] = read("chronos")[
        "mae"
    ].mean()
    return errors


def long():
    rows = read("long")
    table = pivot(rows[rows["h"] == 96], "model", "name", "test_mse")
    table.index += ", horizon 96"
    by_horizon = pivot(rows[rows["model"] == "Gateformer"], "h", "name", "test_mse")
    table.loc["Gateformer, mean of four horizons"] = by_horizon.reindex(horizons.HORIZONS).mean(
        skipna=False
    )
    table.loc["TimeXer's paper, mean of four horizons"] = horizons.PUBLISHED
    return table.reindex(columns=[*horizons.SETS, "unrelated"]).rename_axis("model")


def fields():
    alone = read("alone").assign(field=lambda rows: rows["field"] + ", one series at a time")
    rows = pd.concat([read("fields"), read("published"), alone], ignore_index=True)
    ours, peers = (
        rows[rows["model"] == "TimeXer"].set_index("field"),
        rows[rows["model"] != "TimeXer"],
    )
    best = peers.loc[peers.groupby("field")["mae"].idxmin()].set_index("field").loc[ours.index]
    return pd.DataFrame(
        {
            "TimeXer": ours["mae"],
            "best peer": best["mae"],
            "which is": best["model"].str.partition(",")[0],
            "difference": (ours["mae"] / best["mae"] - 1).map("{:+.0%}".format),
            "80% coverage": ours["coverage_80"].map("{:.2f}".format),
        }
    ).rename_axis("data")


def side_by_side(rows, parts):
    """To keep a narrow table short."""
    size = -(-len(rows) // parts)
    starts = range(0, len(rows), size)
    return pd.concat([rows[i : i + size].reset_index(drop=True) for i in starts], axis=1)


def shapes():
    return side_by_side(read("shapes").drop(columns="model"), 3)


def totals():
    names = {"horizon": "over the horizon", "series": "over all series", "both": "over both"}
    rows = read("totals").set_index("task")[["series_count", "single", *names]]
    rows.loc["mean"] = rows.drop(columns="series_count").mean()
    return rows.rename(columns=names | {"series_count": "series", "single": "single steps"})


def peers():
    rows = read("peers").set_index("work")
    return rows.rename(columns={"two_threads": "TimeXer on two threads"})


def calls():
    rows = read("calls").melt(["model", "series"], var_name="call").dropna()
    rows["model"] = rows["model"].replace("PatchTSTx", "TimeXer") + rows["series"].map(
        ", {}".format
    )
    return side_by_side(pivot(rows, "call", "model", "value").reset_index(), 2)


def search():
    rows = read("search")
    cells = rows["loss_ratio"].map("{:.3f}".format) + rows["default_fits"].map(
        " ({:.1f} fits)".format
    )
    table = rows.assign(cell=cells, model="Auto" + rows["model"])
    return table.pivot_table("cell", "model", "task", "first", sort=False)


def pretraining():
    losses = pivot(read("pretraining"), "method", "case", "loss")
    return (losses / losses.loc["alone"]).drop("alone")


def speed():
    """How many times faster than the peer, with a column for each network."""
    rows = pd.concat([read("step").assign(work="training step"), read("inference")])
    rows = rows.assign(
        work=rows["work"] + rows["series"].map(", {:,} series".format),
        network=rows["family"] + rows["width"].map(" {}".format),
        ratio=(rows["peer_ms"] / rows["ours_ms"]).map("{:.1f}".format),
    )
    table = rows.pivot_table("ratio", "work", "network", "first", sort=False)
    return table[rows.sort_values(["family", "width"], ascending=[False, True])["network"].unique()]


def tables():
    """By the name that marks its place on the page."""
    (summary, by_task), (members, by_field) = (
        fev_bench.tables(read("fev")),
        folder.tables(read("members")),
    )
    tasks = pd.concat([by_task, by_field]).rename_axis("task").reset_index(name="TimeXer")
    made = (shapes, totals, epf, long, fields, search, pretraining, peers, calls, speed)
    others = {table.__name__: table() for table in made}
    return {"fev": summary, "members": members, "tasks": side_by_side(tasks, 4), **others}


def publish():
    page = DOCS / "results.md"
    text = page.read_text()
    for name, table in tables().items():
        # A table runs from its marker to the next empty line.
        before, marker, rest = text.partition(f"<!-- {name} -->\n")
        assert marker, name
        text = before + marker + markdown(table) + rest[rest.index("\n\n") :]
    page.write_text(text)
