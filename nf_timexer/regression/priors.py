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
    level_span: float = 1.2
    slope: float = 0.6  # of a damped slope that is as long as the history
    line: float = 0.03  # times the cubed odds that a straight line explains the history
    trend_dof: Hyperprior = Hyperprior(0.12, 0.8)

    main: Harmonics = Harmonics(0.58, 1.9)
    week: Harmonics = Harmonics(1.1, 1.4)
    month: Harmonics = Harmonics(0.062, 1.8)
    year: Harmonics = Harmonics(1.4, 0.96)
    season_change: float = 0.035  # what is new in the main season over its last few cycles
    season_change_cycles: float = 2.5
    season_dof: Hyperprior = Hyperprior(0.017, 1.2)
    year_dof: Hyperprior = Hyperprior(2.3, 2.4)

    # The forms of a covariate's effect.
    effect: float = 1.6
    hinge: float = 0.71
    next_step: float = 0.16
    moving_average: float = 2.6
    interaction: float = 0.13  # with the main season
    effect_change: float = 0.036  # what is new in the last tenth of the history
    covariate_dof: Hyperprior = Hyperprior(150.0, 0.62)
    holidays: float = 30.0  # what all holidays have in common
    holiday: float = 10.0  # what each has of its own
    beside: float = 0.15  # the factor on both, for the days before and after
    holiday_dof: Hyperprior = Hyperprior(1.0, 0.6)
    shared: float = 0.08  # of the factor by which a series follows the panel; it has no unit
    shared_dof: Hyperprior = Hyperprior(1e6, 2.0)
    zero_variance: float = 4.6  # multiplies all these variances in the logistic regression

    # A row counts (1 + newer rows / (discount_age * all rows)) ** -discount.
    discount: float = 0.4
    discount_age: float = 0.035
    sampled_weight: float = 0.35
    # It counts half at this many typical innovations, or typical residuals.
    outlier: float = 4.6
    excursion: float = 2.9
    # The innovations' variance is (their sum of squares + noise_prior) / (rows + noise_dof).
    noise_prior: float = 0.0012
    noise_dof: float = 1.1
    # Fitting the level takes some autocorrelation away. These act on its Fisher transform.
    ar_gain: float = 1.5
    ar_shift: float = 0.46

    # A seasonal position's own effect: the parts of its squared mean that count for and against it.
    profile_peak: float = 0.03
    profile_outlier: float = 0.012

    # The factors of the three parts of a forecast's variance.
    of_coefficients: float = 1.3
    of_noise: float = 1.7
    of_level: float = 0.4
    # The spread follows this power of the errors in the last `volatility_age` horizons.
    volatility: float = 0.17
    volatility_age: float = 0.11
    noise_change: float = 0.3  # over the number of rows, the squared change that chance explains
    few_rows: float = 2.0  # the spread is multiplied by 1 + few_rows / (rows + 1)
    least_errors: float = 0.098  # is added to the sum of the absolute innovations


PRIORS = Priors()
