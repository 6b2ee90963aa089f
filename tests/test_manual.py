"""The README, the docs, the notebooks and the demo run, with every fit cut to a few steps."""

import re
from pathlib import Path

import nbformat
import pandas as pd
import pytest

from nf_timexer import datasets
from tests.helpers import noise, run_python

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
FEW_STEPS = """
import functools, pytorch_lightning, nf_timexer.config.defaults
nf_timexer.config.defaults.max_steps = lambda *_: 2
def shortened(init):
    @functools.wraps(init)
    def short(self, **settings):
        init(self, **settings | {"max_steps": 2, "val_check_interval": 2})
    return short
pytorch_lightning.Trainer.__init__ = shortened(pytorch_lightning.Trainer.__init__)
"""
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


def programs():
    """A page's blocks run as one program, except where DDP would start the others again."""
    for page in PAGES:
        code = "".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
        parts = (
            re.split(r"(?m)^(?=from neuralforecast import)", code)
            if page.stem == "scaling"
            else [code]
        )
        yield from (pytest.param(part, id=page.stem) for part in parts if part)


@pytest.mark.parametrize("code", list(programs()))
def test_the_code_in_the_docs_runs(code, tmp_path):
    sales = datasets.load_bikes(raw=True).rename(columns={"y": "rentals", "ds": "time"})
    sales.assign(station="a").to_csv(tmp_path / "rentals.csv", index=False)
    spark_workers = "import os; os.environ['PYSPARK_PYTHON'] = sys.executable\n"
    # One write: under DDP, the processes' `print` calls can interleave text and line ends.
    marker = r"sys.stdout.write('ran\n')"
    # Spark's workers build trainers of their own.
    code = (
        code.replace("TimeXer(h=24)", "TimeXer(h=24, max_steps=2)") if "pyspark" in code else code
    )
    program = f"{spark_workers}{FEW_STEPS}{code}{marker}"
    assert run_python(program, tmp_path, forked="ddp" not in code).endswith("ran\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs(path, tmp_path):
    ett = ["HUFL", "HULL", "MUFL", "MULL", "LUFL", "LULL", "OT"]
    for name, columns in [("NP", ["load", "wind", "OT"]), ("ETTh1", ett), ("ETTh2", ett)]:
        dates = pd.date_range("2016", periods=2000, freq="h", name="date")
        pd.DataFrame(noise(2000, len(columns)), dates, columns).to_csv(tmp_path / f"{name}.csv")
    notebook = nbformat.read(path, 4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert all(cell.execution_count for cell in code), "commit notebooks with their outputs"
    assert code[0].metadata["tags"] == ["parameters"]
    code[0].source += f"\nDATA, TRIALS = '.', 2\n{FEW_STEPS}"
    cells = f"CELLS = {[cell.source for cell in code]!r}"
    assert run_python(cells + IN_IPYTHON, tmp_path).endswith("image/png: True\n")


def test_the_demo_prints_its_table_and_saves_its_plot(tmp_path):
    printed = run_python(
        "import runpy; runpy.run_module('nf_timexer', run_name='__main__')",
        tmp_path,
        "--steps",
        "2",
    )
    assert (
        len(re.findall(r"(?m)^(TimeXer|PatchTSTx|Gateformer|NHITS|TiDE)( +[\d.]+){3}$", printed))
        == 5
    )
    assert {file.name for file in tmp_path.iterdir()} == {"script.py", "nf_timexer_demo.png"}
