"""Write the planned terms into a graph as ATen calls, and erase what they make unnecessary."""

import operator
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch.fx import Node
from torch.fx.node import map_arg

from egcanon.passes._tensor import language as tl
from egcanon.passes._tensor.analysis import ARITHMETIC
from egcanon.passes._tensor.driver import Rewrites
from egcanon.passes._tensor.language import Step, Term, Value
from egcanon.passes._tensor.regions import reachable
from egcanon.passes._tensor.sizes import Dim, is_never_negative, product
from egcanon.passes.fx._edit import Editor
from egcanon.passes.fx._names import name_of, source_of
from egcanon.passes.fx._records import is_row_major, layout_of
from egcanon.passes.fx._rewrite.builder import Builder
from egcanon.passes.fx._rewrite.operators import write_term
from egcanon.passes.fx._rewrite.stretches import Reader

aten = torch.ops.aten


class Writer:
    """Carries out the plans of one graph."""

    def __init__(self, reader: Reader, editor: Editor, is_functional: bool) -> None:
        self._reader, self._editor = reader, editor
        self._builder = Builder(reader, editor, is_functional)
        self._written: dict[Step, Node] = {}
        self._uses: Counter[Term] = Counter()
        self._checked: set[Node] = set()

    def write(self, plans: Sequence[Rewrites]) -> None:
        replacements = {v.handle: (v, term) for plan in plans for v, term in plan.replacements}
        dead = {v.handle: v for plan in plans for v in plan.dead if v.definition is not None}
        steps = {step for _, term in replacements.values() for step in tl.steps_of(term)}
        self._uses.update(x for step in steps for x in step.operands)
        self._uses.update(term for _, term in replacements.values())
        nodes = list(self._reader.plan.table.rows)
        unused = {*dead, *(source_of(node, self._reader.examples.values) for node in dead)}
        for node in nodes:
            self._builder.before = node
            operand = dead.get(node.all_input_nodes[0]) if node.all_input_nodes else None
            if node in replacements:
                self._replace(*replacements[node])
            elif node in self._reader.unused:
                if not unused.isdisjoint(node.all_input_nodes):
                    unused.add(node)
            elif node not in dead and operand is not None:
                self._bypass(node, operand.tensor.shape)
                unused.add(node)
            elif node not in unused:
                self._builder.note_sizes(node)
        self._erase(nodes, unused)

    def _replace(self, value: Value, term: Term) -> None:
        node = value.handle
        if not self._reader.examples.kind:
            self._check_shapes(reachable([value], {}))
        new = write_term(self._builder, term, self._written, self._read)
        must_copy = self._reader.must_own_memory(node) and not self._is_new(term)
        new = self._like(node, self._builder.tensor(new, term.tensor.dtype), must_copy)
        self._redirect(node, new)
        self._builder.note_sizes(new, self._reader.examples.shape_of(node))
        if self._reader.must_own_memory(node):
            # An exported program's signature knows its outputs by name.
            names = new.name, node.name
            self._editor.set(node, "name", names[0])
            self._editor.set(new, "name", names[1])
            new.meta = node.meta | new.meta

    def _read(self, value: Value) -> Any:
        builder, handle = self._builder, value.handle
        if isinstance(handle, str) and handle not in builder.renamed:
            builder.renamed[handle] = builder.attribute(handle)
        return builder.renamed.get(handle, handle)

    def _is_new(self, term: Term) -> bool:
        """Whether nothing else has the term's memory, not even autograd."""
        while isinstance(term, Step) and self._uses[term] == 1:
            if term.op not in ("reshape", "transpose"):
                return term.op in ("matmul", "concat", *ARITHMETIC) or term.params == ("clone",)
            (term,) = term.operands
        return False

    def _like(self, old: Node, new: Node, must_copy: bool) -> Any:
        """Return `new` with the strides of `old`."""
        builder, examples = self._builder, self._reader.examples
        example = examples.values[old]
        layout = layout_of(old, example) or []
        if layout == layout_of(new, examples.values[new]) and not must_copy:
            return new
        if is_row_major(layout):
            return builder.call(aten.clone.default, new, memory_format=torch.contiguous_format)
        shape = builder.shape_of(new)
        repeated = [axis for axis, (size, stride) in enumerate(layout) if stride == 0 and size != 1]
        for axis in repeated:
            new = builder.call(aten.slice.Tensor, new, axis, 0, 1)
        # The recorded length of `x[2:]` is negative where `x` has one row.
        strides = [
            builder.size(n)
            if is_never_negative(n)
            else builder.call(torch.sym_max, builder.size(n), 0)
            for n in map(examples.dim, example.stride())
        ]
        empty = builder.call(aten.new_empty_strided.default, new, builder.shape_of(new), strides)
        if builder.is_functional:
            # This is slower, as it also copies the gaps between the elements.
            new = builder.call(aten.slice_scatter.default, empty, new)
        elif examples.is_aten:
            # `run_decompositions` would turn `copy_` into an operator that has no derivative.
            new = builder.call(aten.add_.Tensor, builder.call(aten.zero_.default, empty), new)
        else:
            new = builder.call(aten.copy_.default, empty, new)
        return builder.call(aten.expand.default, new, shape) if repeated else new

    def _check_shapes(self, values: Iterable[Term]) -> None:
        """Make the program raise if the shapes that a rewrite relies on ever fail to hold."""
        builder = self._builder
        inputs = [x for x in values if isinstance(x, Value) and x.definition is None]
        for value in sorted(inputs, key=lambda value: value.position):
            node = builder.renamed.get(value.handle, value.handle)
            is_tensor = isinstance(node, Node) and self._reader.examples.tensor(node) is not None
            if is_tensor and node.op != "get_attr" and node not in self._checked:
                self._checked.add(node)
                shape = value.tensor.shape
                actual = builder.call(getattr, node, "shape")
                fits = builder.call(operator.eq, actual, tuple(builder.sizes(shape)))
                message = f"egcanon optimized this graph for {node.name} of shape {shape}"
                builder.insert("call_function", torch._assert, (fits, message), {})

    def _bypass(self, node: Node, shape: Sequence[Dim]) -> None:
        """Give the users of a node that asks for a dead value's shape their answer directly."""
        name, axis = name_of(node), (*node.args[1:], *node.kwargs.values(), None)[0]
        if not node.users:
            return
        if name in ("dim", "ndim"):
            self._redirect(node, len(shape))
        elif name in ("numel", "sym_numel"):
            self._redirect(node, self._builder.size(product(shape)))
        elif name in ("size", "sym_size") and axis is not None:
            self._redirect(node, self._builder.size(shape[axis]))
        elif name in ("shape", "size", "sym_size"):
            self._redirect(node, self._builder.call(torch.Size, self._builder.sizes(shape)))

    def _redirect(self, old: Node, new: Any) -> None:
        self._builder.renamed[old] = new
        for user in list(old.users):
            args, kwargs = map_arg((user.args, user.kwargs), lambda x: new if x is old else x)
            self._editor.set(user, "args", args)
            self._editor.set(user, "kwargs", kwargs)

    def _erase(self, nodes: list[Node], unused: set[Node]) -> None:
        """Erase `unused`, and the pure nodes that only they read."""
        plan = self._reader.plan
        for node in reversed(nodes):
            if node in unused and not node.users and plan.is_erasable(plan.table.rows[node]):
                unused.update(node.all_input_nodes)
                self._editor.erase(node)
