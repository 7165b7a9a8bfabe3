"""Builds e-graphs from (class, cost, children) rows, and checks extractions independently."""

import itertools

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
