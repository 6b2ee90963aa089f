"""The advice that a search gives, followed to the letter. No test starts Ray."""

import pytest
from optuna.samplers import RandomSampler
from ray import tune

from nf_timexer import AutoTimeXer
from tests.advice.helpers import assert_right, refused, trained
from tests.helpers import H, L

CONFIG = {"input_size": L, "hidden_size": 8, "n_heads": 2, "max_steps": 1, "linear_share": 0}
QUIET = {"num_samples": 1, "backend": "optuna", "enable_progress_bar": False}


def searched(val_size=0, **arguments):
    return trained(AutoTimeXer(H, **QUIET | {"config": CONFIG} | arguments), val_size=val_size)


def drawn(trial):
    return CONFIG | {"dropout": trial.suggest_float("dropout", 0.1, 0.2)}


CASES = [
    ({"config": drawn, "backend": "ray"}, "only backend='optuna' takes", {"config": drawn}),
    (
        {"search_alg": RandomSampler(0), "backend": "ray"},
        "Change one of them",
        {"search_alg": RandomSampler(0)},
    ),
    ({"config": CONFIG | {"dropout": 0.1}, "dropout": 0}, "Take it out of config", {"dropout": 0}),
    (
        {"config": CONFIG | {"dropout": tune.sample_from(lambda _: 0.1)}},
        "Write config as a function of the trial",
        {"config": drawn},
    ),
    ({"learning_rate": 1e30}, "a lower learning_rate", {"learning_rate": 1e-4}),
]


@pytest.mark.parametrize(("wrong", "advice", "mended"), CASES, ids=[case[1] for case in CASES])
def test_refused_searches(wrong, advice, mended):
    with refused(advice):
        AutoTimeXer(H, **wrong) if "backend" in wrong else searched(**wrong)
    nf = searched(**mended)
    assert_right(nf.predict())
    assert nf.models[0].best_config["hidden_size"] == 8
