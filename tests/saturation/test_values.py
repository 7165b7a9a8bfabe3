"""A leaf has one meaning, an id is no number, and a likely slip is an error."""

import copy
import json
import math
import operator
import pickle
from fractions import Fraction

import numpy as np
import pytest

import egcanon
from egcanon import ClassId, ContradictionError, EGraph, InputError, Rule, Var
from saturation.test_rules import holding

A = Var("a")


def from_a_match(read):
    def get(graph):
        kept = []
        graph.saturate([Rule("?a", kept.append, where=[("a", "y"), ("b", "(f ?a)")])])
        return read(kept[0])

    return get


def from_costs(graph):
    seen = {}
    graph.extract(
        graph.lookup("(f y)"), costs=lambda op, children: seen.update({op: children}) or 1
    )
    return seen["f"][0]


WAYS_TO_GET_AN_ID = {
    "add": lambda g: g.add("y"),
    "add_term": lambda g: g.add_term("y"),
    "lookup": lambda g: g.lookup("y"),
    "find": lambda g: g.find(1),
    "find a NumPy integer": lambda g: g.find(np.int64(1)),
    "find a list": lambda g: g.find([1])[0],
    "find a table": lambda g: g.find([[0, 1]]).tolist()[0][1],
    "nodes": lambda g: g.nodes(2)[0][1][0],
    "classes": lambda g: g.classes()[1],
    "classes, sliced": lambda g: next(iter(g.classes()[1:])),
    "classes, listed": lambda g: g.classes().tolist()[1],
    "classes, masked": lambda g: g.classes()[g.classes() == 1].item(),
    "classes, pickled": lambda g: pickle.loads(pickle.dumps(g.classes()))[1],
    "roots of match": lambda g: g.match("y")[0][0],
    "bindings of match": lambda g: g.match("(f ?a)")[1]["a"][0],
    "add_many": lambda g: g.add_many(["y"], [0, 0], [])[0],
    "a variable": from_a_match(lambda match: match["a"]),
    "a root": from_a_match(lambda match: match.root),
    "roots of an extraction": lambda g: g.extract(1).roots[0],
    "children for costs": from_costs,
    "an image's names": lambda g: egcanon.Image(
        [0, 1], [0] * 3, [], class_names=["x", "y"]
    ).class_id("y"),
    "a pickle": lambda g: pickle.loads(pickle.dumps(g.add("y"), 0)),
    "a copy": lambda g: copy.deepcopy(g.add("y")),
}


@pytest.mark.parametrize("explain", [False, True])
@pytest.mark.parametrize("way", WAYS_TO_GET_AN_ID)
def test_an_id_means_its_class_in_a_term(way, explain):
    graph = holding("x", "(f y)", explain=explain)
    y = WAYS_TO_GET_AN_ID[way](graph)
    assert isinstance(y, ClassId) and (y, f"{y}", json.dumps(y)) == (1, "1", "1")
    assert graph.add_term(("f", y)) == graph.lookup(("f", y)) == graph.lookup("(f y)")
    assert graph.lookup(y) == y and graph.lookup(1) is None
    assert graph.match(("f", y))[0].tolist() == [graph.lookup("(f y)")]


def test_an_array_of_ids_is_still_an_array():
    ids = holding("(f x y)").classes()
    assert (repr(ids), ids.dtype) == ("array([0, 1, 2], dtype=uint32)", np.uint32)
    assert type(ids + 1) is type(ids == 1) is np.ndarray and ids.sum() == 3
    assert [type(place) for place in np.argsort(ids).tolist()] == [int] * 3


@pytest.mark.parametrize("explain", [False, True])
def test_a_rule_may_name_a_class(explain):
    graph = holding("(+ 10 (* y 1))", "(f z)", fold=["+"], explain=explain)
    rules = [
        Rule("(* ?a 1)", lambda match: match["a"], name="one"),
        Rule(("f", graph.lookup("z")), ("g", graph.lookup("y")), name="named"),
    ]
    graph.saturate(rules)
    assert graph.extract([graph.lookup("(+ 10 y)")]).term() == "(+ 10 y)"
    assert graph.lookup("(g y)") == graph.lookup("(f z)")
    if explain:
        assert graph.explain(graph.lookup("(* y 1)"), "y").check(rules).trusted == {"one"}
        assert graph.explain("(f z)", "(g y)").check(rules).trusted == {"named"}


def saturating(rhs):
    return lambda graph: graph.saturate([Rule("(f ?a)", rhs, name="n")])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: g.add(g.add("x")), r"can't be an operator.*int\(id\)"),
        (lambda g: g.add_term((g.add("x"), "x")), "can't be an operator"),
        (lambda g: g.add_many(g.classes(), [0, 0, 0], []), "can't be operators"),
        (lambda g: g.add_term(("f", g.to_image().eclasses[0])), r"ClassId\(id\).*int\(id\)"),
        (lambda g: g.add_term(("f", ClassId(9))), "class 9"),
        (saturating(("g", ClassId(9))), "rule 'n'.*class 9"),
        (saturating(lambda _: ClassId(9)), "rule 'n'.*class 9"),
        (lambda g: g.add_term(("f", "?a"), a=0), r'Var\("a"\).*\("\?a",\)'),
        (lambda g: g.match(("f", "?a")), r'Var\("a"\)'),
        (lambda _: Rule(("f", "?a"), ("g", "?a")), r'Var\("a"\)'),
        (lambda _: Rule("(f ?a)", ("g", "?a")), r"\?a"),
        (saturating(lambda _: ("g", "?a")), r"rule 'n'.*\?a"),
        (lambda _: Rule('"(f ?a)"', "x"), "quotes"),
        (lambda _: Rule("(all ?rest...)", "x"), "several children"),
        (saturating(lambda match: match["a"] == 0), r"rule 'n'.*returned True.*\(True,\)"),
        (saturating(lambda _: np.False_), "returned False"),
        (lambda _: EGraph(fold=["+,*"]), r"fold names '\+,\*'"),
        (lambda _: EGraph(commutative=["+, *"]), r"write \['\+', '\*'\]"),
    ],
)
def test_a_likely_slip_is_an_error(call, message):
    graph = holding("(f x)")
    with pytest.raises(InputError, match=message):
        call(graph)
    assert graph.to_image() == holding("(f x)").to_image()


def test_the_literal_that_a_slip_resembles_can_be_written():
    graph = holding(("f", "?a"))
    graph.saturate([Rule(("f", ("?a",)), lambda _: (True,))])
    assert graph.lookup("True") == graph.lookup('(f "?a")')


def test_a_number_is_a_constant_in_every_graph_but_only_fold_keeps_two_apart():
    graph = holding("(/ 0 0)", "(/ 2 2)")
    graph.saturate([Rule("(/ ?a ?a)", "one", when=lambda match: match.constant("a") != 0)])
    assert graph.lookup("(/ 0 0)") != graph.lookup("one") == graph.lookup("(/ 2 2)")
    assert graph.union(graph.add(0), graph.add(2)) and graph.constant(graph.add(2)) in (0, 2)
    assert graph.data(graph.add(2)) is None


def test_folds_by_name_are_exact_at_each_arity():
    graph = EGraph(fold={"+": "+", "-": "-", "/": "/", "neg": "-", "**": operator.pow})
    for text, expected in [
        ("(+ (/ 1 2) (/ 1 3) 1/6)", 1),
        ("(neg (- (- 5 2/3)))", Fraction(13, 3)),
        (f"(+ {2**63} 1)", 2**63 + 1),
        ("(+ 0.5 0.25)", 0.75),
        ("(+ 0.1 0.2)", None),
        ("(/ 1 0)", None),
        ("(/ 1 2 3)", None),
        ("(** 10 5000)", None),
    ]:
        assert repr(graph.constant(graph.add_term(text))) == repr(expected), text
    assert graph.add(Fraction(4, 2)) == graph.add(2) and graph.add(-math.nan) == graph.add(math.nan)


@pytest.mark.parametrize("pair", [(1, 1.0), (0.0, -0.0), (True, 1), (0.5, Fraction(1, 2))])
def test_a_literal_never_stands_in_for_another(pair):
    a, b = pair
    graph = holding(("f", a), b, fold={"f": lambda x: x})
    report = graph.saturate([Rule(("f", A), (b,), name="n")])
    assert (report.stop, report.skipped, report.rules["n"].skipped) == ("saturated", 1, 1)
    assert "Skipped 1 join" in str(report) and graph.lookup(a) != graph.lookup(b)
    with pytest.raises(ContradictionError, match="stand in"):
        graph.union(graph.add(a), graph.add(b))
    graph.union(graph.add_term("(g x)"), graph.add(a))
    graph.union(graph.add_term("(g y)"), graph.add(b))
    graph.union(graph.add("x"), graph.add("y"))
    with pytest.raises(ContradictionError):
        graph.rebuild()


@pytest.mark.parametrize("duplicate", [lambda graph: graph, copy.copy, copy.deepcopy])
def test_a_contradiction_has_its_report_and_is_raised_once(duplicate):
    graph = holding("(keep z)", fold=[])
    for text, value in [("(f (wrap x))", 10), ("(f x)", 20), ("(bad 1)", 2)]:
        graph.union(graph.add_term(text), graph.add(value))
    with pytest.raises(ContradictionError) as caught:
        graph.saturate([Rule("(wrap ?a)", "?a", name="wrap"), Rule("(bad ?a)", "?a")])
    report = pickle.loads(pickle.dumps(caught.value)).report
    assert (report.stop, report.rules["wrap"].matches) == ("contradiction", 1)
    assert "Stopped at a contradiction" in str(report)
    graph = duplicate(graph)
    assert graph.extract(graph.lookup("(keep z)")).term() == "(keep z)"


def test_a_call_that_fails_in_a_fold_adds_no_row():
    graph = EGraph(fold={"-": operator.sub})
    for call in (
        lambda: graph.add_many(["a", 3, "-"], [0, 0, 0, 1], [~1]),
        lambda: graph.add_term("(f a (- 3))"),
    ):
        with pytest.raises(TypeError):
            call()
        assert graph.num_rows == 0


def test_an_integer_that_is_too_long_for_python_to_print_is_still_drawn():
    graph = holding(("f", 10**5000))
    assert "10000000" in graph.to_dot() and len(graph.extract(1).term()) == 5005
