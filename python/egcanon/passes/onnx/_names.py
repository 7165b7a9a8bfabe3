"""Find the names that a body shares with a graph around it."""

from itertools import chain, count

from ._graph import Graph, Model, Routine


def shadowed_names(model: Model, routine: Routine) -> set[tuple[Graph, str]]:
    """The names that mean one thing in a graph and another in some body within it."""
    return {(outer, name) for outer, _, name in _shared_names(model, routine)}


def order_dependent_names(model: Model) -> list[tuple[Graph, str, str]]:
    """A body, a result of one of its nodes that a graph around it names too, and an unused name.

    Such a model is valid only while the outer value comes after the body. ONNX Runtime checks that
    in an order of its own, which any edit may change. Inner bodies come first.
    """
    renames = []
    for routine in (model.main, *model.functions.values()):
        shared: dict[Graph, set[str]] = {}
        for _, body, name in _shared_names(model, routine):
            shared.setdefault(body, set()).add(name)
        if not shared:
            continue
        taken = {model.name(ref) for graph in routine.graphs for ref in graph.definitions()}
        numbers = count(1)
        for body in reversed(shared):
            for name in map(model.name, filter(None, chain.from_iterable(body.node_outputs))):
                if name in shared[body]:
                    unused = next(new for n in numbers if (new := f"{name}_{n}") not in taken)
                    renames.append((body, name, unused))
    return renames


def _shared_names(model: Model, routine: Routine) -> list[tuple[Graph, Graph, str]]:
    """A graph, a body within it, and a name that both define. Outer bodies come first."""
    if len(routine.graphs) == 1:
        return []
    names = {graph: set(map(model.name, graph.definitions())) for graph in routine.graphs}
    shared: list[tuple[Graph, Graph, str]] = []
    for body in routine.graphs:
        outer = body.parent
        while outer is not None:
            shared += ((outer, body, name) for name in names[body] & names[outer])
            outer = outer.parent
    return shared
