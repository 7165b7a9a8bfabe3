"""Find the recorded shapes that are wrong at some size.

Torch takes every symbolic size to be at least 2. So it records `x[-2:]` as having two rows and
`x.squeeze()` as keeping its rank, although the graph also runs where `x` has one row.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import torch
from torch.fx import Node

from egcanon.passes.fx._names import name_of, name_set, source_of
from egcanon.passes.fx._records import plain

# These cut an axis short, rather than fail, where it is shorter than they ask for.
_CLAMPS = name_set(
    "chunk diag diagonal diagonal_copy diff dsplit getitem hsplit slice slice_copy split",
    "split_copy tensor_split unsafe_chunk unsafe_split vsplit",
)


class Doubts:
    def __init__(self, values: Mapping[Node, Any]) -> None:
        """`values` has the examples, in program order."""
        self.axes: dict[Node, set[int]] = {}
        """The doubtful axes of each tensor that has any, and no axes for a doubtful number."""
        self.ranks: set[Node] = set()
        self._values = values
        for node, value in values.items():
            call = source_of(node, values)
            inputs, name = call.all_input_nodes, name_of(call)
            if name == "scaled_dot_product_attention":
                inputs = inputs[:3]  # A mask must fit the scores, and can't widen them.
            if not self.ranks.isdisjoint(inputs) or (inputs and self._may_squeeze(call, name)):
                self.ranks.add(node)
            elif name in ("sym_min", "sym_max"):
                self.axes[node] = set()
            elif any(x in self.axes for x in inputs) or (
                name in _CLAMPS and self._cuts(call, node)
            ):
                axes = self._changed_axes(node, inputs) - self._given_axes(call, name)
                if axes or not isinstance(value, torch.Tensor):
                    self.axes[node] = axes

    def _sizes(self, node: Node) -> list[Any]:
        value: Any = self._values.get(node)
        is_dense = isinstance(value, torch.Tensor) and not value.is_nested
        return [*map(plain, value.shape)] if is_dense else []

    def _may_squeeze(self, call: Node, name: str) -> bool:
        if not name.startswith("squeeze"):
            return False
        operand = call.all_input_nodes[0]
        sizes, doubtful = self._sizes(operand), self.axes.get(operand, ())
        given = (*call.args[1:], *call.kwargs.values(), None)[0]
        axes: Any = [given] if isinstance(given, int) else given
        is_named = isinstance(axes, tuple | list) and all(isinstance(n, int) for n in axes)
        return any(
            not isinstance(size, int) or (size != 1 and axis in doubtful)
            for axis, size in enumerate(sizes)
            if not is_named or axis in axes or axis - len(sizes) in axes
        )

    def _cuts(self, call: Node, result: Node) -> bool:
        """Whether the result lacks one of the operand's symbolic sizes."""
        if not isinstance(self._values[result], torch.Tensor) or not call.all_input_nodes:
            return False
        lost = Counter(self._sizes(call.all_input_nodes[0])) - Counter(self._sizes(result))
        return not all(isinstance(size, int) for size in lost)

    def _given_axes(self, call: Node, name: str) -> set[int]:
        """Return the axes for which a reshape is given a sure size."""
        sizes = call.args[-1] if name in ("view", "reshape", "_unsafe_view") else None
        if not isinstance(sizes, tuple | list):
            return set()
        return {axis for axis, size in enumerate(sizes) if size != -1 and size not in self.axes}

    def _changed_axes(self, node: Node, inputs: list[Node]) -> set[int]:
        """Return the axes whose sizes may come from anything but a sure axis of an operand."""
        sure: Counter[Any] = Counter()
        doubtful = set()
        for operand in inputs:
            axes, sizes = self.axes.get(operand, ()), self._sizes(operand)
            sure |= Counter(size for axis, size in enumerate(sizes) if axis not in axes)
            doubtful |= {sizes[axis] for axis in axes}
        sizes = self._sizes(node)
        return {n for n, x in enumerate(sizes) if x in doubtful or sizes.count(x) > sure[x]}
