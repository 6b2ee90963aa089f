from benchmarks import accuracy, horizons, pretrained, search, speed, travel

MODULES = (accuracy, pretrained, travel, horizons, search, speed)
TABLES = {name: table for module in MODULES for name, table in module.TABLES.items()}
