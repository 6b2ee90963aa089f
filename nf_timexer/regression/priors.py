"""The regression's constants. `python -m benchmarks.priors` estimates them."""

from typing import NamedTuple


class Harmonics(NamedTuple):
    """The prior variance of a season's harmonic `k` is `variance * k ** -decay`."""

    variance: float
    decay: float


class Hyperprior(NamedTuple):
    """Degrees of freedom. The more there are, the less a history can move a prior variance."""

    group: float
    column: float


class Priors(NamedTuple):
    """Variances are in units of the innovations' variance."""

    level: float = 0.014
    level_age: float = 0.47
    level_span: float = 0.91
    slope: float = 0.071
    slope_age: float = 2.4
    slope_span: float = 2.6
    damping: float = 0.96
    line: float = 0.05
    line_power: float = 1.5
    trend_dof: Hyperprior = Hyperprior(0.075, 1.4)

    main: Harmonics = Harmonics(0.32, 0.98)
    week: Harmonics = Harmonics(0.54, 0.34)
    month: Harmonics = Harmonics(0.18, 0.88)
    year: Harmonics = Harmonics(1.0, 2.2)
    season_change: float = 0.076
    season_change_cycles: float = 12.0
    season_dof: Hyperprior = Hyperprior(0.029, 0.53)
    year_dof: Hyperprior = Hyperprior(13.0, 1.1)

    effect: float = 2.1
    hinge: float = 0.17
    next_step: float = 0.17
    moving_average: float = 1.9
    interaction: float = 0.15
    effect_change: float = 0.022
    effect_change_age: float = 0.24
    covariate_dof: Hyperprior = Hyperprior(160.0, 0.17)

    discount: float = 0.66
    discount_age: float = 0.056
    sampled_weight: float = 0.5
    outlier: float = 2.1
    excursion: float = 6.0
    noise_prior: float = 0.0015
    freedom: float = 0.72
    noise_dof: float = 5.7
    ar_gain: float = 1.5
    ar_bias: float = 0.46

    profile: float = 0.1
    profile_measured: float = 0.5
    profile_peak: float = 0.2
    profile_outlier: float = 0.3
    profile_cycles: float = 4.0

    of_coefficients: float = 1.8
    of_noise: float = 1.5
    of_level: float = 0.79
    of_level_lead: float = 1.1
    volatility: float = 0.17
    volatility_age: float = 0.13
    few_rows: float = 2.1
    least_errors: float = 0.087
    zero_variance: float = 8.0
    novelty: float = 0.3


PRIORS = Priors()
