"""Equality saturation as its definition reads, sharing nothing with the engine.

Every iteration matches everything by brute force, and analyses are recomputed from nothing.
"""

import functools
import itertools
import operator
from collections import defaultdict
from fractions import Fraction
from numbers import Rational
from typing import NamedTuple

from egcanon import Var


class Contradiction(Exception):
    pass


class Spec(NamedTuple):
    """The arguments of a `Rule`, with patterns as tuples."""

    lhs: object
    rhs: object
    when: object = None
    where: tuple = ()
    let: dict | None = None
    subsume: bool = False


def split(term):
    return (term[0], term[1:]) if isinstance(term, tuple) else (term, ())


class NoValue(Exception):
    pass


OPERATIONS = {
    "+": lambda *values: sum(values),
    "-": lambda a, b=None: -a if b is None else a - b,
    "*": lambda *values: functools.reduce(operator.mul, values),
    "/": Fraction,
    "//": operator.floordiv,
    "%": operator.mod,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">=": operator.ge,
    "not": operator.not_,
    "min": min,
    "max": max,
    "abs": abs,
}


def evaluate(expression, match, functions, lets):
    """`match` is one of ours or one of the engine's, and `lets` has the values bound so far."""
    op, parts = split(expression)
    values = (evaluate(part, match, functions, lets) for part in parts)
    if isinstance(op, Var):
        value = lets[op.name] if op.name in lets else match.constant(op.name)
    elif not parts:
        value = op
    elif op == "constant?":
        value = match.constant(parts[0].name) is not None
    elif op == "same?":
        value = match[parts[0].name] == match[parts[1].name]
    elif op == "data":
        value = match.data(parts[0].name)
    elif op == "and":
        value = next(values) and next(values)
    elif op == "or":
        value = next(values) or next(values)
    else:
        try:
            value = (OPERATIONS.get(op) or functions[op])(*values)
        except ArithmeticError:
            value = None
    if value is None:
        raise NoValue
    return value


def substituted(pattern, lets):
    op, children = split(pattern)
    if children:
        return (op, *(substituted(child, lets) for child in children))
    return lets.get(op.name, op) if isinstance(op, Var) else op


def right_side(spec, match, functions):
    """The pattern that a match is to equal, or None if it is turned down."""
    lets = {}
    try:
        for name, expression in (spec.let or {}).items():
            lets[name] = evaluate(expression, match, functions, lets)
        if spec.when is not None and not (
            spec.when(match) if callable(spec.when) else evaluate(spec.when, match, functions, lets)
        ):
            return None
    except NoValue:
        return None
    return substituted(spec.rhs(match) if callable(spec.rhs) else spec.rhs, lets)


class Match(dict):
    def __init__(self, graph, bindings):
        super().__init__(bindings)
        self.graph = graph

    def constant(self, name):
        return self.graph.constants.get(self[name])

    def data(self, name):
        return self.graph.data[self[name]]


class Naive:
    def __init__(self, commutative=(), fold=None, analysis=None, functions=None, prune=False):
        if isinstance(fold, list):
            fold = {
                op: lambda *values, op=op: OPERATIONS[op](*values) if values[1:] else None
                for op in fold
            }
        self.commutative, self.fold, self.analysis = commutative, fold, analysis
        self.functions, self.prune = functions, prune
        self.parents, self.rows, self.constants, self.data = [], {}, {}, {}
        self.subsumed, self.changes = set(), 0

    def find(self, c):
        while self.parents[c] != c:
            c = self.parents[c]
        return c

    def union(self, a, b):
        a, b = self.find(a), self.find(b)
        self.parents[max(a, b)] = min(a, b)
        self.changes += a != b

    def key(self, op, children):
        children = [self.find(child) for child in children]
        return op, tuple(sorted(children) if op in self.commutative else children)

    def add(self, term, bindings=None):
        if isinstance(term, Var):
            return bindings[term.name]
        op, children = split(term)
        key = self.key(op, [self.add(child, bindings) for child in children])
        if key not in self.rows:
            self.rows[key] = len(self.parents)
            self.parents.append(len(self.parents))
            self.changes += 1
        return self.rows[key]

    def subsume(self, term, bindings=None):
        op, children = split(term)
        key = self.key(op, [self.add(child, bindings) for child in children])
        self.changes += key not in self.subsumed
        self.subsumed.add(key)

    def rebuild(self):
        before = None
        while before != self.changes:
            before, rows = self.changes, {}
            for key, c in self.rows.items():
                self.union(c, rows.setdefault(self.key(*key), c))
            self.rows = {key: self.find(c) for key, c in rows.items()}
            if self.fold is not None and before == self.changes:
                self._fold()
        self.subsumed = {self.key(*key) for key in self.subsumed}
        if self.prune:
            self.subsumed |= {key for key, c in self.rows.items() if key[1] and c in self.constants}
        self.by_class = defaultdict(list)
        for key, c in self.rows.items():
            self.by_class[c].append(key)
        if self.analysis:
            self._analyse()

    def _fold(self):
        self.constants = {}
        for (op, children), c in self.rows.items():
            if isinstance(op, Rational) and not children and self.constants.setdefault(c, op) != op:
                raise Contradiction
        for (op, children), c in list(self.rows.items()):
            if children and op in self.fold and all(kid in self.constants for kid in children):
                value = self.fold[op](*(self.constants[child] for child in children))
                if value is not None:
                    self.union(c, self.add(value))

    def _analyse(self):
        data, before = {}, None
        while data != before:
            before = dict(data)
            for (op, children), c in self.rows.items():
                if all(child in data for child in children):
                    value = self.analysis.make(op, [data[child] for child in children])
                    data[c] = self.analysis.merge(data[c], value) if c in data else value
        self.data = data

    def _extend(self, pattern, c, bindings):
        """Each way in which class `c` holds `pattern`, given `bindings`."""
        if isinstance(pattern, Var):
            same = bindings.get(pattern.name, c) == c
            return [bindings | {pattern.name: c}] if same else []
        op, parts = split(pattern)
        found = []
        for row_op, children in self.by_class[c]:
            if row_op != op or len(children) != len(parts) or (op, children) in self.subsumed:
                continue
            orders = set(itertools.permutations(children)) if op in self.commutative else [children]
            for order in orders:
                ways = [bindings]
                for part, child in zip(parts, order, strict=True):
                    ways = [more for way in ways for more in self._extend(part, child, way)]
                found += ways
        return found

    def match(self, pattern, where=()):
        """The set of (root, sorted bindings)."""
        ways = [(c, way) for c in self.by_class for way in self._extend(pattern, c, {})]
        for name, premise in where:
            ways = [
                (root, more)
                for root, way in ways
                for c in ([way[name]] if name in way else self.by_class)
                for more in self._extend(premise, c, way | {name: c})
            ]
        return {(root, tuple(sorted(way.items()))) for root, way in ways}

    def iterate(self, specs):
        """One iteration on a rebuilt graph. Says whether it changed anything."""
        todo = []
        for spec in specs:
            for root, bindings in sorted(self.match(spec.lhs, spec.where)):
                match = Match(self, bindings)
                if (rhs := right_side(spec, match, self.functions)) is not None:
                    todo.append((spec, root, rhs, match))
        before = self.counts(), self.changes
        for spec, _, _, match in todo:
            if spec.subsume:
                self.subsume(spec.lhs, match)
        for _, root, rhs, match in todo:
            self.union(root, self.add(rhs, match))
        self.rebuild()
        return before != (self.counts(), self.changes)

    def counts(self):
        return len(self.rows), len(self.by_class)


def subsumed_rows(graph):
    image = graph.to_image()
    ops, offsets, children = image.ops, image.child_offsets, image.children.tolist()
    rows = () if image.subsumed is None else image.subsumed.nonzero()[0]
    names = image.op_names or range(2**32)
    return [(names[ops[row]], children[offsets[row] : offsets[row + 1]]) for row in rows]


def correspondence(naive, graph):
    """The engine's class for each naive one. Fails unless the two graphs are the same."""

    def key(op, children):
        return op, tuple(sorted(children) if op in naive.commutative else children)

    theirs = {key(*node): c for c in graph.classes().tolist() for node in graph.nodes(c)}
    assert (len(theirs), len(set(theirs.values()))) == naive.counts()
    assert (graph.num_rows, graph.num_classes) == naive.counts()
    ids, waiting = {}, list(naive.rows.items())
    while waiting:
        rows, waiting = waiting, []
        for (op, children), c in rows:
            if all(child in ids for child in children):
                found = theirs[key(op, [ids[child] for child in children])]
                assert ids.setdefault(c, found) == found
            else:
                waiting.append(((op, children), c))
        assert len(waiting) < len(rows)
    assert len(set(ids.values())) == len(ids)
    expected = {key(op, [ids[child] for child in children]) for op, children in naive.subsumed}
    assert {key(*row) for row in subsumed_rows(graph)} == expected
    for c, found in ids.items():
        if naive.fold is not None:
            assert graph.constant(found) == naive.constants.get(c)
        if naive.analysis:
            assert graph.data(found) == naive.data[c]
    return ids
