"""The Auto models: three search spaces over one base.

`get_default_config` adds the look-back, which depends on the horizon.
"""

from typing import Any, ClassVar

from ray import tune

from nf_timexer.models.gateformer import Gateformer
from nf_timexer.models.patchtstx import PatchTSTx
from nf_timexer.models.timexer import TimeXer
from nf_timexer.search.auto_model import AutoModel
from nf_timexer.search.default_space import SHARED_SPACE

EITHER = tune.choice([True, False])


class AutoTimeXer(AutoModel):
    """Tries several settings of `TimeXer`, starting with its defaults, and averages the best."""

    model_class = TimeXer
    default_config: ClassVar[dict[str, Any]] = {**SHARED_SPACE, "use_norm": EITHER}


class AutoPatchTSTx(AutoModel):
    """Tries several settings of `PatchTSTx`, starting with its defaults, and averages the best."""

    model_class = PatchTSTx
    default_config: ClassVar[dict[str, Any]] = {**SHARED_SPACE, "revin": EITHER}


class AutoGateformer(AutoModel):
    """Tries several settings of `Gateformer`, starting with its defaults, and averages the best."""

    model_class = Gateformer
    default_config: ClassVar[dict[str, Any]] = {**SHARED_SPACE, "use_norm": EITHER}
