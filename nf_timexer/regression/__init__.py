"""A Bayesian regression on each series' own long history, in plain torch on the CPU.

docs/reference/regression.md has the equations. Time is the last axis: `T` past rows, then `h`
future ones. `B` counts histories, and `P` the columns of the design matrix.
"""
