"""The Auto models: three search spaces over one base.

`get_default_config` adds the look-back and the patch length, which depend on the horizon.
"""

from typing import Any, ClassVar

from ray import tune

from nf_timexer.models.gateformer import Gateformer
from nf_timexer.models.patchtstx import PatchTSTx
from nf_timexer.models.timexer import TimeXer
from nf_timexer.search.auto_model import AutoModel

SHARED_SPACE = {
    "h": None,
    "loss": None,
    "input_size_multiplier": [2, 4, 7, 14],
    "hidden_size": tune.choice([32, 64, 128]),
    "dropout": tune.choice([0.0, 0.1]),
    "learning_rate": tune.loguniform(1e-3, 1e-2),
    "max_steps": tune.choice([None, 400, 3000]),
    "scaler_type": tune.choice(["identity", "robust"]),
}


class AutoTimeXer(AutoModel):
    """Searches the settings of a `TimeXer`, starting with its defaults."""

    model_class = TimeXer
    default_config: ClassVar[dict[str, Any]] = {**SHARED_SPACE, "e_layers": tune.choice([1, 2, 3])}


class AutoPatchTSTx(AutoModel):
    """Searches the settings of a `PatchTSTx`, starting with its defaults."""

    model_class = PatchTSTx
    default_config: ClassVar[dict[str, Any]] = {
        **SHARED_SPACE,
        "encoder_layers": tune.choice([1, 2, 3]),
    }


class AutoGateformer(AutoModel):
    """Searches the settings of a `Gateformer`, starting with its defaults."""

    model_class = Gateformer
    default_config: ClassVar[dict[str, Any]] = {**SHARED_SPACE, "e_layers": tune.choice([1, 2])}
