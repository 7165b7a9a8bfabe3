"""Saturates a program's e-graph, and chooses the cheapest row of each class."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..._egraph.graph import EGraph
from ..._native import Rule
from .analysis import COMMUTATIVE, PARAMETER_COUNTS, Analysis
from .language import Step, Tensor, Term, Value
from .options import Options
from .prices import VIEW_SECONDS, Prices
from .program import Program

# An operator and the classes of its children. A leaf's operator is a Value or a parameter.
Row = tuple[Any, tuple[int, ...]]
CanEmit = Callable[[str, tuple[Any, ...], tuple[Tensor, ...]], bool]

# A slice moves past one operator in each iteration, and a spelled-out layer has about 60.
_MAX_ITERATIONS = 150
# Each limit is a fixed allowance, and so many for each of the program's values and steps. A match
# calls Python, so matches bound the time.
_SPARE_ROWS, _ROWS_PER_TERM = 10_000, 8
_SPARE_MATCHES, _MATCHES_PER_TERM = 50_000, 40

# A new row costs this much more than its price, so that a tie leaves the program as it is.
_PREMIUM = 1.02
# Computing a constant costs nothing at run time, but of two ways the quicker is better.
_PRECOMPUTED_SHARE = 1e-4


class Search:
    """The e-graph of one program, after saturation."""

    def __init__(
        self,
        program: Program,
        rules: Sequence[Rule],
        options: Options,
        prices: Prices,
        can_emit: CanEmit,
    ) -> None:
        self._options, self._prices, self._can_emit = options, prices, can_emit
        analysis = Analysis(options.reassociated_dtypes)
        self.graph = graph = EGraph(commutative=COMMUTATIVE, analysis=analysis)
        classes: dict[Term, int] = {}
        rows: dict[Step, Row] = {}
        for value in program.values:
            for step in value.steps:
                children = (*map(graph.add, step.params), *map(classes.__getitem__, step.operands))
                rows[step], classes[step] = (step.op, children), graph.add(step.op, *children)
            is_input = value.definition is None
            classes[value] = graph.add(value) if is_input else classes[value.definition or value]
        matches: list[int] = []
        run = graph.saturate(
            rules,
            max_iterations=_MAX_ITERATIONS,
            max_rows=_SPARE_ROWS + _ROWS_PER_TERM * len(classes),
            on_iteration=lambda iteration: matches.append(iteration.matches),
            until=lambda _: sum(matches) > _SPARE_MATCHES + _MATCHES_PER_TERM * len(classes),
            time_limit=options.seconds_left(0.6),
        )
        self.applied = {name for name, counts in run.rules.items() if counts.changes}
        """The names of the rules that found new forms."""
        self.classes = {term: graph.find(found) for term, found in classes.items()}
        self.rows = {step: self._row(*row) for step, row in rows.items()}
        """The row of each of the program's own steps."""
        self.old_rows = set(self.rows.values())
        self.fused = {self.rows[step] for step in _fused_steps(program)}
        """The old rows that a runtime is likely to do for nothing."""

    def choose(self, roots: Sequence[Value], unstored: set[int]) -> dict[int, Row]:
        """A row for each class that the roots need. Constants in `unstored` are priced in full."""
        graph = self.graph
        chosen: dict[int, Row] = {}
        in_full = {self._row(*row) for each in unstored for row in graph.nodes(each)}

        def record(op: Any, *children: int) -> int:
            found = graph.find(graph.add(op, *children))
            chosen[found] = self._row(op, children)
            return found

        graph.extract(
            [self.classes[root] for root in roots],
            costs=lambda op, children: self._cost(self._row(op, children), in_full),
            method="search",
            time_limit=self._options.seconds_left(0.5),
        ).build(record)
        return chosen

    def constant_classes(self) -> set[int]:
        graph = self.graph
        return {c for c in graph.classes().tolist() if getattr(graph.data(c), "constant", False)}

    def split(self, row: Row) -> tuple[tuple[Any, ...], tuple[int, ...]]:
        """A row's parameters, and the classes of its operands."""
        op, children = row
        count = PARAMETER_COUNTS[op] if children else 0
        return tuple(map(self.graph.data, children[:count])), children[count:]

    def _row(self, op: Any, children: Iterable[int]) -> Row:
        found = tuple(map(self.graph.find, children))
        return op, tuple(sorted(found)) if found and op in COMMUTATIVE else found

    def _cost(self, row: Row, in_full: set[Row]) -> float:
        if not row[1] or row in self.fused:
            return 0.0
        params, classes = self.split(row)
        operands = tuple(map(self.graph.data, classes))
        seconds = self._prices.work(row[0], params, operands).seconds
        is_constant = all(x.constant for x in operands)
        if row in self.old_rows:
            return 0.0 if is_constant else seconds
        if not self._can_emit(row[0], params, operands):
            return math.inf
        share = _PRECOMPUTED_SHARE if is_constant and row not in in_full else _PREMIUM
        return seconds * share + VIEW_SECONDS / 10


def _fused_steps(program: Program) -> list[Step]:
    """The steps that runtimes merge into a neighbour, so that moving one would only seem to save.

    They are the scalings next to a product, the matrix transposes that only products read, and the
    `x - mean(x)` with which a spelled-out layer norm begins.
    """
    sources: dict[Term, Term] = {}
    readers: defaultdict[Term, list[Step]] = defaultdict(list)
    steps: list[Step] = []
    for value in program.values:
        for step in value.steps:
            steps.append(step)
            for x in step.operands:
                readers[sources.get(x, x)].append(step)
        if value.definition is not None:
            sources[value] = sources.get(value.definition, value.definition)

    fused: dict[Step, None] = {}
    for step in reversed(steps):
        rank, inputs = step.tensor.rank, [sources.get(x, x) for x in step.operands]
        feeds = bool(readers[step]) and all(x.op == "matmul" or x in fused for x in readers[step])
        if step.op == "transpose":
            if feeds and step.params[0] == (*range(rank - 2), rank - 1, rank - 2):
                fused[step] = None
        elif step.op in ("mul", "div") and any({*x.tensor.shape} <= {1} for x in inputs):
            if feeds or any(isinstance(x, Step) and x.op == "matmul" for x in inputs):
                fused[step] = None
        elif step.op == "sub" and isinstance(mean := inputs[1], Step):
            is_mean = mean.op == "reduce" and mean.function == "mean"
            if is_mean and mean.operands[0] is step.operands[0]:
                fused[step] = fused[mean] = None
    return list(fused)
