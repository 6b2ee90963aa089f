"""Search, on both back ends."""

import copy
import pickle
from functools import partial

import numpy as np
import optuna
import pandas as pd
import pytest
import ray
from neuralforecast import NeuralForecast
from neuralforecast.common._base_auto import RayOptions
from neuralforecast.losses.pytorch import DistributionLoss, IQLoss, MQLoss
from ray import tune
from ray.cluster_utils import Cluster

from nf_timexer import (
    AutoGateformer,
    AutoPatchTSTx,
    AutoTimeXer,
    TimeXer,
    attention_maps,
)
from nf_timexer.search import spaces
from tests.helpers import (
    COVARIATES,
    MODES,
    SERIES,
    H,
    L,
    assert_same,
    backtest,
    dated,
    fit,
    frame,
    mae,
    noise,
    shops,
    split,
    values,
    waves,
)

AUTOS = {auto.model_class: auto for auto in (AutoTimeXer, AutoPatchTSTx, AutoGateformer)}
TINY = {"input_size": L, "hidden_size": 8, "max_steps": 4, "enable_progress_bar": False}
TINY |= {"linear_share": 0}
pytestmark = pytest.mark.xdist_group("engines")


def add_node(nodes):
    no_extras = {"num_gpus": 0, "resources": {"TPU": 0}, "include_dashboard": False}
    return nodes.add_node(num_cpus=1, object_store_memory=10**8, **no_extras)


@pytest.fixture(scope="module")
def cluster():
    """A Ray node on loopback. It has one CPU, since each worker takes seconds to start."""
    nodes = Cluster()
    add_node(nodes)
    ray.init(address=nodes.address, log_to_driver=False)
    yield nodes
    ray.shutdown()
    nodes.shutdown()


@pytest.fixture(params=["ray", "optuna"])
def backend(request):
    if request.param == "ray":
        request.getfixturevalue("cluster")
    return request.param


def auto(mode, **arguments):
    defaults = {
        "config": {**TINY, "learning_rate": tune.loguniform(1e-3, 1e-2)},
        "num_samples": 2,
        "backend": "optuna",
    }
    return AUTOS[mode.model](H, SERIES if mode.joint else None, **defaults | arguments)


def trials(search):
    """The configuration and last loss of each trial, in order."""
    if search.backend == "ray":
        results = sorted(search.results, key=lambda result: result.path)
        return [(result.config, result.metrics.get("loss")) for result in results]
    return [(trial.user_attrs["ALL_PARAMS"], trial.value) for trial in search.results.trials]


def test_the_default_search_starts_from_the_defaults_and_uses_the_covariates(
    backend, capfd, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    x = noise(1, 400)
    df, future = split(frame(3 * x, x=x))
    nf = fit(AutoTimeXer(H, futr_exog_list=["x"], num_samples=2, backend=backend), df)
    (first, first_loss), (second, _) = trials(nf.models[0])
    defaults = TimeXer(H).hparams
    assert all(first[name] == defaults[name] for name in AutoTimeXer.get_default_config(H, "ray"))
    assert first["futr_exog_list"] == second["futr_exog_list"] == ["x"] and first_loss < 0.6
    assert_same(values(nf.predict(futr_df=future))[:, 0], future["y"].to_numpy(), 1)
    shown = "".join(capfd.readouterr())
    assert shown.count("\n") <= 3 and nf.models[0].summary in shown
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "loss", [MQLoss(), IQLoss(), DistributionLoss("Normal")], ids=["MQLoss", "IQLoss", "Normal"]
)
def test_an_auto_model_does_what_a_model_does(mode, loss, tmp_path):
    df, static, future = shops()
    df["y"] += np.repeat([0, 50, 100], 80)
    nf = fit(auto(mode, loss=loss, **COVARIATES), df, static_df=static)
    name, plain = str(nf.models[0]), nf.predict(futr_df=future)
    assert mode.joint == nf.models[0].MULTIVARIATE
    assert nf.predict(futr_df=future, level=[80]).eval(f"`{name}-lo-80` <= `{name}-hi-80`").all()
    assert nf.predict(futr_df=future).equals(plain)
    assert_same(
        nf.simulate(futr_df=future, n_paths=20, seed=0)
        .groupby("unique_id")[name]
        .mean()
        .to_numpy(),
        [0, 50, 100],
        3,
    )
    assert attention_maps(nf, futr_df=future).model == name
    nf.save(str(tmp_path / "nf"))
    assert NeuralForecast.load(str(tmp_path / "nf")).predict(futr_df=future).equals(plain)


def test_every_model_runs_on_ray(one_of_each, cluster):
    df, static, _ = shops()
    result = backtest(
        auto(one_of_each, backend="ray", loss=MQLoss(), **COVARIATES), df, 2, static_df=static
    )
    assert mae(result) < 2


@pytest.mark.parametrize("h", [1, 4, 24, 720])
def test_draws_from_the_default_space_all_construct(one_of_each, h):
    space = AUTOS[one_of_each.model].get_default_config(h, "optuna")
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
    models = [one_of_each.model(h, **space(study.ask())) for _ in range(40)]
    offered = AUTOS[one_of_each.model].get_default_config(h, "ray")
    for name, domain in offered.items():
        drawn = {model.hparams[name] for model in models}
        assert drawn == set(spaces.choices(domain) or drawn) and len(drawn) > 1


def test_a_config_is_combined_with_the_covariates_and_not_changed(backend):
    config = {
        **TINY,
        "hist_exog_list": tune.choice([["visits"], []]),
        "input_size": tune.grid_search([8]),
    }
    before = copy.copy(config)
    search = AutoTimeXer(
        H, SERIES, futr_exog_list=["price"], config=config, num_samples=2, backend=backend
    )
    nf = fit(search, shops()[0].drop(columns="weekday"))
    assert config == before and nf.models[0].model.futr_exog_list == ["price"]
    with pytest.raises(ValueError, match="clashes"):
        AutoTimeXer(H, hist_exog_list=["price"], config=config, backend=backend)


def test_an_optuna_function_may_compute_with_what_it_draws():
    def config(trial):
        future = [["price"], ["visits"]][trial.suggest_categorical("future", [0, 1])]
        return {
            **TINY,
            "hidden_size": 4 * trial.suggest_int("width", 1, 2) + 4,
            "futr_exog_list": future,
        }

    nf = fit(
        AutoTimeXer(H, config=config, num_samples=2, backend="optuna"),
        shops()[0].drop(columns="weekday"),
    )
    assert nf.models[0].best_config["hidden_size"] in (8, 12)
    assert nf._get_needed_futr_exog() == {"price", "visits"}


def test_rays_spaces_keep_their_meaning_on_optuna():
    draw = spaces.as_function(
        {
            "a": tune.randint(1, 3),
            "b": tune.qrandint(2, 6, 2),
            "c": tune.grid_search([[1], [2]]),
            "d": tune.quniform(0, 1, 0.5),
        }
    )
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
    drawn = [draw(study.ask()) for _ in range(60)]
    assert [sorted({np.ravel(x[name])[0] for x in drawn}) for name in "abcd"] == [
        [1, 2],
        [2, 4, 6],
        [1, 2],
        [0, 0.5, 1],
    ]


def test_mistakes_are_named_before_any_trial(backend):
    with pytest.raises(ValueError, match="Did you mean 'price'"):
        fit(
            AutoTimeXer(H, futr_exog_list=["prise"], backend=backend),
            shops()[0].drop(columns="weekday"),
        )
    with pytest.raises(TypeError, match="Did you mean 'hidden_size'"):
        AutoTimeXer(H, config={"hiden_size": tune.choice([8])}, backend=backend)
    with pytest.raises(ValueError, match="n_series=7, but the data has 3"):
        fit(AutoTimeXer(H, 7, backend=backend), waves())


@pytest.mark.parametrize("asked", [{"cpus": 64}, {"gpus": 1}])
def test_asking_for_more_than_exists_does_not_hang(cluster, asked):
    with pytest.raises(ValueError, match="Ray's largest node has"):
        fit(AutoTimeXer(H, ray_options=RayOptions(**asked)), waves())


def test_one_failed_trial_does_not_end_a_search(backend):
    config = {**TINY, "n_heads": tune.grid_search([3, 2])}
    search = AutoTimeXer(
        H, config=config, num_samples=1 if backend == "ray" else 5, backend=backend
    )
    with pytest.warns(UserWarning, match="trials failed.*n_heads=3"):
        search = fit(search, waves()).models[0]
    assert search.best_config["n_heads"] == 2
    assert search.trials.groupby("n_heads")["status"].first().tolist() == ["finished", "failed"]


def test_if_all_trials_fail_the_real_error_is_raised(backend):
    search = AutoTimeXer(
        H, config=TINY, loss=DistributionLoss("Poisson"), num_samples=1, backend=backend
    )
    with pytest.raises(ValueError, match="Poisson loss cannot fit 'y'"):
        fit(search, waves())


def test_poor_trials_stop_early_and_both_nodes_work(backend, request):
    if backend == "ray":
        nodes = request.getfixturevalue("cluster")
        request.addfinalizer(partial(nodes.remove_node, add_node(nodes)))
    rates = (
        tune.grid_search([1e-2, 1e-7, 1e-8, 1e-9])
        if backend == "ray"
        else tune.loguniform(1e-6, 1e-2)
    )
    config = {**TINY, "max_steps": 200, "val_check_steps": 20, "learning_rate": rates}
    search = AutoTimeXer(
        H, config=config, num_samples=1 if backend == "ray" else 6, backend=backend
    )
    search = fit(search, waves()).models[0]
    assert search.best_config["learning_rate"] > 1e-4
    assert set(search.trials["status"]) == {"finished", "stopped"}
    if backend == "ray":
        assert min(result.metrics["percent"] for result in search.results) < 100
        # Each node has one CPU, so two workers at once are on two nodes.
        assert len({result.metrics["pid"] for result in search.results}) >= 2
    else:
        assert optuna.trial.TrialState.PRUNED in {trial.state for trial in search.results.trials}


def test_both_back_ends_run_the_same_trials_and_give_the_same_forecast(cluster, capfd):
    fixed = {"hidden_size": 8, "max_steps": 40, "enable_progress_bar": False, "holidays": "DE"}
    first, second = (
        fit(AutoTimeXer(H, num_samples=4, backend=backend, **fixed), dated(waves()), "D")
        for backend in ("ray", "optuna")
    )
    tables = [nf.models[0].trials for nf in (first, second)]
    pd.testing.assert_frame_equal(*(table.drop(columns="seconds") for table in tables), rtol=1e-4)
    assert tables[0]["status"].tolist() == ["finished"] * 4 and (tables[0]["seconds"] > 0).all()
    assert tables[0]["weight"].sum() == 1 and "max_steps" not in tables[0]
    assert fixed.items() <= first.models[0].best_config.items()
    assert_same(first.predict(), second.predict())
    assert "Auto" not in "".join(capfd.readouterr())


def test_without_val_size_trials_are_ranked_on_many_windows():
    search = fit(auto(MODES[0], refit_with_val=True), waves(1, 1000)).models[0]
    assert search.model.val_size == H + 150


def test_a_backtest_with_refit_searches_once_and_new_data_searches_again():
    studies = set()
    search = auto(MODES[0], callbacks=[lambda study, _: studies.add(study.study_name)])
    nf = NeuralForecast([search], freq=1)
    result = nf.cross_validation(waves(), n_windows=3, refit=True, h=2 * H)
    assert len(result) == SERIES * 3 * 2 * H and len(studies) == 1
    nf.fit(waves(seed=1))
    assert len(studies) == 2


def test_a_disabled_early_stop_needs_no_validation_rows():
    search = auto(MODES[0], config={**TINY, "early_stop_patience_steps": -1})
    assert fit(search, waves()).models[0].model.val_size == 0


def test_a_fitted_search_pickles_and_is_seeded(backend):
    def config(trial):
        return {**TINY, "learning_rate": trial.suggest_float("rate", 1e-3, 1e-2)}

    with_functions = {"config": config, "callbacks": [lambda study, trial: None]}
    search = auto(MODES[0], backend=backend, **with_functions if backend == "optuna" else {})
    nf = fit(search, waves())
    copied = pickle.loads(pickle.dumps(nf))
    assert copied.predict().equals(nf.predict())
    assert [loss for _, loss in trials(copied.models[0])] == [x for _, x in trials(nf.models[0])]
    copied.fit(waves(), use_init_models=True)
    assert copied.predict().equals(nf.predict())


def test_a_time_budget_ends_the_search():
    search = fit(auto(MODES[0], num_samples=-1, time_budget=0.3), waves()).models[0]
    assert 1 <= len(search.results.trials) < 100
