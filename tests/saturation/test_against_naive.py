"""Seeded random graphs and rules, against a naive matcher and saturator."""

import copy
import itertools
import random
from collections import Counter

import pytest

from egcanon import ContradictionError, EGraph, Var
from saturation import generate
from saturation.naive import (
    Contradiction,
    Naive,
    Spec,
    correspondence,
    right_side,
    split,
    subsumed_rows,
)

MAX_NAIVE_ROWS = 90


class Pair:
    """The engine and the naive graph, given the same terms and unions."""

    def __init__(self, options, explain=False):
        self.graph, self.naive = EGraph(**options, explain=explain), Naive(**options)
        self.explains, self.rules = explain, []
        self.terms, self.classes = [], []

    def add(self, term):
        self.terms.append(term)
        for part in generate.subterms(term):
            self.classes.append((self.graph.add_term(part), self.naive.add(part)))

    def grow(self, rng, terms, unions):
        for _ in range(terms):
            self.add(generate.term(rng, 3, at_top=True))
        pairs = [rng.sample(self.classes, 2) for _ in range(unions)]
        for (_, a), (_, b) in pairs:
            self.naive.union(a, b)
        self.naive.rebuild()
        for (a, _), (b, _) in pairs:
            self.graph.union(a, b)

    def subsume_a_term(self, rng):
        term = rng.choice(generate.subterms(rng.choice(self.terms)))
        self.graph.subsume(term)
        self.naive.subsume(term)

    def restart_from_image(self, options):
        image = self.graph.to_image()
        self.classes = [(self.graph.find(ours), theirs) for ours, theirs in self.classes]
        self.graph = EGraph.from_image(image, **options)

    def check_merges(self):
        """Proves that each row of a class with several equals that class's first term."""
        for c in self.graph.classes().tolist() if self.explains else ():
            nodes = self.graph.nodes(c)
            for op, children in nodes if len(nodes) > 1 else ():
                ids = {f"c{place}": child for place, child in enumerate(children)}
                self.graph.explain((op, *map(Var, ids)), "?c", c=c, **ids).check(self.rules)


def check_matches(seed):
    rng = random.Random(seed)
    pair, found = Pair(generate.settings(rng) | {"fold": None}), 0
    for _ in range(2):
        pair.grow(rng, 4, rng.randint(0, 4))
        for _ in range(4):
            pattern = generate.pattern(rng, pair.terms)
            roots, bindings = pair.graph.match(pattern)
            ids = correspondence(pair.naive, pair.graph)
            names = sorted(variable.name for variable in generate.variables(pattern))
            assert sorted(bindings) == names
            columns = [roots.tolist(), *(bindings[name].tolist() for name in names)]
            expected = [
                (ids[root], *(ids[c] for _, c in way)) for root, way in pair.naive.match(pattern)
            ]
            assert sorted(zip(*columns, strict=True)) == sorted(expected), (seed, pattern)
            found += len(expected)
    return found


def test_each_match_is_found_once():
    assert sum(map(check_matches, range(60))) > 1000


def check_call(pair, specs, rules, limit, threads):
    """One call of `saturate`, of as many iterations as the naive graph can afford."""
    expected, stop = [], "max_iterations"
    try:
        while len(expected) < limit and len(pair.naive.rows) < MAX_NAIVE_ROWS:
            changed = pair.naive.iterate(specs)
            expected.append(pair.naive.counts())
            if not changed:
                stop = "saturated"
                break
    except Contradiction:
        with pytest.raises(ContradictionError) as caught:
            pair.graph.saturate(rules, max_iterations=len(expected) + 1, scheduler="all")
        if pair.explains:
            caught.value.explanation.check(pair.rules)
        raise
    report = pair.graph.saturate(
        rules, max_iterations=len(expected), scheduler="all", threads=threads
    )
    assert [(it.rows, it.classes) for it in report.iterations] == expected
    assert report.stop == stop
    correspondence(pair.naive, pair.graph)
    return stop


def check_saturation(seed, settings=generate.settings, spec=generate.spec):
    """Several calls on one graph, with new terms, unions and choices of rules between them."""
    rng = random.Random(seed)
    options = settings(rng)
    pair, stops = Pair(options, explain=seed % 3 == 0), []
    try:
        pair.grow(rng, 4, 0)
        count = rng.randint(2, 8)
        specs = generate.specs(pair.terms, lambda shapes: spec(rng, shapes, options), count)
        both = list(zip(specs, generate.rules(specs), strict=True))
        pair.rules = [rule for _, rule in both]
        for _ in range(3):
            chosen = both if rng.random() < 0.7 else rng.sample(both, rng.randint(1, len(both)))
            stops.append(
                check_call(pair, *zip(*chosen, strict=True), rng.randint(1, 4), seed % 2 + 1)
            )
            pair.check_merges()
            if rng.random() < 0.2:
                pair.graph = pair.graph.copy()
            elif "functions" in options and seed % 4 == 2:
                pair.subsume_a_term(rng)
            elif not pair.explains and seed % 4 == 1:
                pair.restart_from_image(options)
            pair.grow(rng, rng.randint(0, 1), rng.randint(0, 2))
    except Contradiction:
        stops.append("contradiction")
    except Exception as error:
        raise AssertionError(f"seed {seed}") from error
    return stops


def test_every_iteration_is_the_naive_one():
    stops = Counter(stop for seed in range(130) for stop in check_saturation(seed))
    assert min(stops["saturated"], stops["max_iterations"]) > 50
    assert stops["contradiction"] > 3


def test_so_is_every_iteration_with_expressions_subsumption_and_pruning():
    kinds = generate.expression_settings, generate.expression_spec
    stops = Counter(stop for seed in range(200) for stop in check_saturation(seed, *kinds))
    assert min(stops["saturated"], stops["max_iterations"]) > 50


def check_expressions_on_threads(seed):
    """A large graph, with each rule's expressions once in the engine and once in a function."""
    rng, calls = random.Random(seed), Counter()

    def counted(name):
        return lambda *values: calls.update([(name, values)]) or generate.FUNCTIONS[name](*values)

    options = generate.expression_settings(rng)
    shapes = [generate.term(rng, 3, ["x", "y", 0, 1, 2], at_top=True) for _ in range(4)]
    specs = generate.specs(shapes, lambda terms: generate.expression_spec(rng, terms, options), 6)
    # Joins of separate terms would multiply the copies, and a number would contradict others.
    specs = [
        spec._replace(rhs=("r", spec.rhs))
        for spec in specs
        if not (spec.where or callable(spec.rhs) or isinstance(spec.lhs, Var))
    ]
    in_python = [
        Spec(spec.lhs, lambda m, spec=spec: right_side(spec, m, generate.FUNCTIONS))._replace(
            subsume=spec.subsume
        )
        for spec in specs
    ]
    outcomes = []
    for threads, chosen in [(1, specs), (2, specs), (5, specs), (1, in_python)]:
        calls.clear()
        graph = EGraph(
            **options | {"functions": {name: counted(name) for name in generate.FUNCTIONS}}
        )
        for suffix, shape in itertools.product(range(400), shapes):
            graph.add_term(renamed(shape, suffix))
        try:
            report = graph.saturate(
                generate.rules(chosen), max_iterations=3, scheduler="all", threads=threads
            )
        except ContradictionError:
            return 0
        sizes = [(it.rows, it.classes) for it in report.iterations], len(subsumed_rows(graph))
        outcomes.append((sizes, graph.to_image()))
        assert set(calls.values()) <= {1}, seed
    assert outcomes[0] == outcomes[1] == outcomes[2], seed
    assert outcomes[0][0] == outcomes[3][0], seed
    return sum(it.changes for it in report.iterations)


def test_expressions_give_the_same_on_any_threads_and_in_python():
    assert sum(check_expressions_on_threads(seed) > 300 for seed in range(10)) >= 4


def renamed(term, suffix):
    op, children = split(term)
    if isinstance(term, int):
        return term
    return (op, *(renamed(child, suffix) for child in children)) if children else f"{op}.{suffix}"


def independent_copies(seed, copies):
    """Rules with no ground leaf, and a graph of disjoint copies of what the naive graph holds.

    Each copy evolves alike, so a small naive run is an oracle for a large one.
    """
    rng = random.Random(seed)
    commutative = generate.settings(rng)["commutative"]
    terms = [generate.term(rng, 3, ["x", "y"], at_top=True) for _ in range(3)]
    specs = generate.specs(terms, lambda shapes: generate.plain_spec(rng, shapes), 5)
    if seed % 2:
        apart = [("not", ("same?", *(generate.variables(s.lhs) * 2)[:2])) for s in specs]
        specs = [
            spec._replace(subsume=rng.random() < 0.4, when=rng.choice([None, when]))
            for spec, when in zip(specs, apart, strict=True)
        ]
    naive, graph = Naive(commutative), EGraph(commutative=commutative)
    for term in terms:
        naive.add(term)
        for suffix in range(copies):
            graph.add_term(renamed(term, suffix))
    naive.rebuild()
    expected, changed = [], True
    while changed and len(expected) < 6 and len(naive.rows) < MAX_NAIVE_ROWS:
        changed = naive.iterate(specs)
        expected.append(tuple(copies * count for count in naive.counts()))
    return graph, generate.rules(specs), expected


def check_large(seed, copies):
    graph, rules, expected = independent_copies(seed, copies)
    images = []
    for threads in (1, 2):
        twin = copy.copy(graph)
        report = twin.saturate(
            rules, max_iterations=len(expected), max_rows=None, scheduler="all", threads=threads
        )
        assert [(it.rows, it.classes) for it in report.iterations] == expected, seed
        images.append(twin.to_image())
    assert images[0] == images[1], seed


@pytest.mark.parametrize("seed", range(6))
def test_large_graphs_grow_as_their_small_copies_do(seed):
    check_large(seed, 1500)


def check_backoff(seed):
    """Gives how often a rule rested, on the way to the naive fixed point."""
    rng = random.Random(seed)
    options = generate.settings(rng) | {"fold": None}
    pair, rests = Pair(options, explain=seed % 3 == 0), 0
    pair.grow(rng, 4, 0)
    specs = generate.specs(pair.terms, lambda shapes: generate.spec(rng, shapes, options), 5)
    # Without conditions that can turn false, the fixed point is the same in any order.
    specs = [spec._replace(when=None) for spec in specs if not callable(spec.rhs)]
    for number in range(8):
        pair.add(("pad", f"p{number}"))
    # These premises always hold, in hundreds of ways.
    padding = tuple((name, ("pad", Var(name * 2))) for name in "pqr")
    always = [rng.choice([None, None, None, lambda _: True]) for _ in specs]
    pair.rules = rules = generate.rules(
        spec._replace(where=spec.where + padding * (when is None), when=when)
        for spec, when in zip(specs, always, strict=True)
    )
    for _ in range(2):
        pair.grow(rng, 1, 1)
        while pair.naive.iterate(specs):
            if len(pair.naive.rows) > MAX_NAIVE_ROWS:
                return rests
        # The first call leaves rules in the middle of their rest.
        reports = [pair.graph.saturate(rules, max_iterations=limit) for limit in (1, 1000)]
        assert (reports[1].stop, reports[1].iterations[-1].resting) == ("saturated", 0), seed
        correspondence(pair.naive, pair.graph)
        pair.check_merges()
        rests += sum(it.resting for report in reports for it in report.iterations)
    return rests


def test_backoff_reaches_the_naive_fixed_point():
    assert sum(check_backoff(seed) > 0 for seed in range(40)) >= 15


def check_resuming(seed):
    """Gives how often the row limit cut an iteration short, on the way to the naive fixed point."""
    rng = random.Random(seed)
    options = generate.settings(rng) | {"fold": None}
    pair, cuts = Pair(options), 0
    pair.grow(rng, 4, 1)
    specs = generate.specs(pair.terms, lambda shapes: generate.spec(rng, shapes, options), 5)
    specs = [s._replace(when=s.when and (lambda _: True)) for s in specs if not callable(s.rhs)]
    while pair.naive.iterate(specs):
        if len(pair.naive.rows) > MAX_NAIVE_ROWS:
            return 0
    rules = generate.rules(specs)
    for _ in range(3):
        pair.graph.rebuild()
        limit = pair.graph.num_rows + rng.randint(0, 3)
        cuts += pair.graph.saturate(rules, max_rows=limit).stop == "max_rows"
        assert pair.graph.num_rows <= 1.05 * limit, seed
    assert pair.graph.saturate(rules, scheduler="all").stop == "saturated", seed
    correspondence(pair.naive, pair.graph)
    return cuts


def test_a_run_that_the_row_limit_cut_short_can_be_finished():
    assert sum(check_resuming(seed) > 0 for seed in range(40)) >= 10


def test_the_oracle_tells_graphs_apart():
    pair = Pair({})
    pair.add(("f", "x", "y"))
    pair.naive.rebuild()
    pair.naive.iterate([Spec(("f", Var("a"), Var("b")), Var("a"))])
    pair.graph.union(pair.graph.lookup("(f x y)"), pair.graph.lookup("y"))
    with pytest.raises(AssertionError):
        correspondence(pair.naive, pair.graph)
