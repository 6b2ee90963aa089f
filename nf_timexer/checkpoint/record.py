"""What is saved beside the weights and the arguments, as JSON in a tensor of bytes."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from nf_timexer.config.plan import Findings, Plan, Schedule
from nf_timexer.data.calendar import Calendar
from nf_timexer.data.categories import Vocabulary
from nf_timexer.data.holiday_dates import Holidays, SavedHolidays
from nf_timexer.data.layout import Layout
from nf_timexer.data.seen_rows import SeenRows
from nf_timexer.outputs.dependence import Dependence
from nf_timexer.regression.seasons import Season

# Every saved model holds this tensor. Raise the version only together with a migration.
FORMAT_TENSOR = "nf_timexer_format"
FORMAT_VERSION = 6
# torch's name for what `get_extra_state` returns.
RECORD_TENSOR = "_extra_state"


@dataclass(frozen=True)
class Record:
    plan: Plan
    seen_rows: SeenRows = field(default_factory=SeenRows)
    train_trajectories: list[tuple[int, float]] = field(default_factory=list)
    valid_trajectories: list[tuple[int, float]] = field(default_factory=list)

    def to_tensor(self) -> Tensor:
        plan = asdict(self.plan)
        if holidays := self.plan.layout.calendar.holidays:
            plan["layout"]["calendar"]["holidays"] = vars(holidays.with_saved_dates())
        # Pairs, since a column's name need not be text.
        plan["layout"]["categories"] = list(plan["layout"]["categories"].items())
        document = {
            "plan": plan,
            "exposure": self.seen_rows.last_times,
            "marks": self.seen_rows.marks,
            "train_trajectories": self.train_trajectories,
            "valid_trajectories": self.valid_trajectories,
        }
        text = json.dumps(document, default=lambda number: number.item())
        return torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8)

    @classmethod
    def from_tensor(cls, tensor: Tensor) -> Record:
        document = json.loads(tensor.cpu().numpy().tobytes(), object_hook=_with_tuples)
        plan, layout = document["plan"], document["plan"]["layout"]
        layout["categories"] = {name: Vocabulary(**known) for name, known in layout["categories"]}
        holidays = _holidays(layout["calendar"]["holidays"])
        calendar = Calendar(**layout["calendar"] | {"holidays": holidays})
        plan["layout"] = Layout(**layout | {"calendar": calendar})
        for name in ("seasons", "head_seasons"):
            plan[name] = tuple(Season(*season) for season in plan.get(name, ()))
        plan["schedule"] = plan["schedule"] and Schedule(**plan["schedule"])
        plan["findings"] = plan.get("findings") and Findings(**plan["findings"])
        plan["dependence"] = plan.get("dependence") and Dependence(**plan["dependence"])
        losses = (list(document[f"{kind}_trajectories"]) for kind in ("train", "valid"))
        seen_rows = SeenRows(document["exposure"], document.get("marks", {}))
        return cls(Plan(**plan), seen_rows, *losses)


def _holidays(fields: Any) -> Holidays | None:
    if not isinstance(fields, dict):  # format 5 holds only the place
        return Holidays.read(fields)
    return replace(Holidays(**fields), saved=tuple(SavedHolidays(*x) for x in fields["saved"]))


def _with_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _with_tuples(item) for name, item in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
