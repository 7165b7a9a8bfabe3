"""What the passes take, in one form."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

from torch.export import ExportedProgram
from torch.fx import Graph, GraphModule
from torch.fx.graph import CodeGen

Traced: TypeAlias = GraphModule | ExportedProgram | Graph


@dataclass
class TracedProgram:
    """The outermost graph, and what an exported program's signature says about its nodes."""

    root: GraphModule

    is_bare: bool = False
    """Whether the caller gave only the graph, so that its module's attributes must stay."""

    allows_writes: bool = False
    """Whether it is known that ATen calls in the graph may write to tensors."""

    inputs: dict[str, str] = field(default_factory=dict)
    """The name of the placeholder for each parameter, buffer and constant, by path."""

    constants: dict[str, Any] = field(default_factory=dict)
    """The value of each constant, by path."""

    trained: set[str] = field(default_factory=set)
    """The placeholders of the parameters that require a gradient now."""

    named: set[str] = field(default_factory=set)
    """The nodes that the signature of a submodule refers to."""

    @classmethod
    def of(cls, traced: Traced) -> "TracedProgram":
        if isinstance(traced, GraphModule):
            # The graphs that `export` and AOTAutograd keep functional return a plain sequence.
            results = [node.args[0] for node in traced.graph.find_nodes(op="output")]
            is_plain = type(traced.graph._codegen) is CodeGen
            is_internal = is_plain and any(isinstance(result, tuple | list) for result in results)
            return cls(traced, allows_writes=not is_internal)
        if isinstance(traced, Graph):
            return cls(_module_of(traced), is_bare=True)
        if not isinstance(traced, ExportedProgram):
            kind = type(traced).__name__
            raise TypeError(f"expected a GraphModule, a Graph or an ExportedProgram, not {kind}")
        specs = traced.graph_signature.input_specs
        calls = [entry.signature for entry in traced.module_call_graph if entry.signature]
        trained = {path for path, value in traced.named_parameters() if value.requires_grad}
        return cls(
            traced.graph_module,
            allows_writes=traced.dialect == "TRAINING",
            inputs={spec.target: spec.arg.name for spec in specs if spec.target},
            constants=traced.constants,
            trained={spec.arg.name for spec in specs if spec.target in trained},
            named={argument.name for call in calls for argument in (*call.inputs, *call.outputs)},
        )


def _module_of(graph: Graph) -> GraphModule:
    """Return the module that runs `graph`, or a stand-in that has its owner's attributes."""
    owner = graph.owning_module
    if isinstance(owner, GraphModule) and owner.graph is graph:
        return owner
    module = GraphModule({}, Graph())
    if owner is not None:
        vars(module).update(vars(owner))
    module._graph = graph  # The public setter would make this module the graph's owner.
    return module
