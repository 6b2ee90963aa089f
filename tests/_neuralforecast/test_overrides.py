"""Our overrides take NeuralForecast's arguments, so that a new one there is not lost."""

import inspect

import neuralforecast
import pytest
from neuralforecast.common._base_auto import BaseAuto
from neuralforecast.common._base_model import BaseModel

import nf_timexer

MODELS = [nf_timexer.TimeXer, nf_timexer.PatchTSTx, nf_timexer.Gateformer]
SEARCHES = [nf_timexer.AutoTimeXer, nf_timexer.AutoPatchTSTx, nf_timexer.AutoGateformer]
PARENTS = {
    nf_timexer.NeuralForecast: neuralforecast.NeuralForecast,
    **dict.fromkeys(MODELS, BaseModel),
    **dict.fromkeys(SEARCHES, BaseAuto),
}
OVERRIDES = [
    (ours, name)
    for ours, theirs in PARENTS.items()
    for name, method in vars(theirs).items()
    if inspect.isroutine(method) and inspect.getattr_static(ours, name) is not method
]


def arguments(function):
    """Without `**kwargs`, which would swallow a new argument and hide that it does nothing."""
    found = inspect.signature(function).parameters.values()
    return [p.name for p in found if p.kind != p.VAR_KEYWORD and p.name != "self"]


def test_the_overrides_are_found():
    assert {(ours, name) for ours in PARENTS for name in ("fit", "predict")} <= set(OVERRIDES)


@pytest.mark.parametrize(("ours", "name"), [pair for pair in OVERRIDES if pair[1] != "__init__"])
def test_a_method_starts_with_neuralforecasts_arguments(ours, name):
    expected = arguments(getattr(PARENTS[ours], name))
    assert arguments(getattr(ours, name))[: len(expected)] == expected


def test_the_main_class_takes_neuralforecasts_arguments():
    assert arguments(nf_timexer.NeuralForecast) == arguments(neuralforecast.NeuralForecast)


@pytest.mark.parametrize("ours", MODELS)
def test_a_model_lacks_only_the_arguments_of_recurrent_ones(ours):
    lacking = set(arguments(BaseModel)) - set(arguments(ours))
    assert lacking == {"n_samples", "h_train", "inference_input_size"}


@pytest.mark.parametrize("ours", SEARCHES)
def test_a_search_lacks_only_the_model_class_and_what_ray_options_holds(ours):
    assert set(arguments(BaseAuto)) - set(arguments(ours)) == {"cls_model", "cpus", "gpus"}
