"""Records what a release offers and stores. Run it with that release installed:

cd tests && python -m compatibility.record compatibility/<commit>
"""

import argparse
import contextlib
import enum
import gzip
import importlib
import inspect
import io
import json
import pickle
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

import egcanon
from compatibility import growing
from egcanon import _cli, bench, census, cost, coupling, cuda, passes

PACKAGES = ["", ".bench", ".census", ".cost", ".coupling", ".cuda", ".passes"]
EXTRAS = [".passes.fx", ".passes.onnx"]

TYPED = {
    "nodes": {
        "two": {"op": "2", "children": [], "eclass": "i64-2", "cost": 0.25},
        "größe": {"op": '"n"', "children": [], "eclass": "String-0"},
        "var": {"op": "Var", "children": ["größe"], "eclass": "Expr-0"},
        "num": {"op": "Num", "children": ["two"], "eclass": "Expr-1"},
        "mul": {"op": "Mul", "children": ["var", "num"], "eclass": "Expr-2", "subsumed": True},
        "add": {"op": "Add", "children": ["var", "var"], "eclass": "Expr-2", "cost": 3},
    },
    "root_eclasses": ["Expr-2"],
    "class_data": {
        "i64-2": {"type": "i64"},
        "String-0": {"type": "String"},
        "Expr-0": {"type": "Expr", "let": "$n"},
        "Expr-2": {"type": "Expr"},
    },
}


def parameters(item):
    try:
        listed = inspect.signature(item).parameters.values()
    except (TypeError, ValueError):
        return None
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in listed
        if each.name != "self" and not each.name.startswith("_")
    ]


def names(suffix):
    """Each public name of a package and of its classes, with the parameters of what is called."""
    package = importlib.import_module("egcanon" + suffix)
    found = {}
    for name in package.__all__:
        item = getattr(package, name)
        is_enum = isinstance(item, enum.EnumMeta)  # How one is called is Python's business.
        found[name] = None if is_enum else parameters(item)
        if isinstance(item, type):
            for member in [*vars(item), *getattr(item, "__dataclass_fields__", ())]:
                if not member.startswith("_"):
                    found[f"{name}.{member}"] = parameters(getattr(item, member, None))
    return found


def flags():
    """Each command's flags and positional arguments, with their choices."""
    (commands,) = (a for a in _cli._parser()._actions if isinstance(a, argparse._SubParsersAction))
    return {
        f"{command} {flag}": sorted(action.choices or ())
        for command, parser in commands.choices.items()
        for action in parser._actions
        for flag in action.option_strings or [action.dest]
    }


def view(item):
    """All that a program can read of an object, as JSON values."""
    if isinstance(item, np.ndarray):
        return [item.dtype.name, item.tolist()]
    if isinstance(item, BaseException):
        return {"type": type(item).__name__, "args": repr(item.args), **view(vars(item))}
    if inspect.isfunction(item):
        return item.__name__
    if isinstance(item, egcanon.EGraph):
        return growing.view_of_graph(item)
    if isinstance(item, frozenset):
        return sorted(map(repr, item))
    if isinstance(item, egcanon.Iteration | egcanon.RuleStats):
        return view(item._asdict())
    if isinstance(item, Mapping):
        return {repr(key): view(value) for key, value in item.items()}
    if isinstance(item, Sequence) and not isinstance(item, str | bytes):
        return [view(each) for each in item]
    if isinstance(item, int) and not isinstance(item, bool | enum.Enum):
        return repr(int(item))
    if isinstance(item, enum.Enum | str) or not type(item).__module__.startswith("egcanon"):
        return repr(item)
    seen = {"type": type(item).__name__}
    for name in dir(item):
        try:
            if not name.startswith("_") and not callable(value := getattr(item, name)):
                seen[name] = view(value)
        except egcanon.ReadbackError:
            seen[name] = "not read back"
    if isinstance(item, egcanon.Image):
        seen["class_data"] = [item.class_data(eclass) for eclass in item.eclasses]
    if isinstance(item, egcanon.Extraction):
        seen["term"] = item.term()
    if isinstance(item, egcanon.Explanation):
        item.check(growing.rules())
        seen |= {"text": str(item), "steps": view([step[1:] for step in item.steps()])}
    return seen


def images(folder):
    (source := folder / "source.json").write_text(json.dumps(TYPED))
    typed = egcanon.read(source)
    source.unlink()
    graph = egcanon.EGraph(commutative=["+"])
    leaves = [graph.add(op) for op in ("x", 1, 1.0, True, -0.0, 2**70, b"raw", None, ("t", 2))]
    graph.union(graph.add("+", *leaves[:2], cost=2.5), leaves[2])
    columns = [7, 7, 4_000_000_000], [0, 0, 0, 2], [10, 99], [10, 99, 3_000_000_000]
    return {
        "typed": typed,
        "grown": graph.to_image([graph.add("f", *leaves)]),
        "sparse": egcanon.Image(*columns, op_names={7: "a"}, commutative=[4_000_000_000]),
        "plain": egcanon.Image([0, 0, 1, 1], [0, 0, 0, 1, 2], [0, 1], roots=[3]),
    }


def samples(images):
    """An object of every public type that can be pickled."""
    typed, plain = images["typed"], images["plain"]
    result = egcanon.canonicalize(typed, [(typed.class_id("Expr-0"), typed.class_id("Expr-1"))])
    full = egcanon.canonicalize(plain)
    left, right = cost.TensorSpec("a", (2, 3), "float32"), cost.TensorSpec("b", (3, 5), "float32")
    machine = cost.HardwareEnvelope(
        peak_flops_per_second=1e12,
        sustained_bytes_per_second=1e11,
        operand_dtype="float32",
        source="round numbers",
        date="2025-01-31",
        owner="the tests",
    )
    plan = cost.MatmulCostPlan(left, right, machine, rhs_traffic=cost.Traffic(reads=2))
    timing, variant = bench.Timing((0.5, 0.25)), bench.Variant("cpu", "fastest", 2)
    run = bench.Run(variant, "full", timing, 0.125, 64, 0, full.rounds)
    phases = bench.Phases(variant, timing, timing, {"full": timing})
    case = bench.Case("plain", 4, 2, 4, 2, 0, timing, (run,), (phases,))
    errors = [getattr(egcanon, name) for name in egcanon.__all__ if name.endswith("Error")]
    return {
        **images,
        "results": [result, full, egcanon.canonicalize(plain, readback="none", max_rounds=1)],
        "parts of a result": [full.rounds, full.rounds[0], full.readback],
        "extraction": egcanon.extract(typed),
        "names": typed.node_names,
        "operator": egcanon.EGraph.from_image(plain).operator(1),
        "errors": [kind("why") for kind in [*errors, egcanon.CollisionWarning]],
        "guards": [
            census.CensusError("moved", ["x"]),
            census.Record(64, (2,), (4,), "float32"),
            coupling.CouplingError("out of step"),
        ],
        "cost": [plan, cost.estimate_matmul(plan), cost.ImageCounts(4, 2), *cost.Retention],
        "bench": [
            bench.Workload.of(plain, [(0, 1)]),
            bench.Report({"cpu": "any"}, 1e10, 1, 2, (case,), {"cuda": "no GPU"}),
        ],
        "settings": cuda.Settings(),
        "report": passes.Report(3, 2, (("b", "a"),), (("c", "has effects"),)),
        "functions": [
            function
            for package in (egcanon, bench, census, cost, coupling, cuda, passes)
            for function in map(vars(package).get, package.__all__)
            if inspect.isfunction(function)
        ],
    }


def view_of_file(path):
    if path.suffix == ".rules":
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            _cli.main(["saturate", str(path), "--json", "--method=tree", "--scheduler=all"])
        return growing.outcome(printed.getvalue())
    if path.name.startswith("graph-") and path.suffix == ".pickle":
        stored = path.read_bytes()
        return {"now": view(pickle.loads(stored)), "later": growing.later_use(stored)}
    if path.suffix == ".pickle":
        return view(pickle.loads(path.read_bytes()))
    return view(egcanon.read(path, collisions="merge"))


def main(folder):
    folder.mkdir()
    made = images(folder)
    grown = growing.samples(made)
    saved = {name: grown[name][0].to_image() for name in ("graph-folded", "graph-typed")}
    for name, image in (made | saved).items():
        image.write(folder / f"{name}.npz")
        image.write(folder / f"{name}.json")
    for protocol in (2, 5):
        (folder / f"protocol{protocol}.pickle").write_bytes(pickle.dumps(samples(made), protocol))
    for name, group in growing.samples(made).items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(group))
    for name, text in growing.RULES_FILES.items():
        (folder / name).write_bytes(text.encode())
    views = {path.name: view_of_file(path) for path in sorted(folder.iterdir())}
    (folder / "contents.json.gz").write_bytes(gzip.compress(json.dumps(views).encode(), mtime=0))
    surface = {"egcanon" + suffix: names(suffix) for suffix in PACKAGES + EXTRAS}
    lines = (
        f"{json.dumps([group, name, value])}\n"
        for group, entries in {**surface, "command": flags()}.items()
        for name, value in entries.items()
    )
    (folder / "surface.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
