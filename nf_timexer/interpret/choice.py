"""Finds the model that is to be explained."""

from typing import Any

from nf_timexer.config import checks
from nf_timexer.core.model_list import ModelList
from nf_timexer.core.named_models import NamedModel, is_ours
from nf_timexer.models.forecaster import Forecaster


def chosen_model(nf: Any, name: str | None) -> tuple[NamedModel, Forecaster]:
    """The model behind a forecast column. An Auto model's is its best one."""
    ours = {entry.name: entry for entry in ModelList(nf.models) if is_ours(entry.model)}
    if not ours:
        raise ValueError(
            f"nf holds only {nf.models}, and only the models of nf_timexer can be explained this "
            "way. Add one, or use nf.explain."
        )
    if not nf.state.fitted:
        raise ValueError("nf is not fitted. Call nf.fit first.")
    name = next(iter(ours)) if name is None and len(ours) == 1 else name
    checks.one_of(ours, model=name)
    return ours[str(name)], ours[str(name)].trained
