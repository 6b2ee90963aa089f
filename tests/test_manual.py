"""The README, the manual and the demo run, with every fit cut to a few steps.

Links, and the arguments in the API reference, are checked by the site's build: `scripts/docs`.
"""

import re
import shutil
from pathlib import Path

import pytest

import nf_timexer
from tests.helpers import run_python

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
FEW_STEPS = """
import functools, pytorch_lightning, nf_timexer.config.defaults
nf_timexer.config.defaults.max_steps = lambda *_: 2
nf_timexer.training.check.WINDOWS = 24
def shortened(init):
    @functools.wraps(init)
    def short(self, **settings):
        init(self, **settings | {"max_steps": 2, "val_check_interval": 2})
    return short
pytorch_lightning.Trainer.__init__ = shortened(pytorch_lightning.Trainer.__init__)
"""
# Each new interpreter takes seconds to import torch, so these scripts train without starting any.
# test_ddp.py and test_files_and_spark.py start them as the scripts really would.
ON_SPARK = """
import os
from pyspark.ml.torch.distributor import TorchDistributor
os.environ.update(PYSPARK_PYTHON=sys.executable, RANK="0")
TorchDistributor.run = lambda _, train, *arguments: train(*arguments)
"""
FORKED_DDP = 'strategy="ddp"', 'strategy="ddp_fork"'


def programs():
    """A page's blocks run as one program. A block with a title is a script of its own."""
    for page in PAGES:
        blocks = re.findall(r'```python(?: title="(.*?)")?\n(.*?)```', page.read_text(), re.DOTALL)
        if cells := "".join(code for title, code in blocks if not title):
            yield pytest.param(cells, id=f"{page.relative_to(ROOT).with_suffix('')}")
        yield from (pytest.param(code, id=title) for title, code in blocks if title)


@pytest.mark.parametrize("code", list(programs()))
def test_the_code_in_the_docs_runs(code, tmp_path):
    if "pyspark" in code:
        if not shutil.which("java"):
            pytest.skip("Spark needs Java")
        code = ON_SPARK + code
    program = f"{FEW_STEPS}{code.replace(*FORKED_DDP)}print('ran')"
    assert run_python(program, tmp_path).endswith("ran\n")


def test_every_public_name_is_in_the_api_reference():
    pages = "".join(page.read_text() for page in ROOT.glob("docs/api/*.md"))
    assert set(re.findall(r"(?m)^::: nf_timexer\.(\w+)$", pages)) == set(nf_timexer.__all__)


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
