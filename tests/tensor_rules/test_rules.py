"""Every rule, on random instances of its left side, against NumPy.

Shapes have axes of size 0 and 1, broadcast, and hold symbols that are then given several values.
"""

import os
import random
import zlib
from types import SimpleNamespace

import numpy as np
import pytest

import egcanon
from egcanon import Var
from egcanon.passes import TENSOR_RULES
from egcanon.passes._tensor.analysis import PARAMETER_COUNTS, Analysis, ShapeError
from egcanon.passes._tensor.language import Tensor, Value
from egcanon.passes._tensor.rules import FAST_MATH_RULES
from egcanon.passes._tensor.sizes import Span, product, symbol
from tensor_rules import oracle

INSTANCES = int(os.environ.get("EGCANON_RULE_INSTANCES", "12"))
N, M = symbol("n"), symbol("m")
SIZES = [0, 1, 1, 2, 2, 3, 3, 4, 6, N, N, M]
SYMBOL_VALUES = [(3, 3), (2, 3), (1, 2), (4, 1), (0, 1), (0, 0)]
ANALYSIS = Analysis(["float64"])
ALL_RULES = TENSOR_RULES + FAST_MATH_RULES


def data(term, bound):
    """What the analysis says of a term."""
    if isinstance(term, Var):
        return bound[term.name]
    if not isinstance(term, tuple):
        return term
    return ANALYSIS.make(term[0], [data(child, bound) for child in term[1:]])


class Instance:
    """Random values for a pattern's variables. They fit its operators often, but not always."""

    def __init__(self, rng, pattern, dtype="float64"):
        self.rng, self.bound, self.dtype = rng, {}, dtype
        self.inner = rng.choice(SIZES)
        self.fill(pattern, tuple(rng.choices(SIZES, k=rng.randint(1, 4))))

    def narrowed(self, shape):
        """A shape that broadcasts to this one, at least for some values of the symbols."""
        rng = self.rng
        dims = [rng.choices([dim, 1, M], [12, 3, 1])[0] for dim in shape]
        return tuple(dims[rng.choice([0, 0, 0, 1, -1, len(dims)]) :])

    def regrouped(self, shape):
        rng, dims = self.rng, list(shape)
        at = rng.choice([0, max(0, len(dims) - 1), rng.randint(0, len(dims))])
        match rng.choice(["split", "split", "merge", "one", "swap"]), dims[at : at + 1]:
            case "split", [0 | 4 | 6 as size]:
                dims[at : at + 1] = [size // 2, 2]
            case "merge", _:
                dims[at : at + 2] = [product(dims[at : at + 2])]
            case "swap", _:
                dims[at : at + 2] = dims[at : at + 2][::-1]
            case _:
                dims.insert(at, 1)
        return tuple(dims)

    def fill(self, pattern, shape):
        rng = self.rng
        if isinstance(pattern, Var):
            facts = {"constant": rng.random() < 0.5, "is_moderate": rng.random() < 0.8}
            is_number = not shape and rng.random() < 0.8
            leaf = Value(None, Tensor(shape, self.dtype, magnitude=1.5 * is_number, **facts))
            return self.bound.setdefault(pattern.name, ANALYSIS.make(leaf, []))
        op, count = pattern[0], PARAMETER_COUNTS[pattern[0]]
        operands = pattern[1 + count :]
        wanted = [shape] * len(operands)
        if op == "matmul":
            *batch, rows, columns = (2, 3, *shape)[min(2, len(shape)) :]
            wanted = [(*self.narrowed(batch), rows, self.inner)]
            wanted.append((*self.narrowed(batch), self.inner, columns))
            right = self.fill(operands[1], wanted[1]).shape
            if not isinstance(operands[1], Var) and len(right) >= 2:
                wanted[0] = (*self.narrowed(right[:-2]), rows, right[-2])
        elif op == "reshape" and rng.random() < 0.5:
            wanted = [(*shape[:2][:-1], rng.choice([4, 6]))]  # Columns that can split into heads.
        elif op == "attention":
            *batch, rows, columns = (2, 3, *shape)[min(2, len(shape)) :]
            keys = rng.choice([rows, rows, rng.choice(SIZES)])
            matrices = (rows, self.inner), (keys, self.inner), (keys, columns)
            wanted = [*((*batch, *each) for each in matrices), self.narrowed((*batch, rows, keys))]
        elif op == "transpose":
            wanted = [(*shape[:-2], *shape[-2:][::-1])]
        elif op not in ("concat", "take", "reduce", "reshape"):
            wanted = [
                shape if op == "normalize" and not n else self.narrowed(shape) for n in range(3)
            ]
        first, *_ = [self.fill(x, hint).shape for x, hint in zip(operands, wanted, strict=False)]
        for variable, value in zip(pattern[1:], self.parameters(op, first, shape), strict=False):
            if isinstance(variable, Var):
                self.bound.setdefault(variable.name, value)
        return data(pattern, self.bound)

    def parameters(self, op, shape, wanted):
        rng, rank = self.rng, len(shape)
        axis = rng.randrange(-max(rank, 1), 0)
        axes = tuple(sorted({axis, rng.choice([axis, -1, -2])}))
        swap = (*range(rank - 2), *range(rank)[-2:][::-1])
        spans = [Span(0, 1), Span(-1, None), Span(1, None), Span(0, -1), Span(1, 5, 2), Span(2, 3)]
        return {
            "map": ["f"],
            "attention": ["h", rng.random() < 0.7],
            "normalize": ["g", axes],
            "reduce": [rng.choice(["sum", "sum", "mean", "mean", "max"]), axes],
            "transpose": [rng.choice([swap, tuple(rng.sample(range(rank), rank))])],
            "reshape": [self.regrouped(shape)],
            "broadcast": [wanted],
            "take": [axis, rng.choice([*spans, Span(0, 0), (0,), (-1,), (-2,), (1, 0, 1)])],
            "concat": [axis],
        }.get(op, [])


def firings(rule, dtype="float64", attempts=6000):
    """Instances that a rule accepts, with its right side for each."""
    rng, lhs = random.Random(zlib.crc32(rule.lhs.encode())), egcanon.parse(rule.lhs)
    for _ in range(attempts * (1 + INSTANCES // 12)):
        try:
            bound = Instance(rng, lhs, dtype).bound
        except ShapeError:
            continue
        try:
            rhs = rule.rhs(SimpleNamespace(data=bound.__getitem__))
        except ShapeError:
            # Only a left side that can't run at any size may make a rule fail.
            rng_of_values = np.random.default_rng(0)
            sizes = ({"n": n, "m": m} for n, m in SYMBOL_VALUES)
            assert not any(agree(lhs, lhs, bound, each, rng_of_values) for each in sizes), bound
            continue
        if rhs is not None:
            yield lhs, rhs, bound


def agree(lhs, rhs, bound, symbols, rng):
    """Whether the left side can run at these sizes. If it can, the right side must equal it."""
    try:
        values = {
            name: rng.uniform(1, 2, oracle.shape(x.shape, symbols)) if isinstance(x, Tensor) else x
            for name, x in bound.items()
        }
        expected = oracle.evaluate(lhs, values, symbols)
    except (ValueError, IndexError):
        return False
    got = oracle.evaluate(rhs, values, symbols)
    claims = [oracle.shape(data(side, bound).shape, symbols) for side in (lhs, rhs)]
    assert [got.shape, *claims] == [expected.shape] * 3, (rhs, bound, symbols)
    # The mean of nothing, and a quotient by an empty sum, have no value.
    is_close = ~np.isfinite(expected) | (abs(got - expected) <= 1e-9 * (1 + abs(expected)))
    assert is_close.all(), (rhs, bound, symbols)
    return True


@pytest.mark.parametrize("name", sorted({rule.name for rule in ALL_RULES}))
def test_rule(name):
    rng = np.random.default_rng(0)
    for rule in (rule for rule in ALL_RULES if rule.name == name):
        checked = 0
        for lhs, rhs, bound in firings(rule):
            dims = (dim for x in bound.values() if isinstance(x, Tensor) for dim in x.shape)
            sizes = SYMBOL_VALUES[:1] if all(type(dim) is int for dim in dims) else SYMBOL_VALUES
            with np.errstate(all="ignore"):
                ran = [agree(lhs, rhs, bound, {"n": n, "m": m}, rng) for n, m in sizes]
            checked += any(ran)
            if checked == INSTANCES:
                break
        assert checked == INSTANCES, rule.lhs


@pytest.mark.parametrize("name", ["associate", "factor", "distribute", "move-scale", "reduce-add"])
def test_other_dtypes_are_not_reordered(name):
    for rule in (rule for rule in ALL_RULES if rule.name == name):
        assert not list(firings(rule, "float16", attempts=10))
