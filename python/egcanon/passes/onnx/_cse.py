"""The pass: read a model, find its equal values, plan the edits, and only then make them."""

import gc
import os
import sys
from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING, Any

from onnx import ModelProto

from ..._support.errors import InputError
from ..._support.interrupts import uninterrupted
from .._report import Report
from .._survivors import survivors
from . import _types
from ._constants import Constants
from ._graph import Edit, FunctionId, Model, Routine, canonical_domain
from ._names import order_dependent_names
from ._operators import Function, Operators
from ._plan import EditPlanner
from ._proto import ProtoModel
from ._rows import Rows

if TYPE_CHECKING:
    import onnx_ir as ir

_GRADIENT = ("ai.onnx.preview.training", "Gradient", "")


def cse(
    model: "ModelProto | ir.Model",
    *,
    commutative: bool = False,
    equal: "Iterable[tuple[str | ir.Value, str | ir.Value]]" = (),
    base_dir: str | os.PathLike[str] | None = None,
) -> Report:
    """Merge the equal values of a model, in place. If this raises, the model is as it was.

    Args:
        model: A `ModelProto` or an onnx-ir model.
        commutative: Also merge nodes whose operands are swapped, where that is exact.
        equal: Pairs of values of the main graph that the caller knows to be equal, by name.
        base_dir: The folder of a `ModelProto`'s external data, if that was not loaded, or the
            path of the model's file.
    """
    # The scan makes several containers for each node, and no garbage. Each collection that they
    # set off would walk the whole model.
    is_collecting = gc.isenabled()
    gc.disable()
    try:
        constants = Constants(base_dir)
        return _run(view_of(model, constants), constants, commutative, equal)
    finally:
        if is_collecting:
            gc.enable()


def _run(view: Model, constants: Constants, commutative: bool, equal: Iterable[Any]) -> Report:
    before, after = node_count(view), 0
    frozen = view.frozen or differentiates(view)
    functions: dict[FunctionId, Function] = {}
    edits: list[Edit] = []
    merged: list[tuple[str, str]] = []
    held: list[tuple[str, str]] = []

    for function, routine in [*_callees_first(view), (None, view.main)]:
        rows = Rows(view, routine, Operators(routine, functions), constants, commutative)
        if function is None:
            rows.equal += _declared_pairs(rows, equal)
        else:
            effects = rows.graph_rows[routine.graphs[0]].effects
            functions[function] = Function(routine.defaults, next(iter(effects.values()), None))
        frozen = frozen or rows.frozen
        plan = EditPlanner(rows, _survivors(rows))
        edits += plan.edits
        after += plan.nodes_after
        prefix = f"{function[1]}/" if function else ""
        merged += [(prefix + view.name(old), prefix + view.name(new)) for old, new in plan.merged()]
        for row, reason in plan.held:
            if place := rows.places[row]:
                held.append((prefix + view.name(place[2]), reason))

    if frozen:
        return Report(before, before, (), tuple((name, frozen) for name, _ in merged) + tuple(held))
    report = Report(before, after, tuple(merged), tuple(held))
    renames = order_dependent_names(view) if report.changed else []
    with uninterrupted():
        view.apply(edits)
        for rename in renames:
            view.rename(*rename)
    return report


def view_of(model: Any, constants: Constants) -> Model:
    if isinstance(model, ModelProto):
        return ProtoModel(model, constants)
    if "onnx_ir" in sys.modules and isinstance(model, sys.modules["onnx_ir"].Model):
        from ._ir import IrModel

        return IrModel(model, constants)
    raise TypeError(f"model must be an onnx.ModelProto or an onnx_ir.Model, not {type(model)}")


def node_count(view: Model) -> int:
    routines = (*view.functions.values(), view.main)
    return sum(len(graph.nodes) for routine in routines for graph in routine.graphs)


def _survivors(rows: Rows) -> list[int]:
    scopes = rows.scopes if len(rows.routine.graphs) > 1 else None
    return survivors(
        rows.keys, rows.operands, commutative=rows.commutative, equal=rows.equal, scopes=scopes
    )


def _callees(routine: Routine) -> set[FunctionId]:
    calls = (op for graph in routine.graphs for op in graph.ops if not isinstance(op, int))
    return {(canonical_domain(domain), name, overload) for domain, name, overload, _ in calls}


def _callees_first(view: Model) -> list[tuple[FunctionId, Routine]]:
    functions = view.functions
    callees = {name: sorted(_callees(body) & functions.keys()) for name, body in functions.items()}
    try:
        return [(name, functions[name]) for name in TopologicalSorter(callees).static_order()]
    except CycleError as error:
        raise InputError(f"the function {error.args[1][0][1]!r} calls itself") from None


def differentiates(view: Model) -> str | None:
    for routine in (view.main, *view.functions.values()):
        if _GRADIENT[0] in routine.opsets and _GRADIENT in _callees(routine):
            return "a Gradient node refers to the model's values by name"
    return None


def _declared_pairs(rows: Rows, equal: Iterable[Any]) -> list[tuple[int, int]]:
    pairs = list(equal)
    if not pairs:
        return []
    known = {ref: row for ref, row in rows.visible.items() if ref}
    known |= {rows.model.name(ref): row for ref, row in known.items()}
    found = []
    for index, pair in enumerate(pairs):
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InputError(f"equal[{index}] is {pair!r}, not a pair of names")
        for value in pair:
            if value not in known:
                raise InputError(f"equal[{index}] names {value!r}, which the main graph lacks")
        first, second = known[pair[0]], known[pair[1]]
        if conflict := _types.conflict(rows.type_of(first), rows.type_of(second)):
            raise InputError(f"{pair[0]!r} and {pair[1]!r} can't be equal: {conflict}")
        found.append((first, second))
    return found
