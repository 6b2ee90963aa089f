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
    """Variances are in units of the innovations' variance, and each history adapts them."""

    # The level's variance a step, which falls with this power of the history's length.
    level: float = 0.028
    level_span: float = 1.4
    slope: float = 0.62  # of a damped slope that is as long as the history
    line: float = 0.3  # times the odds that a straight line explains the history
    trend_dof: Hyperprior = Hyperprior(0.046, 0.54)

    main: Harmonics = Harmonics(0.79, 1.5)
    week: Harmonics = Harmonics(0.91, 0.93)
    month: Harmonics = Harmonics(0.062, 1.5)
    year: Harmonics = Harmonics(0.94, 1.2)
    season_change: float = 0.042  # what is new in the main season over its last few cycles
    season_change_cycles: float = 4.4
    season_dof: Hyperprior = Hyperprior(0.023, 0.86)
    year_dof: Hyperprior = Hyperprior(3.6, 1.5)

    # The forms of a covariate's effect.
    effect: float = 1.8
    hinge: float = 0.54
    next_step: float = 0.18
    moving_average: float = 2.2
    interaction: float = 0.17  # with the main season
    effect_change: float = 0.029  # what is new in the last tenth of the history
    covariate_dof: Hyperprior = Hyperprior(150.0, 0.45)
    zero_variance: float = 6.4  # multiplies all these variances in the logistic regression

    # A row counts (1 + newer rows / (discount_age * all rows)) ** -discount.
    discount: float = 0.45
    discount_age: float = 0.033
    sampled_weight: float = 0.38
    # It counts half at this many typical innovations, or typical residuals.
    outlier: float = 4.0
    excursion: float = 2.8
    # The innovations' variance is (their sum of squares + noise_prior) / (rows + noise_dof).
    noise_prior: float = 0.0011
    noise_dof: float = 1.3

    # A seasonal position's own effect: the parts of its squared mean that count for and against it.
    profile_peak: float = 0.089
    profile_outlier: float = 0.037

    # The factors of the three parts of a forecast's variance.
    of_coefficients: float = 1.2
    of_noise: float = 1.8
    of_level: float = 0.39
    # The spread follows this power of the errors in the last `volatility_age` horizons.
    volatility: float = 0.25
    volatility_age: float = 0.13
    least_errors: float = 0.1  # is added to the sum of the absolute innovations


PRIORS = Priors()
