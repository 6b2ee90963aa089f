"""Whoever does what a message says, to the letter, gets the rows that they meant."""

import io
import re

import numpy as np
import pandas as pd
import pytest

from nf_timexer import prepare_frame
from nf_timexer.frames.history import Reader
from nf_timexer.frames.reading import Keys
from nf_timexer.frames.twins import check_case

DAYS = pd.date_range("2024-01-01", periods=40)
DF = pd.DataFrame({"unique_id": "a", "ds": DAYS, "y": 970.25 + 2.5 * np.arange(40)})
STATIC = pd.DataFrame({"unique_id": ["a"], "area": 1.0})
CPI = pd.DataFrame({"ds": DAYS[:1], "cpi": 1.0})


def refusal(**arguments):
    with pytest.raises(ValueError) as caught:
        prepare_frame(**{"df": DF, "freq": "D"} | arguments)
    return str(caught.value)


def quoted(pattern, message, **names):
    """Runs the code that a message gives."""
    return eval(re.search(pattern, message)[1], {"pd": pd, **names})


@pytest.mark.parametrize(
    ("thousands", "decimal"), [("", ","), (".", ","), (" ", ","), (",", "."), (" ", ".")]
)
def test_the_advice_on_separators_reads_the_numbers(thousands, decimal):
    marks = str.maketrans({",": thousands, ".": decimal})
    text = "ds;y\n" + "\n".join(
        f"{t:%d.%m.%Y};" + f"{y:,.2f}".translate(marks) for t, y in zip(DAYS, DF["y"], strict=True)
    )
    message = refusal(df=pd.read_csv(io.StringIO(text), sep=";"))
    advice = dict(re.findall(r"(decimal|thousands)='(.)'", message))
    advice |= {"dtype": {"ds": str}} if "dtype set to str" in message else {}
    result = prepare_frame(pd.read_csv(io.StringIO(text), sep=";", **advice), "D")
    assert result["y"].tolist() == DF["y"].tolist() and (result["ds"] == DAYS).all()


def test_separators_that_cannot_be_told_are_not_guessed():
    assert re.search("If the comma starts.*If it groups", refusal(df=DF.assign(y="1,234")))
    assert "read_csv" not in refusal(df=DF.assign(y=["1,5", "2.5"] * 20))


def test_the_advice_on_a_files_layout_reads_it():
    text = DF.to_csv(sep=";", index=False)
    sep = quoted(r"sep=('.')", refusal(df=pd.read_csv(io.StringIO(text))))
    titled = f"Sales;;\n{text}"
    assert "skiprows" in refusal(df=pd.read_csv(io.StringIO(titled), sep=sep))
    result = prepare_frame(pd.read_csv(io.StringIO(titled), sep=sep, skiprows=1), "D")
    assert result["y"].tolist() == DF["y"].tolist()


LOCAL = pd.date_range("2024-03-27", periods=40, freq="6h").tz_localize("Europe/Berlin")


@pytest.mark.parametrize(
    ("times", "freq"),
    [
        *((pd.date_range("2020", periods=40, freq=x), "D") for x in ["h", "W-WED", "ME", "QS"]),
        (pd.date_range("2020", periods=40, freq="B"), "W"),
        (LOCAL, "6h"),
        (5 * np.arange(40), 1),
    ],
)
def test_the_frequency_that_is_named_fits(times, freq):
    df = DF.assign(ds=times)
    better = quoted("has freq=(.*), so pass", refusal(df=df, freq=freq))
    assert prepare_frame(df, better)["ds"].tolist() == df["ds"].tolist()


def at(row, df=DF, **values):
    return df.assign(
        **{n: df[n].astype(object).mask(df.index == row, x) for n, x in values.items()}
    )


SERIAL = DF.assign(ds=45292 + np.arange(40))
AMBIGUOUS = DF[:9].assign(ds=DAYS[:9].strftime("%d/%m/%Y"))
LATE = pd.concat([DF, DF[-1:].assign(ds=pd.Timestamp("2026-01-01"))])
FILLED = LATE.set_index("ds").asfreq("D").assign(unique_id="a").reset_index()
AUTUMN = DF.assign(ds=pd.date_range("2024-10-27", periods=40, freq="h", tz="Europe/Berlin"))
NAIVE = AUTUMN.assign(ds=AUTUMN["ds"].dt.tz_localize(None))
TWO = pd.concat([DF.assign(unique_id=1), DF[:-2].assign(unique_id=2)], ignore_index=True)
NEXT = pd.DataFrame({"unique_id": "a", "ds": DAYS[-1:] + pd.Timedelta(days=1), "x": 1.0})
WITH_X = DF.assign(x=1.0)

# What is wrong, the advice, and the arguments that change by following it.
CASES = [
    ({"df": DF.rename(columns={"y": "Y"})}, "rename it", {"df": DF}),
    ({"df": DF.rename(columns={"y": "sold"})}, "set id_col, time_col or", {"target_col": "sold"}),
    ({"df": pd.concat([DF, DF["y"]], axis=1)}, "Keep one", {"df": DF}),
    ({"df": at(3, ds=None)}, "or drop them", {"df": DF.drop(index=3)}),
    ({"df": at(3, unique_id=1)}, "Use one type", {"df": at(3, unique_id="1")}),
    ({"df": at(3, unique_id="A")}, "Spell them alike", {"df": DF}),
    ({"df": at(3, unique_id="a ")}, "or rename them", {"df": at(3, unique_id="b")}),
    ({"df": at(3, y="n/a")}, "NaN for what is missing", {"df": at(3, y=np.nan)}),
    ({"df": at(3, y=np.inf)}, "make it NaN", {"df": at(3, y=np.nan)}),
    ({"df": DF.assign(x="sun")}, "categorical=['x']", {"categorical": ["x"]}),
    ({"df": DF.assign(x=DAYS)}, "turn it into numbers", {"df": DF.assign(x=DAYS.day)}),
    ({"df": DF.assign(x=np.nan)}, "Drop it", {"df": DF}),
    (
        {"df": DF.assign(sample_weight=-1)},
        "0 or more",
        {"df": DF.assign(sample_weight=[0, 1] * 20)},
    ),
    ({"freq": "daily"}, "such as 'h', 'D'", {"freq": "D"}),
    ({"freq": 1}, "such as 'D'", {"freq": "D"}),
    ({"df": SERIAL}, "use a freq such as 1", {"freq": 1}),
    (
        {"df": SERIAL},
        "unit='D', origin='1899-12-30'",
        {"df": DF.assign(ds=pd.to_datetime(SERIAL["ds"], unit="D", origin="1899-12-30"))},
    ),
    ({"df": DF.assign(ds=DAYS.strftime("%Y%m%d").astype(int)), "freq": 1}, "'D'", {"freq": "D"}),
    (
        {"df": AMBIGUOUS},
        "pd.to_datetime(df['ds'], format=...)",
        {"df": AMBIGUOUS.assign(ds=pd.to_datetime(AMBIGUOUS["ds"], format="%d/%m/%Y"))},
    ),
    ({"df": LATE}, "add its rows with a missing target", {"df": FILLED}),
    ({"df": pd.concat([DF, DF[:1]])}, "Drop or sum the duplicates", {"df": DF}),
    ({"df": NAIVE, "freq": "h"}, "give the times a time zone", {"df": AUTUMN}),
    (
        {"df": TWO, "joint": True},
        "add rows with a missing target",
        {"df": pd.concat([TWO, DF[-2:].assign(unique_id=2, y=np.nan)])},
    ),
    ({"static_df": pd.concat([STATIC, STATIC])}, "exactly one row", {"static_df": STATIC}),
    ({"static_df": STATIC.assign(area=np.nan)}, "Fill it in", {"static_df": STATIC}),
    ({"futr_df": NEXT}, "add them to df", {"df": WITH_X}),
    (
        {"df": WITH_X, "futr_df": NEXT.assign(unique_id="b")},
        "add their history",
        {"df": pd.concat([WITH_X, WITH_X.assign(unique_id="b")])},
    ),
    (
        {"releases": CPI},
        "delays={'cpi': '45D'}",
        {"delays": {"cpi": "45D"}, "releases": CPI.assign(ds=pd.Timestamp("2023-12-01"))},
    ),
    ({"releases": CPI}, "or 0 if", {"delays": {"cpi": 0}}),
    *(
        ({"df": WITH_X, "delays": {"x": 3}}, repr(x), {"delays": {"x": x}})
        for x in ["3h", "2W", "1ME"]
    ),
    (
        {"releases": CPI.assign(unique_id="b"), "delays": {"cpi": 0}},
        "drop the id",
        {"releases": CPI},
    ),
    ({"df": WITH_X, "categorical": ["xx"]}, "mean 'x'", {"categorical": ["x"]}),
    ({"df": at(3, ds="soon", df=DF.astype({"ds": str}))}, "cannot be read as a date", {"df": DF}),
    ({"df": DF.assign(ds=np.arange(40) / 2), "freq": 1}, "use dates", {"df": DF, "freq": "D"}),
    ({"df": WITH_X, "delays": {"z": 0}}, "Correct the name", {"delays": {"x": 0}}),
    ({"df": WITH_X, "delays": {"x": "-1D"}}, "a delay of 0 or more", {"delays": {"x": "1D"}}),
    (
        {"df": at(3, WITH_X, x=np.nan).assign(x_missing=7.0)},
        "Rename or drop it",
        {"df": at(3, WITH_X, x=np.nan).assign(other=7.0)},
    ),
    *(
        ({"releases": wrong, "delays": {"cpi": 0}}, advice, {"releases": CPI})
        for advice, wrong in {
            "Keep it in only one": [CPI, CPI],
            "several values for": pd.concat([CPI, CPI]),
            "one type and time zone": CPI.assign(ds=DAYS[:1].tz_localize("UTC")),
        }.items()
    ),
    (
        {"df": DF.assign(ds=[*range(39), 10**7]), "freq": 1},
        "Look for a mistyped date",
        {"df": DF.assign(ds=range(40))},
    ),
]


@pytest.mark.filterwarnings("ignore:Series end with")
@pytest.mark.parametrize(("wrong", "advice", "followed"), CASES, ids=[case[1] for case in CASES])
def test_other_advice_mends_the_frame(wrong, advice, followed):
    assert advice in refusal(**wrong)
    arguments = {"df": DF, "freq": "D"} | wrong | followed
    result = prepare_frame(**arguments)
    result, target = (
        result[0] if "futr_df" in arguments else result,
        followed.get("target_col", "y"),
    )
    given = arguments["df"][target].dropna()
    assert sorted(result[target][result["available_mask"] > 0]) == sorted(given)


def test_empty_rows_at_the_end_are_named_with_the_last_observed_date():
    with pytest.warns(UserWarning, match=r"10 rows without 'y'.*'a' at 2024-01-30.*drop the later"):
        prepare_frame(DF.assign(y=DF["y"].where(DF.index < 30)), "D")


def test_a_new_id_in_another_case_needs_its_twin_on_the_same_date():
    reader = Reader(Keys(), "D", pd.offsets.Day())
    table = reader.history(pd.concat([DF, DF.assign(unique_id="A")]), None)

    def check(*ids):
        df = pd.concat([DF[-1:].assign(unique_id=name) for name in ids])
        check_case(reader.observations(table, df, "df"), table.ids.append(pd.Index(["c"])))

    for ids in (["A"], ["b"], ["c", "C"]):
        check(*ids)
    with pytest.raises(ValueError, match=r"\['C', 'c'\] differ only in case"):
        check("C")
