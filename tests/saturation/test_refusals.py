"""A call that is refused names the cause, and changes nothing at all."""

import math
import operator

import numpy as np
import pytest

from egcanon import ContradictionError, EGraph, InputError, Rule, Var

WIDE = "(+ " + " ".join(f"?v{n}" for n in range(40)) + ")"
NEW = [Rule("(new ?a)", "(newer ?a)")]


def pending():
    """A graph with a union whose consequence no rebuild has found yet."""
    graph = EGraph(commutative=["+"], fold={"-": operator.sub})
    graph.add_term("(g (f x) (f y) 1 2)")
    graph.union(graph.lookup("x"), graph.lookup("y"))
    return graph


def state(graph):
    before = graph.num_rows, graph.rebuild()
    # In the opposite order to the calls', so that an operator that was left behind would show.
    ids = [graph.add(op) for op in ("last", ("t", 0.5), 7, "newer", "new")]
    return before, ids, graph.to_image(), list(graph.to_image().op_names)


def failing_ops():
    yield "new"
    raise InputError("no more")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: g.add("new", 99), "names class 99"),
        (lambda g: g.add(("t", 0.5), cost=math.nan), "cost is nan"),
        (lambda g: g.add_many(["new", 7], [0, 0, 1], [99]), "names class 99"),
        (lambda g: g.add_many(np.array([7]), [0, 5], []), "child_offsets"),
        (lambda g: g.add_many(failing_ops(), [0, 0, 0], []), "no more"),
        (lambda g: g.add_term("(new 7 ?a)"), r"has \?a, but no keyword"),
        (lambda g: g.add_term("(new ?a)", a=99), "a names class 99"),
        (lambda g: g.add_term("(new ?a)", a="x"), "a is 'x', but must be an integer"),
        (lambda g: g.add_term("(new 7"), r"line 1, column 1: .*never closed, in '\(new 7'"),
        (lambda g: g.add_term(("f", "new", ())), "has no operator"),
        (lambda g: g.add_term(("f", "new", (Var("a"), 1)), a=0), r"\?a can't be an operator"),
        (lambda g: g.add_term("\ud800"), "surrogate"),
        (lambda g: g.lookup("(new ?a)"), "no keyword"),
        (lambda g: g.match(f"(new {WIDE})"), "the limit is 8"),
        (lambda g: g.nodes(99), "c names class 99"),
        (lambda g: g.constant(-1), "c is -1"),
        (lambda g: g.data(True), "c is True"),
        (lambda g: g.union_many([(0, 1), (0, "y")]), r"unions\[1\]\[1\] is 'y'"),
        (lambda g: g.to_image([99]), "names class 99"),
        (lambda g: g.to_dot(99), "names class 99"),
        (lambda g: g.extract(99), "names class 99"),
        (lambda g: g.extract("x"), "no class is named 'x'"),
        (lambda g: g.extract(0, method="best"), "method is 'best'"),
        (lambda g: g.extract(0, costs={"f": -1}), "the cost of 'f' is -1"),
        (lambda g: g.saturate([*NEW, Rule(WIDE, "x", name="w")]), "rule 'w': .* limit is 8"),
        (lambda g: g.saturate(NEW, until=(0, 99)), "until names class 99"),
        (lambda g: g.saturate(NEW, until=3), "until is 3"),
        (lambda g: g.saturate(NEW, max_rows=-1), "max_rows is -1"),
        (lambda g: g.saturate(NEW, max_iterations=1.5), "max_iterations is 1.5"),
        (lambda g: g.saturate(NEW, time_limit=math.nan), "time_limit is nan"),
        (lambda g: g.saturate(NEW, threads=0), "threads is 0"),
        (lambda g: g.saturate(NEW, scheduler="simple"), "scheduler is 'simple'"),
    ],
)
def test_bad_input(call, message):
    graph = pending()
    with pytest.raises(InputError, match=message):
        call(graph)
    assert state(graph) == state(pending())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: g.add_many(["new", []], [0, 0, 0], []), "unhashable"),
        (lambda g: g.add_term(("f", "new", ["g"])), "a term is a tuple"),
        (lambda g: g.extract(0, costs=[1, 2]), "a mapping by operator or a function"),
        (lambda g: g.saturate(NEW[0]), "not one Rule"),
        (lambda g: g.saturate([*NEW, ("x", "y")]), r"rules\[1\] must be a Rule"),
        (lambda g: g.saturate(NEW, on_iteration=1), "on_iteration must be callable"),
        (lambda g: g.__init__(fold={"+": 1}), r"fold\['\+'\] must be callable"),
        (lambda g: g.__init__(fold="+"), "fold must map"),
        (lambda g: g.__init__(analysis=len), "needs a method `make`"),
    ],
)
def test_a_wrong_type(call, message):
    graph = pending()
    with pytest.raises(TypeError, match=message):
        call(graph)
    assert state(graph) == state(pending())


def test_a_batch_that_contradicts_itself_applies_no_union():
    one, two = map(pending().lookup, (1, 2))
    graph = pending()
    with pytest.raises(ContradictionError, match="constants 1 and 2"):
        graph.union_many([(0, one), (0, two)])
    assert state(graph) == state(pending())


def test_questions_and_idle_rules_leave_no_trace():
    graph, untouched = pending(), pending()
    assert graph.lookup(("new", 7, (("t", 0.5),))) is None
    assert len(graph.match("(new ?a)")[0]) == 0
    untouched.rebuild()
    assert state(graph) == state(untouched)
    graph.saturate([Rule("(absent ?a)", "(never ?a 5)")])
    assert graph.add("after") == untouched.add("after")
    assert graph.to_image() == untouched.to_image()
