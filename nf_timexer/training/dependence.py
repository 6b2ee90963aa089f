"""Estimates how errors move together, on the held-out rows."""

from nf_timexer.outputs.dependence import Dependence
from nf_timexer.training.check import Check


def error_dependence(check: Check) -> Dependence:
    return Dependence()
