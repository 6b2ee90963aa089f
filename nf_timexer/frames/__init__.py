"""Checks and repairs of frames, made while they still have their ids, dates and labels."""

from nf_timexer.frames.prepare import prepare_frame

__all__ = ["prepare_frame"]
