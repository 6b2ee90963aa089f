"""Our subclass of `NeuralForecast`, which takes frames and returns frames."""

from nf_timexer.core.front_door import NeuralForecast
from nf_timexer.core.seam import install

__all__ = ["NeuralForecast", "install"]
