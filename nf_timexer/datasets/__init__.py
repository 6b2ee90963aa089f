"""Real data as long frames: a bundled sample, and the EPF and ETT benchmarks."""

from nf_timexer.datasets.benchmarks import EPF_MARKETS, ETT_NAMES, load_epf, load_ett
from nf_timexer.datasets.bikes import BIKE_CALENDAR, BIKE_WEATHER, load_bikes

__all__ = [
    "BIKE_CALENDAR",
    "BIKE_WEATHER",
    "EPF_MARKETS",
    "ETT_NAMES",
    "load_bikes",
    "load_epf",
    "load_ett",
]
