"""Shows arguments that are declared once in the `help()` and completion of every model."""

from inspect import Parameter, Signature, signature

SHARED_ARGUMENTS = """\
        futr_exog_list: Columns that are known over the horizon too.
        hist_exog_list: Columns that are known up to the cutoff.
        stat_exog_list: Columns of `static_df`.
        cat_exog_list: Those of the above that are categorical.
        categorical_cardinalities: Room for so many categories of each. By default, those seen.
        cat_emb_dim: The width of a category's vector: a number, "fastai", "sqrt" or "half".
        calendar: Read the hour, the weekday and so on from the dates, and take seasons from them.
        holidays: A country's or a region's code, such as "DE" or "DE-BY", to add its holidays.
        history_size: The most rows that the regression reads. By default it follows the seasons.
        allow_negative: Let a series that has never been negative be forecast below zero.
        exog_input_size: The covariates' look-back. By default `input_size`.
        covariate_dropout: The chance that a temporal covariate is hidden from a training window.
        lookback_dropout: The chance that a training window loses up to 90% of its look-back, oldest
            first. By default 0.5 in a fit of more than four passes over the data, and otherwise 0.
        linear_share: The share of the forecast that comes from a regression on each series' long
            history. By default it falls from 1 to 0.2 as the data grows, and moves towards the side
            with the narrower interval. 0 is the network alone.
        exclude_insample_y: Show the network nothing of the target but its gaps; its level and
            scale still return in the forecast.
        loss: Any loss of `neuralforecast.losses.pytorch`. By default a quantile loss, which gives
            the median and any interval.
        valid_loss: The loss that picks the best weights. By default `loss`, or MAE.
        max_steps: Training steps. By default five passes over the data, from 100 to 2,000 steps.
        learning_rate: The peak rate. It warms up and decays, and the weights are averaged.
        num_lr_decays: If above 0, halve a constant rate this many times instead.
        early_stop_patience_steps: If above 0, stop after this many checks without a gain.
        val_monitor: What early stopping watches: "ptl/val_loss" or "train_loss".
        val_check_steps: Steps between validation checks.
        windows_batch_size: Windows a step. By default 64, and fewer when they hold many series.
        inference_windows_batch_size: Windows forecast at once. It changes speed and memory only.
        start_padding_enabled: Train on windows that start before their series does.
        training_data_availability_threshold: The share of a training window that must be observed,
            or a pair for look-back and horizon.
        step_size: Steps between the cutoffs of training and validation windows.
        scaler_type: Not needed. "robust" and "invariant" scale the target's windows by median and
            mean absolute deviation; the other scalers, by mean and standard deviation.
        random_seed: Seeds the weights, the windows and dropout.
        alias: The name of the forecast column.
        optimizer: A class of `torch.optim`. By default fused AdamW.
        optimizer_kwargs: Its arguments.
        lr_scheduler: A class of `torch.optim.lr_scheduler`, stepped with the optimiser. It replaces
            the default schedule and the averaging of weights.
        lr_scheduler_kwargs: Its arguments.
        batch_size: No effect, like the next three: windows are drawn from all series at once.
        valid_batch_size: No effect.
        drop_last_loader: No effect.
        dataloader_kwargs: No effect.
        **trainer_kwargs: Arguments of Lightning's `Trainer`, such as `accelerator`, `precision` or
            `enable_progress_bar`.
"""

SEARCH_ARGUMENTS = """\
    Args:
    h: The horizon.
    n_series: The number of series, for a joint model.
    futr_exog_list: Covariates known ahead. Like the next four, given to every trial.
    hist_exog_list: Covariates known up to the cutoff.
    stat_exog_list: Columns of `static_df`.
    cat_exog_list: Those covariates that are categorical.
    categorical_cardinalities: The number of categories of each of them.
    holidays: A country's or a region's code, such as "DE", given to every trial.
    loss: The training loss. By default the model's own, which gives any quantile.
    valid_loss: The loss that ranks trials. By default `loss`.
    config: A dict of values and Ray spaces or, for Optuna, also a function of the trial. It
        replaces the default space, and is not changed.
    search_alg: A Ray searcher or an Optuna sampler. By default a seeded random or TPE search.
    num_samples: The number of trials, or -1 to run until `time_budget` is spent.
    time_budget: Seconds after which the search ends.
    refit_with_val: Keep the validation rows out of the final fit, and keep its best weights.
    verbose: Show the back end's own log besides the progress bar.
    alias: The name of the forecast column.
    backend: "ray" or "optuna".
    callbacks: Callbacks of Ray Tune or of Optuna.
    ray_options: The host's `RayOptions`: scheduler, run config, CPUs and GPUs a trial.
    optuna_options: The host's `OptunaOptions`: arguments for creating and running the study.
    random_seed: Seeds the search and the models.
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
