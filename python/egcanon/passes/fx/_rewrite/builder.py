"""Insert nodes into a graph, each with an example of its value."""

import operator
from collections.abc import Iterable
from functools import partial
from typing import Any

import torch
from torch.fx import Node
from torch.fx.node import map_arg

from egcanon.passes._tensor.sizes import Dim, symbol
from egcanon.passes.fx._edit import Editor
from egcanon.passes.fx._rewrite.stretches import Reader

aten = torch.ops.aten

# What says where in the user's model a node comes from.
_PROVENANCE = ("nn_module_stack", "source_fn_stack", "stack_trace", "torch_fn", "partitioner_tag")


class UnknownSizeError(Exception):
    """No value that is still computed has a size that a new node needs."""


class Builder:
    """Adds calls just ahead of `before`, which moves through the graph in order."""

    before: Node

    def __init__(self, reader: Reader, editor: Editor, is_functional: bool) -> None:
        self.templates, self.examples = reader.templates, reader.examples
        self.is_functional = is_functional
        """Whether the graph may not write to tensors."""
        self.renamed: dict[Any, Any] = {}
        """What stands for each node that was replaced."""
        self._attributes, self._editor = reader.attributes, editor
        self._sources: dict[Dim, tuple[Node, int]] = {}
        self._sizes: dict[Dim, Node] = {}

    def call(self, target: Any, *args: Any, op: str = "call_function", **kwargs: Any) -> Node:
        """Add a call, and run it on the examples of its operands."""
        node = self.insert(op, target, args, kwargs)
        with self.examples.running():
            args, kwargs = map_arg((node.args, node.kwargs), self.examples.operand)
            if op == "call_method":
                target, args = getattr(args[0], target), args[1:]
            value = (self._attributes[target] if op == "call_module" else target)(*args, **kwargs)
        self.examples.values[node] = value
        if self.examples.kind:
            node.meta[self.examples.kind] = value
        return node

    def insert(self, op: str, target: Any, args: Any, kwargs: Any) -> Node:
        args, kwargs = map_arg((args, kwargs), lambda node: self.renamed.get(node, node))
        node = self._editor.insert(self.before, op, target, args, kwargs)
        node.meta |= {key: self.before.meta[key] for key in _PROVENANCE if key in self.before.meta}
        return node

    def attribute(self, path: str) -> Node:
        node = self.insert("get_attr", path, (), {})
        self.examples.values[node] = self._attributes[path]
        return node

    def tensor(self, operand: Any, dtype: str) -> Node:
        """Return a tensor as it is, and a number as a tensor of rank 0."""
        if self.is_tensor(operand):
            return operand
        device = self.examples.values[self.before].device
        return self.call(
            aten.scalar_tensor.default, operand, dtype=getattr(torch, dtype), device=device
        )

    def is_tensor(self, operand: Any) -> bool:
        return isinstance(operand, Node) and isinstance(self.examples.values[operand], torch.Tensor)

    def note_sizes(self, node: Node, shape: Iterable[Dim] | None = None) -> None:
        """Remember that later nodes may ask `node` for its sizes."""
        value = self.examples.values.get(node)
        if isinstance(value, torch.SymInt) and node.op == "placeholder":
            self._sizes.setdefault(self.examples.dim(value), node)
        elif shape is not None or self.examples.tensor(node) is not None:
            for axis, dim in enumerate(self.examples.shape_of(node) if shape is None else shape):
                self._sources.setdefault(dim, (node, axis))

    def shape_of(self, node: Node) -> list[Any]:
        """Return a tensor's sizes. They are asked for unless the graph's are all fixed.

        An example may be too exact: it takes `x[-2:]` to have two rows, even if `x` may have one.
        """
        shape = self.examples.shape(self.examples.values[node])
        self.note_sizes(node)
        if self.examples.kind and not self.examples.symbols:
            return self.sizes(shape)
        return [self.call(aten.sym_size.int, node, axis) for axis in range(len(shape))]

    def sizes(self, dims: Iterable[Dim]) -> list[Any]:
        return [self.size(dim) for dim in dims]

    def size(self, dim: Dim) -> Any:
        """Return a size as an int, or as a node that computes it."""
        if isinstance(dim, int):
            return dim
        if dim not in self._sizes:
            if dim in self._sources:
                self._sizes[dim] = self.call(aten.sym_size.int, *self._sources[dim])
            else:
                mul, add = partial(self.call, operator.mul), partial(self.call, operator.add)
                self._sizes[dim] = dim.computed(self._factor, mul, add)
        return self._sizes[dim]

    def _factor(self, name: Any) -> Any:
        dim = name if isinstance(name, int) else symbol(name)
        if not (isinstance(dim, int) or dim in self._sizes or dim in self._sources):
            raise UnknownSizeError(dim)
        return self.size(dim)
