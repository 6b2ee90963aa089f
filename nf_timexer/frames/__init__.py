"""Checks and repairs of long frames: all that a model cannot see once the host has made tensors."""

from nf_timexer.frames.prepare import prepare_frame

__all__ = ["prepare_frame"]
