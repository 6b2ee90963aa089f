"""Up to format 4, NeuralForecast numbered the categories, and a model knew only the numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from nf_timexer.config.plan import Plan
from nf_timexer.data.categories import Vocabulary
from nf_timexer.data.table import Label, Table


def with_labels(plan: Plan, labels: Mapping[str, Sequence[Label]]) -> Plan:
    """The plan, with labels for the numbers that have none."""
    named = {
        name: known if known.labels else known.extended(labels.get(name, ()))
        for name, known in plan.layout.categories.items()
    }
    return replace(plan, layout=replace(plan.layout, categories=named))


def vocabulary_key(model_name: str, column: str) -> str:
    """Marks a column that this model read as numbers, because only another one declared it."""
    return f"{model_name}/{column}"


def as_trained(table: Table, model_name: str, vocabularies: Mapping[str, Vocabulary]) -> Table:
    """The table with numbers in the model's marked columns. A later model has no such columns."""
    for name, labels in table.categories.items():
        if vocabulary := vocabularies.get(vocabulary_key(model_name, name)):
            part = "static" if name in table.static else "columns"
            values = getattr(table, part)
            numbered = {part: {**values, name: vocabulary.encode(name, values[name], labels)}}
            others = {n: x for n, x in table.categories.items() if n != name}
            table = replace(table, **numbered, categories=others)  # type: ignore[arg-type]
    return table
