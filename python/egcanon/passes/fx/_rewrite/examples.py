"""A fake example of each node's value, whose sizes are symbolic wherever they may vary."""

import logging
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
from egcanon.passes.fx._records import layout_of, plain, record_of
from egcanon.passes.fx._table import Table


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
        self.typical: dict[Hashable, int] = {}
        """The value that each symbol had when the graph was traced."""
        self._seen: Mapping[Any, int] = {}
        if self.kind:
            self.values = {n: n.meta[self.kind] for n in nodes if self.kind in n.meta}
            fakes = (v for v in self.values.values() if isinstance(v, FakeTensor))
            self.mode = next((fake.fake_mode for fake in fakes), None) or FakeTensorMode()
        else:
            # A size of 1 is more often a batch of one than an axis that broadcasts.
            inference = _Inference(table, ones_vary=True)
            inference = inference if inference.is_exact else _Inference(table, ones_vary=False)
            self.values, self.mode, self._seen = inference.env, inference.mode, inference.seen

    def tensor(self, node: Node) -> Any:
        """Return the node's example if it is a dense real tensor of a predictable shape."""
        value = self.values.get(node)
        is_known = (
            value is not None
            and type(value) is FakeTensor
            and layout_of(node, value) is not None
            and not value.is_complex()
            and not has_free_unbacked_symbols(value)
        )
        return value if is_known else None

    def shape(self, value: Any) -> tuple[Dim, ...]:
        return tuple(map(self.dim, value.shape))

    def dim(self, size: Any) -> Dim:
        """Return a size as a polynomial. Any other expression in it becomes a symbol of its own."""
        if isinstance(expression := plain(size), int):
            return expression
        total: Dim = 0
        for term, scale in expression.expand().as_coefficients_dict().items():
            factors = [] if term == 1 else list(term.as_powers_dict().items())
            if not scale.is_Integer or not all(n == int(n) > 0 for _, n in factors):
                return self._symbol(expression, size)
            symbols = (self._symbol(base, size) for base, n in factors for _ in range(int(n)))
            total = total + product(symbols) * int(scale)
        return total

    def _symbol(self, expression: Any, size: Any) -> Dim:
        name, env = str(expression), size.node.shape_env
        if name not in self.typical:
            hints = env.backed_var_to_val if hasattr(env, "backed_var_to_val") else env.var_to_val
            if isinstance(value := expression.xreplace(self._seen or hints), Integral):
                self.typical[name] = int(value)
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


class _Inference(Interpreter):  # type: ignore[misc]
    """Runs a graph on fake tensors. Inputs, and calls that can't be run, get new symbols."""

    def __init__(self, table: Table, ones_vary: bool) -> None:
        super().__init__(table.module, garbage_collect_values=False)
        self.mode = FakeTensorMode(
            shape_env=ShapeEnv(), allow_non_fake_inputs=True, static_shapes=True
        )
        self.seen: dict[Any, int] = {}
        """The size that `ShapeProp` saw for each symbol."""
        self.is_exact = True
        """Whether every call ran, and gave the recorded shape."""
        self._ones_vary = ones_vary
        with _no_log(), self.mode, enable_python_dispatcher():
            for node, row in table.rows.items():
                effect = table.effects[row]
                # A layer with effects would update its real buffers.
                is_safe = not effect.must_run if node.op == "call_module" else not effect.barrier
                self._add(node, is_safe and effect.must_run != UNKNOWN)
        for node in [node for node in self.env if not self._matches(node)]:
            self.is_exact = False
            del self.env[node]

    def _add(self, node: Node, is_safe: bool) -> None:
        if is_safe and node.op != "placeholder" and self.env.keys() >= {*node.all_input_nodes}:
            try:
                args, kwargs = map_arg((node.args, node.kwargs), self.env.__getitem__)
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
