"""The calls that run another graph: control flow, regions and nested graph modules."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import torch
from torch.fx import GraphModule, Node

from egcanon._support.errors import InputError
from egcanon.passes.fx._attributes import Attributes
from egcanon.passes.fx._effect import UNKNOWN, Effect, main_reason
from egcanon.passes.fx._names import name_set

# The higher-order operators that do nothing but run their bodies, and how many each has.
_LOOPS = {"while_loop": 2, "map_impl": 1, "scan": 1, "associative_scan": 1}
_CONTROL_FLOW = {"cond": 2, "invoke_subgraph": 1, **_LOOPS}
_REGIONS = name_set("hints_wrapper strict_mode wrap wrap_with_autocast wrap_with_set_grad_enabled")
_BODY_COUNTS = {**_CONTROL_FLOW, **dict.fromkeys(_REGIONS, 1)}

# Those whose last argument is a list of captured values, and how many arguments each has.
_CAPTURING = {"cond": 4, "while_loop": 4, "map_impl": 3, "scan": 4}


@dataclass(frozen=True)
class Body:
    """What a caller needs to know about a graph."""

    key: int
    """Equal for graphs that compute the same."""

    must_run: str | None
    """Why two equal calls of it must both run."""

    self_contained: bool
    """Whether it writes only to memory that it allocated itself, and leaves all modes alone."""

    writes: bool
    """Whether it writes at all."""

    returns_alias: bool
    """Whether a result may share the memory of an argument or an attribute."""


def operator_name(node: Node) -> str | None:
    """Return the name of the higher-order operator that `node` calls, if it calls one."""
    target = node.target
    return str(target.name()) if isinstance(target, torch._ops.HigherOrderOperator) else None


def is_control_flow(node: Node) -> bool:
    """Whether torch refuses to trace `node` again once two of its operands share memory."""
    return operator_name(node) in _CONTROL_FLOW


def takes_captures(node: Node) -> bool:
    """Whether the last argument of `node` lists values that end the inputs of all its bodies."""
    return (
        len(node.args) == _CAPTURING.get(operator_name(node) or "")
        and isinstance(node.args[-1], tuple | list)
        and all(isinstance(operand, Node) for operand in node.args[-1])
    )


def running_effect(node: Node, bodies: list[Body], slots: tuple[int, ...]) -> Effect | None:
    """Return the effects of a call that runs `bodies`, or `None` if they aren't known."""
    name = operator_name(node)
    if name in ("auto_functionalized", "auto_functionalized_v2"):
        return Effect(UNKNOWN, slots, sequence=True)
    expected = 1 if node.op == "call_module" else _BODY_COUNTS.get(name or "")
    if len(bodies) != expected or not all(body.self_contained for body in bodies):
        return None
    # A loop that never runs returns its arguments.
    returns_alias = name in _LOOPS or any(body.returns_alias for body in bodies)
    return Effect(
        must_run=main_reason(body.must_run for body in bodies),
        aliases=slots if returns_alias else (),
        sequence=True,
    )


@dataclass(frozen=True)
class Location:
    """Where a graph is in its program, and what it can read."""

    prefix: str
    attributes: Attributes


def innermost_first(root: GraphModule) -> dict[GraphModule, Location]:
    """Return every graph that `root` can run, each before the graphs that run it."""
    found: dict[GraphModule, Location] = {}
    running: dict[GraphModule, tuple[Location, Iterator[str]]] = {root: _enter(root, "")}
    while running:
        module, (location, paths) = next(reversed(running.items()))
        path = next(paths, None)
        if path is None:
            found[module] = running.pop(module)[0]
        elif (body := location.attributes[path]) in running:
            raise InputError(f"the graph at {location.prefix + path!r} runs itself")
        elif body not in found:
            running[body] = _enter(body, f"{location.prefix}{path}.")
    return found


def count_nodes(modules: Iterable[GraphModule]) -> int:
    """Count the nodes of some graphs, inputs and outputs included."""
    return sum(len(module.graph.nodes) for module in modules)


def _enter(module: GraphModule, prefix: str) -> tuple[Location, Iterator[str]]:
    """Return a graph's location, and the paths of its bodies."""
    attributes, find = Attributes(module), module.graph.find_nodes
    paths = (node.target for op in ("get_attr", "call_module") for node in find(op=op, sort=False))
    return Location(prefix, attributes), (
        p for p in paths if isinstance(attributes[p], GraphModule)
    )
