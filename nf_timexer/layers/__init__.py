"""Building blocks in plain torch.

Dimensions, here and in the networks:

    B  windows              N  series in a window (1 unless the model is joint)
    L  look-back            h  horizon
    T  L, plus h when a covariate is known ahead
    C  temporal covariates  S  static covariates
    M  patches              P  patch length
    D  token width          H  attention heads
    K  outputs a step
"""
