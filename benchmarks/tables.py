from benchmarks import accuracy, pretrained, search, speed, travel

TABLES = accuracy.TABLES | pretrained.TABLES | travel.TABLES | search.TABLES | speed.TABLES
