"""Plans a program's rewrites: saturate, extract, and keep the regions that clearly save."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._report import Report
from .analysis import LAYOUT
from .language import Step, Term, Value, steps_of
from .options import Options as Options
from .prices import Prices as Prices
from .program import Program
from .regions import Candidate, Region, reachable, regions_of
from .savings import Saving, grows_too_much
from .search import CanEmit, Search
from .sizes import symbols_in

# How often to extract, each time storing fewer constants, while some region would grow the file.
_EXTRACTIONS = 3


@dataclass(eq=False)
class Rewrites:
    """What an adapter is to change."""

    replacements: list[tuple[Value, Term]] = field(default_factory=list)
    """In program order. A term reads only earlier values, and none that is replaced."""
    dead: list[Value] = field(default_factory=list)
    """The values whose nodes are no longer needed, in program order."""
    held_back: list[tuple[Value, str]] = field(default_factory=list)
    rules: set[str] = field(default_factory=set)
    cost_before: float = 0.0
    cost_after: float = 0.0


def plan_rewrites(
    program: Program,
    roots: Iterable[Value],
    options: Options,
    prices: Prices,
    can_emit: CanEmit = lambda op, params, operands: True,
) -> Rewrites:
    """Plans how to compute `roots` in less time. It changes nothing."""
    roots = list(dict.fromkeys(roots))
    needed = reachable(roots, {})
    live = [value for value in program.values if value in needed]
    if all(value.definition is None for value in live):
        return Rewrites()
    search = Search(program, options, prices, can_emit)
    unstored: set[int] = set()
    for _ in range(_EXTRACTIONS):
        candidate = Candidate(search, search.choose(roots, unstored), live, unstored)
        regions = regions_of(program, roots, candidate.replacements)
        too_large = [region for region in regions if grows_too_much(region, prices)]
        if not too_large:
            break
        stored = (step for region in too_large for step in region.added if step.precompute)
        unstored = unstored | {candidate.classes[step] for step in stored}

    def is_free(step: Step) -> bool:
        # Runtimes lay constants out once, when they load the model.
        row, is_layout = candidate.row(step), step.tensor.constant and step.op in LAYOUT
        return row in search.fused or (row in search.old_rows and is_layout)

    def seconds(steps: Iterable[Step]) -> float:
        return sum(prices.of(step) for step in steps if not (step.precompute or is_free(step)))

    plan = Rewrites(cost_before=seconds(step for value in live for step in value.steps))
    kept: dict[Value, Term] = {}
    for region in regions:
        saving = Saving(region, is_free)
        if region in too_large or not saving.is_clear(prices, plan.cost_before):
            continue
        if symbols := saving.deciding_symbols(prices):
            names = ", ".join(sorted(map(str, symbols)))
            reason = f"whether a rewrite saves depends on {names}: give typical sizes"
            plan.held_back += [(value, reason) for value in region.replacements]
        elif _can_be_written(region, program, can_emit):
            kept |= region.replacements

    after = reachable(roots, kept)
    plan.replacements = [(value, kept[value]) for value in live if value in kept and value in after]
    plan.dead = [value for value in live if value in kept or value not in after]
    steps = ([x] if isinstance(x, Step) else [] if x in kept else x.steps for x in after)
    plan.cost_after = seconds(step for each in steps for step in each) if kept else plan.cost_before
    plan.rules = search.rules_behind(plan.replacements)
    if any(isinstance(term, Step) and term.precompute for term in after):
        plan.rules.add("precompute")
    return plan


def _can_be_written(region: Region, program: Program, can_emit: CanEmit) -> bool:
    """Whether the adapter can write each step, from what is known before the value it replaces."""
    done: set[Step] = set()
    for value in sorted(region.replacements, key=lambda value: value.position):
        term = region.replacements[value]
        steps = steps_of(term, done)
        done.update(steps)
        reads = [term, *(x for step in steps for x in step.operands)]
        positions = [x.position for x in reads if isinstance(x, Value)]
        symbols = symbols_in(dim for step in steps for dim in step.tensor.shape)
        if max([0, *positions, *map(program.symbols.__getitem__, symbols)]) > value.position:
            return False
        if not all(can_emit(s.op, s.params, tuple(x.tensor for x in s.operands)) for s in steps):
            return False
    return True


def report_of(
    plans: Sequence[Rewrites],
    nodes_before: int,
    nodes_after: int,
    name: Callable[[Any], str],
    held_back: Iterable[tuple[str, str]] = (),
) -> Report:
    """The report of some plans that were carried out. `name` gives the name of a handle."""
    held = [(name(value.handle), reason) for plan in plans for value, reason in plan.held_back]
    return Report(
        nodes_before,
        nodes_after,
        held_back=(*held_back, *held),
        rewritten=tuple(name(value.handle) for plan in plans for value, _ in plan.replacements),
        rewrites=tuple(sorted({rule for plan in plans for rule in plan.rules})),
        cost_before=sum(plan.cost_before for plan in plans),
        cost_after=sum(plan.cost_after for plan in plans),
    )
