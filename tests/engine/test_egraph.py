import math
import pickle
import random
import threading
from collections import namedtuple
from dataclasses import dataclass, field, make_dataclass
from decimal import Decimal

import numpy as np
import pytest

import egcanon
from egcanon import EGraph, InputError
from oracle import Graph, close, random_graph


def grow_at_random(rng, graph, bulk, steps):
    """Takes random steps on `graph`, and records every row and union in `bulk`."""
    ids = [eclass for _, _, eclass in bulk.rows]

    def new_row(choices):
        arity = rng.choice([0, 1, 2, 2, 3, 5]) if choices else 0
        return rng.randrange(3 if arity else 12), rng.choices(choices, k=arity), rng.random()

    def record(op, children, cost, eclass):
        bulk.rows.append((op, tuple(children), eclass))
        bulk.costs.append(cost)
        ids.append(eclass)

    for _ in range(steps):
        step = rng.random()
        if step < 0.6 or not ids:
            op, children, cost = new_row(ids[-6:])
            record(op, children, cost, graph.add(op, *children, cost=cost))
        elif step < 0.7:
            rows = [new_row(ids[-4:] + [~j for j in range(i)]) for i in range(rng.randrange(12))]
            added = graph.add_many(
                np.array([op for op, _, _ in rows], np.int32),
                np.cumsum([0] + [len(children) for _, children, _ in rows]),
                [child for _, children, _ in rows for child in children],
                costs=[cost for _, _, cost in rows],
            ).tolist()
            for (op, children, cost), eclass in zip(rows, added, strict=True):
                record(op, [added[~c] if c < 0 else c for c in children], cost, eclass)
        elif step < 0.8:
            bulk.unions.append((rng.choice(ids), rng.choice(ids)))
            graph.union(*bulk.unions[-1])
        elif step < 0.82:
            pairs = [(rng.choice(ids), rng.choice(ids)) for _ in range(rng.randrange(3))]
            graph.union_many(pairs)
            bulk.unions += pairs
        else:
            graph.rebuild()


def assert_equals_bulk(graph, bulk):
    expected, image = close(bulk), graph.to_image()
    assert graph.find(list(expected.find)).tolist() == list(expected.find.values())
    assert (graph.num_rows, graph.num_classes) == (image.num_rows, image.num_classes)
    for closed in (expected.graph.image(), egcanon.canonicalize(bulk.image(), bulk.unions).image):
        names = image.op_names
        assert [op if names is None else names[op] for op in image.ops] == closed.ops.tolist()
        for column in ("child_offsets", "children", "eclasses", "costs", "roots"):
            assert np.array_equal(getattr(image, column), getattr(closed, column))
        assert image.num_classes == closed.num_classes


@pytest.mark.parametrize("block", range(4))
def test_any_interleaving_equals_one_bulk_run(block):
    for seed in range(60 * block, 60 * (block + 1)):
        rng = random.Random(seed)
        graph, bulk = EGraph(commutative=[1]), Graph([], commutative=(1,), costs=[])
        for _ in range(3):
            grow_at_random(rng, graph, bulk, rng.choice([5, 40, 150]))
            assert_equals_bulk(graph, bulk)


def test_growing_from_an_image_equals_one_bulk_run():
    for seed in range(200):
        bulk = random_graph(seed)
        bulk.costs = bulk.costs or [1.0] * len(bulk.rows)
        graph = EGraph.from_image(bulk.image())
        graph.union_many(bulk.unions)
        grow_at_random(random.Random(seed), graph, bulk, seed % 30)
        assert_equals_bulk(graph, bulk)


def test_adding_a_row_again_finds_it_even_before_a_rebuild():
    graph = EGraph()
    a, b = graph.add("a"), graph.add("b")
    fa, fb = graph.add("f", a), graph.add("f", b)
    assert graph.union(b, a) and not graph.union(a, b)
    assert graph.find(fa) != graph.find(fb)
    assert graph.add("f", b) == fa == graph.find(fb)
    assert (graph.num_rows, graph.rebuild()) == (3, 0)


Point = namedtuple("Point", "x y")


@dataclass(frozen=True)
class Literal:
    value: object


@dataclass(frozen=True)
class Tagged(Literal):
    tag: str = field(compare=False)

    def __eq__(self, other):
        return (self.value, self.tag) == (other.value, other.tag)


@dataclass(frozen=True)
class Listed(Literal):
    items: list = field(hash=False)


def awkward_values():
    atoms = [1, 1.0, True, "1", b"1", 0, 0.0, -0.0, False, None, float("nan"), 1 + 0j]
    atoms += [complex(1, -0.0), np.float32(1), np.float64(1), np.int64(1), np.float32("nan")]
    atoms += [Decimal("1"), Decimal("1.0"), (), ((),), ((), ()), range(0), range(1, 1), tuple]
    wrappers = [
        lambda x: x,
        lambda x: (x, "pad"),
        lambda x: ("pad", (x,)),
        lambda x: Point(x, "pad"),
        lambda x: frozenset([x]),
        Literal,
    ]
    wrapped = [wrap(atom) for wrap in wrappers for atom in atoms]
    return [*wrapped, Tagged(1, "a"), Tagged(1, "b"), Listed(1, [2]), Listed(1, [3])]


@pytest.mark.parametrize("base", [Decimal, float, complex, np.float32, np.float64, np.complex64])
def test_a_subclass_of_a_number_keeps_its_own_equality(base):
    class Amount(base):
        __hash__ = base.__hash__

        def __eq__(self, other):
            return self.unit == other.unit

    def amount(unit):
        value = Amount(1)
        value.unit = unit
        return value

    graph = EGraph()
    assert [graph.add(amount(unit)) for unit in "aba"] == [0, 1, 0]
    assert [graph.add(Literal(amount(unit))) for unit in "aba"] == [2, 3, 2]


def test_a_dataclass_operator_may_have_any_field_names():
    Odd = make_dataclass("Odd", [("mro", tuple, ()), ("name", str, "")], frozen=True)
    graph = EGraph()
    assert [graph.add(Odd(name=name)) for name in "aba"] == [0, 1, 0]


def test_a_batch_lowers_a_cost_of_zero_to_minus_zero():
    graph = EGraph()
    graph.add("x", cost=0.0)
    graph.add_many(["x"], [0, 0], [], costs=[-0.0])
    assert np.signbit(graph.to_image().costs).tolist() == [True]


def test_a_batch_of_old_rows_may_not_refer_forwards():
    graph = EGraph()
    graph.add("f", graph.add("x"))
    with pytest.raises(InputError, match="in row 0, is ~1"):
        graph.add_many(["f", "x"], [0, 1, 1], [~1])


def test_operators_compare_exactly():
    graph = EGraph()
    ids = [graph.add(value) for value in awkward_values()]
    assert ids == list(range(len(ids)))
    assert [graph.add(value) for value in awkward_values()] == ids
    assert list(map(repr, graph.to_image().op_names)) == list(map(repr, awkward_values()))


def test_bad_input_changes_nothing():
    graph = EGraph()
    a, b = graph.add("a"), graph.add("b")
    for call, message in [
        (lambda: graph.add("f", a, 7), r"children\[1\] names class 7"),
        (lambda: graph.add("f", -1), r"children\[0\] is -1"),
        (lambda: graph.add("f", 0.0), r"children\[0\] is 0.0"),
        (lambda: graph.add("f", cost=math.nan), "cost is nan"),
        (lambda: graph.add_many(["f", "g"], [0, 1, 2], [a, ~1]), "in row 1, is ~1"),
        (lambda: graph.add_many(["f", "g"], [0, 1, 2], [a, 2]), "in row 1, names class 2"),
        (lambda: graph.add_many(["f"], [0, 2], [a]), r"child_offsets\[1\] is 2"),
        (lambda: graph.add_many(["f"], [0, 0], [], costs=[1, 2]), "costs has 2"),
        (lambda: graph.union_many([(a, b), (a, 9)]), r"unions\[1\] names class 9"),
        (lambda: graph.find(5), "names class 5"),
        (lambda: graph.to_image([4]), r"roots\[0\] names class 4"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    with pytest.raises(TypeError, match="unhashable"):
        graph.add(["f"])
    assert (graph.num_rows, graph.num_classes) == (2, 2)


def test_a_second_thread_gets_an_error():
    inside, release = threading.Event(), threading.Event()

    def slow_ops():
        inside.set()
        release.wait(30)
        yield "a"

    graph = EGraph()
    thread = threading.Thread(target=graph.add_many, args=(slow_ops(), [0, 0], []))
    thread.start()
    inside.wait(30)
    with pytest.raises(egcanon.StateError, match="one thread at a time"):
        graph.add("b")
    release.set()
    thread.join()
    assert graph.add("a") == 0


TYPED = """{"nodes": {
    "n1": {"op": "1", "eclass": "int"}, "n2": {"op": "1", "eclass": "big"},
    "n3": {"op": "x", "eclass": "x"},
    "n4": {"op": "f", "eclass": "top", "children": ["n1"], "subsumed": true}},
  "root_eclasses": ["top"], "class_data": {"int": {"type": "i64"}, "big": {"type": "BigInt"}}}"""


@pytest.mark.parametrize("suffix", [".json", ".npz"])
def test_labels_of_a_file_carry_over(tmp_path, suffix):
    (tmp_path / "in.json").write_text(TYPED)
    image = egcanon.read(tmp_path / "in.json")
    graph = EGraph.from_image(image)
    assert graph.to_image() == image
    with pytest.raises(InputError, match="types differ"):
        graph.union(0, 1)
    with pytest.raises(InputError, match="both named 1"):
        graph.add(1)
    assert graph.add(graph.operator(image.ops[1])) == 1
    assert graph.add("f", 0) == 3
    graph.union(graph.add("g", graph.add("x")), 3)
    grown = graph.to_image()
    assert grown.subsumed.tolist() == [False, False, False, True, False]
    grown.write(tmp_path / f"out{suffix}")
    again = egcanon.read(tmp_path / f"out{suffix}")
    assert [again.op_names[op] for op in again.ops] == ["1", "1", "x", "f", "g"]
    assert again.class_names[again.roots[0]] == "top"


def test_an_id_from_the_images_own_column_is_that_operator():
    image = egcanon.Image([0, 7], [0, 0, 1], [0])
    graph = EGraph.from_image(image)
    assert (graph.add(image.ops[1], 0), graph.num_rows) == (1, 2)


def test_operators_may_come_from_anything_that_lends_an_array():
    class Tensor:
        def __array__(self, dtype=None, copy=None):
            return np.array([4, 4])

        def __iter__(self):
            return iter([object(), object()])

    graph = EGraph()
    assert graph.add_many(Tensor(), [0, 0, 0], []).tolist() == [graph.add(4)] * 2


@pytest.mark.parametrize("by_id", [False, True])
def test_an_image_with_a_nan_operator_equals_its_copy(by_id):
    def image(name):
        return egcanon.Image([0], [0, 0], [], op_names={0: name} if by_id else [name])

    assert pickle.loads(pickle.dumps(image(("lit", math.nan)))) == image(("lit", math.nan))
    assert image(("lit", math.nan)) != image(("lit", 1.0))


@pytest.mark.parametrize("kind", [egcanon.Image, EGraph])
def test_a_half_built_object_has_a_repr(kind):
    assert repr(kind.__new__(kind)) == f"<egcanon.{kind.__name__}>"
