"""Our subclass of `NeuralForecast`, which takes frames and returns frames."""

from nf_timexer.core.neuralforecast import NeuralForecast
from nf_timexer.core.seam import install

__all__ = ["NeuralForecast", "install"]
