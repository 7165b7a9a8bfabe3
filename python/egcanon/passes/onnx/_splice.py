"""Turn a plan of rewrites into new nodes, and find the old ones that are then unneeded."""

from collections.abc import Iterator, Mapping
from itertools import count

from onnx import NodeProto

from .._tensor.driver import Rewrites
from .._tensor.language import Step, Term
from ._emit import Array, Emitter
from ._graph import Edit, NewNode
from ._lowered import Lowered
from ._rows import Rows


def edit_of(plan: Rewrites, lowered: Lowered, rows: Rows, computed: Mapping[Step, Array]) -> Edit:
    """The edit that carries out a plan. The model is not changed yet."""
    graph, name = lowered.graph, rows.model.name

    # A Shape node must not keep alive a value that nothing else needs, so it is computed anew.
    dead = set(plan.dead) - {value for value, _ in plan.replacements}
    changes: list[tuple[int, str, Term | None]] = [
        (index, name(graph.node_outputs[index][0]), None)
        for index, value in lowered.shape_reads.items()
        if value in dead
    ]
    changes += [(lowered.nodes[value], value.handle, term) for value, term in plan.replacements]

    emitter = Emitter(lowered, computed, _fresh_names(rows))
    added: dict[int, list[NodeProto]] = {}
    renamed: dict[str, str] = {}
    for index, old, term in sorted(changes, key=lambda change: change[0]):
        start = len(emitter.nodes)
        if term is not None:
            new = emitter.term(term)
        elif (sizes := lowered.integers[lowered.values[old]]).ndim:
            new = emitter.sizes(list(sizes))
        else:
            new = emitter.scalar(sizes.item())
        if old in lowered.pinned:
            if term is not None and len(emitter.nodes) > start:
                emitter.names[term] = old
            else:
                emitter.node("Identity", new)
            emitter.nodes[-1].output[0] = new = old
        renamed[old] = renamed.get(new, new)
        added.setdefault(index, []).extend(emitter.nodes[start:])

    edit, needed = _prune(lowered, rows, added, renamed)
    edit.added_initializers = {new: x for new, x in emitter.arrays.items() if new in needed}
    return edit


def _prune(
    lowered: Lowered, rows: Rows, added: dict[int, list[NodeProto]], renamed: dict[str, str]
) -> tuple[Edit, set[str]]:
    """Keep the old and new nodes that are needed, and those that were dead already."""
    graph, name = lowered.graph, rows.model.name
    effects, edit = rows.graph_rows[graph].effects, Edit(graph)
    old_refs = {name(ref): ref for ref in graph.definitions()}
    was_read = lowered.pinned | {name(ref) for refs in graph.node_inputs for ref in refs if ref}
    needed = set(lowered.pinned)
    for index in reversed(range(len(graph.nodes))):
        outputs = [name(ref) for ref in graph.node_outputs[index] if ref]
        own = [output for output in outputs if output not in renamed]
        must_stay = index in effects or index in graph.bodies
        if was_read.isdisjoint(outputs):
            must_stay = must_stay or len(own) == len(outputs)
            needed.update(renamed[output] for output in outputs if output in renamed)
        if must_stay or not needed.isdisjoint(own):
            for slot, ref in enumerate(graph.node_inputs[index]):
                old = name(ref) if ref else ""
                needed.add(new := renamed.get(old, old))
                if new != old:
                    edit.rewired.append((index, slot, old_refs.get(new, new)))
        else:
            edit.removed_nodes.append(index)
        for node in reversed(added.get(index, [])):
            if node.output[0] in needed:
                inputs = [renamed.get(each, each) for each in node.input]
                needed.update(inputs)
                output, *refs = (old_refs.get(each, each) for each in (*node.output, *inputs))
                edit.added_nodes.append(NewNode(index, node.op_type, refs, output, node.attribute))
    edit.added_nodes.reverse()
    unneeded = was_read - needed - set(map(name, graph.inputs))
    edit.removed_initializers = [ref for ref, _ in graph.initializers if name(ref) in unneeded]
    return edit, needed


def _fresh_names(rows: Rows) -> Iterator[str]:
    taken = {rows.model.name(ref) for graph in rows.routine.graphs for ref in graph.definitions()}
    return (name for number in count() if (name := f"egcanon_{number}") not in taken)
