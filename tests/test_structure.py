"""Rules of the package's structure. import-linter holds the direction of imports."""

import ast
from pathlib import Path

import neuralforecast
import pytest
from neuralforecast.losses.pytorch import MAE

import nf_timexer
from nf_timexer.inference.predictor import Predictor
from tests.helpers import COVARIATES, fit, shops

PACKAGE = Path(nf_timexer.__file__).parent
SOURCES = {path.relative_to(PACKAGE): ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py")}


def nodes(tree, *kinds):
    return [node for node in ast.walk(tree) if isinstance(node, kinds)]


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name != "_"


def members(tree):
    """The private attributes and methods that a module reads, sets, defines or names as text."""
    methods = [node for kind in nodes(tree, ast.ClassDef) for node in kind.body]
    names = [node.attr for node in nodes(tree, ast.Attribute)]
    names += [node.name for node in methods if isinstance(node, ast.FunctionDef)]
    names += [node.value for node in nodes(tree, ast.Constant) if isinstance(node.value, str)]
    return set(filter(is_private, names))


def test_one_folder_touches_neuralforecasts_private_names():
    root = Path(neuralforecast.__file__).parent
    files = ["core.py", "tsdataset.py", "losses/pytorch.py", *root.glob("common/_base_*.py")]
    private = set().union(*(members(ast.parse((root / file).read_text())) for file in files))
    assert {"_fitted", "_reuse_search", "_prepare_fit"} <= private
    found = {}
    for path, tree in SOURCES.items():
        imported = [
            f"{getattr(node, 'module', '')}.{alias.name}".strip(".")
            for node in nodes(tree, ast.Import, ast.ImportFrom)
            for alias in node.names
        ]
        modules = {name for name in imported if name.startswith("neuralforecast") and "._" in name}
        if used := modules | (members(tree) & private):
            found[path] = used
    assert {path.parts[0] for path in found} == {"_neuralforecast"}, found


@pytest.mark.parametrize("folder", sorted({p.parts[0] for p in SOURCES if len(p.parts) > 1}))
def test_the_tests_mirror_the_package(folder):
    assert list(Path(__file__).parent.glob(f"{folder}/test_*.py"))


def test_no_function_takes_an_untyped_model():
    arguments = [(path, node) for path, tree in SOURCES.items() for node in nodes(tree, ast.arg)]
    named = [(path, ast.unparse(node)) for path, node in arguments if node.arg == "model"]
    assert named and [found for found in named if found[1] == "model: Any"] == []


def test_a_model_gains_no_attribute_after_it_is_made(mode):
    def attributes(model):
        return {
            (name, attribute) for name, part in model.named_modules() for attribute in dir(part)
        }

    df, static, future = shops()
    model = mode.tiny(loss=MAE(), **COVARIATES)
    nf = fit(model, df, static_df=static, val_size=8)
    nf.predict(futr_df=future)
    model.predictor = Predictor(model.config, nf.models[0].plan)  # the network, as a fit builds it
    assert attributes(nf.models[0]) - attributes(model) == set()
