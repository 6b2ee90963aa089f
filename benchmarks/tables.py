from benchmarks import accuracy, horizons, pretrained, published, search, speed, travel

MODULES = (accuracy, pretrained, travel, published, horizons, search, speed)
TABLES = {name: table for module in MODULES for name, table in module.TABLES.items()}
