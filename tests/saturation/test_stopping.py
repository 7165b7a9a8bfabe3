"""Runs that are cut short: they are the same everywhere, and leave a sound graph."""

import itertools
import operator
import os
import signal
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

import egcanon
from egcanon import EGraph, Rule
from saturation.generate import SmallestSize

COMMUTE = Rule("(+ ?a ?b)", "(+ ?b ?a)")
ASSOCIATE = Rule("(+ (+ ?a ?b) ?c)", "(+ ?a (+ ?b ?c))")


def sum_of(leaves, **options):
    graph, term = EGraph(**options), leaves[0]
    for leaf in leaves[1:]:
        term = ("+", term, leaf)
    graph.add_term(term)
    return graph


def check_sound(graph):
    """The graph is closed under congruence, and all rows of a class have the same value."""
    image = graph.to_image()
    assert egcanon.canonicalize(image).image.num_rows == image.num_rows == graph.num_rows
    rows = [(c, *node) for c in graph.classes().tolist() for node in graph.nodes(c)]
    values = {}
    while rows:
        waiting = []
        for c, op, children in rows:
            if all(child in values for child in children):
                leaf = op if isinstance(op, int) else 1000 << ord(op)
                value = sum(values[child] for child in children) if children else leaf
                assert values.setdefault(c, value) == value
            else:
                waiting.append((c, op, children))
        assert len(waiting) < len(rows)
        rows = waiting


def check_finishes(graph, rules, leaves):
    check_sound(graph)
    assert graph.saturate(rules, max_iterations=None).stop == "saturated"
    assert graph.num_rows == 3**leaves - 2 ** (leaves + 1) + 1 + leaves
    assert graph.num_classes == 2**leaves - 1


@pytest.mark.parametrize("scheduler", ["all", "backoff"])
@pytest.mark.parametrize(
    "limit",
    [{"max_rows": 20}, {"max_rows": 700}, {"max_iterations": 4}, {"time_limit": 3e-4}],
    ids=str,
)
def test_a_limit_loses_no_match(limit, scheduler):
    graph = sum_of("abcdefg")
    graph.saturate([COMMUTE, ASSOCIATE], scheduler=scheduler, **limit)
    check_finishes(graph, [COMMUTE, ASSOCIATE], 7)


@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt])
@pytest.mark.parametrize("place", ["when", "rhs", "until", "on_iteration", "make", "merge", "fold"])
def test_an_exception_from_a_callback_loses_no_match(place, error):
    for failing_call in (0, 7, 60) if place in ("when", "rhs") else (0, 2):
        calls = None

        def passing(here, function, failing_call=failing_call):
            def callback(*arguments):
                if here == place and calls and next(calls) == failing_call:  # noqa: B023
                    raise error("mine")
                return function(*arguments)

            return callback

        analysis = SmallestSize()
        analysis.make = passing("make", analysis.make)
        analysis.merge = passing("merge", analysis.merge)
        fold = {"+": passing("fold", operator.add)}
        rules = [
            Rule("(+ ?a ?b)", "(+ ?b ?a)", when=passing("when", lambda _: True)),
            Rule("(+ (+ ?a ?b) ?c)", passing("rhs", lambda _: "(+ ?a (+ ?b ?c))")),
            ASSOCIATE,
        ]
        hooks = {name: passing(name, lambda _: False) for name in ("until", "on_iteration")}
        # A copy would share the results of the folds.
        graph, unharmed = (sum_of(["a", 1, "b", 2, 4], analysis=analysis, fold=fold) for _ in "ab")
        unharmed.saturate(rules)
        calls = itertools.count()
        with pytest.raises(error, match="mine"):
            graph.saturate(rules, **hooks)
        check_sound(graph)
        assert graph.saturate(rules).stop == "saturated"
        assert facts(graph) == facts(unharmed)


def facts(graph):
    classes = graph.classes().tolist()
    return sorted((graph.data(c), graph.constant(c) or 0, len(graph.nodes(c))) for c in classes)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_loses_no_match(threads):
    graph = sum_of("abcdefgh")
    # This rule would match for days, so only the signal can end the call.
    endless = Rule("(+ ?a ?b)", "(+ ?a ?b)", where=[(v, f"(+ ?{v}1 ?{v}2)") for v in "cdefg"])
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(3):
            graph.saturate([COMMUTE, ASSOCIATE], max_iterations=2, scheduler="all")
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 0.01)
                graph.saturate([COMMUTE, endless, ASSOCIATE], scheduler="all", threads=threads)
    finally:
        signal.signal(signal.SIGALRM, previous)
    check_finishes(graph, [COMMUTE, ASSOCIATE], 8)


def fingerprints(threads):
    """Ids, images and counts of runs that limits and backoff cut short."""
    rules = [COMMUTE, ASSOCIATE, Rule("(+ ?a (+ ?b ?c))", "(+ (+ ?a ?b) (id ?c))")]
    rules.append(Rule("(id ?a)", "?a"))
    found = []
    for scheduler, max_rows in [("all", 3_000), ("all", 90_000), ("backoff", 40_000)]:
        graph = sum_of("abcdefghijkl")
        report = graph.saturate(rules, scheduler=scheduler, max_rows=max_rows, threads=threads)
        image = graph.to_image()
        columns = [image.ops, image.children, image.eclasses, graph.find(list(range(23)))]
        found.append(
            (
                report.stop,
                [it._replace(seconds=0) for it in report.iterations],
                [(name, stats.matches, stats.changes) for name, stats in report.rules.items()],
                [zlib.crc32(column.tobytes()) for column in columns],
            )
        )
    assert any(it.resting for it in report.iterations)
    return repr(found)


def test_the_same_in_every_process_and_at_every_thread_count():
    expected = fingerprints(1)
    assert fingerprints(2) == expected
    script = "from saturation.test_stopping import fingerprints; print(fingerprints(5))"
    paths = [str(Path(__file__).parents[1]), *sys.path]
    environment = os.environ | {"PYTHONHASHSEED": "7", "PYTHONPATH": os.pathsep.join(paths)}
    elsewhere = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert elsewhere.strip() == expected
