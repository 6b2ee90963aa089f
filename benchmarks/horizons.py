"""The long-horizon benchmarks, from scratch and after pretraining."""

from dataclasses import replace

from benchmarks import tasks
from benchmarks.contenders import build
from benchmarks.harness import Table, grid
from nf_timexer import PatchTSTx, pretrain


def _validated(task, model):
    """Fit, keeping the weights that are best on the validation rows, and score the test rows."""
    nf, seconds = task.fit(model, task.train + task.validation, task.validation)
    best = min(loss for _, loss in nf.models[0].valid_trajectories)
    return {"fit_seconds": seconds, "validation_loss": best, **task.errors(nf, "test")}


def long_horizon(data, model, name):
    """The papers' protocol: 96 steps from the 96 before them."""
    task = tasks.long_horizon(data, name)
    # The larger sets get fewer steps and checks than their defaults, to keep the table short.
    settings = {"max_steps": 1000, "val_check_steps": 250} if task.length > 20_000 else {}
    return _validated(task, build(model, task, h=96, input_size=96, history_size=96, **settings))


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
        "ETTh1 and Weather at horizon 96",
        grid(model=["TimeXer, joint", "Gateformer"], name=["ETTh1", "Weather"]),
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
