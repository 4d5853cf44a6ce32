"""Imports point one way, and reach no private name of another library."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

import skbinom

ROOT = Path(skbinom.__file__).parent
LAYERS = [
    {"_typing", "exceptions"},
    {"links", "priors"},
    {"_core"},
    {"_input"},
    {"_resampling", "_report", "formula", "datasets"},
    {"metrics"},
    {"_estimators"},
    {"_inference"},
    {"model_selection", "plots"},
    {"__init__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}


def imported(path):
    package = ".".join(["skbinom", *path.relative_to(ROOT).parent.parts])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ([*module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("path", sorted(ROOT.rglob("*.py")), ids=lambda p: str(p.relative_to(ROOT)))
def test_imports(path):
    own = Path(path.relative_to(ROOT).parts[0]).stem
    for library, *names in imported(path):
        if library == "skbinom":
            assert names[0] == own or LEVEL[names[0]] < LEVEL[own], names
        else:
            assert not any(name.startswith("_") for name in names), names
            assert LEVEL[own] > LEVEL["_core"] or library not in ("sklearn", "pandas"), library
