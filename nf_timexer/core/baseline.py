"""The season by which an object's data is compared with its own past."""

from nf_timexer.core.model_list import ModelList
from nf_timexer.core.named_models import is_ours
from nf_timexer.data.clock import seasons_of
from nf_timexer.data.table import Table


def naive_period(models: ModelList, table: Table) -> int:
    """The shortest season that a fit found, or else that of the calendar, in steps."""
    plans = [getattr(entry.trained, "plan", None) for entry in models if is_ours(entry.model)]
    seasons = next((plan.seasons for plan in plans if plan and plan.seasons), None)
    if not seasons and not isinstance(table.step, int):
        seasons = seasons_of(table.step)
    return max(round(seasons[0].period), 1) if seasons else 1
