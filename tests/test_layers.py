"""Imports run one way, and the slow or low-level libraries have one door each."""

import ast
import importlib.util
from pathlib import Path

import pytest

import kmeans_jit

PACKAGE = Path(kmeans_jit.__file__).parent
MODULES = sorted(PACKAGE.rglob("*.py"))
# A module may import from its own layer and from those after it.
LAYERS = [
    {"__main__", "cli"},
    {"estimators", "plot"},
    {"_view"},
    {"selection", "metrics"},
    {"api"},
    {"result"},
    {"model"},
    {"_model_file"},
    {"_engine"},
    {"_archive"},
    {"_sources"},
    {"_strategies"},
    {"_kernels"},
    {"_atomic", "_extras"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}


def short(path):
    return path.relative_to(PACKAGE).as_posix()


def imports(path):
    home = ".".join(path.relative_to(PACKAGE.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), home)
            yield from ([*module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("path", [m for m in MODULES if short(m) != "__init__.py"], ids=short)
def test_no_module_imports_a_layer_above_it(path):
    own = DEPTH[path.relative_to(PACKAGE).parts[0].removesuffix(".py")]
    inside = {parts[1] for parts in imports(path) if parts[0] == "kmeans_jit"} - {"__version__"}
    assert {name for name in inside if DEPTH.get(name, DEPTH["estimators"]) < own} == set()


@pytest.mark.parametrize(
    ("library", "door"), [("sklearn", "estimators.py"), ("llvmlite", "_kernels/vectors.py")]
)
def test_one_module_imports(library, door):
    assert [short(m) for m in MODULES if any(p[0] == library for p in imports(m))] == [door]
