"""From series in plain arrays to scaled windows. It is given sizes, and never sees a model."""
