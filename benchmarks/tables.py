from benchmarks import (
    accuracy,
    default_speed,
    fev_bench,
    folder,
    horizons,
    pretrained,
    pretraining,
    published,
    search,
    seeds,
    shapes,
    speed,
    totals,
    updates,
)

MODULES = (
    fev_bench,
    folder,
    shapes,
    accuracy,
    pretrained,
    horizons,
    published,
    search,
    seeds,
    pretraining,
    default_speed,
    speed,
    totals,
    updates,
)
TABLES = {name: table for module in MODULES for name, table in module.TABLES.items()}
