"""Constant folding gives Python's results, and an analysis's values reach the parents."""

import itertools
import math
import operator
import pickle
import random
import sys
import warnings
from fractions import Fraction

import pytest

from egcanon import ContradictionError, EGraph, Rule, StateError

BINARY = "add sub mul truediv floordiv mod pow lshift rshift and_ or_ xor lt le eq ne ge gt"
UNARY = "neg pos abs invert inv not_"
INTS = [0, 1, -1, 2, -2, 3, -7, 63, 64, 2**31, 2**53 + 1, -(2**53) - 1, 2**63 - 1, -(2**63), 2**63]
FLOATS = [0.0, -0.0, 1.0, -1.0, 0.1, -0.5, 3.0, -7.0, 2.0**53, 2.0**63, 1e308, 5e-324]
EDGES = [True, False, *INTS, *FLOATS, math.inf, -math.inf, math.nan]


def random_number(rng):
    if rng.random() < 0.6:
        return rng.choice([1, -1]) * rng.getrandbits(rng.randrange(1, 64))
    return rng.uniform(-10, 10) * 10.0 ** rng.choice([0, 0, 0, 5, 17, -17])


def outcome(function, *operands):
    try:
        return repr(function(*operands))
    except ArithmeticError:
        return "None"
    except (TypeError, ValueError) as error:
        return type(error)


@pytest.mark.parametrize("name", f"{BINARY} {UNARY}".split())
def test_arithmetic_is_pythons(name):
    function, arity, rng = getattr(operator, name), 1 + (name in BINARY.split()), random.Random(1)
    drawn = [[random_number(rng) for _ in range(arity)] for _ in range(1500)]

    def folded(*operands):
        graph = EGraph(fold={"f": function})
        return graph.constant(graph.add_term(("f", *operands)))

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # About `~True`.
        for operands in [*itertools.product(EDGES, repeat=arity), *drawn]:
            if name in ("pow", "lshift") and type(operands[1]) is int and operands[1] > 200:
                operands = operands[0], operands[1] % 70
            assert outcome(folded, *operands) == outcome(function, *operands), operands


def test_machine_arithmetic_calls_no_python():
    graph = EGraph(fold={"+": operator.add, "/": operator.truediv})
    graph.add_term("(+ 1 2)")
    calls = []
    sys.setprofile(lambda frame, event, _: calls.append(event) if event == "call" else None)
    try:
        root = graph.add_term("(/ (+ 1.5 2) (+ 3 4))")
    finally:
        sys.setprofile(None)
    assert (calls, graph.constant(root)) == ([], 0.5)


def test_any_number_is_a_constant_and_any_function_folds():
    graph = EGraph(fold={"/": Fraction, "max": max, "skip": lambda x: None, "name": str})
    root = graph.add_term("(max (/ 1 3) (/ 1 2) 0)")
    assert graph.constant(root) == Fraction(1, 2) and graph.lookup(Fraction(1, 2)) == root
    for term in ("(/ 1 0)", "(skip 1)", "(other 1)", "(max 1 x)", '"1"', "(name 5)"):
        assert graph.constant(graph.add_term(term)) is None
    assert graph.lookup("(name 5)") == graph.lookup('"5"')


def test_a_constant_spreads_from_a_union():
    graph = EGraph(fold={"+": operator.add})
    root = graph.add_term("(+ (+ x 1) 1)")
    graph.union(graph.add("x"), graph.add(5))
    assert graph.constant(root) == 7


def test_a_contradiction_names_both_constants_and_the_rule():
    graph = EGraph(fold={"/": operator.truediv})
    graph.add_term("(/ 0 5)")
    with pytest.raises(ContradictionError, match=r"rule 'bad' .* 0\.0 and 1 equal") as caught:
        graph.saturate([Rule("(/ ?a ?b)", "1", name="bad")])
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.constants, error.rule) == ((0.0, 1), "bad")
    graph.union(graph.add_term("(f x)"), graph.add(2))
    graph.union(graph.add_term("(f y)"), graph.add(3))
    graph.union(graph.add("x"), graph.add("y"))
    with pytest.raises(ContradictionError, match="2 and 3") as caught:
        graph.rebuild()
    assert caught.value.rule is None


class Depth:
    def make(self, op, children):
        if op == "refused":
            raise KeyError(op)
        return 1 + max(children, default=0)

    merge = staticmethod(min)


def test_a_value_spreads_to_the_parents():
    graph = EGraph(analysis=Depth())
    root = graph.add_term("(f (g (h x)))")
    assert graph.data(root) == 4
    graph.union(graph.lookup("(g (h x))"), graph.add("y"))
    assert graph.data(root) == 2
    assert EGraph.from_image(graph.to_image(), analysis=Depth()).data(root) == 2
    with pytest.raises(KeyError, match="refused"):
        graph.add("refused", root)
    assert graph.num_rows == 5


class Fragile:
    """Each function fails while its name is in `failing`."""

    def __init__(self):
        self.failing = {}

    def call(self, name, result):
        if name in self.failing:
            raise self.failing[name]
        return result

    def make(self, op, children):
        return self.call("make", op == 1 or any(children))

    def merge(self, x, y):
        return self.call("merge", x or y)

    def fold(self, x):
        return self.call("fold", x + 1)


@pytest.mark.parametrize("name", ["make", "merge", "fold"])
@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_a_function_that_keeps_failing_leaves_the_graph_usable(name, error):
    functions = Fragile()
    graph = EGraph(fold=dict.fromkeys("fg", functions.fold), analysis=functions)
    root = graph.add_term("(pair (f x) (g x))")
    graph.union(graph.add("x"), graph.add(1))
    functions.failing[name] = error("no")
    for _ in range(1 if error is ValueError else 3):
        with pytest.raises(error):
            graph.rebuild()
    if error is ValueError:
        twin = graph.copy()
        with pytest.warns(RuntimeWarning, match=r"ValueError\('no'\) again"):
            assert twin.lookup("(pair (f 1) (g 1))") == root
        assert twin.saturate([]).stop == "saturated"
    functions.failing.clear()
    assert graph.data(root) and graph.lookup("(pair 2 2)") == root


def test_a_nan_value_is_no_change():
    class Undefined:
        def make(self, *_):
            return float("nan")

        merge = make

    graph = EGraph(analysis=Undefined())
    graph.union(graph.add("x"), graph.add_term("(f x)"))
    assert math.isnan(graph.data(0))


@pytest.mark.skipif(sys.version_info < (3, 11), reason="exceptions have no notes")
def test_a_folds_exception_names_its_row():
    with pytest.raises(TypeError) as caught:
        EGraph(fold={"-": operator.sub}).add_term("(- 3)")
    assert caught.value.__notes__ == ["while folding '-' over (3,)"]


def test_a_fold_function_cannot_use_its_graph():
    graph = EGraph(fold={"f": lambda x: graph.num_rows})
    with pytest.raises(StateError, match="its own fold or analysis"):
        graph.add_term("(f 1)")
    assert graph.num_rows == 0
