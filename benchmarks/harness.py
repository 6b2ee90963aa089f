"""Runs the rows of a table, and keeps them in a small file so that a run can be resumed."""

import logging
import multiprocessing
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import torch
from tqdm import tqdm

RESULTS = Path(__file__).parent / "results"
QUIET = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}


@dataclass(frozen=True)
class Table:
    """`measure(data_folder, **row)` gives the figures of each of `rows`."""

    about: str
    rows: list[dict]
    measure: Callable[..., dict]
    threads: int = 1
    needs_idle_machine: bool = False


def grid(**axes):
    """Every combination, as rows."""
    return (
        pd.MultiIndex.from_product([list(axis) for axis in axes.values()], names=axes)
        .to_frame()
        .to_dict("records")
    )


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def read(name):
    path = RESULTS / f"{name}.csv"
    return pd.read_csv(path) if path.exists() else pd.DataFrame()


def silence(threads=1):
    torch.set_num_threads(threads)
    logging.disable(logging.INFO)
    warnings.simplefilter("ignore")


def _measure(table, data, row):
    silence(table.threads)
    return row | table.measure(data, **row)


def run(name, table, data, jobs, only, again):
    keys = list(table.rows[0])

    def finished_rows():
        return {tuple(row[key] for key in keys): row for row in read(name).to_dict("records")}

    done = finished_rows()
    order = [tuple(row.values()) for row in table.rows]
    rows = [row for row in table.rows if only.search(" ".join(map(str, row.values())))]
    rows = [row for row in rows if again or tuple(row.values()) not in done]
    # A fresh process for each timed row keeps one row's memory and caches out of the next.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["benchmarks.tables"])
    workers = (
        {"max_workers": 1, "max_tasks_per_child": 1}
        if table.needs_idle_machine
        else {"max_workers": jobs}
    )
    with ProcessPoolExecutor(mp_context=context, **workers) as pool:
        running = [pool.submit(_measure, table, data, row) for row in rows]
        for finished in tqdm(as_completed(running), name, len(running), unit="row"):
            row = finished.result()
            done = finished_rows() | {tuple(row[key] for key in keys): row}
            kept = pd.DataFrame([done[key] for key in order if key in done])
            kept.to_csv(RESULTS / f"{name}.csv", index=False, float_format="%.5g")
