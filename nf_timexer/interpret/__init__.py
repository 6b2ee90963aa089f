"""Why a forecast is what it is, what a model looked at, and how it scored: frames and plots."""

from nf_timexer.interpret.breakdown import contributions
from nf_timexer.interpret.maps import AttentionMaps, attention_maps
from nf_timexer.interpret.scoring import report

__all__ = ["AttentionMaps", "attention_maps", "contributions", "report"]
