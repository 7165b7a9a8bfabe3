"""An EGraph that starts from a file's names and types."""

import random

import pytest

import egcanon
from egcanon import EGraph, InputError
from files.samples import loaded, node


def leaves(tmp_path, types):
    nodes = {f"c{at}": node(f"x{at}", f"c{at}") for at in range(len(types))}
    class_data = {f"c{at}": {"type": kind} for at, kind in enumerate(types)}
    return loaded(tmp_path, {"nodes": nodes, "class_data": class_data})


def test_no_series_of_unions_joins_two_types(tmp_path):
    rng, refused = random.Random(1), 0
    for _ in range(100):
        types = rng.choices([None, None, "i64", "f64"], k=10)
        graph = EGraph.from_image(leaves(tmp_path, types))
        ids = [*range(10), *(graph.add(("new", n)) for n in range(4))]
        members = {c: frozenset([c]) for c in ids}
        for _ in range(15):
            pairs = [rng.choices(ids, k=2) for _ in range(rng.choice([0, 1, 1, 3]))]
            after = dict(members)
            for a, b in pairs:
                after |= dict.fromkeys(joined := after[a] | after[b], joined)
            if any({"i64", "f64"} <= {types[c] for c in m if c < 10} for m in after.values()):
                refused += 1
                with pytest.raises(InputError, match="types differ"):
                    graph.union_many(pairs)
            else:
                graph.union_many(pairs)
                members = after
            assert graph.find(ids).tolist() == [min(members[c]) for c in ids]
    assert refused > 100


def test_an_unknown_class_is_named_by_its_union(tmp_path):
    graph = EGraph.from_image(leaves(tmp_path, ["i64", "i64"]))
    with pytest.raises(InputError, match=r"unions\[1\] names class 9"):
        graph.union_many([(0, 1), (0, 9)])
    assert graph.num_classes == 2


def test_a_new_class_inherits_nothing_from_the_merged_class_whose_id_it_gets(tmp_path):
    start = egcanon.canonicalize(leaves(tmp_path, ["i64", "f64", "i64"]), [(0, 2)]).image
    graph = EGraph.from_image(start)
    assert graph.add("new") == 2
    image = graph.to_image()
    assert (dict(image.class_names), image.class_data(2)) == ({0: "c0", 1: "c1"}, {})
    assert graph.union(2, 1)
