"""The README's rows from `epf`, `fields` and `published`, with two further seeds."""

from benchmarks import accuracy, published, tasks
from benchmarks.fev_bench import SEEDS
from benchmarks.harness import Table, grid
from nf_timexer.datasets import EPF_MARKETS


def measure(data, name, seed):
    if name in EPF_MARKETS:
        found = accuracy.epf(data, "futr", "TimeXer", name, random_seed=seed)
        return {"mae": found["every_73rd_mae"]}
    task = tasks.FIELDS[name](data) if name in tasks.FIELDS else published.panel(name)
    return {"mae": accuracy.backtest(task, "TimeXer", random_seed=seed)["mae"]}


ROWS = grid(name=[*EPF_MARKETS, "bikes", "M3 monthly"], seed=SEEDS[1:])
TABLES = {"seeds": Table(__doc__, ROWS, measure)}
