"""All that an object knows besides its models. A call replaces it whole, or not at all."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from nf_timexer.core.conformal import Conformal
from nf_timexer.core.named_models import Vocabularies
from nf_timexer.core.ranges import Ranges
from nf_timexer.core.scalers import Scalers
from nf_timexer.data.seen_rows import SeenRows
from nf_timexer.data.table import Table
from nf_timexer.frames.reading import FrameSchema, Keys
from nf_timexer.frames.rows import Kinds
from nf_timexer.frames.statics import StaticColumns, remembered


@dataclass(frozen=True, eq=False)
class State:
    """What an object has learnt from its calls, apart from the models' weights.

    Attributes:
        scalers: The local scalers, with the statistics of `history`.
        fitted: Whether the models have trained.
        schema: The names of the key columns, and the library, of the frames that they trained on.
        history: The data that calls without `df` use, in its own units.
        tested: How many last rows of each series a backtest kept from training. None after a fit.
        ids: The series of the last fit, in the order in which joint models know them.
        typical_length: The median length of those series.
        kinds: Which covariates the models have read as categories, and which as numbers.
        vocabularies: The numbers that built-in models give to categories. Ours keep their own.
        seen_rows: How far into each series any fit has read.
        conformal: The errors behind `prediction_intervals`.
        ranges: The least and the greatest value of each future covariate in training.
        static_df: All that was passed as `static_df`, with the ids that have no history yet.
        partitions: The files of a fit on Spark, which stand in for `history`. They are not saved.
    """

    scalers: Scalers
    fitted: bool = False
    schema: FrameSchema = field(default_factory=lambda: FrameSchema(Keys()))
    history: Table | None = None
    tested: np.ndarray | None = None
    ids: pd.Index | None = None
    typical_length: int = 0
    kinds: Kinds = field(default_factory=Kinds)
    vocabularies: Vocabularies = field(default_factory=dict)
    seen_rows: SeenRows = field(default_factory=SeenRows)
    conformal: Conformal | None = None
    ranges: Ranges = field(default_factory=dict)
    static_df: StaticColumns = field(default_factory=dict)
    partitions: tuple[str, ...] = ()

    def blank(self) -> State:
        """The state for untrained models, with the same stored data."""
        scalers = Scalers(self.scalers.temporal_type, self.scalers.static_type)
        return State(scalers, schema=self.schema, history=self.history, static_df=self.static_df)

    def knowing(self, static_df: Any) -> State:
        return replace(self, static_df=remembered(self.static_df, static_df, self.schema.keys.id))

    def stored(self) -> Table:
        if self.history is None:
            raise ValueError(
                "This object stores no data, because it has not been fitted, was fitted on "
                "parquet files or Spark, or was saved with save_dataset=False. Pass the history "
                "as df to fit or predict."
            )
        return self.history


def kinds_of(table: Table, earlier: Kinds) -> Kinds:
    numbers = {*table.columns, *table.static} - table.categories.keys()
    return Kinds({**earlier.categories, **table.categories}, earlier.numbers | numbers)
