"""Rules, and what their functions may do while a graph saturates."""

import _thread
import functools
import gc
import json
import operator
import pickle
import signal
import threading
import weakref

import pytest

from egcanon import EGraph, InputError, Iteration, Rule, StateError, Var

A = Var("a")
GROW = [Rule("(f ?a)", "(f (s ?a))")]


def holding(*terms, **options):
    graph = EGraph(**options)
    for term in terms:
        graph.add_term(term)
    return graph


def test_a_simplifier():
    graph = EGraph(commutative=["+", "*"], fold={"+": operator.add, "*": operator.mul})
    root = graph.add_term("(+ (* x (+ 1 1)) 0)")
    report = graph.saturate([Rule("(+ ?a 0)", "?a"), Rule("(* ?a 2)", "(<< ?a 1)")])
    assert graph.extract(root, costs={"*": 4}).term() == "(<< x 1)"
    assert report.stop == "saturated"
    assert list(report.rules) == ["(+ ?a 0) => ?a", "(* ?a 2) => (<< ?a 1)"]


def test_a_rule_shows_and_pickles_its_parts():
    lhs = ("f", A, "a b", "1", ((1, 2),))
    rule = pickle.loads(pickle.dumps(Rule(lhs, abs, when=bool, where=[["?b", "(g\n  ?a)"]])))
    assert (rule.lhs, rule.rhs, rule.when, rule.where) == (lhs, abs, bool, (("?b", "(g\n  ?a)"),))
    assert rule.name == '(f ?a "a b" "1" (1, 2)) => abs where ?b = (g ?a)'
    assert repr(Rule("x", functools.partial(abs), name="n")) == "<egcanon.Rule 'n': x => partial>"


@pytest.mark.parametrize(
    ("make", "kind", "message"),
    [
        (lambda: Rule("(f ?a)", "?b", name="n"), InputError, r"rule 'n': .* \?b, which nothing"),
        (lambda: Rule("(f ?a", "?a"), InputError, "never closed"),
        (lambda: Rule("(f " * 5000 + "x" + ")" * 5000, "x"), InputError, "the limit is 1000"),
        (lambda: Rule("?a", "x", where=("ab", "(g ?a)")), InputError, r"where\[0\] must be a"),
        (lambda: Rule("?a", "x", where=[(1, "y")]), TypeError, "a name or a Var"),
        (lambda: Rule("?a", "x", when=True), TypeError, "when must be callable"),
        (lambda: Rule(["f", A], A), TypeError, "a term is a tuple"),
    ],
)
def test_a_bad_rule_is_refused_when_it_is_made(make, kind, message):
    with pytest.raises(kind, match=message):
        make()


def test_one_rule_serves_graphs_that_number_operators_differently():
    rule = Rule("(f ?a)", "(g ?a ?y)", where=[(Var("y"), "(h ?a)")])
    for graph in (holding("(f x)", "(h x)"), holding("(h z)", "(h x)", "(f x)")):
        graph.saturate([rule])
        assert graph.lookup("(g x (h x))") == graph.lookup("(f x)")


def test_rules_of_one_name_are_counted_together():
    rules = [Rule("(f ?a)", "?a", name="drop"), Rule("(g ?a)", "?a", name="drop")]
    report = holding("(f x)", "(g y)").saturate(rules, max_iterations=1)
    assert report.rules["drop"][:2] == (2, 2)


def test_functions_read_a_match():
    graph, kept = holding("(* x 8)", "(* x 6)", "(* x y)", fold={}), []

    def shift(match):
        kept.append(match)
        n = match.constant("n")
        return ("<<", A, n.bit_length() - 1) if n & (n - 1) == 0 else None

    rule = Rule("(* ?a ?n)", shift, when=lambda match: match.constant("?n"))
    assert graph.saturate([rule]).stop == "saturated"
    assert graph.lookup("(<< x 3)") == graph.lookup("(* x 8)") and graph.num_rows == 9
    assert sorted(match.constant("n") for match in kept) == [6, 8]
    match = min(kept, key=lambda match: match.root)
    assert (match[A], match["n"], match.data("a")) == (0, 1, None)
    assert repr(match) == "<egcanon.Match: class 2, ?a = 0, ?n = 1>"
    assert "a" in match and "b" not in match
    with pytest.raises(KeyError, match="no variable b"):
        match["b"]


def test_a_function_may_not_return_an_unbound_variable():
    with pytest.raises(InputError, match=r"rule 'n': the right side has \?b"):
        holding("(f x)").saturate([Rule("(f ?a)", lambda match: "(g ?b)", name="n")])


def test_a_callback_may_read_copy_and_grow_the_graph():
    graph, seen = holding("(f x)"), []

    def guard(match):
        seen.append((graph.nodes(match["a"]), graph.extract(match.root).term()))
        assert graph.copy().saturate([]).stop == "saturated" and len(graph.match("(f ?a)")[0])
        graph.add_term("(f y)")
        return False

    assert graph.saturate([Rule("(f ?a)", "?a", when=guard)]).stop == "saturated"
    # A guard that has looked into the graph is asked again before the run counts as saturated.
    assert seen == [([("x", ())], "(f x)"), ([("y", ())], "(f y)")] * 2


def test_a_callback_may_not_saturate_or_share_the_graph():
    graph, errors = holding("(f x)"), []

    def use():
        with pytest.raises(StateError, match="one thread at a time") as caught:
            graph.add("y")
        errors.append(caught.value)

    def share(_):
        (thread := threading.Thread(target=use)).start()
        thread.join()

    graph.saturate(GROW, max_iterations=2, on_iteration=share)
    assert len(errors) == 2
    with pytest.raises(StateError, match="can't saturate"):
        graph.saturate(GROW, until=lambda graph: graph.saturate([]))


def test_limits_and_observers():
    graph, seen = holding("(f x)"), []
    report = graph.saturate(GROW, max_iterations=3, on_iteration=seen.append)
    assert (report.stop, list(report.iterations)) == ("max_iterations", seen)
    assert type(seen[-1]) is Iteration and seen[-1][:2] == (graph.num_rows, graph.num_classes)
    goal = graph.lookup("(f x)"), graph.add_term("(f (s (s (s (s (s x))))))")
    assert graph.saturate(GROW, until=goal).stop == "until"
    assert graph.saturate(GROW, until=lambda graph: graph.num_rows > 20).stop == "until"
    assert graph.saturate(GROW, max_iterations=10**30, max_rows=100).stop == "max_rows"
    assert graph.saturate(GROW, max_iterations=None, time_limit=0).stop == "time_limit"


@pytest.mark.parametrize("place", ["when", "rhs", "until", "on_iteration"])
def test_an_exception_passes_through_and_the_graph_goes_on(place):
    def fail(_):
        raise LookupError(place)

    graph = holding("(f x)")
    rule = Rule(
        "(f ?a)", fail if place == "rhs" else "(g ?a)", when=fail if place == "when" else None
    )
    with pytest.raises(LookupError, match=place):
        graph.saturate([rule], **({place: fail} if place in ("until", "on_iteration") else {}))
    assert graph.saturate([Rule("(f ?a)", "?a")]).stop == "saturated"
    assert graph.lookup("(f x)") == graph.lookup("x")


def test_another_thread_runs_meanwhile_and_ctrl_c_stops_the_run(request):
    # A shell's background job starts with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    graph = holding("(f x)")

    def interrupt_once_it_runs():
        while repr(graph) != "<egcanon.EGraph>":
            pass
        _thread.interrupt_main()

    (thread := threading.Thread(target=interrupt_once_it_runs)).start()
    with pytest.raises(KeyboardInterrupt):
        graph.saturate(GROW, max_iterations=None, max_rows=None, time_limit=20)
    thread.join()
    assert graph.saturate(GROW, max_iterations=1, max_rows=None).stop == "max_iterations"


class Holder:
    """An analysis, value, operator or function that refers to its graph."""

    def make(self, op, children):
        return self

    def __call__(self, match):
        self.match = match

    merge = make


@pytest.mark.parametrize("role", ["analysis", "fold", "operator", "rule"])
def test_a_cycle_through_the_graph_is_collected(role):
    holder = Holder()
    options = {"analysis": {"analysis": holder}, "fold": {"fold": {"f": holder}}}.get(role, {})
    holder.graph = holding(("f", holder if role == "operator" else "x"), **options).copy()
    holder.rule = Rule("(f ?a)", holder)
    holder.graph.saturate([holder.rule] if role == "rule" else [])
    gc.collect(0)
    assert holder.graph.num_rows == 2
    alive = weakref.ref(holder.graph), weakref.ref(holder)
    del holder, options
    gc.collect()
    assert [each() for each in alive] == [None, None]


def test_a_cycle_through_a_graph_and_its_copy_is_collected():
    holder = Holder()
    holder.graph = holding("(f x)", fold={"f": holder}, functions={"g": holder})
    holder.twin = holder.graph.copy()
    gc.collect()
    assert holder.twin.constant(holder.twin.add_term("(f 1)")) is None and holder.match == 1
    alive = weakref.ref(holder)
    del holder
    gc.collect()
    assert alive() is None


def test_what_a_live_copy_shares_with_a_dead_graph_stays_whole():
    holder = Holder()
    holder.graph = holding(("f", holder))
    twin = holder.graph.copy()
    del holder
    gc.collect()
    assert twin.nodes(0)[0][0].graph.num_rows == 2


def test_saturated_holds_for_a_guard_that_looks_into_the_graph():
    graph = holding("(div p q)", "(nonzero z)")

    def is_nonzero(match):
        return match.graph.lookup(("nonzero", match["b"])) is not None

    rules = [Rule("(div ?a ?b)", "ok", when=is_nonzero), Rule("q", "z")]
    assert graph.saturate(rules).stop == "saturated"
    assert graph.lookup("ok") == graph.lookup("(div p q)")


def test_matches_in_one_class():
    graph, seen = holding("(f x)", "(f y)", "(f z)"), []
    graph.union(graph.lookup("(f x)"), root := graph.lookup("(f y)"))

    def children(graph, root):
        return sorted(graph.nodes(c)[0][0] for c in graph.match("(f ?a)", root=root)[1]["a"])

    assert (children(graph, root), children(graph, graph.lookup("x"))) == (["x", "y"], [])
    graph.saturate([Rule("(f z)", lambda match: seen.append(children(match.graph, match.root)))])
    assert seen[0] == ["z"]


def test_the_report_says_what_an_idle_rule_lacks():
    rules = [
        Rule("(f (sqrt ?a) pi)", "?a", name="idle"),
        Rule("(f ?a)", "?a", name="idle"),
        Rule("(f x x)", "x", name="unlucky"),
        Rule("(f ?a y)", "(f y ?a)", name="busy"),
        Rule("(absent ?a)", "?a", name="busy"),
    ]
    report = holding("(f x y)").saturate(rules)
    missing = {name: set(stats.missing) for name, stats in report.rules.items()}
    assert missing == {"idle": {("sqrt", 1), ("pi", 0), ("f", 1)}, "unlucky": set(), "busy": set()}
    for shown in (str(report), report._repr_html_()):
        assert "idle never matched: the graph has no " in shown and "sqrt with 1 child" in shown
    assert ["pi", 0] in json.loads(json.dumps(report.to_dict()))["rules"]["idle"]["missing"]
