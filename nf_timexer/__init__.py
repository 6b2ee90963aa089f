"""TimeXer, PatchTSTx and Gateformer for NeuralForecast, with every kind of covariate."""

from nf_timexer import datasets
from nf_timexer.auto import AutoGateformer, AutoPatchTSTx, AutoTimeXer
from nf_timexer.core import NeuralForecast, install
from nf_timexer.frames import prepare_frame
from nf_timexer.interpret import AttentionMaps, attention_maps, contributions, report
from nf_timexer.models.gateformer import Gateformer
from nf_timexer.models.patchtstx import PatchTSTx
from nf_timexer.models.timexer import TimeXer
from nf_timexer.pretraining import pretrain

__all__ = [
    "AttentionMaps",
    "AutoGateformer",
    "AutoPatchTSTx",
    "AutoTimeXer",
    "Gateformer",
    "NeuralForecast",
    "PatchTSTx",
    "TimeXer",
    "attention_maps",
    "contributions",
    "datasets",
    "prepare_frame",
    "pretrain",
    "report",
]

install()
