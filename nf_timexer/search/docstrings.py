"""The part of their documentation that the three Auto models have in common."""

SEARCH_ARGUMENTS = """\
Each trial is scored in a backtest on the validation rows. The chosen ones are fitted again on
all rows, and the forecast is their weighted average.

Args:
    h: The horizon, which is the number of steps to forecast.
    n_series: The number of series, if they are to be forecast jointly.
    futr_exog_list: The future covariates, which are columns known over the horizon too.
    hist_exog_list: The historic covariates, which are columns known only up to the cutoff.
    stat_exog_list: The static covariates, which are constant for each series.
    cat_exog_list: Those of the covariates above that are categories written as numbers.
    categorical_cardinalities: How many categories to make room for, by column.
    loss: The training loss. The default is a quantile loss that gives intervals at any level.
    valid_loss: The loss that ranks the trials. By default it is `loss`. Without either, or for
        a distribution or `IQLoss`, it is the quantile loss in each series' standard deviations.
    config: The space to search in place of the default one. It is a dict of values and Ray
        spaces or, with Optuna, also a function of the trial.
    search_alg: A Ray searcher or an Optuna sampler. By default Ray draws at random and Optuna
        uses TPE.
    num_samples: The number of trials, or -1 to run until `time_budget` is spent.
    max_models: The most trials to average. A forecast takes up to this many times as long as
        that of one model.
    time_budget: The number of seconds after which the search ends. The final fit comes on top.
    refit_with_val: Whether to hold the validation rows out of the final fit too, and keep the
        weights that do best on them.
    verbose: Whether to show the log of Ray or Optuna besides the progress bar.
    alias: The name of the forecast column. By default it is the name of the class.
    backend: The library that runs the trials, which is "ray" or "optuna".
    callbacks: Callbacks of Ray Tune or of Optuna.
    ray_options: NeuralForecast's `RayOptions`, which set the scheduler, the run config, and the
        CPUs and GPUs of a trial.
    optuna_options: NeuralForecast's `OptunaOptions`, which hold arguments for creating and
        running the study.
    random_seed: The seed of the search and of the models.
    **model_arguments: Any other argument of the model, such as `holidays` or
        `enable_progress_bar`. Every trial gets it, and the default space does not search it.

Attributes:
    model: The fitted model, which forecasts the average. Its `members` lists the weight and
        the model of each trial in that average.
    best_config: The arguments of `model`, which are those of the best trial in the average.
    trials: A pandas frame with each trial's status, validation loss, weight in the average,
        seconds and settings.
    summary: A sentence that says what was chosen and what it gained on the validation rows.
    results: Optuna's study or Ray's result grid.
"""
