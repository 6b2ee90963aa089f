"""A Griffe extension that gives mkdocstrings the docstrings and arguments that `help()` shows.

The models' shared arguments are added when their classes are created, so the source lacks them.
"""

import inspect
import re
from typing import Any

import griffe

import nf_timexer


class AsImported(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, **_: Any) -> None:
        for name in nf_timexer.__all__:
            imported = getattr(nf_timexer, name)
            if inspect.isclass(imported):
                complete(pkg[name].final_target, imported)


def complete(documented: griffe.Class, imported: type) -> None:
    arguments = [griffe.Parameter("self", kind=griffe.ParameterKind.positional_or_keyword)]
    arguments += map(as_griffe, inspect.signature(imported).parameters.values())
    documented.set_member(
        "__init__", griffe.Function("__init__", parameters=griffe.Parameters(*arguments))
    )
    documented.docstring.value = inspect.getdoc(imported)


def as_griffe(argument: inspect.Parameter) -> griffe.Parameter:
    annotation = None
    if argument.annotation is not argument.empty:
        annotation = re.sub(r"(\w+\.)+", "", inspect.formatannotation(argument.annotation))
    default = None if argument.default is argument.empty else repr(argument.default)
    return griffe.Parameter(
        argument.name,
        annotation=annotation,
        kind=griffe.ParameterKind(argument.kind.description),
        default={argument.VAR_POSITIONAL: "()", argument.VAR_KEYWORD: "{}"}.get(
            argument.kind, default
        ),
    )
