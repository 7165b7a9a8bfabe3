"""The pass: plan every graph of a program, and only then edit them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakSet

from torch.export import ExportedProgram
from torch.fx import GraphModule
from torch.fx.passes.infra.pass_base import PassBase, PassResult

from egcanon.passes._report import Report
from egcanon.passes.fx._bodies import Location, innermost_first
from egcanon.passes.fx._branches import reuse_outer_values
from egcanon.passes.fx._edit import Editor, merge
from egcanon.passes.fx._equal import Value, declared_rows
from egcanon.passes.fx._patterns import Patterns
from egcanon.passes.fx._plan import Plan
from egcanon.passes.fx._scan import Context, scan

# Merged nodes share a history. That reorders a gradient's sums, and one backward pass frees it.
_SHARED_HISTORY = "is in a program that runs autograd"


def cse(
    graph_module: GraphModule | ExportedProgram,
    *,
    commutative: bool = False,
    equal: Iterable[tuple[Value, Value]] = (),
) -> Report:
    """Merge the nodes that compute the same value, in place, and report what was done.

    If this raises, `graph_module` is as it was.

    Args:
        graph_module: A `GraphModule`, or an `ExportedProgram`. Its bodies are merged too.
        commutative: Also merge `a + b` with `b + a` and the like, where the recorded dtypes and
            layouts show that the results are the same.
        equal: Pairs of values that will be equal on every run. Each is a node, a node's name, or
            the path of a parameter or buffer.
    """
    if isinstance(graph_module, ExportedProgram):
        root, signature = graph_module.graph_module, _Signature.of(graph_module)
    elif isinstance(graph_module, GraphModule):
        root, signature = graph_module, _Signature()
    else:
        kind = type(graph_module).__name__
        raise TypeError(f"expected a GraphModule or an ExportedProgram, not {kind}")
    places = innermost_first(root)
    patterns = Patterns(commutative)
    plans = _plan(Context(patterns, places), equal, signature)
    before = _count(places)
    held_back = tuple(
        (place.prefix + name, reason)
        for module, place in places.items()
        for name, reason in plans[module].held_back()
    )
    if patterns.runs_autograd:
        repeats = tuple(
            (places[module].prefix + plan.table.node(row).name, _SHARED_HISTORY)
            for module, plan in plans.items()
            for row in plan.replaced
        )
        return Report(before, before, (), repeats + held_back)
    merged = _edit(plans, places)
    # The edits may have dropped or replaced bodies.
    after = _count(innermost_first(root) if len(places) > 1 else places)
    return Report(before, after, merged, held_back)


class CSEPass(PassBase):  # type: ignore[misc]
    """`cse` for torch's `PassManager`. `report` describes the latest call."""

    __module__ = "egcanon.passes.fx"

    def __init__(
        self, *, commutative: bool = False, equal: Iterable[tuple[Value, Value]] = ()
    ) -> None:
        self._commutative = commutative
        self._equal = list(equal)
        self._seen: WeakSet[GraphModule] = WeakSet()
        self.report: Report | None = None

    def call(self, graph_module: GraphModule) -> PassResult:
        """Edit `graph_module` in place, and return it."""
        # A pass manager repeats its passes, and the first run erases nodes that `equal` names.
        equal = () if graph_module in self._seen else self._equal
        self.report = cse(graph_module, commutative=self._commutative, equal=equal)
        self._seen.add(graph_module)
        return PassResult(graph_module, self.report.changed)


@dataclass
class _Signature:
    """What an exported program says about the nodes of its graph."""

    inputs: dict[str, str] = field(default_factory=dict)
    constants: dict[str, tuple[str, Any]] = field(default_factory=dict)
    named: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, program: ExportedProgram) -> "_Signature":
        specs = program.graph_signature.input_specs
        inputs = {spec.target: spec.arg.name for spec in specs if spec.target}
        calls = [entry.signature for entry in program.module_call_graph if entry.signature]
        return cls(
            inputs,
            {inputs[p]: (p, value) for p, value in program.constants.items() if p in inputs},
            {argument.name for call in calls for argument in (*call.inputs, *call.outputs)},
        )


def _plan(
    context: Context,
    equal: Iterable[tuple[Value, Value]],
    signature: _Signature,
) -> dict[GraphModule, Plan]:
    *bodies, root = context.places
    patterns, plans = context.patterns, {}
    for body in bodies:
        plans[body] = Plan(scan(body, context), patterns)
        context.bodies[body] = plans[body].as_body()
    table = scan(root, replace(context, constants=signature.constants))
    declared = declared_rows(table, equal, signature.inputs)
    return {**plans, root: Plan(table, patterns, declared, signature.named)}


def _edit(
    plans: dict[GraphModule, Plan], places: dict[GraphModule, Location]
) -> tuple[tuple[str, str], ...]:
    merged: list[tuple[str, str]] = []
    with Editor() as editor:
        for module, plan in plans.items():
            pairs = merge(plan, editor) + reuse_outer_values(plan, plans, editor)
            if pairs:
                editor.recompile(module)
            prefix = places[module].prefix
            merged += [(prefix + old, prefix + new) for old, new in pairs]
    return tuple(merged)


def _count(modules: Iterable[GraphModule]) -> int:
    return sum(len(module.graph.nodes) for module in modules)
