"""Randomly drawn series with a known structure, each with the simple method that gets it right."""

import numpy as np

from benchmarks.generated.effects import EFFECTS
from benchmarks.generated.patterns import PATTERNS

KINDS = {kind.__name__.replace("_", " "): kind for kind in PATTERNS + EFFECTS}


def draw(kind, seed):
    return KINDS[kind](np.random.default_rng([seed, *kind.encode()]))
