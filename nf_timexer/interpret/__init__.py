"""What a model looked at: attention and gates as labelled frames, and plots of them."""

from nf_timexer.interpret.maps import AttentionMaps, attention_maps

__all__ = ["AttentionMaps", "attention_maps"]
