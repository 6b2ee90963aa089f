"""Why a forecast is what it is, and what a model looked at: labelled frames, and plots of them."""

from nf_timexer.interpret.breakdown import contributions
from nf_timexer.interpret.maps import AttentionMaps, attention_maps

__all__ = ["AttentionMaps", "attention_maps", "contributions"]
