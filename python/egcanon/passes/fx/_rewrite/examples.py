"""A fake example of each node's value, whose sizes are symbolic wherever they may vary."""

import logging
import operator
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from numbers import Integral
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses import FakeTensor, FakeTensorMode
from torch.fx import Interpreter, Node
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv, has_free_unbacked_symbols
from torch.fx.node import map_arg

from egcanon.passes._tensor.sizes import Dim, product, symbol
from egcanon.passes.fx._effect import UNKNOWN
from egcanon.passes.fx._names import name_of, name_set
from egcanon.passes.fx._records import layout_of, plain, record_of
from egcanon.passes.fx._rewrite.doubts import Doubts
from egcanon.passes.fx._table import Table

# The starts of the names of the calls and layers that fail unless some of their sizes agree. Any
# other call that fixes a size may only have been unable to compute with a symbol.
_FORCE_SIZES = tuple(
    name_set(
        "add baddbmm batch_norm batchnorm bmm cat conv div dot einsum group_norm groupnorm iadd",
        "layer_norm layernorm linear matmul mm mul mv reshape rms split_with_sizes sub",
        "truediv unflatten view",
    )
)


class Examples:
    """The examples of one graph.

    `export`, `make_fx` and Dynamo fix the sizes for which a graph is valid, and record them. A
    graph from `symbolic_trace` runs at other sizes than `ShapeProp` saw, so its examples are
    inferred again from inputs of symbolic size.
    """

    def __init__(self, table: Table) -> None:
        nodes = table.rows
        self.is_aten = any(isinstance(n.target, torch._ops.OpOverload) for n in nodes)
        kinds = ["example_value", "val"] if self.is_aten else ["example_value"]
        self.kind = next((kind for kind in kinds if any(kind in n.meta for n in nodes)), "")
        """The entry of `Node.meta` that holds the examples, or "" if they are inferred."""
        self.symbols: dict[Hashable, Any] = {}
        """The SymPy expression, or the doubtful number, that each symbol stands for."""
        self._dims: dict[Any, Dim] = {}
        self._seen: Mapping[Any, int] = {}
        if self.kind:
            self.values = {n: n.meta[self.kind] for n in nodes if self.kind in n.meta}
            fakes = (v for v in self.values.values() if isinstance(v, FakeTensor))
            self.mode = next((fake.fake_mode for fake in fakes), None) or FakeTensorMode()
        else:
            # A size of 1 is more often a batch of one than an axis that broadcasts.
            inference = _infer(table, ones_vary=True)
            inference = inference if inference.is_exact else _infer(table, ones_vary=False)
            self.values, self.mode, self._seen = inference.env, inference.mode, inference.seen
        # Dynamo guards what it assumed, and compiles again where that fails.
        self._doubts = Doubts({} if self.kind == "example_value" else self.values)

    def traced_sizes(self) -> dict[Hashable, int]:
        """Return the value that each symbol had when the graph was traced."""
        env = self.mode.shape_env
        hints = getattr(env, "backed_var_to_val", None) or getattr(env, "var_to_val", {})
        return {str(name): int(size) for name, size in (self._seen or hints).items()}

    def typical_sizes(self, given: Mapping[Hashable, int]) -> dict[Hashable, int]:
        """Return the values of the symbols that follow from the given ones."""
        found = {}
        for name, size in self.symbols.items() if given else ():
            known = {s: given[str(s)] for s in getattr(size, "free_symbols", ()) if str(s) in given}
            if isinstance(value := size.xreplace(known) if known else size, Integral):
                found[name] = int(value)
        return found | dict(given)

    def tensor(self, node: Node) -> Any:
        """Return the node's example if it is a dense real tensor of a predictable shape."""
        value = self.values.get(node)
        is_known = (
            value is not None
            and type(value) is FakeTensor
            and node not in self._doubts.ranks
            and layout_of(node, value) is not None
            and not value.is_complex()
            and not has_free_unbacked_symbols(value)
        )
        return value if is_known else None

    def shape(self, value: Any) -> tuple[Dim, ...]:
        return tuple(map(self.dim, value.shape))

    def shape_of(self, node: Node) -> tuple[Dim, ...]:
        """Return a node's shape, with a symbol of its own for each size that may not hold."""
        value = self.values[node]
        shape = list(self.shape(value))
        for axis in self._doubts.axes.get(node, ()):
            shape[axis] = self._symbol(plain(value.shape[axis]), f"{node.name}.size({axis})")
        return tuple(shape)

    def dim(self, size: Any) -> Dim:
        """Return a size as a polynomial. Any other expression in it becomes a symbol of its own."""
        if isinstance(expression := plain(size), int):
            return expression
        if expression not in self._dims:
            self._dims[expression] = self._polynomial(expression)
        return self._dims[expression]

    def _polynomial(self, expression: Any) -> Dim:
        total: Dim = 0
        for term, scale in expression.expand().as_coefficients_dict().items():
            factors = [] if term == 1 else list(term.as_powers_dict().items())
            if not scale.is_Integer or not all(n == int(n) > 0 for _, n in factors):
                return self._symbol(expression)
            symbols = (self._symbol(base) for base, n in factors for _ in range(int(n)))
            total = total + product(symbols) * int(scale)
        return total

    def _symbol(self, expression: Any, name: str = "") -> Dim:
        name = name or str(expression)
        self.symbols[name] = expression
        return symbol(name)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Run operators on the examples, and leave the program's guards as they are."""
        env = self.mode.shape_env
        with self.mode, enable_python_dispatcher(), env.suppress_guards() if env else nullcontext():
            yield

    def operand(self, node: Node) -> Any:
        """Return the node's example for use in `running`. `make_fx` gives each its own mode."""
        value = self.values[node]
        if isinstance(value, torch.Tensor) and getattr(value, "fake_mode", None) is not self.mode:
            options = {"dtype": value.dtype, "device": value.device}
            return torch.empty_strided(value.shape, value.stride(), **options)
        return value


def _infer(table: Table, ones_vary: bool) -> "_Inference":
    """Infer again, each time without one more kind of call, until none fixes a size needlessly."""
    skipped: set[str] = set()
    while (inference := _Inference(table, ones_vary, skipped)).culprit is not None:
        skipped.add(inference.culprit)
    return inference


class _Inference(Interpreter):  # type: ignore[misc]
    """Runs a graph on fake tensors. Inputs, and calls that can't be run, get new symbols."""

    def __init__(self, table: Table, ones_vary: bool, skipped: set[str]) -> None:
        super().__init__(table.module, garbage_collect_values=False)
        self.mode = FakeTensorMode(
            shape_env=ShapeEnv(), allow_non_fake_inputs=True, static_shapes=True
        )
        self.seen: dict[Any, int] = {}
        """The size that `ShapeProp` saw for each symbol."""
        self.is_exact = True
        """Whether every call ran, and gave the recorded shape."""
        self.culprit: str | None = None
        """The name of the call at which it stopped, because that made a symbol a constant."""
        self._ones_vary = ones_vary
        with _no_log(), self.mode, enable_python_dispatcher():
            for node, row in table.rows.items():
                effect = table.effects[row]
                # A layer with effects would update its real buffers.
                is_safe = not effect.must_run if node.op == "call_module" else not effect.barrier
                name, fixed = self._name(node), self._count_fixed()
                self._add(node, is_safe and effect.must_run != UNKNOWN and name not in skipped)
                if self._count_fixed() > fixed and not (
                    name in skipped or name.startswith(_FORCE_SIZES)
                ):
                    self.culprit = name
                    return
        for node in [node for node in self.env if not self._matches(node)]:
            self.is_exact = False
            del self.env[node]

    def _name(self, node: Node) -> str:
        if node.op == "call_module":
            return type(self.fetch_attr(node.target)).__name__.lower()
        has_lengths = any(isinstance(argument, tuple | list) for argument in node.args)
        return "split_with_sizes" if name_of(node) == "split" and has_lengths else name_of(node)

    def _count_fixed(self) -> int:
        return sum(value.is_number for value in self.mode.shape_env.replacements.values())

    def _add(self, node: Node, is_safe: bool) -> None:
        if is_safe and node.op != "placeholder" and self.env.keys() >= {*node.all_input_nodes}:
            try:
                args, kwargs = map_arg((node.args, node.kwargs), self.env.__getitem__)
                if node.target is operator.getitem and isinstance(args[0], torch.Tensor):
                    # Torch 2.9 fixes a symbol that it indexes by. Any index gives the same shape.
                    key = args[1] if isinstance(args[1], tuple) else (args[1],)
                    args = args[0], tuple(0 if isinstance(n, torch.SymInt) else n for n in key)
                value = getattr(self, node.op)(node.target, args, kwargs)
                is_real = isinstance(value, torch.Tensor) and not isinstance(value, FakeTensor)
                self.env[node] = self.mode.from_tensor(value) if is_real else value
                return
            except Exception:  # Fake tensors raise all kinds of error for what they can't do.
                self.is_exact = False
        record = node.meta.get("tensor_meta", record_of(node))
        if (layout := layout_of(node, record)) is not None:
            sizes = [self._size(f"{node.name}_{i}", int(n)) for i, (n, _) in enumerate(layout)]
            order = sorted(range(len(layout)), key=lambda axis: -int(layout[axis][1]))
            device = next(self.module.parameters(), torch.empty(0)).device
            self.env[node] = torch.empty_permuted(sizes, order, dtype=record.dtype, device=device)

    def _size(self, name: str, size: int) -> Any:
        if size == 0 or (size == 1 and not self._ones_vary):
            return size
        from torch._dynamo.source import ConstantSource  # Slow to import, and `cse` never needs it.

        # torch takes a symbol whose example is 1 for the constant 1.
        env, hint = self.mode.shape_env, max(size, 2)
        expression = env.create_symbol(hint, ConstantSource(name), DimDynamic.DYNAMIC)
        self.seen[expression] = size
        return env.create_symintnode(expression, hint=hint)

    def _matches(self, node: Node) -> bool:
        value, record = self.env[node], node.meta.get("tensor_meta", record_of(node))
        if not isinstance(value, torch.Tensor) or not hasattr(record, "shape"):
            return True
        sizes = (
            n if isinstance(n, int) else n.xreplace(self.seen) for n in map(plain, value.shape)
        )
        return bool(value.dtype == record.dtype and list(sizes) == list(record.shape))


@contextmanager
def _no_log() -> Iterator[None]:
    """Fake tensors log each error as well as raising it."""
    log = logging.getLogger(FakeTensor.__module__)
    was_disabled, log.disabled = log.disabled, True
    try:
        yield
    finally:
        log.disabled = was_disabled
