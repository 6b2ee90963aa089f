"""The regression's constants, learnt once by gradient descent on 37 tasks' quantile loss."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Priors:
    """Variances are in units of the noise's. Each window adapts them to its own history."""

    # The level's variance a step, its growth with age, and its fall with the history's length.
    level: float = 0.014
    level_age: float = 0.47
    level_span: float = 0.91
    # The same for changes of slope. A slope fades over `damping` times its age.
    trend: float = 0.071
    trend_age: float = 2.4
    trend_span: float = 2.6
    damping: float = 0.96
    # Each season's first harmonic, and the power of the order by which later ones fall.
    main: float = 0.32
    main_order: float = 0.98
    week: float = 0.54
    week_order: float = 0.34
    month: float = 0.18
    month_order: float = 0.88
    year: float = 1
    year_order: float = 2.2
    # The main season's recent change, and the cycles that it spans.
    recent: float = 0.076
    recent_cycles: float = 12
    # A covariate's forms. `drift` is an effect's change over the last `drift_age` of the history.
    line: float = 2.1
    curve: float = 0.17
    lead: float = 0.17
    average: float = 1.9
    timing: float = 0.15
    drift: float = 0.022
    drift_age: float = 0.24
    # The weights that a prior is worth: these to a group, and a group's to each of its columns.
    trend_group: float = 0.075
    trend_column: float = 1.4
    season_group: float = 0.029
    season_column: float = 0.53
    year_group: float = 13
    year_column: float = 1.1
    covariate_group: float = 160
    covariate_column: float = 0.17
    fixed_group: float = 1e6
    fixed_column: float = 1e6
    # A row counts (1 + age / (fade_age * length)) ** -fade, and half at `outlier` typical errors.
    fade: float = 0.66
    fade_age: float = 0.056
    outlier: float = 2.1
    # The noise is (squared errors + least_noise) / (rows - freedom * fitted weights + noise_rows).
    least_noise: float = 0.0015
    freedom: float = 0.72
    noise_rows: float = 5.7
    # From the errors' correlation to the share that carries over a step; the share that echoes.
    memory_gain: float = 1.5
    memory_bias: float = 0.46
    echo: float = 0.23
    # The parts of a forecast's variance.
    of_weights: float = 1.8
    of_noise: float = 1.5
    of_level: float = 0.79
    of_level_lead: float = 1.1
    # The spread follows the errors of the last `lately_age` horizons to the power `lately`.
    lately: float = 0.17
    lately_age: float = 0.13
    # On few rows it is wider, and errors are taken to be at least `blind` in sum.
    few_rows: float = 2.1
    blind: float = 0.087


PRIORS = Priors()
