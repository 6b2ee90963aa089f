"""Lets NeuralForecast 3.4's own models train under torch 2.16."""

from functools import wraps
from typing import Any

from neuralforecast.common._base_model import BaseModel


def use_whole_decay_steps() -> None:
    """A model without decays has a float for their interval, and torch's `StepLR` refuses that."""
    plain = BaseModel.configure_optimizers

    @wraps(plain)
    def configure_optimizers(self: Any) -> Any:
        self.lr_decay_steps = int(self.lr_decay_steps)
        return plain(self)

    BaseModel.configure_optimizers = configure_optimizers
