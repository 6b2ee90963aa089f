"""Our `NeuralForecast`: frames in, frames out."""

from nf_timexer.core.front_door import NeuralForecast
from nf_timexer.core.seam import install

__all__ = ["NeuralForecast", "install"]
