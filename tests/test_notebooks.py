"""The notebooks run on generated stand-ins for their data, with every fit cut to a few steps."""

import re

import nbformat
import pandas as pd
import pytest

from tests.helpers import noise, run_python
from tests.test_manual import FEW_STEPS, ROOT

NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
IN_IPYTHON = """
from IPython import InteractiveShell
from IPython.display import display
from IPython.utils.capture import capture_output
shell = InteractiveShell.instance()
shell.enable_gui = lambda *_: None
shell.display_formatter.active_types = shell.display_formatter.format_types
with capture_output() as shown:
    for cell in ["%matplotlib inline", *CELLS]:
        ran = shell.run_cell(cell)
        ran.raise_error()
        display(ran.result)
print("image/png:", any("image/png" in output.data for output in shown.outputs))
"""


def code_cells(path):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


def write_benchmarks(folder):
    ett = ["HUFL", "HULL", "MUFL", "MULL", "LUFL", "LULL", "OT"]
    dates = pd.date_range("2016", periods=2000, freq="h", name="date")
    for name, columns in [("NP", ["load", "wind", "OT"]), ("ETTh1", ett)]:
        pd.DataFrame(noise(2000, len(columns)), dates, columns).to_csv(folder / f"{name}.csv")
    return folder


def write_sales(folder):
    keys = {
        "agency": pd.Categorical(["Agency_01", "Agency_02", "Agency_03"]),
        "sku": pd.Categorical(["SKU_01", "SKU_02"]),
        "date": pd.date_range("2013", periods=60, freq="MS"),
    }
    rows = pd.MultiIndex.from_product(list(keys.values()), names=list(keys))
    columns = ["volume", "price_regular", "discount_in_percent"]
    sales = pd.DataFrame(20 + noise(len(rows), len(columns)), rows, columns)
    sales.iloc[::17] = 0  # a month without sales has no price either
    sales.reset_index().to_parquet(folder / "sales.parquet")
    return folder / "sales.parquet"


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs(path, tmp_path):
    code = code_cells(path)
    assert code[0].metadata["tags"] == ["parameters"]
    data = (write_sales if "stallion" in code[0].source else write_benchmarks)(tmp_path)
    code[0].source += f"\nDATA, TRIALS = {str(data)!r}, 2\n{FEW_STEPS}"
    cells = f"CELLS = {[cell.source for cell in code]!r}"
    assert run_python(cells + IN_IPYTHON, tmp_path).endswith("image/png: True\n")


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_holds_the_outputs_of_one_whole_run(path):
    code = code_cells(path)
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    outputs = [output for cell in code for output in cell.outputs]
    assert "error" not in [output.output_type for output in outputs]
    printed = "".join(output.get("text", "") for output in outputs)
    assert not re.findall(r"site-packages|GPU available|Seed set to", printed)
