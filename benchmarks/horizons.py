"""The long-horizon benchmarks, from scratch and after pretraining."""

from dataclasses import replace

from neuralforecast.losses.pytorch import MSE, HuberLoss

from benchmarks import tasks
from benchmarks.contenders import build
from benchmarks.harness import Table, grid
from nf_timexer import PatchTSTx, pretrain
from nf_timexer.datasets import ETT_NAMES

HORIZONS = [96, 192, 336, 720]
WIDE = [*ETT_NAMES, "Weather"]

# Chosen by MSE on validation rows.
BY_MSE = {"valid_loss": MSE()}
HUBER = BY_MSE | {"loss": HuberLoss(0.5)}
WIDER = HUBER | {"hidden_size": 128}
MIXED = {"linear_share": 0.4}
HOURLY = WIDER | MIXED | {"learning_rate": 1e-3, "dropout": 0.1, "max_steps": 600}
GENTLE = {"learning_rate": 1e-3, "dropout": 0.1, "covariate_dropout": 0.7, "max_steps": 800}
TUNED = {
    ("TimeXer, joint", "ETTh1"): HOURLY,
    ("TimeXer, joint", "ETTh2"): HOURLY | {"lookback_dropout": 0.9},
    ("TimeXer, joint", "Weather"): WIDER | {"learning_rate": 2e-3, "max_steps": 2500},
    ("Gateformer", "ETTh1"): BY_MSE | MIXED | {"max_steps": 600},
    ("Gateformer", "ETTh2"): BY_MSE | MIXED | {"max_steps": 600, "lookback_dropout": 0.6},
    ("Gateformer", "ETTm1"): HUBER | {"max_steps": 2000},
    ("Gateformer", "ETTm2"): BY_MSE,
    ("Gateformer", "Weather"): HUBER | {"dropout": 0.0, "max_steps": 2000},
    ("TimeXer", "ETTh1"): GENTLE | {"loss": MSE(), "lookback_dropout": 0.9},
}


def _validated(task, model):
    """Fit, keeping the weights that are best on the validation rows, and score the test rows."""
    nf, seconds = task.fit(model, task.train + task.validation, task.validation)
    best = min(loss for _, loss in nf.models[0].valid_trajectories)
    return {"fit_seconds": seconds, "validation_loss": best, **task.errors(nf, "test")}


def long_horizon(data, setting, model, name, h):
    task = tasks.long_horizon(data, name, "OT" if setting == "OT" else None)
    input_size = {"look-back 336": 336, "look-back 104": 104}.get(setting, 96)
    # The larger sets get fewer steps and checks than their defaults, to keep the table short.
    settings = {"max_steps": 1000, "val_check_steps": 250} if task.length > 20_000 else {}
    model, tuned, _ = model.partition(", tuned")
    settings |= TUNED[model, name] if tuned else {}
    if tuned and model == "Gateformer":
        task = task.with_time_of_day().with_identities()
    return _validated(task, build(model, task, h=h, input_size=input_size, **settings))


def pretraining(data, target, share, method, seed):
    """1,000 steps in all, whichever way they are spent."""
    task = tasks.long_horizon(data, target)
    first = int(task.train * (1 - share))
    # The validation and test rows stay as they are; the training rows start later.
    df = task.df[task.df["ds"] >= first]
    task = replace(task, df=df.assign(ds=df["ds"] - first), train=task.train - first)
    steps = {"max_steps": 1000, "val_check_steps": 250 if target == "Weather" else 100}
    model = build("PatchTSTx", task, h=96, input_size=336, random_seed=seed, **steps)
    if method == "from scratch":
        return _validated(task, model)
    source = tasks.long_horizon(data, "ETTm2") if "ETTm2" in method else task
    pretrain(model, source.until(source.train), 1, max_steps=500, val_size=0)
    return _validated(
        task, PatchTSTx.from_pretrained(model, max_steps=500, freeze_encoder="probe" in method)
    )


TABLES = {
    "long": Table(
        "ETT and Weather at horizons 96 to 720",
        [
            *grid(
                setting=["look-back 96"],
                model=["TimeXer, joint", "Gateformer"],
                name=WIDE,
                h=HORIZONS,
            ),
            *grid(
                setting=["look-back 96"],
                model=["PatchTSTx", "PatchTSTx, joint"],
                name=["ETTh1", "ETTh2", "ETTm1", "Weather"],
                h=[96],
            ),
            *grid(setting=["OT"], model=["TimeXer"], name=ETT_NAMES, h=HORIZONS),
            *(
                {
                    "setting": "OT" if model == "TimeXer" else "look-back 96",
                    "model": f"{model}, tuned",
                    "name": name,
                    "h": h,
                }
                for model, name in TUNED
                for h in HORIZONS
            ),
            *grid(
                setting=["look-back 336"],
                model=["PatchTSTx"],
                name=["ETTh1", "Weather"],
                h=HORIZONS,
            ),
            *grid(
                setting=["look-back 336"],
                model=["PatchTSTx", "built-in PatchTST"],
                name=["ETTh2"],
                h=[96],
            ),
            *grid(
                setting=["look-back 104"],
                model=["PatchTSTx", "built-in PatchTST"],
                name=["Illness"],
                h=[24],
            ),
        ],
        long_horizon,
    ),
    "pretraining": Table(
        "Pretraining against training from scratch, at equal steps",
        grid(
            target=["ETTh1", "Weather"],
            share=[1.0, 0.05],
            method=["from scratch", "fine-tune", "probe", "fine-tune from ETTm2"],
            seed=[1],
        ),
        pretraining,
    ),
}
