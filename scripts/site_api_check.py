"""A MkDocs hook that fails a strict build if the API pages lack a public name or an argument."""

import inspect
import logging
import pkgutil
import re
from collections.abc import Iterator
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig

import nf_timexer
from nf_timexer.interpret.breakdown import Contributions

log = logging.getLogger("mkdocs.hooks.api")


def public_names() -> Iterator[str]:
    for module in (nf_timexer, nf_timexer.datasets):
        yield from (f"{module.__name__}.{name}" for name in module.__all__)
    for owner in (nf_timexer.NeuralForecast, nf_timexer.AttentionMaps):
        methods = (name for name in vars(owner) if not name.startswith("_"))
        yield from (f"nf_timexer.{owner.__name__}.{name}" for name in methods)


def on_post_build(config: MkDocsConfig) -> None:
    html = "".join(path.read_text("utf-8") for path in Path(config.site_dir).glob("api/*/*.html"))
    sections = dict(re.findall(r'<h\d id="(nf_timexer[\w.]*)"(.*?)(?=<h\d |\Z)', html, re.DOTALL))
    for name in sorted(set(public_names()) - sections.keys()):
        log.warning(f"{name} is not in the API reference. Add it to a page in docs/api.")
    for name, section in sections.items():
        value = pkgutil.resolve_name(name)
        if callable(value) and value is not Contributions:  # its arguments are a DataFrame's
            described = re.findall(r"<li[^>]*>\s*<b><code>(?:<[^>]*>)?\**(\w+)<", section)
            arguments = inspect.signature(value).parameters
            if missing := [x for x in arguments if x not in [*described, "self"]]:
                log.warning(f"The docstring of {name} does not describe {missing}.")
