"""Equality saturation as its definition reads, sharing nothing with the engine.

Every iteration matches everything by brute force, and analyses are recomputed from nothing.
"""

import itertools
from collections import defaultdict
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


def split(term):
    return (term[0], term[1:]) if isinstance(term, tuple) else (term, ())


class Match(dict):
    def __init__(self, graph, bindings):
        super().__init__(bindings)
        self.graph = graph

    def constant(self, name):
        return self.graph.constants.get(self[name])

    def data(self, name):
        return self.graph.data[self[name]]


class Naive:
    def __init__(self, commutative=(), fold=None, analysis=None):
        self.commutative, self.fold, self.analysis = commutative, fold, analysis
        self.parents, self.rows, self.constants, self.data = [], {}, {}, {}
        self.changes = 0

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

    def rebuild(self):
        before = None
        while before != self.changes:
            before, rows = self.changes, {}
            for key, c in self.rows.items():
                self.union(c, rows.setdefault(self.key(*key), c))
            self.rows = {key: self.find(c) for key, c in rows.items()}
            if self.fold and before == self.changes:
                self._fold()
        self.by_class = defaultdict(list)
        for key, c in self.rows.items():
            self.by_class[c].append(key)
        if self.analysis:
            self._analyse()

    def _fold(self):
        self.constants = {}
        for (op, children), c in self.rows.items():
            if isinstance(op, int) and not children and self.constants.setdefault(c, op) != op:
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
            if row_op != op or len(children) != len(parts):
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
                if spec.when is None or spec.when(match):
                    todo.append((root, spec.rhs(match) if callable(spec.rhs) else spec.rhs, match))
        before = self.counts(), self.changes
        for root, rhs, match in todo:
            if rhs is not None:
                self.union(root, self.add(rhs, match))
        self.rebuild()
        return before != (self.counts(), self.changes)

    def counts(self):
        return len(self.rows), len(self.by_class)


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
    for c, found in ids.items():
        if naive.fold:
            assert graph.constant(found) == naive.constants.get(c)
        if naive.analysis:
            assert graph.data(found) == naive.data[c]
    return ids
