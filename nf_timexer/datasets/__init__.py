"""Real data sets to try the models on, as frames that `fit` accepts.

The bike rentals come with the package. The electricity prices (EPF) and the transformer data (ETT)
are downloaded on first use.
"""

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
