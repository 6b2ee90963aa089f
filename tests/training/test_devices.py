"""Every model runs on a device that is not the CPU, and on one unless told otherwise."""

import pytest
import pytorch_lightning as pl
import torch
from neuralforecast.losses import pytorch as host
from pytorch_lightning.accelerators import CUDAAccelerator

from nf_timexer import attention_maps, pretrain
from nf_timexer.training.devices import asked_devices, first_device
from tests.helpers import COVARIATES, MODES, SERIES, H, L, assert_same, fit, noise, shops, waves
from tests.stand_in_device import DEVICE, Refused, stand_in, trainer_arguments

FAMILIES = [
    None,
    host.MAE(),
    host.MQLoss(level=[80]),
    host.IQLoss(),
    host.DistributionLoss("StudentT"),
    host.NBMM(2, weighted=True),
]
OTHER_LOSSES = [
    *(host.MASE(2), host.TukeyLoss(), host.FreDF(), host.HuberMQLoss(), host.HuberIQLoss()),
    *map(host.DistributionLoss, ("Normal", "Poisson", "NegativeBinomial", "ISQF", "Bernoulli")),
    *(host.DistributionLoss("Tweedie", rho=1.5), host.GMM(2), host.PMM(2)),
]


def name(loss):
    return getattr(loss, "distribution", type(loss).__name__)


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda x: x.double(), "float64"),
        (lambda x: x + torch.ones(2), "two devices"),
        (torch.special.ndtri, "no special_ndtri"),
    ],
)
def test_the_stand_in_computes_and_is_strict(work, message):
    with stand_in():
        x = torch.tensor([0.25, 0.5]).to(DEVICE)
        assert x.flip(0)[1:].add_(x.sum()).tolist() == [1.0]
        with pytest.raises(Refused, match=message):
            work(x)


def forecasts_like_the_cpu(mode, loss, **arguments):
    df, static, future = shops(steps=24)
    df["y"], df["available_mask"] = 1.0 * (df["y"] > 0), 1 * (df["ds"] % 7 > 0)
    model = mode.tiny(loss=loss, dropout=0.1, **COVARIATES | trainer_arguments() | arguments)
    windows = {
        "insample_y": torch.rand(2, L, SERIES if mode.joint else 1),
        "insample_mask": torch.ones(2, L, 1),
        "hist_exog": torch.rand(2, 1, L, SERIES) if mode.joint else torch.rand(2, L, 1),
        "futr_exog": torch.ones(2, 2, L + H, SERIES) if mode.joint else torch.ones(2, L + H, 2),
        "stat_exog": torch.ones(SERIES if mode.joint else 2, 2),
    }
    with stand_in() as device:
        nf = fit(model, df, static_df=static, val_size=H)
        model, after_fit = nf.models[0], device.operations
        forecast = nf.predict(futr_df=future)
        assert device.operations > after_fit > 0
        maps = attention_maps(nf, futr_df=future).patches["weight"].to_numpy()
        output = model.to(DEVICE)({key: x.to(DEVICE) for key, x in windows.items()}).cpu()
        model.cpu()
    model.trainer_kwargs["accelerator"] = "cpu"
    assert_same(forecast, nf.predict(futr_df=future), 1e-3)
    assert_same(maps, attention_maps(nf, futr_df=future).patches["weight"].to_numpy())
    torch.testing.assert_close(output, model(windows), atol=1e-3, rtol=0)
    return model


@pytest.mark.parametrize("loss", FAMILIES, ids=name)
def test_each_mode_and_family_of_losses(mode, loss):
    forecasts_like_the_cpu(mode, loss, max_steps=1)


@pytest.mark.parametrize("loss", OTHER_LOSSES, ids=name)
def test_the_other_losses(loss):
    forecasts_like_the_cpu(MODES[2], loss, max_steps=1, encoder_layers=1)


def test_calibration_and_the_ensemble():
    model = forecasts_like_the_cpu(
        MODES[0], host.DistributionLoss("Normal"), max_steps=3, linear_share=None
    )
    assert model.plan.schedule.holdout_steps and model.plan.findings and model.ensemble_weight > 0


def test_pretraining_and_a_frozen_encoder_with_dropout():
    model = MODES[2].tiny(attn_dropout=0.1, max_steps=2, **trainer_arguments())
    with stand_in():
        pretrain(model, waves(), 1, objective="both")
        probe = type(model).from_pretrained(model, freeze_encoder=True, **trainer_arguments())
        trained = fit(probe, waves()).models[0]
    assert not trained.network.head.weight.equal(model.network.head.weight)


def test_a_step_makes_one_copy_to_the_device(one_of_each):
    df, static, _ = shops()
    with stand_in() as device:
        counts = []
        clock = pl.callbacks.LambdaCallback(
            on_train_batch_end=lambda *_: counts.append(device.uploads)
        )
        model = one_of_each.tiny(max_steps=3, callbacks=[clock], **COVARIATES | trainer_arguments())
        fit(model, df, static_df=static)
    assert counts[2] - counts[1] == 1


def test_one_gpu_trains_and_forecasts_unless_more_are_asked_for(monkeypatch):
    monkeypatch.setattr(CUDAAccelerator, "is_available", lambda: True)
    monkeypatch.setattr("lightning_fabric.accelerators.cuda.num_cuda_devices", lambda: 4)
    asked = [
        {},
        {"accelerator": "gpu"},
        {"strategy": "ddp"},
        {"devices": [2, 3]},
        {"devices": "3,"},
    ]
    assert list(map(asked_devices, asked)) == [1, 1, "auto", [2, 3], "3,"]
    assert [first_device(arguments).index for arguments in asked] == [0, 0, 0, 2, 3]
    assert first_device({"accelerator": "cpu"}) == torch.device("cpu")


def test_a_model_from_another_machine_forecasts_on_the_cpu():
    nf = fit(MODES[0].tiny(accelerator="cpu"), waves().assign(y=noise(SERIES * 80)))
    expected = nf.predict()
    nf.models[0].trainer_kwargs |= {"accelerator": "mps" if torch.cuda.is_available() else "cuda"}
    assert nf.predict().equals(expected)


@pytest.mark.skipif(not torch.accelerator.is_available(), reason="needs a GPU")
def test_a_gpu_forecasts_like_the_cpu(mode):
    df, static, future = shops()
    nf = fit(mode.tiny(accelerator="gpu", **COVARIATES), df, static_df=static, val_size=8)
    on_gpu = nf.predict(futr_df=future)
    nf.models[0].trainer_kwargs["accelerator"] = "cpu"
    assert_same(nf.predict(futr_df=future), on_gpu, 1e-3)
