"""An argument or a callback of Lightning works as Lightning documents it, or is refused by name."""

import inspect

import pandas as pd
import pytest
import pytorch_lightning as pl
import torch
from neuralforecast import NeuralForecast
from neuralforecast.losses.pytorch import MAE, MQLoss
from pytorch_lightning import callbacks
from pytorch_lightning.plugins import MixedPrecision

from nf_timexer.config.trainer_arguments import REFUSED
from tests.helpers import MODES, fit, frame, noise, same_weights, waves, weights

TIMEXER = MODES[0]


def trained(val_size=0, df=None, **arguments):
    model = TIMEXER.tiny(**arguments)
    return fit(model, waves() if df is None else df, val_size=val_size).models[0]


def watched(hook, look, **arguments):
    """What `look(trainer, model)` gives at each call of a hook."""
    seen = []
    watcher = callbacks.LambdaCallback(**{hook: lambda t, m, *_: seen.append(look(t, m))})
    trained(**arguments | {"callbacks": [watcher, *arguments.get("callbacks", [])]})
    return seen


@pytest.mark.parametrize("val_size", [0, 8])
def test_a_checkpoint_holds_the_model_that_forecasts(one_of_each, val_size, tmp_path):
    best = {"monitor": "ptl/val_loss"} if val_size else {}
    saver = callbacks.ModelCheckpoint(tmp_path, **best)
    model = one_of_each.tiny(max_steps=25, val_check_steps=10, callbacks=[saver])
    nf = fit(model, waves(), val_size=val_size)
    expected, (path,) = nf.predict(), tmp_path.iterdir()
    nf.models[0] = one_of_each.model.load_from_checkpoint(path, weights_only=False)
    assert nf.predict().equals(expected)


def test_checkpoints_can_follow_the_training_loss_at_any_step(tmp_path):
    saver = callbacks.ModelCheckpoint(
        tmp_path, monitor="train_loss", every_n_train_steps=3, save_top_k=2
    )
    trained(max_steps=10, callbacks=[saver])
    assert len(list(tmp_path.iterdir())) == 2


def test_a_backtest_stops_early_on_the_training_loss(one_of_each):
    stopping = {"early_stop_patience_steps": 1, "val_check_steps": 2, "val_monitor": "train_loss"}
    nf = NeuralForecast([one_of_each.tiny(max_steps=400, learning_rate=1e-12, **stopping)], 1)
    nf.cross_validation(waves())
    assert len(nf.models[0].train_trajectories) in range(4, 40, 2)


@pytest.mark.parametrize(("limit", "batches"), [(None, 8), (3, 3), (0.5, 4), (0, 0)])
def test_limit_val_batches(limit, batches):
    settings = {"val_size": 8, "inference_windows_batch_size": 2, "limit_val_batches": limit}
    assert len(watched("on_validation_batch_end", lambda *_: 1, **settings)) == batches


@pytest.mark.parametrize(
    ("arguments", "checks"),
    [
        ({}, [4, 8, 10]),
        ({"limit_train_batches": 3}, [3, 6, 9, 10]),
        ({"limit_train_batches": 0.5}, [2, 4, 6, 8, 10]),
        ({"val_check_interval": 7}, [7, 10]),
        ({"val_check_interval": 0.5}, [2, 4, 6, 8, 10]),
        ({"check_val_every_n_epoch": 2}, [8]),
        ({"fast_dev_run": 5}, [5]),
        ({"num_sanity_val_steps": 2}, [4, 8, 10]),
        ({"reload_dataloaders_every_n_epochs": 1}, [4, 8, 10]),
        ({"max_time": {"seconds": 0}, "min_steps": 6}, [4, 6]),
        ({"max_time": {"seconds": 0}, "min_epochs": 2}, [4, 8]),
    ],
    ids=str,
)
def test_an_epoch_is_the_steps_between_checks(arguments, checks):
    model = trained(8, max_steps=10, val_check_steps=4, **arguments)
    assert [step for step, _ in model.valid_trajectories] == checks
    assert len(model.train_trajectories) == (
        checks[-1] if "check_val_every_n_epoch" not in arguments else 10
    )


@pytest.mark.parametrize("max_steps", [1000, 300], ids=["before the holdout trains", "after"])
def test_a_fit_that_is_stopped_keeps_its_losses_and_is_calibrated(max_steps):
    def stop(trainer, *_):
        trainer.should_stop = trainer.global_step == 150

    stopper = callbacks.LambdaCallback(on_train_batch_end=stop)
    model = TIMEXER.small(
        loss=MQLoss(),
        max_steps=max_steps,
        lookback_dropout=0,
        callbacks=[stopper],
    )
    model = fit(model, frame(noise(1, 80))).models[0]
    assert len(model.train_trajectories) == 150
    assert model.widening > 0


def test_the_average_counts_optimiser_steps():
    def bias(_, model):
        return model.network.head.bias.detach().clone()

    settings = {"max_steps": 10, "accumulate_grad_batches": 3}
    first, *later = watched("on_train_batch_end", bias, **settings)[2::3]
    for step, weight in enumerate(later, 2):
        first = first.lerp(weight, 1 / max(step / 5, 1))
    torch.testing.assert_close(trained(**settings).network.head.bias, first)


def test_a_schedule_of_accumulation():
    schedule = callbacks.GradientAccumulationScheduler({1: 2})
    model = trained(max_steps=6, val_check_steps=4, callbacks=[schedule])
    assert [step for step, _ in model.train_trajectories] == [0, 1, 2, 3, 4, 4, 5, 5]


@pytest.mark.parametrize("scaled", [False, True], ids=["bfloat16", "with a gradient scaler"])
@pytest.mark.parametrize("algorithm", ["norm", "value"])
def test_a_fused_optimiser_is_clipped_under_mixed_precision(scaled, algorithm):
    def moved(fused):
        plugin = MixedPrecision("16-mixed", "cpu", torch.amp.GradScaler("cpu", init_scale=64))
        precision = {"plugins": [plugin]} if scaled else {"precision": "bf16-mixed"}
        optimiser = {"optimizer": torch.optim.SGD, "optimizer_kwargs": {"fused": fused}}
        clipping = {"gradient_clip_val": 0.01, "gradient_clip_algorithm": algorithm}
        model = trained(
            loss=MAE(), max_steps=1, learning_rate=1, **precision, **optimiser, **clipping
        )
        return model.network.head.weight - TIMEXER.tiny().network.head.weight

    torch.testing.assert_close(moved(True), moved(False))
    assert 1e-4 < moved(True).abs().max() < 0.0101


def test_a_logger_gets_the_arguments_the_losses_and_the_rate(tmp_path):
    logging = {"logger": pl.loggers.CSVLogger(tmp_path, "", ""), "log_every_n_steps": 2}
    model = trained(8, max_steps=6, callbacks=[callbacks.LearningRateMonitor()], **logging)
    logged = pd.read_csv(tmp_path / "metrics.csv")
    losses = [loss for _, loss in model.train_trajectories]
    assert logged["train_loss"].dropna().tolist() == pytest.approx(losses[1::2])
    assert logged["ptl/val_loss"].count() == 1 and logged["lr-AdamW"].count() == 3
    assert "hidden_size: 8" in (tmp_path / "hparams.yaml").read_text()


HARMLESS = {
    "num_nodes": 1,
    "enable_checkpointing": True,
    "enable_model_summary": True,
    "enable_progress_bar": True,
    "benchmark": False,
    "deterministic": False,
    "inference_mode": False,
    "use_distributed_sampler": False,
    "profiler": "simple",
    "detect_anomaly": True,
    "sync_batchnorm": True,
    "enable_autolog_hparams": False,
    "model_registry": None,
}


def test_the_other_arguments_leave_the_weights_as_they_are(tmp_path):
    model = trained(8, default_root_dir=tmp_path, **HARMLESS)
    assert same_weights(weights(model), weights(trained(8)))
    assert list(tmp_path.glob("checkpoints/*.ckpt"))


def test_no_argument_of_the_trainer_is_overlooked(request):
    tests = request.path.read_text() + request.path.with_name("test_ddp.py").read_text()
    names = inspect.signature(pl.Trainer).parameters.keys() - REFUSED.keys() - {"max_epochs"}
    assert [name for name in names if name not in tests] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *(({name: 1}, name) for name in REFUSED),
        ({"strategy": "fsdp"}, "strategy='fsdp'"),
        ({"callbacks": [callbacks.StochasticWeightAveraging(0.1)]}, "StochasticWeightAveraging"),
        ({"callbacks": callbacks.EMAWeightAveraging()}, "EMAWeightAveraging"),
        ({"callbacks": [callbacks.LearningRateFinder()]}, "LearningRateFinder"),
        ({"callbacks": [callbacks.BatchSizeFinder()]}, "BatchSizeFinder"),
    ],
)
def test_what_cannot_work_is_refused_by_name(arguments, message):
    with pytest.raises(ValueError, match=message):
        TIMEXER.tiny(**arguments)


def test_batch_norm_cannot_be_synchronised():
    with pytest.raises(ValueError, match="sync_batchnorm"):
        fit(MODES[2].tiny(batch_normalization=True, sync_batchnorm=True), waves())
