"""A naive congruence closure that shares nothing with the engine, and graphs to try it on."""

import random
from dataclasses import dataclass, field

import numpy as np

import egcanon


@dataclass
class Graph:
    rows: list  # (op, children, eclass)
    unions: list = field(default_factory=list)
    commutative: tuple = ()
    costs: list | None = None
    roots: list = field(default_factory=list)

    def image(self):
        return egcanon.Image(
            [op for op, _, _ in self.rows],
            np.cumsum([0] + [len(children) for _, children, _ in self.rows]),
            [child for _, children, _ in self.rows for child in children],
            [eclass for _, _, eclass in self.rows],
            commutative=self.commutative,
            costs=self.costs,
            roots=self.roots,
        )


@dataclass
class Closed:
    rounds: list  # (pairs, merges)
    converged: bool
    find: dict
    graph: Graph
    row_map: list
    signatures: list


def signature(op, children):
    mask = 2**32 - 1
    value = (op * 0x9E3779B1 + 0x7F4A7C15) & mask
    for child in children:
        rotated = (value << 13 | value >> 19) & mask
        value = ((rotated ^ child) * 0x85EBCA6B + 1) & mask
    value = (value ^ value >> 16) * 0xC2B2AE35 & mask
    return value ^ value >> 15


def close(graph, max_rounds=None):
    """Runs synchronous rounds, rewriting and regrouping every row each time."""
    find = {eclass: eclass for _, _, eclass in graph.rows}
    members = {eclass: [eclass] for eclass in find}

    def unite(a, b):
        keep, drop = sorted((find[a], find[b]))
        if keep != drop:
            find.update(dict.fromkeys(members[drop], keep))
            members[keep] += members.pop(drop)
        return keep != drop

    def key(row):
        op, children, _ = graph.rows[row]
        children = [find[child] for child in children]
        return op, tuple(sorted(children) if op in graph.commutative else children)

    for a, b in graph.unions:
        unite(a, b)
    live = list(range(len(graph.rows)))
    survivor = list(live)
    rounds = []
    while len(rounds) != max_rounds and (not rounds or rounds[-1][1]):
        first = {}
        for row in live:
            survivor[row] = first.setdefault(key(row), row)
        dropped = [row for row in live if survivor[row] != row]
        merges = sum(unite(graph.rows[row][2], graph.rows[survivor[row]][2]) for row in dropped)
        live = list(first.values())
        rounds.append((len(dropped), merges))

    place = {row: index for index, row in enumerate(live)}
    row_map = []
    for row, earlier in enumerate(survivor):
        row_map.append(place[row] if earlier == row else row_map[earlier])
    costs = None
    if graph.costs is not None:
        costs = [float("inf")] * len(live)
        for cost, new in zip(graph.costs, row_map, strict=True):
            costs[new] = min(costs[new], cost)
    rows = [(*key(row), find[graph.rows[row][2]]) for row in live]
    result = Graph(rows, [], graph.commutative, costs, [find[root] for root in graph.roots])
    signatures = [signature(*key(row)) for row in range(len(graph.rows))]
    return Closed(rounds, bool(rounds) and not rounds[-1][1], find, result, row_map, signatures)


def assert_matches(result, expected, rounds=True):
    """Checks a full result against `close`'s, round by round if `rounds`."""
    assert result.converged == expected.converged
    if rounds:
        assert [(r.pairs, r.merges) for r in result.rounds] == expected.rounds
    assert result.total_pairs == sum(pairs for pairs, _ in expected.rounds)
    assert result.total_merges == sum(merges for _, merges in expected.rounds)
    assert result.rewrites.tolist() == sorted([a, b] for a, b in expected.find.items() if a != b)
    assert result.find(list(expected.find)).tolist() == list(expected.find.values())
    assert result.row_map.tolist() == expected.row_map
    assert result.signatures.tolist() == expected.signatures
    assert result.image == expected.graph.image()
    assert result.image.num_classes == len(set(expected.find.values()))


def random_graph(seed, size=None):
    """Near-copies of one random graph, so that merges cascade.

    The seed decides cycles, row order, id order and spacing, arities, and rows a class.
    """
    rng = random.Random(seed)
    size = rng.choice([0, 1, 3, 10, 30, 80]) if size is None else size
    copies = rng.choice([1, 2, 2, 3])
    classes = -(-size // copies)
    leaves = max(1, classes // rng.choice([3, 10]))
    cyclic, window = rng.random() < 0.3, rng.choice([2, 8, classes]) + classes // 20
    arities = rng.choice([[1], [2], [1, 2, 2], [1, 2, 3], [2, 3, 4, 9]])
    ops, extra_rows = rng.choice([1, 3, 8]), rng.choice([0, 0, 0.4])

    def inner_row(eclass):
        choices = range(classes) if cyclic else range(max(0, eclass - window), eclass)
        return rng.randrange(ops), rng.choices(choices, k=rng.choice(arities)), eclass

    base = [(ops + c, [], c) for c in range(min(leaves, classes))]
    for eclass in range(leaves, classes):
        base.append(inner_row(eclass))
        while rng.random() < extra_rows:
            base.append(inner_row(eclass))
    commutative = tuple(op for op in range(ops) if rng.random() < 0.3)

    rows, unions = [], []
    joined = rng.choice([0.5, 0.95, 1])
    for copy in range(copies):
        shift = copy * classes
        for op, children, eclass in base:
            children = [child + shift for child in children]
            if op in commutative or rng.random() < 0.02:
                rng.shuffle(children)
            if not children and copy and rng.random() < 0.8:
                op += shift
                if rng.random() < joined:
                    unions.append((eclass + shift, eclass))
            rows.append((op, children, eclass + shift))
    total = copies * classes
    if total and rng.random() < 0.4:
        unions += [(rng.randrange(total), rng.randrange(total)) for _ in range(1 + total // 50)]

    spacing = rng.choice([1, 1, 2, (2**32 - 2) // max(1, total - 1)])
    ids = [spacing * eclass for eclass in range(total)]
    if rng.random() < 0.3:
        rng.shuffle(ids)
    if rng.random() < 0.4:
        rng.shuffle(rows)
    return Graph(
        [(op, tuple(ids[c] for c in children), ids[eclass]) for op, children, eclass in rows],
        [(ids[a], ids[b]) for a, b in unions],
        commutative,
        [rng.choice([0.5, 1.0, -2.0, float("inf")]) for _ in rows] if rng.random() < 0.5 else None,
        rng.choices(ids, k=rng.randrange(3)) if ids else [],
    )
