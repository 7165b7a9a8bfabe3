"""Rewrite a program's tensor arithmetic into a cheaper form, and the backend that does so."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch.fx import GraphModule, Node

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
from egcanon.passes.fx._rewrite.writer import Writer


def optimize(
    program: Traced,
    *,
    rules: Iterable[Rule] | None = None,
    sizes: Mapping[str, int] | None = None,
    machine: HardwareEnvelope | None = None,
    time_limit: float | None = None,
    reassociate_half: bool = False,
) -> Report:
    """Rewrite the parts of `program` that have a clearly cheaper form, in place.

    Values stay the same over the real numbers, so rounding may change. If this raises, `program`
    is as it was.

    Args:
        program: A `GraphModule`, a `Graph` or an `ExportedProgram`. After `symbolic_trace`, run
            `ShapeProp` first.
        rules: The rewrites to try. The default is `egcanon.passes.TENSOR_RULES`.
        sizes: Typical values of symbolic sizes, for pricing only. A key is the name of an exported
            `Dim`, a symbol such as "s0", or an input's axis such as "x.size(1)". The default is the
            sizes that the program was traced with.
        machine: The machine to price for.
        time_limit: The seconds after which the search stops, and the best found so far is used.
        reassociate_half: Also reorder float16 and bfloat16 arithmetic, which may then overflow.
    """
    options = Options(rules, sizes, machine, time_limit, reassociate_half)
    whole = TracedProgram.of(program)
    locations = innermost_first(whole.root)
    before = count_nodes(locations)
    patterns = Patterns(for_rewriting=True)
    effects = plan_program(whole, locations, patterns)
    readers = {
        m: Reader(effects[m], location.attributes, whole) for m, location in locations.items()
    }
    given = _symbol_sizes(options.sizes, readers[whole.root])
    names = {n: where.prefix + n.name for m, where in locations.items() for n in m.graph.nodes}
    held_back: list[tuple[str, str]] = []
    plans: list[Rewrites] = []
    with Editor() as editor:
        for module, reader in readers.items():
            obstacle = "runs autograd" if patterns.runs_autograd else reader.obstacle()
            if obstacle is None:
                own = given if module is whole.root or reader.examples.kind else {}
                found = _plan(reader, options, own)
                may_write = whole.allows_writes and module is whole.root
                is_functional = reader.examples.is_aten and not may_write
                obstacle = _write(reader, found, editor, is_functional)
                plans += found if obstacle is None else map(_abandoned, found)
            if obstacle is not None:
                held_back.append((f"{locations[module].prefix}graph", obstacle))
        return report_of(plans, before, count_nodes(locations), names.__getitem__, held_back)


def backend(
    graph_module: GraphModule,
    example_inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
    name: str | None = None,
) -> Callable[..., Any]:
    """What `torch.compile(backend="egcanon")` calls: `optimize`, and then Inductor.

    `options["egcanon"]` holds keywords for `optimize`. The mode and other options are Inductor's.
    """
    settings = dict(options or {})
    optimize(graph_module, **settings.pop("egcanon", {}))
    inductor: Callable[..., Callable[..., Any]] = torch._TorchCompileInductorWrapper(
        mode, settings, None, *([name] if name else [])
    )
    return inductor(graph_module, example_inputs)


def _plan(reader: Reader, options: Options, given: Mapping[Hashable, int]) -> list[Rewrites]:
    stretches = list(reader.stretches())  # Reading them finds the typical sizes.
    prices = Prices(
        options.machine, {**reader.examples.typical, **given}, free_views=True, hints={}
    )
    plans = []
    for each in stretches:
        plan = plan_rewrites(each.program, each.roots, options, prices)
        plans.append(plan if each.allows(plan) else _abandoned(plan))
    return plans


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


def _symbol_sizes(sizes: Mapping[Hashable, int], reader: Reader) -> dict[Hashable, int]:
    """Key the user's typical sizes by symbol."""
    examples, symbols = reader.examples, {}
    inputs: list[Node] = reader.plan.table.module.graph.find_nodes(op="placeholder")
    for node in inputs if sizes else ():
        value = examples.tensor(node)
        for axis, dim in enumerate(() if value is None else examples.shape(value)):
            if isinstance(dim, Size) and [(n, len(names)) for n, names in dim.terms] == [(1, 1)]:
                symbols[f"{node.name}.size({axis})"] = symbols[str(dim)] = str(dim)
    if (env := examples.mode.shape_env) is not None:
        for symbol, sources in env.var_to_sources.items():
            # A source's name is a method in older releases.
            paths = (s.name() if callable(s.name) else s.name for s in sources)
            for name in filter(None, map(env.source_name_to_debug_name.get, paths)):
                symbols[name] = str(env.replace(symbol))
    for name in sizes.keys() - symbols.keys():
        known = ", ".join(map(repr, symbols)) or "none"
        raise InputError(f"sizes has {name!r}, but the program's symbolic sizes are: {known}")
    return {symbols[str(name)]: size for name, size in sizes.items()}
