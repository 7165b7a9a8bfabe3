"""Let the bodies of a `cond` or a loop use an outer value that they would compute again."""

from collections import Counter
from collections.abc import Mapping

import torch
from torch.fx import Graph, GraphModule, Node

from egcanon.passes.fx._bodies import is_control_flow
from egcanon.passes.fx._edit import Editor
from egcanon.passes.fx._plan import Merges


def reuse_outer_values(
    plan: Merges, plans: Mapping[GraphModule, Merges], editor: Editor
) -> list[tuple[str, str]]:
    """Edit each such call in a merged graph. Return each erased name, and its survivor's."""
    table, merged = plan.table, []
    readers = Counter(node.target for node in table.module.graph.find_nodes(op="get_attr"))
    for row in table.branches:
        call = table.node(row)
        bodies = [a for a in call.args if isinstance(a, Node) and table.rows[a] in table.bodies]
        if row in plan.replaced or not all(_is_private(node, readers) for node in bodies):
            continue
        paths = [node.target for node in bodies]
        branches = [getattr(table.module, path) for path in paths]
        repeats = [_repeats(plan, row, plans[branch]) for branch in branches]
        if not any(repeats):
            continue
        *others, captured = call.args
        operands = [*captured]
        needed = (outer for found in repeats for n, outer in found.items() if _is_read(n, found))
        operands += [outer for outer in dict.fromkeys(needed) if outer not in operands]
        for path, branch, found in zip(paths, branches, repeats, strict=True):
            # Another module may share the branch, so its inputs change only in a copy.
            editor.set(table.module, path, _rebuilt(branch, found, operands, len(captured)))
            merged += [(f"{path}.{node.name}", outer.name) for node, outer in found.items()]
        editor.set(call, "args", (*others, type(captured)(operands)))
    return merged


def _is_private(reader: Node, readers: Counter[str]) -> bool:
    uses = [arg for user in reader.users for arg in user.args if arg is reader]
    is_direct = "." not in reader.target
    return is_direct and readers[reader.target] == len(reader.users) == len(uses) == 1


def _repeats(plan: Merges, call: int, branch: Merges) -> dict[Node, Node]:
    """Return the nodes of a branch that can go, each with the outer node that it repeats."""
    table = plan.table
    passed = {table.rows[operand] for operand in table.node(call).args[-1]}
    found: dict[Node, Node] = {}
    for auxiliary in reversed(table.branches[call]):
        node, outer = table.nodes[auxiliary], plan.first[auxiliary]
        row = branch.table.rows.get(node)
        if node is None or row is None or node._erased or outer in table.auxiliary:
            continue
        # torch refuses a branch that returns its input, and operands that share memory.
        can_pass = outer in passed or not (table.bases(outer) or plan.is_seen_by(outer, call))
        is_tensor = isinstance(node.meta.get("val"), torch.Tensor)
        is_seen = branch.is_observed(row) or any(map(is_control_flow, node.users))
        if not _is_read(node, found) or (can_pass and is_tensor and not is_seen):
            found[node] = table.node(outer)
    return found


def _is_read(node: Node, gone: Mapping[Node, Node]) -> bool:
    return any(user not in gone for user in node.users)


def _rebuilt(
    branch: GraphModule, gone: dict[Node, Node], operands: list[Node], known: int
) -> GraphModule:
    """Return a copy that captures `operands`. The first `known` are its last inputs already."""
    graph = Graph()
    copies = {node: graph.node_copy(node) for node in branch.graph.find_nodes(op="placeholder")}
    inputs = dict(zip(operands, [*copies.values()][len(copies) - known :], strict=False))
    for outer in operands[known:]:
        inputs[outer] = added = graph.placeholder(f"outer_{outer.name}")
        added.target = added.name
        added.meta["val"] = outer.meta.get("val")
    for node in branch.graph.nodes:
        if node in gone:
            copies[node] = inputs.get(gone[node])
        elif node not in copies:
            copies[node] = graph.node_copy(node, copies.__getitem__)
    rebuilt = GraphModule(branch, graph)
    rebuilt.meta.update(branch.meta)
    return rebuilt
