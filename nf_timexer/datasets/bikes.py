"""The bundled sample. `bikes.md` has its credit and licence."""

from importlib.resources import files

import pandas as pd

from nf_timexer.frames import prepare_frame

BIKE_CALENDAR = ["hour", "weekday", "workingday", "holiday"]
BIKE_WEATHER = ["temperature", "humidity", "wind", "weather"]


def load_bikes(*, raw: bool = False) -> pd.DataFrame:
    """Hourly bike rentals in Washington, D.C. in 2011 (Fanaee-T and Gama 2013, CC BY 4.0).

    The columns in `BIKE_CALENDAR` are known ahead; those in `BIKE_WEATHER` are not. The 115 hours
    that the source lacks have `available_mask` 0.

    Args:
        raw: Give the file as it is: no id, hours absent, and `weather` as text instead of 0 to 3.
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
