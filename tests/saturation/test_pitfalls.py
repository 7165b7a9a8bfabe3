"""Mistakes that other engines have made."""

import operator
import subprocess
import sys
from pathlib import Path

import pytest

from egcanon import EGraph, Rule, Var
from saturation.generate import SmallestSize


def wide(count, **options):
    graph = EGraph(**options)
    for number in range(count):
        graph.add_term(("f", f"x{number}"))
    return graph


def test_a_run_is_not_saturated_while_a_rule_rests():
    pairs, stops = Rule("(f ?a)", "(g ?a ?b)", where=[("c", "(f ?b)")]), []
    for limit in (1, 2, 3, None):
        graph = wide(100)
        report = graph.saturate([pairs, Rule("x0", "y")], max_iterations=limit)
        assert report.iterations[0].resting == 1
        if report.stop == "saturated":
            assert (graph.num_rows, report.iterations[-1].resting) == (201 + 100 * 100, 0)
        stops.append(report.stop)
    assert (stops[0], stops[-1]) == ("max_iterations", "saturated")


@pytest.mark.parametrize("callback", ["when", "rhs", "on_iteration", "until"])
@pytest.mark.parametrize("edit", ["add", "union"])
def test_what_a_callback_changes_is_matched_too(callback, edit):
    graph = EGraph()
    for term in ("(f x)", "(late y)", "seed"):
        graph.add_term(term)
    calls = []

    def meddle(_):
        calls.append(None)
        # `until` may be asked before the first iteration too, when a change is easy to notice.
        if callback == "until" and len(calls) == 1:
            return
        if edit == "add":
            graph.add_term("(late seed)")
        else:
            graph.union(graph.lookup("y"), graph.lookup("seed"))

    rules, options = [Rule("(late seed)", "noticed")], {}
    if callback == "when":
        rules.append(Rule("(f ?a)", "never", when=lambda match: bool(meddle(match))))
    elif callback == "rhs":
        rules.append(Rule("(f ?a)", meddle))
    else:
        options[callback] = meddle
    assert graph.saturate(rules, **options).stop == "saturated"
    assert graph.lookup("(late seed)") is None or graph.lookup("noticed") is not None
    assert callback == "until" or graph.lookup("noticed") is not None


def test_an_equal_analysis_value_is_no_progress():
    class FreshLists:
        def make(self, op, children):
            return [min([1, *(child[0] for child in children)])]

        def merge(self, a, b):
            return [min(a[0], b[0])]

    graph = EGraph(analysis=FreshLists())
    graph.add_term("(f (f x))")
    rules = [Rule("(f ?a)", "?a"), Rule("?a", "never", when=lambda m: m.data("a") != [1])]
    report = graph.saturate(rules)
    assert (report.stop, len(report.iterations)) == ("saturated", 2)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("limit", [50, 1_000, 60_000])
@pytest.mark.parametrize("callback", [False, True])
def test_one_explosive_rule_stops_at_the_row_limit(limit, threads, callback):
    graph = wide(limit // 5)
    rhs = ("g", ("h", Var("a"), Var("b")), Var("b"))
    rule = Rule("(f ?a)", rhs, where=[("c", "(f ?b)")], when=(lambda _: True) if callback else None)
    report = graph.saturate([rule], max_rows=limit, scheduler="all", threads=threads)
    assert report.stop == "max_rows"
    assert 0.95 * limit <= graph.num_rows <= 1.05 * limit


def test_rows_that_a_rebuild_drops_do_not_count():
    graph = EGraph()
    graph.add_term("(+ (+ (+ (+ (+ (+ a b) c) d) e) f) g)")
    rules = [Rule("(+ ?a ?b)", "(+ ?b ?a)"), Rule("(+ (+ ?a ?b) ?c)", "(+ ?a (+ ?b ?c))")]
    free = graph.copy().saturate(rules, scheduler="all")
    peak = max(iteration.rows for iteration in free.iterations)
    assert graph.saturate(rules, scheduler="all", max_rows=2 * peak).stop == "saturated"
    assert (graph.num_rows, graph.num_classes) == (3**7 - 2**8 + 1 + 7, 2**7 - 1)


def test_the_time_limit_acts_while_matching():
    # 10^15 combinations are tried, and none matches or changes anything.
    premises = [(name, f"(f ?{name}{name})") for name in "bcde"]
    rule = Rule("(f ?a)", "(f ?a)", where=premises)
    report = wide(1_000).saturate([rule], time_limit=0.02, scheduler="all")
    assert report.stop == "time_limit"


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads Linux's /proc")
def test_memory_does_not_follow_the_matches():
    script = """
import re, egcanon
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1024
graph = egcanon.EGraph()
for number in range(3000):
    graph.add_term(("f", number))
before = peak()
rule = egcanon.Rule("(f ?a)", "(g ?a)", where=[("c", "(f ?b)")])
print(graph.saturate([rule], scheduler="all").stop, graph.num_rows, peak() - before)
"""
    stop, rows, megabytes = subprocess.check_output([sys.executable, "-c", script]).split()
    assert (stop, int(rows)) == (b"saturated", 9_000)
    assert int(megabytes) < 60  # The nine million matches would take over 140.


def test_every_match_in_a_class_is_applied():
    graph = wide(50)
    graph.union_many([(graph.lookup("(f x0)"), graph.lookup(f"(f x{n})")) for n in range(50)])
    graph.add_term("(top (f x0) (f x0))")
    graph.saturate([Rule("(top (f ?a) (f ?b))", "(pair ?a ?b)")], max_iterations=1, scheduler="all")
    assert len(graph.match("(pair ?a ?b)")[0]) == 50 * 50


@pytest.mark.parametrize("scheduler", ["all", "backoff"])
@pytest.mark.parametrize("reads", ["constant", "data"])
@pytest.mark.parametrize("through", ["when", "rhs"])
def test_a_guard_that_turns_true_later(scheduler, reads, through):
    # The value changes far below the match, whose own rows and classes stay as they were.
    graph = EGraph(fold={"+": operator.add}, analysis=SmallestSize())
    root = graph.add_term("(use (+ 1 (+ 1 (late (late (late z))))))")

    def holds(match):
        return match.constant("a") == 7 if reads == "constant" else match.data("a") == 1

    guarded = {
        "when": Rule("(use ?a)", "done", when=holds),
        "rhs": Rule("(use ?a)", lambda match: "done" if holds(match) else None),
    }
    rules = [guarded[through], Rule("(late z)", "z2"), Rule("(late z2)", "z3")]
    assert graph.saturate([*rules, Rule("(late z3)", "5")], scheduler=scheduler).stop == "saturated"
    assert graph.lookup("done") == graph.find(root)


def test_a_term_a_million_deep():
    depth = 1_000_000
    graph = EGraph(fold={"s": operator.pos})
    root = graph.add_term("(s " * depth + "x" + ")" * depth)
    assert graph.saturate([Rule("x", "(s x)")], max_rows=None).stop == "saturated"
    assert graph.extract(root).term() == "x"


def test_deep_terms_go_in_and_out_as_tuples():
    depth, term = 50_000, Var("a")
    for _ in range(depth):
        term = ("s", term)
    graph = EGraph(analysis=SmallestSize())
    root = graph.add_term("(unroll x)")
    graph.saturate([Rule("(unroll ?a)", term)])
    assert graph.lookup(term, a=graph.lookup("x")) == graph.find(root)
    found = graph.extract(root, costs={"unroll": 2 * depth}, method="tree")
    assert graph.add_term(found.terms[0]) == graph.find(root)
    assert found.build(lambda _, *children: 1 + sum(children)) == [depth + 1]


def test_a_rule_whose_backlog_grows_while_it_rests_still_catches_up():
    graph = EGraph()
    graph.add_term("(n z)")
    for leaf in range(40):
        graph.add_term(("pad", leaf))
    wide_join = Rule("(n ?a)", "done", where=[("p", "(pad ?q)"), ("r", "(pad ?s)")])
    rules = [Rule("(n ?a)", "(n (s ?a))"), wide_join]
    report = graph.saturate(rules, max_iterations=99, until=lambda g: g.lookup("done") is not None)
    assert report.stop == "until"


def test_rows_that_callbacks_add_or_build_stop_at_the_row_limit():
    def adds(match):
        for copy in range(20):
            graph.add(("copy", copy), match["a"])

    def builds(match):
        term = Var("a")
        for _ in range(100):
            term = ("s", term)
        offered.append(match["a"])
        return term

    offered = []
    for rhs in (adds, builds):
        graph = EGraph()
        for leaf in range(1000):
            graph.add_term(("f", leaf))
        assert graph.saturate([Rule("(f ?a)", rhs)], max_rows=3000).stop == "max_rows"
        assert 3000 < graph.num_rows <= 3150
    assert len(offered) < 50


def test_a_cascade_of_folds_stops_at_the_row_limit_and_is_finished_later():
    graph, term = EGraph(fold={"+": operator.add}), "x"
    for _ in range(500):
        term = ("+", term, 1)
    root = graph.add_term(term)
    assert graph.saturate([Rule("x", "1")], max_rows=600).stop == "max_rows"
    assert graph.num_rows == 630
    assert graph.constant(root) == 501
