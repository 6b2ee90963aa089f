"""A Bayesian regression on each series' own long history, in plain torch on the CPU."""
