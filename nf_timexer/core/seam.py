"""Makes an object of NeuralForecast's own class one of ours when it holds one of our models.

`__init__` and `load` are wrapped. With built-in models alone both run as before.
"""

from functools import cache, wraps
from typing import Any

from neuralforecast import NeuralForecast as Plain

from nf_timexer._neuralforecast.schedule import use_whole_decay_steps
from nf_timexer.core import saving
from nf_timexer.core.named_models import is_ours
from nf_timexer.core.neuralforecast import NeuralForecast


@cache
def extended_class(cls: type) -> type:
    """Our class, or for a user's subclass one in which their overrides still come first."""
    if cls is Plain:
        return NeuralForecast

    def reduce(self: Any, protocol: int) -> tuple[Any, ...]:
        # No module has this class under its name, so a pickle names the user's.
        return _blank, (cls,), self.__getstate__()

    namespace = {"__module__": cls.__module__, "__reduce_ex__": reduce}
    return type(cls.__name__, (cls, NeuralForecast), namespace)


def _blank(cls: type) -> Any:
    return object.__new__(extended_class(cls))


def install() -> None:
    use_whole_decay_steps()
    plain_init, plain_load = Plain.__init__, Plain.load

    @wraps(plain_init)
    def init(self: Any, models: Any, *arguments: Any, **keywords: Any) -> None:
        listed = models if isinstance(models, list | tuple) else [models]
        if isinstance(self, NeuralForecast) or not any(map(is_ours, listed)):
            plain_init(self, models, *arguments, **keywords)
        else:
            self.__class__ = extended_class(self.__class__)
            NeuralForecast.__init__(self, models, *arguments, **keywords)

    @wraps(plain_load)
    def load(
        path: Any,
        verbose: bool = False,
        allow_pickle: bool = False,
        trust_remote: bool = False,
        **keywords: Any,
    ) -> Any:
        reader = NeuralForecast.load if saving.is_ours(path, trust_remote) else plain_load
        return reader(path, verbose, allow_pickle, trust_remote, **keywords)

    Plain.__init__, Plain.load = init, staticmethod(load)
