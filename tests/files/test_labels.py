import itertools
import json
import pickle

import pytest

import egcanon
from files.samples import loaded, node, typed


def test_packed_names_act_as_a_sequence(tmp_path):
    names, expected = loaded(tmp_path, typed()).node_names, list(typed()["nodes"])
    assert names == expected and names == tuple(expected) and names != expected[::-1]
    assert (names[-1], names[1:4], names[::-2]) == (expected[-1], expected[1:4], expected[::-2])
    assert names.index("größe") == 2
    assert "one" in names and 1 not in names and "\ud800" not in names
    with pytest.raises(IndexError):
        names[5]


def test_labels_pickle_and_count_in_equality(tmp_path):
    image = loaded(tmp_path, typed())
    copy = pickle.loads(pickle.dumps(image))
    assert copy == image and hash(copy) == hash(image)
    assert not copy.subsumed.flags.writeable
    for old, new in [("$a", "$b"), ("true", "false"), ("loop", "ring"), ("gone", "lost")]:
        assert loaded(tmp_path, json.dumps(typed()).replace(old, new)) != image


@pytest.mark.parametrize("flags", [*itertools.product([False, True], repeat=2)])
def test_a_survivor_is_subsumed_if_any_of_its_rows_was(tmp_path, flags):
    nodes = {
        "first": node("x", "A", subsumed=flags[0]),
        "second": node("x", "B", subsumed=flags[1]),
        "other": node("y", "C", subsumed=True),
    }
    image = egcanon.canonicalize(loaded(tmp_path, {"nodes": nodes}, collisions="merge")).image
    assert image.node_names == ["first", "other"]
    assert image.subsumed.tolist() == [any(flags), True]


def leaves(tmp_path, **class_data):
    nodes = {name: node(name, name) for name in class_data}
    return loaded(tmp_path, {"nodes": nodes, "class_data": class_data})


@pytest.mark.parametrize("start", [egcanon.canonicalize, egcanon.resident])
@pytest.mark.parametrize("unions", [[(0, 1)], [(0, 2), (2, 1)], [(2, 3), (1, 3), (0, 2)]])
def test_unions_may_not_join_two_types(tmp_path, start, unions):
    image = leaves(tmp_path, a={"type": "i64"}, b={"type": "f64"}, u={}, v={"type": None})
    with pytest.raises(egcanon.InputError, match=rf"unions\[{len(unions) - 1}\].*'i64'.*'f64'"):
        start(image, unions)


def test_a_representative_takes_the_data_that_it_lacks(tmp_path):
    image = leaves(
        tmp_path, u={"let": "u"}, a={"type": "i64", "let": "a", "x": "y"}, b={"type": "f64"}
    )
    merged = egcanon.canonicalize(image, [(0, 1)]).image
    assert merged.class_data(0) == {"let": "u", "type": "i64", "x": "y"}
    assert image.class_data(0) == {"let": "u"}
    with pytest.raises(egcanon.InputError, match="types differ"):
        egcanon.canonicalize(merged, [(0, 2)])
    merged.write(tmp_path / "merged.json")
    assert list(json.loads((tmp_path / "merged.json").read_text())["class_data"]) == ["u", "b"]


def test_looking_a_class_up(tmp_path):
    image = loaded(tmp_path, typed())
    assert image.class_id("M-1") == 3
    with pytest.raises(egcanon.InputError, match="no class is named 'M-2'"):
        image.class_id("M-2")
    with pytest.raises(egcanon.InputError, match="'one' is a node, in class 'i64-0'"):
        image.class_id("one")
    with pytest.raises(egcanon.InputError, match="'M-1' has no row"):
        egcanon.canonicalize(image, [(0, 3)]).image.class_id("M-1")
    with pytest.raises(egcanon.InputError, match="class 4 has no row"):
        image.class_data(4)

    image = egcanon.Image([0, 1, 2], [0] * 4, [], [5, 9, 11], class_names={5: "a", 9: "b", 11: "b"})
    assert (image.class_id("a"), image.class_data(5), image.node_names) == (5, {}, None)
    with pytest.raises(egcanon.InputError, match="more than one class is named 'b'"):
        image.class_id("b")
