"""Graphs that are hard for a device, and their comparison with the CPU engine."""

import numpy as np
import pytest

import egcanon
from egcanon import cuda

COLUMNS = ("ops", "child_offsets", "children", "eclasses", "costs", "roots")


def from_rows(rows, **options):
    """An image of (op, children) rows."""
    offsets = np.cumsum([0, *(len(children) for _, children in rows)])
    children = [child for _, children in rows for child in children]
    return egcanon.Image([op for op, _ in rows], offsets, children, **options)


def random_graph(seed, rows=None):
    """Two copies of a cyclic graph, partly joined, so that merges cascade over several rounds."""
    random = np.random.default_rng(seed)
    half = (rows or int(random.integers(2, 120))) // 2
    classes = int(random.integers(half // 2 + 1, half + 1))
    arities = random.choice(4, half, p=[0.15, 0.4, 0.35, 0.1])
    if rows is None and seed % 3 == 0:
        arities[random.integers(half, size=2)] = 37
    ops = np.where(arities == 0, random.integers(half, size=half), random.integers(4, size=half))
    eclasses = np.concatenate([np.arange(classes), random.integers(classes, size=half - classes)])
    children = [random.integers(classes, size=arity) for arity in arities]

    span = random.choice([2 * classes, 3 * classes, 2**32 - 1])
    ids = random.choice(span, 2 * classes, replace=False).reshape(2, classes)
    order = [(row % half, row // half) for row in random.permutation(2 * half)]
    commutative = random.choice(4, random.integers(4), replace=False)

    def row_of_copy(row, copy):
        own = ids[copy][children[row]]
        return ops[row], random.permutation(own) if ops[row] in commutative else own

    image = from_rows(
        [row_of_copy(*entry) for entry in order],
        eclasses=[ids[copy][eclasses[row]] for row, copy in order],
        commutative=commutative,
        costs=random.choice([-1.5, -0.0, 0.0, 2, np.inf], 2 * half) if seed % 2 else None,
        roots=random.choice(ids.ravel(), random.integers(3)),
    )
    joined = ids.T[random.random(classes) < random.choice([0, 0.3])]
    return image, np.concatenate([joined, random.choice(ids.ravel(), (random.integers(3), 2))])


def chain(depth):
    """f(f(...a)) and f(f(...b)), with a = b: one merge a round."""
    rows = [(0, []), (1, []), *((2, [row]) for row in range(2 * depth))]
    return from_rows(rows), [(0, 1)]


def hot_bucket(size):
    """Distinct leaves joined in a chain, so that all of their parents fall into one bucket."""
    rows = [*((1 + leaf, []) for leaf in range(size)), *((0, [leaf]) for leaf in range(size))]
    return from_rows(rows), [(leaf, leaf + 1) for leaf in range(size - 1)]


def wide_rows(arity, commutative):
    """Rows that are equal only as multisets, once a late merge has moved their children."""
    random = np.random.default_rng(arity)
    leaves = 40
    rows = [(10 + leaf, []) for leaf in range(leaves)]
    rows += [(1, [0]), (1, [1])]
    children = random.integers(leaves, size=arity - 1)
    rows += [
        (0, [*children, leaves]),
        (0, [leaves + 1, *children[::-1]]),
        (0, [*children, leaves + 1]),
    ]
    rows += [(0, [*children, 2]), (0, children[: arity // 2]), (1, [leaves + 2]), (1, [leaves + 3])]
    # Falling ids give the representative a different place in the sorted row.
    ids = np.arange(len(rows))[::-1]
    rows = [(op, ids[list(own)]) for op, own in rows]
    return from_rows(rows, eclasses=ids, commutative=[0] * commutative), [ids[:2]]


def many_wide_rows(seed):
    """Commutative rows too long for one thread to sort, in pairs that differ only in order."""
    random = np.random.default_rng(seed)
    rows = [(10 + leaf, []) for leaf in range(8)]
    for op, arity in zip([0, 1, 2] * 2, random.integers(33, 40, size=6), strict=True):
        children = random.integers(8, size=arity)
        rows += [(op, children), (op, random.permutation(children))]
    return from_rows(rows, commutative=[0, 2]), [(0, 1)]


def densely_numbered(image, unions):
    """The same graph in ids that `cuda.canonicalize` takes, with gaps, and no costs or roots."""
    ids = np.unique(image.eclasses)
    children, eclasses, unions = (
        3 * np.searchsorted(ids, column) for column in (image.children, image.eclasses, unions)
    )
    columns = image.ops, image.child_offsets, children, eclasses
    return egcanon.Image(*columns, commutative=image.commutative), unions


def assert_same_result(ours, theirs):
    assert (ours.backend, theirs.backend) == ("cuda", "cpu")
    assert [(r.pairs, r.merges) for r in ours.rounds] == [
        (r.pairs, r.merges) for r in theirs.rounds
    ]
    assert ours.converged == theirs.converged
    for name in ("signatures", "rewrites", "row_map"):
        assert_same_bytes(name, getattr(ours, name), getattr(theirs, name))
    for name in COLUMNS:
        assert_same_bytes(name, getattr(ours.image, name), getattr(theirs.image, name))
    assert ours.image == theirs.image
    assert ours.image.num_classes == theirs.image.num_classes


def assert_same_bytes(name, ours, theirs):
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), name
    assert ours.tobytes() == theirs.tobytes(), name


def check_run(image, unions=None, **options):
    """Compares the end of a run, and returns the device's result."""
    ours = egcanon.canonicalize(image, unions, backend="cuda", **options)
    theirs = egcanon.canonicalize(image, unions, backend="cpu", schedule="synchronous", **options)
    assert_same_result(ours, theirs)
    return ours


def check_each_round(image, unions=None):
    """Compares the whole state before the first round and after each. Returns the last."""
    with (
        egcanon.resident(image, unions, backend="cuda") as ours,
        egcanon.resident(image, unions, backend="cpu") as theirs,
    ):
        while True:
            result = ours.read("full")
            assert_same_result(result, theirs.read("full"))
            if result.converged:
                return result
            mine, reference = ours.step(), theirs.step()
            assert (mine.pairs, mine.merges) == (reference.pairs, reference.merges)


def check_device_run(cupy, image, unions=(), *, move=None, **options):
    """Compares `cuda.canonicalize` with the CPU. `move` puts a NumPy array on the device."""
    move = move or cupy.asarray
    unions = np.array(unions, np.uint32).reshape(-1, 2)
    columns = [move(getattr(image, name)) for name in COLUMNS[:4]]
    ours = cuda.canonicalize(
        *columns, unions=move(unions), commutative=image.commutative, **options
    )
    theirs = egcanon.canonicalize(image, unions, backend="cpu", schedule="synchronous", **options)
    assert [round[:2] for round in ours.rounds] == [round[:2] for round in theirs.rounds]
    for name in ("converged", "total_pairs", "total_merges"):
        assert getattr(ours, name) == getattr(theirs, name), name
    assert (ours.num_rows, ours.num_classes) == (theirs.image.num_rows, theirs.image.num_classes)
    for name in (*COLUMNS[:4], "row_map", "rewrites"):
        assert isinstance(getattr(ours, name), cupy.ndarray)
        expected = getattr(theirs.image if name in COLUMNS else theirs, name)
        assert_same_bytes(name, cupy.asnumpy(getattr(ours, name)), expected)
    return ours


def check_same_error(cupy, **arrays):
    """`cuda.canonicalize` refuses these arrays in the words that the host's checks use."""
    arrays = {name: np.array(values) for name, values in arrays.items()}
    with pytest.raises(egcanon.InputError) as theirs:
        columns = {name: array for name, array in arrays.items() if name != "unions"}
        egcanon.canonicalize(egcanon.Image(**columns), arrays.get("unions"), backend="cpu")
    try:
        cuda.canonicalize(**{name: cupy.asarray(array) for name, array in arrays.items()})
    except egcanon.InputError as ours:
        assert str(ours) == str(theirs.value)
    else:
        raise AssertionError(f"the device accepted what the host refused: {theirs.value}")
