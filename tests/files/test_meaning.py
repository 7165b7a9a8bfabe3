"""Saving changes no meaning: a number stays that number, and a string stays a string."""

import io
import json
import pickle
import random
from fractions import Fraction

import numpy as np
import pytest

import egcanon
from egcanon import EGraph, InputError, Rule

NUMBERS = [0, 1, -7, 2**70, 1.0, -0.0, 0.0, 1e22, 1e-7, True, False, Fraction(-1, 3)]
NUMBERS += [float("inf"), float("-inf"), float("nan")]
STRINGS = [*map(str, NUMBERS), "x", "", "a b", "(f x)", "?a", '"', '"q"', '"1"', "1e999", "é\n"]
# A file's text, and the operator that it stands for.
SPELLINGS = {
    "5": 5,
    "2.50": 2.5,
    "3/6": Fraction(1, 2),
    '"n"': "n",
    '"8"': "8",
    "Vec<i64, 2>": None,
}


def from_json(texts):
    nodes = {f"n{at}": {"op": text, "eclass": f"c{at}"} for at, text in enumerate(texts)}
    return egcanon.read(io.StringIO(json.dumps({"nodes": nodes})))


def through(suffix):
    def saved(graph, folder):
        graph.to_image().write(folder / f"graph{suffix}")
        return EGraph.from_image(egcanon.read(folder / f"graph{suffix}"))

    return saved


def from_columns(graph, _):
    image = graph.to_image()
    columns = image.ops, image.child_offsets, image.children, image.eclasses
    return EGraph.from_image(egcanon.Image(*columns, op_names=list(image.op_names)))


WAYS = [
    through(".json"),
    through(".npz"),
    from_columns,
    lambda graph, _: EGraph.from_image(graph.to_image()),
    lambda graph, _: EGraph.from_image(pickle.loads(pickle.dumps(graph.to_image()))),
    lambda graph, _: pickle.loads(pickle.dumps(graph)),
]


@pytest.mark.parametrize("seed", range(40))
def test_any_graph_means_the_same_after_any_chain_of_saves(tmp_path, seed):
    rng = random.Random(seed)
    texts = rng.sample(list(SPELLINGS), rng.choice([0, 4]))
    graph = EGraph.from_image(from_json(texts)) if texts else EGraph()
    # By `repr`, which tells 1 from 1.0, True and "1".
    leaves = {repr(value): value for value in (SPELLINGS[text] or text for text in texts)}
    absent = {repr(value): value for value in [*NUMBERS, *STRINGS, *SPELLINGS]}
    terms = []
    for _ in range(4):
        leaves |= {repr(value): value for value in rng.sample(NUMBERS + STRINGS, 4)}
        for value in leaves.values():
            graph.add(value)
        op, *children = rng.choices(list(leaves.values()), k=3)
        terms.append((op, *((child,) for child in children)))
        graph.add_term(terms[-1])
        size = graph.num_rows, graph.num_classes

        graph = rng.choice(WAYS)(graph, tmp_path)

        assert (graph.num_rows, graph.num_classes) == size
        assert all(graph.lookup(term) is not None for term in terms)
        assert all(graph.lookup((v,)) is None for key, v in absent.items() if key not in leaves)
        for key, value in leaves.items():
            eclass = graph.lookup((value,))
            assert [repr(op) for op, _ in graph.nodes(eclass)] == [key]
            assert repr(graph.constant(eclass)) == ("None" if isinstance(value, str) else key)
            assert graph.lookup(graph.extract(eclass).term()) == eclass


@pytest.mark.parametrize("suffix", [".json", ".npz"])
def test_a_files_texts_are_written_back_as_they_were(tmp_path, suffix):
    graph = EGraph.from_image(from_json(SPELLINGS))
    graph.add_term('(f 5 "5" 6)')
    graph.to_image().write(tmp_path / f"graph{suffix}")
    names = egcanon.read(tmp_path / f"graph{suffix}").op_names
    assert sorted(map(str, names)) == sorted([*SPELLINGS, "f", "5", "6"])


def test_a_name_from_a_file_means_its_operator_everywhere():
    image = from_json(["2", '"n"', "two"])
    graph = EGraph.from_image(image)
    assert [graph.add(name) for name in image.op_names] == [0, 1, 2]
    graph.saturate([Rule((image.op_names[0],), "two")])
    assert graph.extract(0, costs={image.op_names[0]: 9}).term() == "two"
    assert graph.extract(0, costs={2: 9}).term() == "two"
    assert graph.extract(0, costs={"two": 9, "2": 99}).terms == [2]
    assert graph.extract(1).term() == '"n"'


def test_new_integers_are_ids_in_an_image_without_names():
    graph = EGraph.from_image(egcanon.Image([7], [0, 0], []), commutative=[3])
    graph.add(3, graph.add(0), 0)
    image = graph.to_image()
    assert (image.op_names, image.ops.tolist(), image.commutative.tolist()) == (
        None,
        [7, 0, 3],
        [3],
    )


@pytest.mark.parametrize(
    ("flags", "cause"), [([True], "has 1 entries, for 2"), ([True, True], "spells no other value")]
)
def test_flags_that_do_not_fit_the_names_are_refused(tmp_path, flags, cause):
    from_json(["2", "x"]).write(tmp_path / "graph.npz")
    with np.load(tmp_path / "graph.npz") as archive:
        np.savez(tmp_path / "bad.npz", **dict(archive, op_names_spelled=np.array(flags)))
    with pytest.raises(InputError, match=cause):
        egcanon.read(tmp_path / "bad.npz")
