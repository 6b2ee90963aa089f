"""Runs the code in the manual's pages, and writes its outputs and pictures into them.

    .venv/bin/python scripts/refresh_docs.py [PAGE ...]

A page's Python blocks run in order, like the cells of a notebook. What a block prints, its warnings
and the value of its last line go into an "Output" block below it. If an image comes next, the
block's figure is saved to that file. A block with a title, such as `python title="train.py"`, is a
script of its own, which only the tests run.
"""

import argparse
import ast
import contextlib
import io
import re
import tempfile
import textwrap
import time
import warnings
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.artist import Artist
from PIL import Image

DOCS = Path(__file__).resolve().parents[1] / "docs"
OUTPUT = '```text title="Output"\n'
BLOCK = re.compile(
    rf"```python\n(?P<code>.*?)```\n(?:\n{OUTPUT}.*?```\n)?"
    r"(?P<image>\n!\[[^\]]*\]\((?P<file>[^)]+\.png)\)\n)?",
    re.DOTALL,
)
WIDTH = 100
TABLES = {"display.width": WIDTH, "display.max_columns": 12, "display.precision": 2}


def run(code: str, names: dict[str, Any]) -> str:
    """Run a block, and give the text that a notebook would show, without progress bars."""
    statements = ast.parse(code).body
    last = statements.pop().value if isinstance(statements[-1], ast.Expr) else ast.Constant(None)
    last = ast.fix_missing_locations(ast.Expression(last))
    with (
        contextlib.redirect_stdout(io.StringIO()) as printed,
        contextlib.redirect_stderr(io.StringIO()),
        warnings.catch_warnings(record=True) as caught,
    ):
        exec(compile(ast.Module(statements, []), "<page>", "exec"), names)
        value = eval(compile(last, "<page>", "eval"), names)
        if value is not None and not isinstance(value, Artist):
            print(repr(value))
    lines = [f"UserWarning: {w.message}" for w in caught if w.category is UserWarning]
    lines += [line for line in printed.getvalue().split("\n") if "\r" not in line]
    return "\n".join(textwrap.fill(line, WIDTH) for line in lines).strip("\n")


def save_figure(path: Path) -> None:
    """Write the present figure with a palette, which makes the file about three times smaller."""
    if not plt.get_fignums():
        raise ValueError(f"The block above {path.name} draws no figure.")
    plt.savefig(drawn := io.BytesIO(), dpi=100, bbox_inches="tight")
    picture = Image.open(drawn).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
    picture.save(path, optimize=True)


def refresh(page: Path) -> None:
    names: dict[str, Any] = {"__name__": "__main__"}

    def with_output(block: re.Match[str]) -> str:
        text = run(block["code"], names)
        if block["file"]:
            save_figure(page.parent / block["file"])
        plt.close("all")
        output = f"\n{OUTPUT}{text}\n```\n" if text else ""
        return f"```python\n{block['code']}```\n{output}{block['image'] or ''}"

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        page.write_text(BLOCK.sub(with_output, page.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pages", nargs="*", type=Path, help="by default, every page in docs/")
    pages = parser.parse_args().pages or sorted(DOCS.rglob("*.md"))
    plt.switch_backend("agg")
    for option, value in TABLES.items():
        pd.set_option(option, value)
    for page in pages:
        if BLOCK.search(page.read_text()):
            start = time.perf_counter()
            refresh(page.resolve())
            print(f"{page}: {time.perf_counter() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
