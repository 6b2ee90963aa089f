"""One fit: from a summary of the data to a plan, and from the plan to a run of Lightning."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import pytorch_lightning as pl
from scipy.special import expit, logit
from torch import Tensor, nn

from nf_timexer import runtime
from nf_timexer.checkpoint.transfer import carry_weights
from nf_timexer.config.plan import Plan, plan_fit
from nf_timexer.config.settings import Config, Training
from nf_timexer.data.panel import Panel
from nf_timexer.data.summary import Split, Summary
from nf_timexer.data.table import Table
from nf_timexer.inference.predictor import Predictor
from nf_timexer.inference.regressions import Regressions
from nf_timexer.training.check import Check
from nf_timexer.training.dependence import error_dependence
from nf_timexer.training.devices import asked_devices
from nf_timexer.training.feed import Feed
from nf_timexer.training.holdout import Holdout
from nf_timexer.training.losses import BestWeights, TrainingLoss
from nf_timexer.training.module import TrainingModule
from nf_timexer.training.pooling import Pooling
from nf_timexer.training.progress import StepBar
from nf_timexer.training.report import ChosenSettings
from nf_timexer.training.weight_average import WeightAverage

# Less is known of how a pretrained network will do, so its check has a wider prior. It helps if the
# regression's weight falls to this share of what it would be without pretraining.
PRETRAINED_DEVIATION, HELPS = 3.0, 0.9
TRAINER_DEFAULTS = {
    "logger": False,
    "enable_model_summary": False,
    "num_sanity_val_steps": 0,
    "gradient_clip_val": 1.0,
}


@dataclass(frozen=True)
class Fit:
    """All that a fit needs besides the model and its rows. On Spark it is sent to the workers."""

    summary: Summary
    split: Split
    seed: int
    arguments: Mapping[str, Any]  # the user's, for Lightning's `Trainer`
    known: bool  # whether the model has trained on most of these series
    partitioned: bool = False
    regressions: Regressions = field(default_factory=Regressions)

    def run(self, module: TrainingModule, tables: Sequence[Table]) -> dict[str, Tensor]:
        """Give `module` a new predictor and train that. Returns the final metrics."""
        runtime.keep_freed_memory()
        config = module.predictor.config
        with runtime.seeded(self.seed), runtime.torch_flags_kept(), runtime.quiet():
            trainer = pl.Trainer(**self._trainer_arguments(config.training))
            if trainer.max_steps > 0:  # set by fast_dev_run
                config = replace(
                    config, training=replace(config.training, max_steps=trainer.max_steps)
                )
            batches_a_step = trainer.accumulate_grad_batches * trainer.world_size
            plan = self._plan(module.predictor, config, tables, batches_a_step)
            if not module.objective.forecasts:
                assert plan.schedule
                plan = replace(plan, schedule=replace(plan.schedule, holdout_steps=0))
            module.predictor = _successor(module.predictor, plan)
            module.objective.prepare(module.predictor)
            series = len(self.summary.observed)
            feed = Feed(
                module, tables, self.split, series, self.seed, self.partitioned, self.regressions
            )
            trainer.fit_loop.epoch_loop.max_steps = feed.schedule.steps
            trainer.callbacks[:0] = self._own_callbacks(module, feed)  # type: ignore[attr-defined]
            _start_training_mode(module, bool(self.arguments.get("sync_batchnorm")))
            try:
                trainer.fit(module, datamodule=feed)
            except SystemExit as error:
                if isinstance(error.__context__, KeyboardInterrupt):
                    raise error.__context__ from None  # Lightning turns it into an exit
                raise
            finally:
                module.trainer = None  # it holds all the data
                module.zero_grad()
                module.cpu().eval()
        return {name: value.cpu() for name, value in trainer.callback_metrics.items()}

    def _plan(
        self, earlier: Predictor, config: Config, tables: Sequence[Table], batches_a_step: int
    ) -> Plan:
        """A pretrained network must prove itself on new series, or it trains like any other."""
        plan = plan_fit(config, self.summary, earlier.plan, batches_a_step, self.known)
        if not plan.pretrained_rows or (self.known and earlier.plan.schedule):
            return plan
        forgotten = replace(earlier.plan, pretrained_rows=0)
        plain = plan_fit(config, self.summary, forgotten, batches_a_step)
        if self.partitioned:  # each rank would come to a decision of its own
            return plain
        # It may do as well as on the pretraining data, or no better than an untrained one. Once it
        # has shown which, that doubt should not keep its weight down.
        doubting = float(expit(logit([plan.ensemble_weight, plain.ensemble_weight]).mean()))
        checked = partial(self._checked_at_once, _successor(earlier, plan), plan, tables[0])
        helps = checked(doubting).ensemble_weight < HELPS * plain.ensemble_weight
        return checked(plan.ensemble_weight) if helps else plain

    def _checked_at_once(
        self, predictor: Predictor, plan: Plan, table: Table, prior: float
    ) -> Plan:
        """The network has yet to train on these rows, so their later half can check it now."""
        assert plan.schedule
        panel = Panel(table, plan.layout).without_masked_rows()
        schedule = replace(plan.schedule, holdout_steps=0)
        predictor.plan = replace(plan, ensemble_weight=prior, schedule=schedule)
        half = max((panel.typical_length - self.split.held_out) // 2, 1)
        if check := Check(predictor, panel, Split(half, self.split.held_out), self.regressions):
            check.run(self.known, PRETRAINED_DEVIATION)
            dependence = error_dependence(check)
            return replace(predictor.plan, findings=check.findings(), dependence=dependence)
        return predictor.plan

    def _trainer_arguments(self, training: Training) -> dict[str, Any]:
        given = {name: value for name, value in self.arguments.items() if value is not None}
        callbacks = list(given.get("callbacks", []))

        def has(kind: type) -> bool:
            return any(isinstance(callback, kind) for callback in callbacks)

        if training.stops_early:
            callbacks.append(
                pl.callbacks.EarlyStopping(
                    training.val_monitor,
                    patience=training.early_stop_patience_steps,
                    check_on_train_epoch_end=training.val_monitor == "train_loss",
                )
            )
        if given.get("enable_progress_bar", True) and not has(pl.callbacks.ProgressBar):
            callbacks.append(StepBar())
        implied: dict[str, Any] = {"enable_checkpointing": has(pl.callbacks.Checkpoint)}
        if isinstance(given.get("val_check_interval"), int):
            implied["check_val_every_n_epoch"] = None  # so that it counts across epochs
        fixed = {"callbacks": callbacks, "devices": asked_devices(given), "max_epochs": -1}
        if not self.split.val_size:
            fixed["limit_val_batches"] = 0
        unclipped = {"gradient_clip_val": self.arguments.get("gradient_clip_val", 1.0)}
        return TRAINER_DEFAULTS | implied | given | unclipped | fixed

    def _own_callbacks(self, module: TrainingModule, feed: Feed) -> list[pl.Callback]:
        """They go first, so that the user's see their losses and the weights that count."""
        predictor, training = module.predictor, module.predictor.config.training
        average = WeightAverage()
        averages = not (training.lr_scheduler or training.num_lr_decays > 0)
        return [
            TrainingLoss(module.train_trajectories, training.learning_rate),
            *[average] * averages,
            Holdout(predictor, feed, average.use),
            Pooling(predictor, feed),
            BestWeights(predictor, module.valid_trajectories, self.split.val_size),
            ChosenSettings(predictor),
        ]


def _successor(earlier: Predictor, plan: Plan) -> Predictor:
    """The predictor that a fit trains. The earlier one stays as it is, in case the fit fails."""
    if earlier.fits(plan):
        predictor = deepcopy(earlier)
    else:
        predictor = Predictor(earlier.config, plan)
        if earlier.plan.statistics:
            kept, _ = carry_weights(earlier, predictor)
            for name, weight in earlier.network.named_parameters():
                if name in kept:
                    predictor.network.get_parameter(name).requires_grad_(weight.requires_grad)
    predictor.plan = plan
    assert plan.schedule and plan.statistics
    same_target = earlier.plan.statistics and earlier.plan.statistics[0] == plan.statistics[0]
    if not same_target:
        predictor.widening.zero_()
    return predictor


def _start_training_mode(module: nn.Module, sync_batchnorm: bool) -> None:
    module.train()
    for part in module.modules():
        if isinstance(part, nn.BatchNorm1d):
            if sync_batchnorm:
                raise ValueError(
                    "sync_batchnorm=True would normalise the wrong axis of this network. Leave it "
                    "out, or set batch_normalization=False."
                )
            part.train(part.weight.requires_grad)  # a frozen encoder keeps its statistics too
