"""Several processes."""

import torch

from tests.helpers import MODES, assert_ranks_agree, run_python

DDP = """
from neuralforecast.losses.pytorch import MQLoss
from nf_timexer import pretrain
from tests.helpers import *

df, static, future = shops()
def settings(name, **others):
    two_processes = dict(accelerator="cpu", devices=2, strategy="ddp", val_check_steps=2)
    return two_processes | dict(callbacks=[Record(name)], **others)
for mode in MODES:
    model = mode.tiny(**settings(mode, **COVARIATES))
    fit(model, df, static_df=static, val_size=8).predict(futr_df=future)
    if mode.model is PatchTSTx:
        model = mode.tiny(**settings(f"pretraining-{mode}", **COVARIATES))
        pretrain(model, df, 1, objective="masked", static_df=static)

# Long enough to calibrate. One validation batch leaves a rank without any.
long = settings("long", loss=MQLoss(level=[80]), max_steps=120, val_check_steps=60)
model = MODES[2].small(batch_normalization=True, lookback_dropout=0, **long)
fit(model, frame(noise(1, 80)), val_size=4)
"""


def test_ranks_draw_different_windows_and_end_alike(tmp_path):
    run_python(DDP, tmp_path, forked=False)
    assert len(list(tmp_path.glob("*.pt"))) == 2 * (len(MODES) + 3)
    for name in [*MODES, "pretraining-PatchTSTx", "pretraining-PatchTSTx-joint"]:
        assert_ranks_agree(tmp_path / str(name))
    state = assert_ranks_agree(tmp_path / "long")
    assert state["widening"] > 0


FORKED = """
from tests.helpers import *
two_processes = dict(accelerator="cpu", devices=2, strategy="ddp_fork", callbacks=[Record("fork")])
model = fit(MODES[0].tiny(**two_processes), waves(), val_size=8).models[0]
torch.save(model.predictor.state_dict(), "parent.pt")
print(len(model.train_trajectories), len(model.valid_trajectories), "ptl/val_loss" in model.metrics)
"""


def test_a_notebooks_forked_ranks_hand_back_their_weights_and_losses(tmp_path):
    assert run_python(FORKED, tmp_path).endswith("4 1 True\n")
    state = assert_ranks_agree(tmp_path / "fork")
    torch.testing.assert_close(torch.load(tmp_path / "parent.pt"), state)
