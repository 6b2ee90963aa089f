"""Shows arguments that are declared once in the `help()` and completion of every model."""

from inspect import Parameter, Signature, signature

SHARED_ARGUMENTS = """\
    futr_exog_list: The future covariates, which are columns known over the horizon too, such as
        planned prices. `predict` reads their coming values from `futr_df`.
    hist_exog_list: The historic covariates, which are columns known only up to the cutoff.
    stat_exog_list: The static covariates, which are constant for each series. They can be
        columns of `static_df` or of `df`.
    cat_exog_list: Those of the covariates above that are categories written as numbers. Columns
        of text or of a category type are categorical without being listed here.
    categorical_cardinalities: How many categories to make room for, by column, so that later
        fits can learn new ones. By default there is room for those of the first fit.
    cat_emb_dim: The size of a category's embedding. Give a number, or one of the rules
        "fastai", "sqrt" and "half", which derive it from the number of categories.
    calendar: Whether to read the hour, the weekday, the day of the month and the time of year
        from the dates. If False, all seasons are detected in the target.
    holidays: The code of a country or region in the `holidays` package, such as "DE" or
        "DE-BY", a mapping from ids to such codes, or a frame of your own dates with the columns
        `ds` and `holiday`. The model learns each holiday's effect, with the days beside it.
    monotone: The direction of numeric future covariates, as in `{"price": -1}`. With -1, a
        higher value never raises any quantile of its own step, and with 1 never lowers one.
    series_embedding: Whether to learn a vector for each series id, so that each series can have
        patterns of its own. An id that was not in the training data is forecast without one.
        By default joint models learn them, and per-series models do not.
    history_size: How many of a series' latest rows a forecast may read. By default the
        regression reads six weeks of hourly data or two years of daily data and a sample of
        the older rows, and the per-step head looks up to three years back.
    allow_negative: Whether a series that has never been negative, or only in a rare refund, may
        be forecast below zero.
    bounds: The lowest and the highest value of the target, as in `(0, "capacity")`. Each is
        None, a number, or the name of a static or future column. Every forecast column and
        every path keeps to them.
    exog_input_size: How many past steps of the covariates the network reads. By default it is
        `input_size`.
    covariate_dropout: The probability that a future or historic covariate is hidden from a
        training window. This limits overfitting and prepares the model for missing values.
    lookback_dropout: The probability that a training window loses its oldest steps, up to 90%
        of them, which limits overfitting. By default it is 0.5 in a fit of more than four
        epochs, and otherwise 0.
    linear_share: The ensemble weight, from 0 to 1, of the regression that is fitted to each
        series' long history. The network and its per-step head share the rest. With 0 the
        paper's network forecasts alone, and with 1 the regression. By default the fit sets it
        on held-out rows, and each forecast shifts it towards whichever member is surer and has
        done better on the latest rows.
    exclude_insample_y: Whether to hide the target's past values from the network, so that it
        forecasts from the covariates. The target's level and scale are still applied to the
        forecast, and the regression is not used.
    loss: The training loss, which can be any loss of `neuralforecast.losses.pytorch`. The
        default is a quantile loss that gives the median and intervals at any level.
    valid_loss: The loss on the validation rows, which picks the best weights. By default it is
        `loss`, or MAE if you gave none.
    max_steps: The number of training steps. By default it is enough for five epochs, but at
        least 100 (300 for the network alone). It is at most 1,000 up to 50,000 windows, and
        that limit doubles whenever the windows grow eightfold.
    learning_rate: The peak learning rate. The rate warms up and then decays, and the final
        weights are an average over the last steps.
    num_lr_decays: If above 0, the learning rate is halved this many times at even intervals.
        This replaces the default schedule and the averaging of weights.
    early_stop_patience_steps: If above 0, training stops after this many validation checks
        without improvement.
    val_monitor: The loss that early stopping watches, which is "ptl/val_loss" for the
        validation loss or "train_loss".
    val_check_steps: The number of training steps between validation checks.
    windows_batch_size: The number of windows in a training step. By default it is 64, and fewer
        for a joint model, whose windows hold all series.
    inference_windows_batch_size: The number of windows that are forecast at once. It changes
        speed and memory use, but not the forecasts.
    start_padding_enabled: Whether to also train on windows whose look-back begins before the
        series does.
    training_data_availability_threshold: The fraction of a training window that must be
        observed for it to be used, or a pair of fractions for its look-back and its horizon.
    step_size: The number of steps between the cutoffs of training and validation windows.
    scaler_type: How the target is scaled in each window. You do not need to set it. "robust"
        and "invariant" use the median and the mean absolute deviation, and NeuralForecast's
        other scalers use the mean and the standard deviation.
    random_seed: The seed of the initial weights, the order of the windows and dropout. With
        None, a seed is drawn from torch's generator.
    alias: The name of the forecast column. By default it is the name of the class.
    optimizer: An optimiser class of `torch.optim`. By default it is AdamW.
    optimizer_kwargs: The arguments of the optimiser, other than its learning rate.
    lr_scheduler: A class of `torch.optim.lr_scheduler`, which is stepped with the optimiser. It
        replaces the default schedule and the averaging of weights.
    lr_scheduler_kwargs: The arguments of `lr_scheduler`.
    batch_size: Has no effect, because windows are drawn from all series at once. It is accepted
        so that code written for NeuralForecast's own models runs.
    valid_batch_size: Has no effect, like `batch_size`.
    drop_last_loader: Has no effect, like `batch_size`.
    dataloader_kwargs: Has no effect, like `batch_size`.
    **trainer_kwargs: Arguments of Lightning's `Trainer`, such as `accelerator`, `precision` or
        `enable_progress_bar`.
"""


def full_signature(model: type, base: type) -> Signature:
    """The arguments of a model's constructor, then those that it passes on, up to `base`."""
    found: dict[str, Parameter] = {}
    for owner in model.__mro__[: model.__mro__.index(base) + 1]:
        if "__init__" not in vars(owner):
            continue
        passed_on = bool(found)
        for parameter in list(signature(vars(owner)["__init__"]).parameters.values())[1:]:
            if parameter.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY):
                kind = Parameter.KEYWORD_ONLY if passed_on else parameter.kind
                found.setdefault(parameter.name, parameter.replace(kind=kind))
    return Signature([*found.values(), Parameter("trainer_kwargs", Parameter.VAR_KEYWORD)])
