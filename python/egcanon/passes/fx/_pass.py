"""Common subexpression elimination: plan every graph of a program, and only then edit them."""

from collections.abc import Iterable
from pathlib import Path
from weakref import WeakSet

from torch._inductor.custom_graph_pass import CustomGraphPass, get_hash_for_files
from torch.fx import Graph, GraphModule
from torch.fx.passes.infra.pass_base import PassBase, PassResult

from egcanon.passes._report import Report
from egcanon.passes.fx._bodies import count_nodes, innermost_first
from egcanon.passes.fx._branches import reuse_outer_values
from egcanon.passes.fx._edit import Editor, merge
from egcanon.passes.fx._equal import Value
from egcanon.passes.fx._patterns import Patterns
from egcanon.passes.fx._plan import plan_program
from egcanon.passes.fx._program import Traced, TracedProgram

# Merged nodes share a history. That reorders a gradient's sums, and one backward pass frees it.
_SHARED_HISTORY = "is in a program that runs autograd"


def cse(
    graph_module: Traced,
    *,
    commutative: bool = False,
    equal: Iterable[tuple[Value, Value]] = (),
    keep_peak_memory: bool = False,
) -> Report:
    """Merge the nodes that compute the same value, in place, and report what was done.

    If this raises, `graph_module` is as it was.

    Args:
        graph_module: A `GraphModule`, a `Graph` or an `ExportedProgram`. Its bodies are merged too.
        commutative: Also merge `a + b` with `b + a` and the like, where the recorded dtypes and
            layouts show that the results are the same.
        equal: Pairs of values that will be equal on every run. Each is a node, a node's name, or
            the path of a parameter or buffer.
        keep_peak_memory: Merge only where no value has to live longer for it, so that activations
            which the graph recomputes on purpose stay recomputed.
    """
    program = TracedProgram.of(graph_module)
    locations = innermost_first(program.root)
    patterns = Patterns(commutative)
    plans = plan_program(program, locations, patterns, equal, keep_peak_memory)
    before = count_nodes(locations)
    held_back = tuple(
        (location.prefix + name, reason)
        for module, location in locations.items()
        for name, reason in plans[module].held_back()
    )
    if patterns.runs_autograd:
        repeats = tuple(
            (locations[module].prefix + plan.table.node(row).name, _SHARED_HISTORY)
            for module, plan in plans.items()
            for row in plan.replaced
        )
        return Report(before, before, (), repeats + held_back)
    merged: list[tuple[str, str]] = []
    with Editor() as editor:
        for module, plan in plans.items():
            pairs = merge(plan, editor)
            # This replaces bodies of the module, and keeps outer values alive until their call.
            if not keep_peak_memory and not program.is_bare:
                pairs += reuse_outer_values(plan, plans, editor)
            if pairs:
                editor.recompile(module)
            prefix = locations[module].prefix
            merged += [(prefix + old, prefix + new) for old, new in pairs]
    # The edits may have dropped or replaced bodies.
    after = count_nodes(innermost_first(program.root) if len(locations) > 1 else locations)
    return Report(before, after, tuple(merged), held_back)


class CSEPass(PassBase, CustomGraphPass):  # type: ignore[misc]
    """`cse` for torch's `PassManager` and Inductor's hooks. `report` describes the latest call."""

    __module__ = "egcanon.passes.fx"

    def __init__(
        self,
        *,
        commutative: bool = False,
        equal: Iterable[tuple[Value, Value]] = (),
        keep_peak_memory: bool = False,
    ) -> None:
        self._options = {"commutative": commutative, "keep_peak_memory": keep_peak_memory}
        self._equal = list(equal)
        self._seen: WeakSet[GraphModule | Graph] = WeakSet()
        self.report: Report | None = None

    def call(self, graph_module: GraphModule | Graph) -> PassResult:
        """Edit `graph_module` in place, and return it."""
        # A pass manager repeats its passes, and the first run erases nodes that `equal` names.
        equal = () if graph_module in self._seen else self._equal
        self.report = cse(graph_module, equal=equal, **self._options)
        self._seen.add(graph_module)
        return PassResult(graph_module, self.report.changed)

    def uuid(self) -> bytes | None:
        """Identify this pass to Inductor, which otherwise turns its cache off."""
        if self._equal:
            return None
        sources = tuple(sorted(map(str, Path(__file__).parent.glob("*.py"))))
        return bytes(get_hash_for_files(sources, repr(self._options)))
