"""Plans a program's rewrites: saturate, extract, and keep the regions that clearly save."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._report import Report
from .analysis import LAYOUT
from .language import Step, Tensor, Term, Value, steps_of
from .options import Options as Options
from .prices import Prices as Prices
from .program import Program
from .regions import Candidate, Region, reachable, regions_of
from .savings import Saving, grows_too_much
from .search import Search
from .sizes import symbols_in

# How often to extract, each time storing fewer constants, while some region would grow the file.
_EXTRACTIONS = 3

# Whether these rules save depends on which sizes are large, and on which gradients are needed.
_SIZE_DEPENDENT = frozenset({"associate", "distribute", "split-concat", "reduce-matmul"})
_SMALL_SIZE = 4


@dataclass(eq=False)
class Rewrites:
    """What an adapter is to change."""

    replacements: list[tuple[Value, Term]] = field(default_factory=list)
    """In program order. A term reads only earlier values, and none that is replaced."""
    dead: list[Value] = field(default_factory=list)
    """The values whose nodes are no longer needed, in program order."""
    held_back: dict[Value, str] = field(default_factory=dict)
    rules: set[str] = field(default_factory=set)
    cost_before: float = 0.0
    cost_after: float = 0.0


class Target:
    """What the planner asks of an adapter."""

    def can_emit(self, op: str, params: tuple[Any, ...], operands: tuple[Tensor, ...]) -> bool:
        return True

    def with_copies(self, steps: list[Step]) -> list[Step]:
        """Some old or new steps, and the copies that the runtime makes in order to run them."""
        return steps

    def complete(self, region: Region) -> list[Step]:
        """Adds the steps that a region lacks, and returns the copies that writing it will make."""
        return []

    def obstacle(self, region: Region) -> str | None:
        """Why a region that would save must be left out."""
        return None


def plan_rewrites(
    program: Program, roots: Iterable[Value], options: Options, prices: Prices, target: Target
) -> Rewrites:
    """Plans how to compute `roots` in less time. It changes nothing."""
    roots = list(dict.fromkeys(roots))
    if all(value.definition is None for value in roots):
        return Rewrites()
    plan = _plan(program, roots, options, prices, target, is_cautious=False)
    if plan.held_back:
        # One doubtful step holds back its whole region, and the sure gains in it too.
        cautious = _plan(program, roots, options, prices, target, is_cautious=True)
        if cautious.replacements and cautious.cost_after < plan.cost_after:
            cautious.held_back = plan.held_back | cautious.held_back
            return cautious
    return plan


def _plan(
    program: Program,
    roots: list[Value],
    options: Options,
    prices: Prices,
    target: Target,
    is_cautious: bool,
) -> Rewrites:
    """A cautious plan stores no constants, and looks only for what pays at any small sizes."""
    needed = reachable(roots, {})
    live = [value for value in program.values if value in needed]
    rules = [rule for rule in options.rules if not (is_cautious and rule.name in _SIZE_DEPENDENT)]
    free = prices.free_names({dim for x in live for dim in x.tensor.shape}) if is_cautious else []
    search_prices = prices.at(tuple((name, _SMALL_SIZE) for name in free), with_backward=True)
    search = Search(program, rules, options, search_prices, target.can_emit)
    unstored = search.constant_classes() if is_cautious else set()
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
        return step.precompute or row in search.fused or (row in search.old_rows and is_layout)

    def paid(steps: Iterable[Step]) -> list[Step]:
        return [step for step in steps if not is_free(step)]

    def seconds(steps: Iterable[Step]) -> float:
        return sum(prices.of(step).seconds for step in steps)

    old = paid(step for value in live for step in value.steps)
    plan = Rewrites(cost_before=seconds(target.with_copies(old)))
    plan.cost_after = plan.cost_before
    kept: dict[Value, Term] = {}
    for region in (region for region in regions if region not in too_large):
        copies = target.complete(region)
        old = paid(step for value in region.removed for step in value.steps)
        saving = Saving(target.with_copies(old), target.with_copies(paid(region.added)), copies)
        if not (
            saving.is_clear(prices, plan.cost_before) and _is_writable(region, program, target)
        ):
            continue
        if reason := saving.possible_loss(prices) or target.obstacle(region):
            plan.held_back |= dict.fromkeys(region.replacements, reason)
        else:
            kept |= region.replacements
            plan.cost_after += seconds(saving.added + copies) - seconds(saving.removed)

    after = reachable(roots, kept)
    plan.replacements = [(value, kept[value]) for value in live if value in kept and value in after]
    plan.dead = [value for value in live if value in kept or value not in after]
    plan.rules = set(search.applied if kept else ())
    if any(isinstance(term, Step) and term.precompute for term in after):
        plan.rules.add("precompute")
    return plan


def _is_writable(region: Region, program: Program, target: Target) -> bool:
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
    return all(target.can_emit(s.op, s.params, tuple(x.tensor for x in s.operands)) for s in done)


def report_of(
    plans: Sequence[Rewrites],
    nodes_before: int,
    nodes_after: int,
    name: Callable[[Any], str],
    held_back: Iterable[tuple[str, str]] = (),
) -> Report:
    """The report of some plans that were carried out. `name` gives the name of a handle."""
    held = [(name(value.handle), why) for plan in plans for value, why in plan.held_back.items()]
    return Report(
        nodes_before,
        nodes_after,
        held_back=(*held_back, *held),
        rewritten=tuple(name(value.handle) for plan in plans for value, _ in plan.replacements),
        rewrites=tuple(sorted({rule for plan in plans for rule in plan.rules})),
        cost_before=sum(plan.cost_before for plan in plans),
        cost_after=sum(plan.cost_after for plan in plans),
    )
