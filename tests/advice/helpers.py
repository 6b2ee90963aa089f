"""Two series so far apart that even one step of training must forecast each near its level."""

import re
import warnings
from contextlib import contextmanager
from functools import cache

import numpy as np
import pandas as pd
import pytest

from nf_timexer import NeuralForecast
from tests.core.helpers import PER_SERIES, dated
from tests.helpers import H, waves

LEVELS = {"s00000": 100, "s00001": 200}
DF = dated(waves(2, 30, list(LEVELS.values()))).assign(x=lambda df: 1.0 + df.index % 3)
DAY, END = pd.Timedelta(days=1), DF["ds"].max()


def tiny(mode=PER_SERIES, **arguments):
    return mode.tiny(2, **{"max_steps": 1} | arguments)


def holding(*models, **arguments):
    return NeuralForecast(list(models) or [tiny()], "D", **arguments)


def trained(*models, df=DF, **arguments):
    nf = holding(*models)
    nf.fit(df, **arguments)
    return nf


@cache
def shared(*future):
    """An object fitted on `DF` with these future covariates. Copy it before you change it."""
    return trained(tiny(futr_exog_list=list(future)))


def following(days, df=DF):
    """The last rows again, as those of the next days."""
    return df[df["ds"] > END - days * DAY].assign(ds=lambda rows: rows["ds"] + days * DAY)


def refused(advice):
    return pytest.raises((ValueError, TypeError, OSError, AttributeError), match=re.escape(advice))


@contextmanager
def warned(advice):
    """The block must give this advice, and the rest of the test must not give it again."""
    with pytest.warns(UserWarning, match=re.escape(advice)):
        yield
    warnings.filterwarnings("error", f".*{re.escape(advice)}")


def assert_right(forecast, ids=tuple(LEVELS), after=END, h=H):
    """It has these series' next steps, near their levels."""
    assert forecast["unique_id"].tolist() == np.repeat(ids, h).tolist()
    assert forecast["ds"].tolist() == len(ids) * [after + (1 + step) * DAY for step in range(h)]
    point = forecast.drop(columns=["unique_id", "ds", "cutoff"], errors="ignore").iloc[:, 0]
    np.testing.assert_allclose(point, forecast["unique_id"].map(LEVELS), atol=20)
