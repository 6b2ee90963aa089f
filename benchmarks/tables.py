from benchmarks import (
    accuracy,
    fev_bench,
    horizons,
    pretrained,
    pretraining,
    published,
    search,
    speed,
    updates,
)

MODULES = (
    fev_bench,
    accuracy,
    pretrained,
    horizons,
    published,
    search,
    pretraining,
    speed,
    updates,
)
TABLES = {name: table for module in MODULES for name, table in module.TABLES.items()}
