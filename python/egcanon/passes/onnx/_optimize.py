"""The tensor rewrites: lower a model, plan the rewrites, and only then splice them in."""

import os
import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from onnx import ModelProto

from ..._native import Rule
from ..._support.interrupts import uninterrupted
from ...cost import HardwareEnvelope
from .._report import Report
from .._tensor.driver import Options, Prices, plan_rewrites, report_of
from ._constants import Constants
from ._cse import differentiates, node_count, view_of
from ._graph import Model
from ._lowered import Lowered
from ._names import order_dependent_names
from ._operators import Function, Operators
from ._rows import Rows
from ._splice import edit_of
from ._target import ModelTarget

if TYPE_CHECKING:
    import onnx_ir as ir

# The first to have Slice with steps, and initializers that are not inputs.
_OLDEST_OPSET, _OLDEST_IR_VERSION = 10, 4


def optimize(
    model: "ModelProto | ir.Model",
    *,
    rules: Iterable[Rule] | None = None,
    sizes: Mapping[str, int] | None = None,
    machine: HardwareEnvelope | None = None,
    time_limit: float | None = None,
    reassociate_half: bool = False,
    fast_math: bool = False,
    base_dir: str | os.PathLike[str] | None = None,
) -> Report:
    """Rewrite a model into a cheaper form, in place. If this raises, the model is as it was.

    Values stay the same over the real numbers, but rounding may change.

    Args:
        model: A `ModelProto` or an onnx-ir model.
        rules: The rewrites to try. By default `egcanon.passes.TENSOR_RULES`.
        sizes: Typical values of symbolic dimensions, by name. They affect only the prices. Where
            a dimension has none, a rewrite must not lose at any size from 1 up.
        machine: The rates to price with. By default those of one CPU core.
        time_limit: Seconds after which the search ends with the best form that it has found.
        reassociate_half: Also reorder float16 and bfloat16 arithmetic, which may then overflow.
        fast_math: Also use the rules that may lose accuracy, or overflow, where `model` doesn't.
        base_dir: The folder of a `ModelProto`'s external data, if that was not loaded, or the
            path of the model's file.
    """
    options = Options(rules, sizes, machine, time_limit, reassociate_half, fast_math)
    constants = Constants(base_dir)
    view = view_of(model, constants)
    before = node_count(view)
    opaque = dict.fromkeys(view.functions, Function(frozenset(), "it is not examined"))
    rows = Rows(view, view.main, Operators(view.main, opaque), constants, commutative=False)
    if reason := view.frozen or rows.frozen or differentiates(view) or _why_unsupported(view):
        outputs = view.main.graphs[0].outputs
        return report_of([], before, before, str, [(view.name(ref), reason) for ref in outputs])

    lowered = Lowered(rows)
    known = {*lowered.sources, *lowered.names.values()}
    if unknown := [name for name in options.sizes if name not in known]:
        message = f"sizes names {unknown[0]!r}, which is not a dimension of the model's inputs"
        warnings.warn(message, stacklevel=2)
    named = {s: options.sizes[name] for s, name in lowered.names.items() if name in options.sizes}
    typical = (lowered.hints if lowered.is_static else {}) | named | options.sizes
    prices = Prices(options.machine, typical, False, lowered.names, lowered.hints)
    target = ModelTarget(lowered)
    plan = plan_rewrites(lowered.program, lowered.roots(), options, prices, target)
    if not plan.replacements:
        return report_of([plan], before, before, str)
    edit = edit_of(plan, lowered, rows, target.computed)
    after = before + len(edit.added_nodes) - len(edit.removed_nodes)
    report = report_of([plan], before, after, str)
    renames = order_dependent_names(view)
    with uninterrupted():
        view.apply([edit])
        for rename in renames:
            view.rename(*rename)
    return report


def _why_unsupported(view: Model) -> str | None:
    if view.main.default_opsets[0] < _OLDEST_OPSET or view.ir_version < _OLDEST_IR_VERSION:
        return f"the rewrites need opset {_OLDEST_OPSET} and IR version {_OLDEST_IR_VERSION}"
    if any(not domain for domain, _, _ in view.functions):
        return "a function in the default domain could be mistaken for a standard operator"
    graph = view.main.graphs[0]
    refs = set(graph.definitions())
    names = {view.name(ref) for ref in refs}
    if len(names) < len(refs) or "" in names or any(isinstance(ref, bytes) for ref in refs):
        return "the main graph's values don't have distinct names in UTF-8"
    return None
