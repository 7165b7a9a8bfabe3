"""The package's imports point down its layers, and make no circle."""

import ast
import graphlib
from importlib.util import resolve_name
from pathlib import Path

import pytest

import egcanon

# Lowest first. A part may import from itself and from those before it.
LAYERS = [
    *("_native", "_support", "_labels", "_files", "_image", "_backends"),
    *("census", "coupling", "cost", "cuda", "_bulk", "_extract", "_explain", "_egraph"),
    *("_pickles", "_api", "", "egglog", "passes", "bench", "_cli", "__main__"),
]


@pytest.fixture(scope="module")
def imports():
    """For each module, those of the package that it imports, also inside functions."""
    root = Path(egcanon.__file__).parent
    paths = {
        ".".join(path.relative_to(root.parent).with_suffix("").parts): path
        for path in root.rglob("*.py")
    }
    modules = {name.removesuffix(".__init__") for name in paths} | {"egcanon._native"}
    found = {}
    for name, path in paths.items():
        targets = set()
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                targets.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), name.rpartition(".")[0])
                members = (f"{base}.{alias.name}" for alias in node.names)
                targets.update(member if member in modules else base for member in members)
        found[name.removesuffix(".__init__")] = targets & modules
    return found


def layer(module):
    return LAYERS.index([*module.split("."), ""][1])


def test_imports_point_down(imports):
    edges = [(module, target) for module, targets in imports.items() for target in targets]
    assert ("egcanon._bulk.backend", "egcanon.cuda._session") in edges
    assert [edge for edge in edges if layer(edge[0]) < layer(edge[1])] == []


def test_imports_make_no_circle(imports):
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("egcanon._support.errors") < order.index("egcanon")
