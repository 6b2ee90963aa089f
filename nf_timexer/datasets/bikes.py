"""The bundled sample. `bikes.md` has its credit and licence."""

from importlib.resources import files

import pandas as pd

from nf_timexer.frames import prepare_frame

BIKE_CALENDAR = ["hour", "weekday", "workingday", "holiday"]
"""The calendar columns of `load_bikes()`, which are known in advance."""
BIKE_WEATHER = ["temperature", "humidity", "wind", "weather"]
"""The weather columns of `load_bikes()`, which are observations and not forecasts."""


def load_bikes(*, raw: bool = False) -> pd.DataFrame:
    """Load the hourly bike rentals of Washington, D.C. in 2011, with calendar and weather.

    The data is from Fanaee-T and Gama 2013, under CC BY 4.0, and comes with the package. The source
    lacks 115 hours, and scales temperature, humidity and wind to between 0 and 1.

    Args:
        raw: Whether to return the file as it is. It then has no id, `hour` or `weekday`, its dates
            and `weather` are text, and the missing hours have no rows.

    Returns:
        A pandas frame with `unique_id`, `ds`, the rentals `y`, and the columns in `BIKE_CALENDAR`
            and `BIKE_WEATHER`. `weather` runs from 0 (clear) to 3 (heavy rain or snow). The missing
            hours are filled in and have `available_mask` 0.
    """
    with files(__package__).joinpath("bikes.csv.gz").open("rb") as file:
        df = pd.read_csv(file, compression="gzip")
    if raw:
        return df
    severity = {"clear": 0, "cloudy/misty": 1, "light rain/snow": 2, "heavy rain/snow": 3}
    df = prepare_frame(df.assign(unique_id="bikes", weather=df["weather"].map(severity)), "h")
    # The calendar of an absent hour is known all the same.
    days = df[["workingday", "holiday"]].where(df["available_mask"] > 0).groupby(df["ds"].dt.date)
    return df.assign(
        hour=df["ds"].dt.hour, weekday=df["ds"].dt.day_of_week, **days.transform("max")
    )
