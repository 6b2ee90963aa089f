from benchmarks import (
    accuracy,
    daily,
    fev_bench,
    horizons,
    pretrained,
    pretraining,
    published,
    search,
    speed,
    travel,
)

MODULES = (
    fev_bench,
    accuracy,
    pretrained,
    travel,
    published,
    horizons,
    search,
    pretraining,
    speed,
    daily,
)
TABLES = {name: table for module in MODULES for name, table in module.TABLES.items()}
