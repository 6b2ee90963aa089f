from benchmarks import accuracy, search, speed

TABLES = accuracy.TABLES | search.TABLES | speed.TABLES
