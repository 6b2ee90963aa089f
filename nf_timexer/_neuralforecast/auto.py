"""What an Auto model needs of NeuralForecast's `BaseAuto`."""

from collections.abc import Callable, Mapping
from typing import Any

from neuralforecast.common._base_auto import BaseAuto, MockTrial, OptunaOptions, RayOptions

from nf_timexer._neuralforecast.serialization import replace_arguments

__all__ = ["HostAuto", "OptunaConfig", "OptunaOptions", "RayOptions", "with_input_size"]


class HostAuto(BaseAuto):
    """NeuralForecast checks the options and keeps them. It searches nothing."""

    def __init__(
        self, model_class: type, h: int, loss: Any, valid_loss: Any, **options: Any
    ) -> None:
        nothing: Any = {} if options["backend"] == "ray" else OptunaConfig(dict, {})
        super().__init__(model_class, h, loss, valid_loss, config=nothing, **options)
        self._reuse_search = False
        # `explain` reads the alias there. The others may hold functions, which do not pickle.
        replace_arguments(self, {"alias": self.alias})

    @property
    def asked_to_reuse_search(self) -> bool:
        """NeuralForecast asks when it fits again after measuring conformal scores."""
        return self._reuse_search


class OptunaConfig:
    """NeuralForecast learns which columns are needed by calling the config with a mock trial."""

    def __init__(self, draw: Callable[[Any], dict[str, Any]], for_mock: dict[str, Any]) -> None:
        self.draw, self.for_mock = draw, for_mock

    def __call__(self, trial: Any) -> dict[str, Any]:
        return self.for_mock if isinstance(trial, MockTrial) else self.draw(trial)


def with_input_size(config: Mapping[str, Any], h: int) -> dict[str, Any]:
    """`input_size_multiplier` turned into `input_size`."""
    return BaseAuto._translate_input_size_multipliers(dict(config), h)
