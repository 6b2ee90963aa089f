"""Works out which separators a column of numbers was written with, for an error's advice."""

import pandas as pd

# `decimal` and `thousands`, as read_csv takes them. The plainest come first.
CONVENTIONS = [(",", ""), (".", ","), (",", "."), (",", " "), (".", " ")]


def advice(values: pd.Index) -> str:
    """Names only the arguments that read every number of the column."""
    texts = values.astype(str).str.strip()
    texts = texts[texts.str.fullmatch(r"[+-]?\d[\d., ]*")]
    if not texts.str.contains(r"[, ]|\..*\.").any():
        return ""
    fitting = [pair for pair in CONVENTIONS if texts.str.fullmatch(_pattern(*pair)).all()]
    if not fitting:
        return " Its numbers are not all written with the same separators."
    if {(",", ""), (".", ",")} <= set(fitting):  # such as 1,234
        return (
            " If the comma starts the decimals, give read_csv decimal=','. If it groups "
            "thousands, give it thousands=',' instead."
        )
    decimal, thousands = fitting[0]
    arguments = ["decimal=','"] * (decimal == ",") + [f"thousands={thousands!r}"] * bool(thousands)
    # It would take 13.01.2024 for a number too.
    dates = ", with the time column's dtype set to str" * (thousands == ".")
    return f" Give read_csv {' and '.join(arguments)}{dates}."


def _pattern(decimal: str, thousands: str) -> str:
    grouped = rf"|[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+" * bool(thousands)
    return rf"[+-]?(?:\d+{grouped})(?:[{decimal}]\d+)?"
