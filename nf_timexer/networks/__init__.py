"""The three networks, unaware of the host. `nf_timexer.layers` has the legend of dimensions."""
