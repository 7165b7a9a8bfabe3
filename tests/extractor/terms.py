"""Builds e-graphs from (class, cost, children) rows, and checks extractions independently."""

import itertools
import math

import egcanon


def image_of(rows, roots=None, **options):
    """An image in which each row has an operator of its own."""
    return egcanon.Image(
        range(len(rows)),
        [0, *itertools.accumulate(len(children) for _, _, children in rows)],
        [child for _, _, children in rows for child in children],
        [eclass for eclass, _, _ in rows],
        costs=[cost for _, cost, _ in rows],
        roots=roots,
        **options,
    )


def random_rows(rng, count, costs):
    """Shuffled rows over sparse ids, with cycles and repeated children, and some roots."""
    ids = rng.sample(range(rng.choice([count, 2 * count, 2**32 - 1])), count)
    rows = [
        (eclass, rng.choice(costs), rng.choices(ids, k=rng.choice([0, 1, 1, 2, 2, 3])))
        for eclass in ids
        for _ in range(rng.randint(1, 3))
    ]
    rng.shuffle(rows)
    return rows, rng.choices(ids, k=rng.randint(1, 4))


def random_graph(rng, count, costs, unions=0.5, subsumes=True):
    """An `EGraph` with cycles, equal rows, wide rows and a commutative `+`, and its rows' ids."""
    graph, ids = egcanon.EGraph(commutative=["+"]), []
    arities = {"a": 0, "b": 0, "c": 0, "f": 1, "g": 1, "+": 2, "h": 3}
    for row in range(count):
        op = rng.choice([*arities]) if ids else "a"
        children = rng.choices(ids, k=arities[op]) if ids else []
        # In a large graph, three leaves would soon make everything equal.
        op = f"{op}{row}" if count > 20 and not children else op
        ids.append(graph.add(op, *children, cost=rng.choice(costs)))
        if subsumes and children and rng.random() < 0.05:
            graph.subsume((op, *children))
    graph.union_many([rng.choices(ids, k=2) for _ in range(int(unions * count))])
    return graph, ids


def rows_of(image):
    """An image's (class, cost, children) rows, in which a subsumed row's cost is infinite."""
    costs = image.costs.tolist()
    if image.subsumed is not None:
        costs = [math.inf if flag else c for c, flag in zip(costs, image.subsumed, strict=True)]
    slots, offsets = image.children.tolist(), image.child_offsets.tolist()
    children = [slots[start:end] for start, end in itertools.pairwise(offsets)]
    return list(zip(image.eclasses.tolist(), costs, children, strict=True))


def every_term(rows, roots):
    """The (tree cost, DAG cost) of each way to choose one row a class that has no cycle."""
    classes = sorted({eclass for eclass, _, _ in rows})
    members = [[r for r, row in enumerate(rows) if row[0] == eclass] for eclass in classes]

    def tree(eclass, choice, above, used):
        if eclass in above:
            return math.inf
        used.add(choice[eclass])
        _, cost, children = rows[choice[eclass]]
        return cost + sum(tree(child, choice, above | {eclass}, used) for child in children)

    for chosen in itertools.product(*members):
        choice, used = dict(zip(classes, chosen, strict=True)), set()
        total = sum(tree(root, choice, frozenset(), used) for root in set(roots))
        if total < math.inf:
            yield total, sum(rows[row][1] for row in used)


def price(image, extraction):
    """Checks that the rows are just what the roots need, children first, and sums their costs."""
    trees, needed, dag = {}, set(extraction.roots.tolist()), 0
    for row in extraction.rows.tolist():
        eclass, cost = int(image.eclasses[row]), float(image.costs[row])
        children = image.children[image.child_offsets[row] : image.child_offsets[row + 1]].tolist()
        assert eclass not in trees
        trees[eclass] = cost + sum(trees[child] for child in children)
        needed.update(children)
        dag += cost
    assert needed == set(trees)
    return sum(trees[root] for root in set(extraction.roots.tolist())), dag
