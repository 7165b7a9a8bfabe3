"""Guards and values that are expressions, cached functions, and subsumption."""

import copy
import itertools
import math
import operator
import pickle
from collections import Counter
from decimal import Decimal
from fractions import Fraction

import pytest

from egcanon import Checked, ClassId, ContradictionError, EGraph, InputError, Rule, Var
from saturation.generate import SmallestSize
from saturation.test_rules import holding

A = Var("a")
BINARY = "+ - * // % ** << >> & | ^ == != < <= > >= and or"


def exact_log2(n):
    return n.bit_length() - 1 if n > 0 and n & (n - 1) == 0 else None


def value_of(expression, *operands, **options):
    """The value that `let` gives over these constants as ?a and ?b, or None."""
    graph = holding(("probe", *operands), **options)
    lhs = ("probe", *map(Var, "ab"[: len(operands)]))
    graph.saturate([Rule(lhs, "(got ?v)", let={"v": expression})], max_iterations=1)
    found = [graph.nodes(c)[0][0] for c in graph.match("(got ?v)")[1]["v"]]
    return found[0] if found else None


def test_the_three_kinds_of_expression():
    terms = "(/ 5 5)", "(/ 0 0)", "(/ x x)", "(<< (<< x 2) 3)", "(* x 8)", "(* x 6)"
    graph = holding(*terms, functions={"log2": exact_log2})
    graph.saturate([
        Rule("(/ ?a ?a)", "1", when="(!= ?a 0)"),
        Rule("(<< (<< ?x ?a) ?b)", "(<< ?x ?c)", let={"c": "(+ ?a ?b)"}),
        Rule("(* ?x ?n)", "(<< ?x ?k)", let={Var("k"): ("log2", Var("n"))}),
    ])  # fmt: skip
    best = [graph.extract(graph.lookup(term), costs={"*": 4}).term() for term in terms]
    assert best == ["1", "(/ 0 0)", "(/ x x)", "(<< x 5)", "(<< x 3)", "(* x 6)"]


@pytest.mark.parametrize("op", BINARY.split())
def test_an_operator_is_pythons(op):
    numbers = [True, 0, 3, -7, 2**63, Fraction(-2, 3), 0.5, -0.0, math.inf]
    for a, b in itertools.product(numbers, repeat=2):
        if op in ("**", "<<") and b == 2**63:
            continue
        try:
            expected = eval(f"a {op} b")
        except (ArithmeticError, TypeError, ValueError):
            expected = None
        if isinstance(expected, complex):
            expected = None
        if isinstance(expected, Fraction) and expected.denominator == 1:
            expected = int(expected)
        assert repr(value_of(f"({op} ?a ?b)", a, b)) == repr(expected), (a, b)


@pytest.mark.parametrize(
    ("expression", "operands", "expected"),
    [
        ("(/ ?a ?b)", (1, 3), Fraction(1, 3)),
        ("(/ ?a ?b)", (6, 3), 2),
        ("(/ ?a ?b)", (1.0, 3), 1 / 3),
        ("(/ ?a ?b)", (1, 0), None),
        ("(+ ?a ?b)", (1, "x"), None),
        ("(or ?a ?b)", (1, "x"), 1),
        ("(and (constant? ?b) ?b)", (1, "x"), False),
        ("(same? ?a ?b)", ("x", "x"), True),
        ("(max (abs ?a) (- ?b))", (-2, -3), 3),
        ("(+ ?a ?b)", (Decimal("1.5"), 1), Decimal("2.5")),
        ("(/ ?a ?b)", (Decimal(1), 0), None),
        ("(** ?a ?b)", (10, 10**9), None),
    ],
)
def test_a_value_or_none(expression, operands, expected):
    assert repr(value_of(expression, *operands)) == repr(expected)


def test_an_expression_reads_the_analysis_and_is_asked_again():
    graph = holding("(use (f (f x)))", analysis=SmallestSize())
    rules = [Rule("(use ?a)", "small", when="(< (data ?a) 2)"), Rule("(f ?a)", "?a")]
    assert graph.saturate(rules).stop == "saturated"
    assert graph.lookup("small") == graph.lookup("(use x)")


@pytest.mark.parametrize(
    ("make", "kind", "message"),
    [
        (lambda: Rule("(f ?a)", "?a", when="(< ?b 1)"), InputError, r"\?b"),
        (lambda: Rule("(f ?a)", "?a", let={"a": "1"}), InputError, r"\?a"),
        (lambda: Rule("(f ?a)", "?a", when="(< ?a)"), InputError, "`<`"),
        (lambda: Rule("(f ?a)", "?a", when=("<", "?a", 1)), InputError, r"\?a"),
        (lambda: Rule("(f ?a)", "?a", when="(!= a 0)"), InputError, r"the variable is \?a"),
        (lambda: Rule("(f ?a)", "?c", let={"c": "a"}), InputError, r"the variable is \?a"),
        (lambda: Rule("(f ?a)", "?a", when="false"), InputError, "tests nothing"),
        (lambda: Rule("(f ?a)", "?c", let=[("c", "1")]), TypeError, "let must map"),
        (lambda: Rule("(f ?a)", "?c", let={"c": abs}), TypeError, "functions="),
        (lambda: Rule("?a", "x", subsume=True), InputError, "subsume"),
        (lambda: EGraph(functions={"f": 1}), TypeError, "must be callable"),
        (lambda: EGraph(functions=[abs]), TypeError, "must map names"),
        (lambda: EGraph(functions={"max": max}), InputError, "max"),
        (
            lambda: holding("(f 1)").saturate([Rule("(f ?a)", "?a", when="(odd ?a)", name="n")]),
            InputError,
            "rule 'n'.*odd",
        ),
    ],
)
def test_a_bad_expression_is_refused(make, kind, message):
    with pytest.raises(kind, match=message):
        make()


def test_a_rule_shows_and_pickles_its_expressions():
    rule = Rule("(f ?a)", "?c", when=("<", A, 2), let={"c": "(- ?a) ; minus"}, subsume=True)
    rule = pickle.loads(pickle.dumps(rule))
    assert (rule.when, rule.let, rule.subsume) == (("<", A, 2), {"c": "(- ?a) ; minus"}, True)
    assert rule.name == "(f ?a) => ?c let ?c = (- ?a) if (< ?a 2)"


class Counting:
    """An analysis, a fold and a function that count their calls."""

    def __init__(self, wrap=frozenset):
        self.calls, self.wrap = Counter(), wrap

    def count(self, *call):
        self.calls[repr(call)] += 1

    def make(self, op, children):
        self.count("make", op, children)
        return self.wrap(sorted({x for child in children for x in child} or {str(op)}))

    def merge(self, x, y):
        self.count("merge", x, y)
        return self.wrap(sorted({*x, *y}))

    def add(self, x, y):
        self.count("fold", x, y)
        return x + y

    def small(self, x):
        self.count("function", x)
        return x < 3


def counted_run(wrap):
    counting = Counting(wrap)
    options = {"fold": {"+": counting.add}, "functions": {"small": counting.small}}
    graph = holding("(+ (+ (+ (+ x 1) 2) y) 1.0)", "(+ True 2)", analysis=counting, **options)
    graph.saturate([
        Rule("(+ ?a ?b)", "(+ ?b ?a)"),
        Rule("(+ (+ ?a ?b) ?c)", "(+ ?a (+ ?b ?c))", when="(small ?c)"),
    ])  # fmt: skip
    return counting.calls, sorted(sorted(graph.data(c)) for c in graph.classes())


def test_a_function_of_values_is_called_once_for_each_argument():
    calls, data = counted_run(tuple)
    assert set(calls.values()) == {1}
    assert {"('function', 1)", "('function', 1.0)", "('fold', True, 2)", "('fold', 1, 2)"} < {
        *calls
    }
    assert counted_run(list)[1] == data


@pytest.mark.parametrize("place", ["when", "rhs", "function", "make", "merge", "fold"])
def test_an_exception_names_the_rule(place):
    def passing(here, function):
        def call(*arguments):
            if here == place and is_running:
                raise LookupError(place)
            return function(*arguments)

        return call

    is_running, analysis = False, SmallestSize()
    analysis.make, analysis.merge = passing("make", analysis.make), passing("merge", min)
    functions, fold = {"id": passing("function", abs)}, {"g": passing("fold", abs)}
    graph = holding("(f x 1)", analysis=analysis, functions=functions, fold=fold)
    rule = Rule(
        "(f ?x ?n)",
        passing("rhs", lambda _: "(h ?x (g ?n) ?n)"),
        when="(id ?n)" if place == "function" else passing("when", bool),
        name="culprit",
    )
    is_running = True
    with pytest.raises(LookupError) as caught:
        graph.saturate([Rule("(other ?a)", "?a"), rule])
    assert caught.value.__notes__[-1] == "while applying rule 'culprit'"


def test_a_subsumed_row_never_matches_and_is_never_extracted():
    graph = holding("(f (old x))", "(f (old y))")
    root = graph.lookup("(f (old x))")
    graph.saturate([Rule("(old x)", "(new (new x))", subsume=True)])
    assert graph.extract(root).term() == "(f (new (new x)))"
    assert graph.match("(old ?a)")[1]["a"].tolist() == [graph.lookup("y")]
    graph.union(graph.lookup("x"), graph.lookup("y"))
    assert len(graph.match("(old ?a)")[0]) == 0 and graph.lookup("(f (old y))") == root
    graph.subsume("(f ?a)", a=graph.lookup("(old x)"))
    with pytest.raises(InputError):
        graph.extract(root)
    for term, message in [("(f z)", r"\(f z\) isn't in the graph"), (root, "only a row")]:
        with pytest.raises(InputError, match=message):
            graph.subsume(term)


@pytest.mark.parametrize("duplicate", [copy.copy, lambda graph: pickle.loads(pickle.dumps(graph))])
def test_a_copy_keeps_named_folds_functions_pruning_and_subsumed_rows(duplicate):
    options = {"fold": {"+": "+", "neg": "-"}, "functions": {"log2": exact_log2}, "prune": True}
    graph = holding("(* x (+ 1 3))", "(gone x)", explain=True, **options)
    graph.subsume("(gone x)")
    rules = [Rule("(* ?x ?n)", "(<< ?x ?k)", let={"k": "(log2 ?n)"})]
    graph.saturate(rules)
    twin = duplicate(graph)
    assert twin.to_image() == graph.to_image()
    twin.add_term("(* y (neg (+ -3 -5)))")
    twin.saturate(rules)
    assert [len(twin.match(each)[0]) for each in ("(gone ?a)", "(+ ?a ?b)", "(neg ?a)")] == [0] * 3
    for sides in [("(* x (+ 1 3))", "(<< x 2)"), ("(* y (neg (+ -3 -5)))", "(<< y 3)")]:
        why = pickle.loads(pickle.dumps(twin.explain(*sides)))
        assert why.check(rules) == Checked(set(), set(), set())


def shift_rule(**changes):
    parts = {"let": {"c": "(+ ?a ?b)"}, "when": "(and (< ?c 64) (same? ?x ?y))"} | changes
    return Rule("(<< (<< (or ?x ?y) ?a) ?b)", "(<< ?x ?c)", name="shift", **parts)


def shifted(rule, **options):
    term = "(<< (<< (or x y) (+ 1 1)) n)"
    graph = holding(term, fold={"+": operator.add}, explain=True, **options)
    graph.union(graph.add("n"), graph.add(3), reason="n is 3")
    graph.union(graph.add("x"), graph.add("y"), reason="x is y")
    graph.saturate([rule])
    return graph.explain(term, "(<< x 5)")


@pytest.mark.parametrize(
    ("wrong", "fault"),
    [
        ({"let": {"c": "(* ?a ?b)"}}, r"\?c gives 6"),
        ({"let": {"c": "(+ ?a ?x)"}}, r"\?c gives None"),
        ({"when": "(< ?c 5)"}, "its guard is false"),
        ({"when": "(> ?x 0)"}, "its guard is false"),
    ],
)
def test_check_computes_expressions_again(wrong, fault):
    why = shifted(shift_rule())
    assert why.check([shift_rule()]) == Checked(set(), set(), {"n is 3", "x is y"})
    with pytest.raises(InputError, match=fault):
        why.check([shift_rule(**wrong)])


@pytest.mark.parametrize(
    ("changes", "trusted", "guarded"),
    [
        ({"when": "(not (same? ?x ?a))"}, set(), {"shift"}),
        ({"when": "(not (constant? ?x))"}, set(), {"shift"}),
        ({"when": "(== (data ?x) 1)"}, set(), {"shift"}),
        ({"when": None, "let": {"c": "(+ (data ?x) 4)"}}, {"shift"}, set()),
    ],
)
def test_check_says_which_expressions_no_proof_can_show(changes, trusted, guarded):
    rule = shift_rule(**changes)
    checked = shifted(rule, analysis=SmallestSize()).check([rule])
    assert (checked.trusted, checked.guarded) == (trusted, guarded)


@pytest.mark.parametrize(
    ("when", "message"),
    [("(!= ?a zero)", "the string zero"), (("==", A, ClassId(0)), "class 0 is in an expression")],
)
def test_a_comparison_with_one_answer_for_every_match_is_refused(when, message):
    with pytest.raises(InputError, match=message):
        Rule("(/ ?a ?a)", "1", when=when)


@pytest.mark.parametrize("when", ["(> ?a 0)", lambda match: (match.constant("a") or 0) > 0])
def test_either_kind_of_guard_comes_before_a_let(when):
    graph = EGraph(functions={"log": lambda n: math.log2(n) if n != 3 else None})
    root = graph.add_term("(list (f 0) (f 8) (f 3) (f x))")
    graph.saturate([Rule("(f ?a)", "?k", when=when, let={"k": "(log ?a)"})])
    assert graph.extract(root).term() == "(list (f 0) 3.0 (f 3) (f x))"


def test_a_function_gives_no_number_that_is_too_long_to_read_back():
    graph = EGraph(functions={"factorial": math.factorial})
    root = graph.add_term("(list (! 2000) (! 4))")
    graph.saturate([Rule("(! ?a)", "?k", let={"k": "(factorial ?a)"})])
    assert graph.extract(root).term() == "(list (! 2000) 24)"


def test_a_match_whose_join_is_skipped_subsumes_nothing():
    graph = EGraph(fold=[])
    root = graph.add_term("(f 1 x)")
    report = graph.saturate([Rule("1", "1.0", subsume=True), Rule("x", "(g y)", subsume=True)])
    assert report.skipped == 1 and graph.extract(root).term() == "(f 1 (g y))"


def test_a_contradiction_that_was_raised_is_not_raised_again_by_a_pickle():
    graph = EGraph(fold=["+"])
    root = graph.add_term("(list (+ x 1) (+ y 1))")
    with pytest.raises(ContradictionError):
        graph.saturate([Rule("x", "1"), Rule("y", "2"), Rule("(+ ?a 1)", "7")])
    again = pickle.loads(pickle.dumps(graph))
    assert again.extract(root).term() == graph.extract(root).term()
    assert again.constant(again.add_term("(+ 20 1)")) == 21


def test_an_error_in_a_built_right_side_names_the_rule_once():
    with pytest.raises(InputError, match=r"^rule 'r': the string"):
        holding("(f x)").saturate([Rule("(f ?a)", lambda match: ("g", "?a"), name="r")])
