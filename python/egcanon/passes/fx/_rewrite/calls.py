"""Translate one node into the tensor language."""

import inspect
from collections.abc import Callable, Container, Hashable, Mapping
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.fx import Node
from torch.fx.node import map_aggregate

from egcanon._support.exact import exact_key
from egcanon.passes._tensor import language as tl
from egcanon.passes._tensor.language import ShapeError, Span, Term, Value
from egcanon.passes._tensor.program import Program
from egcanon.passes._tensor.sizes import Dim, is_unwieldy
from egcanon.passes.fx._arguments import Slot
from egcanon.passes.fx._attributes import Attributes
from egcanon.passes.fx._gradients import narrows
from egcanon.passes.fx._names import name_of, name_set
from egcanon.passes.fx._rewrite.examples import Examples
from egcanon.passes.fx._rewrite.spellings import SPELLINGS

# Elementwise operators and layers that torch doesn't tag as such, by lower-case name.
_POINTWISE = name_set(
    "and_ or_ xor invert __and__ __or__ __xor__ floordiv mod rsub celu elu gelu hardsigmoid",
    "hardswish hardtanh leaky_relu leakyrelu logsigmoid log_sigmoid mish relu6 selu softplus",
)
_PLAIN_FUNCTIONS = name_set("exp neg relu rsqrt sigmoid silu sqrt tanh")
_IN_PLACE = {"iadd": "add", "isub": "sub", "imul": "mul", "itruediv": "div"}
_SYNONYMS = {"axis": "dim", "keepdims": "keepdim", "ord": "p"}
_SPLITS = name_set("chunk split split_with_sizes unbind")
_NUMBERS = (int, float, torch.SymInt, torch.SymFloat)

# The parameters of `SPELLINGS` that accept a number which a node computes.
_COMPUTED = name_set("_ __ end eps index input key other scale start")
# Those that accept a tensor. Torch also takes one of rank 0 for an axis or a number.
_TENSORS = name_set(
    "_ __ a attn_mask b bias end index indices input key operands other query start tensors",
    "value vec2 weight",
)

# Each layer's function and settings. Any other layer goes by its lower-case name.
_LAYERS: dict[type, tuple[str, str]] = {
    nn.Linear: ("linear", "weight bias"),
    nn.LayerNorm: ("layer_norm", "normalized_shape weight bias eps"),
    nn.RMSNorm: ("rms_norm", "normalized_shape weight eps"),
    nn.Softmax: ("softmax", "dim"),
    nn.LogSoftmax: ("log_softmax", "dim"),
    nn.GLU: ("glu", "dim"),
    nn.Identity: ("alias", ""),
}

_signature = cache(inspect.signature)


class Template(NamedTuple):
    """How the graph spells an elementwise function, with a `Slot` for each tensor."""

    op: str
    target: Any
    args: Any
    kwargs: Any


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


class Translator:
    """Builds one `Program`. A value's handle is a node, a layer's tensor's path or a number."""

    def __init__(
        self,
        examples: Examples,
        attributes: Attributes,
        templates: dict[Hashable, Template],
        literal: Callable[[Node], Any],
        in_place: Container[Node],
        needs_gradient: Callable[[Any], bool],
    ) -> None:
        self.program = Program()
        self.values: dict[Hashable, Value] = {}
        self._examples, self._attributes = examples, attributes
        self._templates, self._literal, self._in_place = templates, literal, in_place
        self._needs_gradient = needs_gradient

    def define(self, node: Node, source: Node) -> Value | None:
        """Add `node` if the language covers it. It is the call `source`, or one of its results."""
        example = self._examples.tensor(node)
        if example is None:
            return None
        self._node, self._device = source, example.device
        self._reads: list[Value] = []
        self.shape, self.dtype = self._examples.shape_of(node), dtype_name(example.dtype)
        recorded = self._examples.shape(example)
        self.is_shape_sure = self.shape == recorded
        try:
            term = self._translate(source) if source is node else self._item(source, node.args[1])
        except ShapeError:
            return None
        sizes = zip(term.tensor.shape, recorded, strict=False)
        differs = any(isinstance(m, int) and m != n for m, n in sizes)
        differs |= any(map(is_unwieldy, term.tensor.shape))
        # Autocast and type promotion show here, as a dtype that the language didn't expect.
        if differs or (term.tensor.rank, term.tensor.dtype) != (len(self.shape), self.dtype):
            return None
        self.values[node] = self.program.define(node, term, self._reads)
        return self.values[node]

    def scalar(self, number: Any) -> Term:
        if isinstance(number, Value):
            return number
        if not isinstance(self._examples.values.get(number, number), _NUMBERS):
            raise ShapeError(f"{number} is not a real number")
        key = number if isinstance(number, Node) else exact_key(number), self.dtype
        if key not in self.values:
            is_known = isinstance(number, int | float) and number == number
            magnitude = float(abs(number)) if is_known else 0.0
            self.values[key] = self.program.input(number, (), self.dtype, magnitude=magnitude)
        return self.values[key]

    def cast(self, x: Term) -> Term:
        # With a function of its own, no other cast can stand for one that lowers the precision.
        function = ("cast", self._node.name) if narrows(self._node) else "cast"
        return tl.elementwise(function, x, dtype=self.dtype)

    def index(self, index: Any, size: Dim) -> Any:
        if isinstance(index, Value):
            index = self._literal(index.handle)
        elif index is None or type(index) is int:
            return index
        elif isinstance(index, Node):
            example = self._examples.values.get(index)
            if isinstance(example, torch.SymInt) and self._examples.dim(example) - size == -1:
                return -1
        if isinstance(index, tuple | list) and all(type(each) is int for each in index):
            return tuple(index)
        raise ShapeError(f"{index} is not a constant index")

    def pointwise(self) -> Term:
        node, operands = self._node, []

        def slot(argument: Any) -> Any:
            if not isinstance(value := self._resolve(argument), Value):
                return argument
            operands.append(value)
            return Slot(len(operands) - 1)

        args, kwargs = map_aggregate((node.args, node.kwargs), slot)
        # With mixed dtypes, the result's dtype would depend on the operands' ranks.
        if not 1 <= len(operands) <= 3 or len({x.tensor.dtype for x in operands} - {"bool"}) > 1:
            raise ShapeError("the operands have mixed dtypes")
        name = self._name(node)
        function: Hashable = name
        is_layer = node.op == "call_module"
        if name == "masked_fill" and len(operands) == 3:
            raise ShapeError("the value to fill with can't be broadcast")
        if node in self._in_place:
            raise ShapeError("only a call that leaves its operands alone can be repeated")
        if len(args) > 1 or any(v is not False for v in kwargs.values()) or is_layer:
            function = name, node.op, str(node.target), repr((args, kwargs))
        if is_layer and name in _PLAIN_FUNCTIONS:
            function = name
        self._templates.setdefault(function, Template(node.op, node.target, args, kwargs))
        return tl.elementwise(function, *operands, dtype=self.dtype)

    def _name(self, node: Node) -> str:
        if node.op == "call_module":
            return type(self._attributes[node.target]).__name__.lower()
        return name_of(node)

    def _translate(self, node: Node) -> Term:
        name = self._name(node)
        if isinstance(node.target, torch._ops.OpOverload) and node.target.namespace != "aten":
            raise ShapeError(f"{node.target} only shares its name with an ATen operator")
        args, kwargs = map_aggregate((node.args, node.kwargs), self._resolve)
        if node in self._in_place:
            name = _IN_PLACE.get(name, name.removesuffix("_"))
            if name in _PLAIN_FUNCTIONS and args and "out" not in kwargs:
                return tl.elementwise(name, args[0])
            if name not in _IN_PLACE.values():
                raise ShapeError(f"{name} is not in the language when it works in place")
        if node.target is getattr:
            args = args[:1]
        elif node.op == "call_module":
            name, settings = _LAYERS.get(type(self._attributes[node.target]), (name, ""))
            args = (*args, *(self._setting(f"{node.target}.{s}") for s in settings.split()))
        if name not in SPELLINGS:
            if name in _POINTWISE or _is_tagged_pointwise(name):
                return self.pointwise()
            raise ShapeError(f"{name} is not in the language")
        # Inferred examples don't know their devices.
        only_dtypes = all(isinstance(x, torch.dtype) for x in (*args[1:], *kwargs.values()))
        if name in ("to", "type_as") and not (self._examples.kind or only_dtypes):
            if name == "type_as" and len({x.tensor.shape for x in self._reads}) == 1:
                return self.pointwise()
            raise ShapeError(f"{name} may change the device")
        kwargs = _keywords(kwargs)
        try:
            bound = _signature(SPELLINGS[name]).bind(self, *args, **kwargs).arguments
        except TypeError as error:
            raise ShapeError(str(error)) from None
        tensors = [bound[key] for key in ("input", "other") if key in bound]
        computed = any(_is_unexpected(key, value) for key, value in bound.items())
        if computed or (tensors and not any(isinstance(x, Value) for x in tensors)):
            raise ShapeError(f"{name} has an argument that is known only at run time")
        return SPELLINGS[name](self, *args, **kwargs)

    def _item(self, source: Node, index: Any) -> Term:
        """Translate one result of a call that has several."""
        name, parts = name_of(source), self._examples.values.get(source)
        if name == "native_layer_norm" and index == 0:
            return self._translate(source)
        if name not in _SPLITS or type(index) is not int or not source.args or parts is None:
            raise ShapeError(f"the results of {name} are not in the language")
        x, *rest = map(self._resolve, source.args)
        axis = _keywords(source.kwargs).get("dim", (*rest, 0, 0)[name != "unbind"])
        if not (isinstance(x, Value) and type(axis) is int and type(x.tensor.shape[axis]) is int):
            raise ShapeError("the axis is split at places that are known only at run time")
        if name == "unbind":
            return tl.select(x, axis, index)
        lengths = [self._examples.dim(part.shape[axis]) for part in parts]
        if not all(isinstance(length, int) for length in lengths):
            raise ShapeError("the parts have symbolic lengths")
        start: Any = sum(lengths[:index])
        return tl.take(x, axis, Span(start, start + lengths[index]))

    def _resolve(self, argument: Any) -> Any:
        """Return a tensor's value, and anything else as it is."""
        values = self._examples.values
        if not isinstance(argument, Node):
            return argument
        if argument in values and not isinstance(values[argument], torch.Tensor):
            return argument
        example = self._examples.tensor(argument)
        if example is None or example.device != self._device:
            raise ShapeError(f"{argument} is not a dense tensor on the result's device")
        return self._input(argument, example)

    def _setting(self, path: str) -> Any:
        value = self._attributes[path]
        if not isinstance(value, torch.Tensor):
            return value
        if type(value) not in (torch.Tensor, nn.Parameter) or value.layout is not torch.strided:
            raise ShapeError(f"{path} is not a plain dense tensor")
        return self._input(path, value)

    def _input(self, handle: Any, example: Any) -> Value:
        # `symbolic_trace` reads a buffer anew for each use.
        key = handle.target if isinstance(handle, Node) and handle.op == "get_attr" else handle
        if key not in self.values:
            examples, is_node = self._examples, isinstance(handle, Node)
            self.values[key] = self.program.input(
                handle,
                examples.shape_of(handle) if is_node else examples.shape(example),
                dtype_name(example.dtype),
                needs_gradient=self._needs_gradient(handle),
                is_moderate=not (is_node and handle.op.startswith("call")),
            )
        self._reads.append(self.values[key])
        return self.values[key]


def _keywords(kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """Return keywords under one name each. Torch accepts NumPy's too."""
    return {_SYNONYMS.get(k, k): v for k, v in kwargs.items() if (k, v) != ("out", None)}


def _is_unexpected(parameter: str, argument: Any) -> bool:
    """Whether an argument holds a computed number or a tensor that its parameter doesn't accept."""
    leaves: list[Any] = []
    map_aggregate(argument, leaves.append)
    return any(
        (isinstance(leaf, Node) and parameter not in _COMPUTED)
        or (isinstance(leaf, Value) and parameter not in _TENSORS)
        for leaf in leaves
    )


@cache
def _is_tagged_pointwise(name: str) -> bool:
    packet = getattr(torch.ops.aten, name, None)
    if not isinstance(packet, torch._ops.OpOverloadPacket) or name in ("max", "min", "prelu"):
        return False
    return any(torch.Tag.pointwise in getattr(packet, each).tags for each in packet.overloads())
