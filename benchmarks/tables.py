from benchmarks import (
    accuracy,
    daily,
    fev_bench,
    horizons,
    pretrained,
    published,
    search,
    speed,
    travel,
)

MODULES = (fev_bench, accuracy, pretrained, travel, published, horizons, search, speed, daily)
TABLES = {name: table for module in MODULES for name, table in module.TABLES.items()}
