"""The engine's operators against Python's own, on every pair of awkward numbers."""

import itertools
import math
import operator
import random
import struct
from fractions import Fraction

import pytest

from egcanon import EGraph, Rule, parse

NUMBERS = [False, True, 0, 1, -1, 2, -3, 64, 2**53 + 1, 2**63 - 1, -(2**63), 2**64, -(10**400)]
NUMBERS += [Fraction(1, 2), Fraction(-7, 3), Fraction(2**63 - 1, 2**62), Fraction(1, 3**700)]
NUMBERS += [0.0, -0.0, 1.0, -2.5, 0.1, 2.0**53, 1e308, 5e-324, math.inf, -math.inf, math.nan]
TOO_LARGE = 2**14284


def power(a, b):
    is_exact = isinstance(b, int) and (isinstance(a, Fraction) or (isinstance(a, int) and b > 0))
    if is_exact and abs(a) not in (0, 1) and abs(b) > 10**5:
        raise OverflowError  # Python would work at it for ever.
    return a**b


def shift_left(a, b):
    return a << (min(b, 10**5) if isinstance(b, int) else b)


def divide(a, b):
    return a / b if float in (type(a), type(b)) else Fraction(a) / b


ROUNDING = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": divide,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": power,
}
BINARY = ROUNDING | {
    "<<": shift_left,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "and": lambda a, b: a and b,
    "or": lambda a, b: a or b,
    "min": min,
    "max": max,
}
UNARY = {"-": operator.neg, "not": operator.not_, "abs": abs}


def pythons(function, *operands):
    try:
        value = function(*operands)
    except (ArithmeticError, TypeError, ValueError):
        return None
    if isinstance(value, complex):
        return None
    if isinstance(value, bool | float):
        return value
    if max(abs(value.numerator), value.denominator) >= TOO_LARGE:
        return None
    return value.numerator if value.denominator == 1 else value


def without_rounding(name, a, b):
    if not all(math.isfinite(x) for x in (a, b) if isinstance(x, float)):
        return None
    if name == "**" and Fraction(b).denominator > 1:
        return None
    exponent_or_operand = int(b) if name == "**" else Fraction(b)
    value = pythons(ROUNDING[name], Fraction(a), exponent_or_operand)
    if value is None or float not in (type(a), type(b)):
        return value
    # A zero has the sign that floats give it.
    rounded = pythons(float, value) if value else pythons(ROUNDING[name], a, b)
    return rounded if rounded == value else None


@pytest.mark.parametrize(("name", "arity"), [*((n, 2) for n in BINARY), *((n, 1) for n in UNARY)])
def test_an_expression_has_pythons_value(name, arity):
    variables = " ".join(["?a", "?b"][:arity])
    graph, cases = EGraph(), list(itertools.product(NUMBERS, repeat=arity))
    roots = [graph.add_term(("f", *operands)) for operands in cases]
    graph.saturate(
        [Rule(f"(f {variables})", "?c", let={"c": f"({name} {variables})"})],
        max_iterations=1,
        scheduler="all",
    )
    for operands, root in zip(cases, roots, strict=True):
        expected = pythons((UNARY if arity == 1 else BINARY)[name], *operands)
        assert repr(graph.constant(root)) == repr(expected), operands


@pytest.mark.parametrize("name", ROUNDING)
def test_a_named_fold_gives_the_exact_value_or_none(name):
    graph = EGraph(fold=[name])
    for a, b in itertools.product(NUMBERS, repeat=2):
        found = graph.constant(graph.add_term((name, a, b)))
        assert repr(found) == repr(without_rounding(name, a, b)), (a, b)


def test_a_float_prints_as_briefly_as_in_python_and_reads_back():
    rng, graph = random.Random(0), EGraph()
    floats = [*struct.unpack("500d", rng.randbytes(4000)), *(10.0**n for n in range(-25, 25))]
    for value in floats:
        text = graph.extract(graph.add(value)).term()
        assert (len(text), repr(parse(text))) == (len(repr(value)), repr(value))
