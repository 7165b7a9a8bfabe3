"""Rewrite a program's tensor arithmetic into a cheaper form, and the backend that does so."""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal

import torch
from torch.fx import GraphModule

from egcanon._native import Rule
from egcanon._support.errors import InputError
from egcanon.cost import HardwareEnvelope
from egcanon.passes._report import Report
from egcanon.passes._tensor.driver import Options, Prices, Rewrites, plan_rewrites, report_of
from egcanon.passes._tensor.sizes import Size
from egcanon.passes.fx._bodies import count_nodes, innermost_first
from egcanon.passes.fx._edit import Editor
from egcanon.passes.fx._patterns import Patterns
from egcanon.passes.fx._plan import plan_program
from egcanon.passes.fx._program import Traced, TracedProgram
from egcanon.passes.fx._rewrite.builder import UnknownSizeError
from egcanon.passes.fx._rewrite.stretches import Reader
from egcanon.passes.fx._rewrite.target import GraphTarget
from egcanon.passes.fx._rewrite.writer import Writer


def optimize(
    program: Traced,
    *,
    rules: Iterable[Rule] | None = None,
    sizes: Mapping[str, int] | Literal["traced"] | None = None,
    machine: HardwareEnvelope | None = None,
    time_limit: float | None = None,
    reassociate_half: bool = False,
    fast_math: bool = False,
) -> Report:
    """Rewrite the parts of `program` that have a clearly cheaper form, in place.

    Values stay the same over the real numbers, so rounding may change. If this raises, `program`
    is as it was.

    Args:
        program: A `GraphModule`, a `Graph` or an `ExportedProgram`. After `symbolic_trace`, run
            `ShapeProp` first.
        rules: The rewrites to try. The default is `egcanon.passes.TENSOR_RULES`.
        sizes: Typical values of symbolic sizes, for pricing only. A key is the name of an exported
            `Dim`, a symbol such as "s0", or an input's axis such as "x.size(1)". "traced" takes the
            example's sizes. Where a size has none, a rewrite must not lose at any value from 1 up.
        machine: The machine to price for.
        time_limit: The seconds after which the search stops, and the best found so far is used.
        reassociate_half: Also reorder float16 and bfloat16 arithmetic, which may then overflow.
        fast_math: Also use the rules that may lose accuracy, or overflow, where `program` doesn't.
    """
    is_traced = isinstance(sizes, str) and sizes == "traced"
    named: Any = None if is_traced else sizes
    options = Options(rules, named, machine, time_limit, reassociate_half, fast_math)
    whole = TracedProgram.of(program)
    locations = innermost_first(whole.root)
    before = count_nodes(locations)
    patterns = Patterns(for_rewriting=True)
    effects = plan_program(whole, locations, patterns)
    readers = {
        m: Reader(effects[m], location.attributes, whole) for m, location in locations.items()
    }
    symbols = _symbols_by_name(readers[whole.root])
    given = _given_sizes(options.sizes, symbols, is_strict=not isinstance(sizes, _PartlyKnown))
    size_names = {symbol: name for name, symbol in reversed(symbols.items()) if symbol}
    names = {n: where.prefix + n.name for m, where in locations.items() for n in m.graph.nodes}
    held_back: list[tuple[str, str]] = []
    plans: list[Rewrites] = []
    with Editor() as editor:
        for module, reader in readers.items():
            obstacle = "runs autograd" if patterns.runs_autograd else reader.obstacle()
            if obstacle is None:
                examples, is_root = reader.examples, module is whole.root
                is_functional = examples.is_aten and not (whole.allows_writes and is_root)
                stretches = list(reader.stretches())  # Reading them finds the symbols.
                own = given if is_root or examples.kind else {}
                typical = examples.typical_sizes(examples.traced_sizes() if is_traced else own)
                doubtful = {s: size for s, size in examples.symbols.items() if type(size) is int}
                prices = Prices(options.machine, typical, True, size_names, guesses=doubtful)
                found = [
                    plan_rewrites(
                        s.program, s.roots, options, prices, GraphTarget(reader, s, is_functional)
                    )
                    for s in stretches
                ]
                obstacle = _write(reader, found, editor, is_functional)
                plans += found if obstacle is None else map(_abandoned, found)
            if obstacle is not None:
                held_back.append((f"{locations[module].prefix}graph", obstacle))
        return report_of(plans, before, count_nodes(locations), names.__getitem__, held_back)


class _PartlyKnown(dict[str, int]):
    """Sizes for all the graphs of a compiled function, each of which may have only some of them."""


class _Backend:
    """What `torch.compile(backend="egcanon")` calls: `optimize`, and then Inductor."""

    __name__ = "egcanon"

    def __init__(self) -> None:
        self._inductors: list[Any] = []

    def __call__(
        self,
        graph_module: GraphModule,
        example_inputs: Sequence[Any],
        *,
        mode: str | None = None,
        options: Mapping[str, Any] | None = None,
        name: str | None = None,
    ) -> Callable[..., Any]:
        """`options["egcanon"]` holds keywords for `optimize`. The rest is Inductor's."""
        settings = dict(options or {})
        keywords = dict(settings.pop("egcanon", {}))
        if isinstance(keywords.get("sizes"), Mapping):
            keywords["sizes"] = _PartlyKnown(keywords["sizes"])
        optimize(graph_module, **keywords)
        inductor: Callable[..., Callable[..., Any]] = torch._TorchCompileInductorWrapper(
            mode, settings, None, *([name] if name else [])
        )
        if inductor not in self._inductors:
            self._inductors.append(inductor)
        return inductor(graph_module, example_inputs)

    def reset(self) -> None:
        """Free Inductor's CUDA graphs. `torch.compiler.reset` calls this."""
        while self._inductors:
            self._inductors.pop().reset()


backend = _Backend()


def _write(
    reader: Reader, plans: list[Rewrites], editor: Editor, is_functional: bool
) -> str | None:
    """Carry out the plans of one graph, or change nothing and return why."""
    if any(plan.replacements for plan in plans):
        try:
            with editor.attempt():
                Writer(reader, editor, is_functional).write(plans)
        except UnknownSizeError as error:
            return f"has a cheaper form, but nothing in it gives the size {error}"
        editor.recompile(reader.plan.table.module)
    return None


def _abandoned(plan: Rewrites) -> Rewrites:
    return Rewrites(cost_before=plan.cost_before, cost_after=plan.cost_before)


def _symbols_by_name(reader: Reader) -> dict[Hashable, str]:
    """Return the symbol, or "" for a fixed size, that each name means. Better names come first."""
    examples = reader.examples
    symbols: dict[Hashable, str] = {}
    if (env := examples.mode.shape_env) is not None:
        for symbol, sources in env.var_to_sources.items():
            # A source's name is a method in older releases.
            paths = (s.name() if callable(s.name) else s.name for s in sources)
            for name in filter(None, map(env.source_name_to_debug_name.get, paths)):
                symbols[name] = str(env.replace(symbol))
    for node in reader.plan.table.rows:
        for axis, dim in enumerate(
            () if examples.tensor(node) is None else examples.shape_of(node)
        ):
            is_symbol = isinstance(dim, Size) and str(dim) in examples.symbols
            if node.op == "placeholder" or (is_symbol and str(dim) not in symbols):
                # Dynamo calls the argument `x` `l_x_`.
                for name in (re.sub(r"^l_(.+)_$", r"\1", node.name), node.name):
                    symbols[f"{name}.size({axis})"] = str(dim) if is_symbol else ""
                symbols |= {str(dim): str(dim)} if is_symbol else {}
    return symbols


def _given_sizes(
    sizes: Mapping[Hashable, int], symbols: Mapping[Hashable, str], is_strict: bool
) -> dict[Hashable, int]:
    """Key the user's typical sizes by symbol."""
    for name in sizes.keys() - symbols.keys() if is_strict else ():
        known = ", ".join(repr(name) for name, symbol in symbols.items() if symbol) or "none"
        raise InputError(f"sizes has {name!r}, but the program's symbolic sizes are: {known}")
    return {symbols[name]: size for name, size in sizes.items() if symbols.get(name)}
