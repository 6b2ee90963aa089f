"""The three networks, in plain torch. `nf_timexer.layers` has the legend of dimensions."""
