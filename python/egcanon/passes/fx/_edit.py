"""Carry out a plan, in steps that can all be undone."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

from egcanon.passes.fx._plan import Merges


class Editor:
    """Edits graphs, and puts everything back if the `with` block fails."""

    def __init__(self) -> None:
        self._undo: list[Callable[[], object]] = []

    def __enter__(self) -> "Editor":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        while kind and self._undo:
            self._undo.pop()()

    def set(self, owner: Any, name: str, value: Any) -> None:
        self._undo.append(partial(setattr, owner, name, getattr(owner, name)))
        setattr(owner, name, value)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Undo only the edits of this `with` block if it fails. It must not recompile."""
        done = len(self._undo)
        try:
            yield
        except BaseException:
            while len(self._undo) > done:
                self._undo.pop()()
            raise

    def insert(self, successor: Node, op: str, target: Any, args: Any, kwargs: Any) -> Node:
        with successor.graph.inserting_before(successor):
            node = successor.graph.create_node(op, target, args, kwargs)
        self._undo.append(partial(successor.graph.erase_node, node))
        return node

    def erase(self, node: Node) -> None:
        restore = partial(_restore, node, node.next, node.args, node.kwargs)
        node.graph.erase_node(node)
        self._undo.append(restore)

    def recompile(self, module: GraphModule) -> None:
        module.recompile()
        # The old code can be generated only after every edit has been undone.
        self._undo.insert(0, module.recompile)


def merge(plan: Merges, editor: Editor) -> list[tuple[str, str]]:
    """Replace and erase the repeated nodes. Return each erased name, and its survivor's."""
    table = plan.table
    survivors = {table.node(row): table.node(first) for row, first in plan.replaced.items()}
    to_erase = {table.node(row): None for row in sorted(plan.replaced) if plan.is_erasable(row)}
    # An output keeps its name, by which an exported program's signature knows it.
    replaced_outputs = {survivors[n]: n for n in map(table.node, table.returned) if n in survivors}
    names = {survivor: node.name for survivor, node in replaced_outputs.items()}
    merged = [
        (survivor.name if replaced_outputs.get(survivor) is node else node.name, survivor)
        for node, survivor in survivors.items()
        if node in to_erase or node.users
    ]
    _redirect(table.module, survivors, to_erase, names, editor)
    for node in reversed(to_erase):
        editor.erase(node)
    for survivor, name in names.items():
        editor.set(survivor, "name", name)
    for row in table.bodies:
        if plan.first[row] != row and row not in table.auxiliary and not table.node(row).users:
            merged.append((table.node(row).name, table.node(plan.first[row])))
            editor.erase(table.node(row))
    _drop_unused_bodies(plan, editor)
    return [(name, survivor.name) for name, survivor in merged]


def _redirect(
    module: GraphModule,
    survivors: dict[Node, Node],
    to_erase: dict[Node, None],
    names: dict[Node, str],
    editor: Editor,
) -> None:
    """Rewrite each user once, where `replace_all_uses_with` would do so for each operand."""
    for hook in getattr(module, "_replace_hooks", ()):
        for node in to_erase:
            for user in node.users:
                hook(old=node, new=names.get(survivors[node], survivors[node].name), user=user)

    def survivor(node: Node) -> Node:
        return survivors.get(node, node)

    for user in {user: None for node in survivors for user in node.users if user not in to_erase}:
        editor.set(user, "args", map_arg(user.args, survivor))
        if user.kwargs:
            editor.set(user, "kwargs", map_arg(user.kwargs, survivor))


def _drop_unused_bodies(plan: Merges, editor: Editor) -> None:
    table, graph = plan.table, plan.table.module.graph
    gone = {table.node(row).target for row in table.bodies if table.node(row)._erased}
    gone &= {table.node(row).target for row in table.bodies if row not in table.auxiliary}
    if not gone:
        return
    readers = (*graph.find_nodes(op="get_attr"), *graph.find_nodes(op="call_module"))
    gone -= {node.target.partition(".")[0] for node in readers}
    # A body with state stays, since a checkpoint must still load.
    children = table.module._modules.items()
    kept = {name: body for name, body in children if name not in gone or body.state_dict()}
    editor.set(table.module, "_modules", kept)


def _restore(node: Node, successor: Node, args: Any, kwargs: Any) -> None:
    """Undo `Graph.erase_node`."""
    node._erased = False
    node._prev = node._next = node
    successor.prepend(node)
    node.graph._find_nodes_lookup_table.insert(node)
    node.graph._len += 1
    node.args, node.kwargs = args, kwargs
