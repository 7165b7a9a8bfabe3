"""Copies, pickles and subclasses of a graph, and graphs that start from a file."""

import copy
import operator
import pickle

import pytest

import egcanon
from egcanon import EGraph, InputError, Rule
from files.samples import loaded, node, typed

DUPLICATES = [
    EGraph.copy,
    copy.copy,
    copy.deepcopy,
    lambda graph: pickle.loads(pickle.dumps(graph)),
    lambda graph: pickle.loads(pickle.dumps(graph, 0)),
]


class Leaves:
    def make(self, op, children):
        return frozenset().union(*children) if children else frozenset([op])

    merge = staticmethod(operator.and_)


class Slotted(EGraph):
    __slots__ = ("title", "unset")


class Titled(Slotted):
    def __init__(self, title):
        super().__init__(commutative=["+"], fold={"+": operator.add}, analysis=Leaves())
        self.title, self.notes = title, [title]


@pytest.mark.parametrize("duplicate", DUPLICATES)
def test_a_copy_behaves_as_the_original_and_apart_from_it(duplicate):
    graph = Titled("mine")
    root = graph.add_term(("f", ("+", "x", 1), ((0.5, "t"),)))
    graph.saturate([Rule("(f ?a ?b)", "(g ?a)"), Rule("(idle ?a)", "?a")])
    graph.union(graph.add("y", cost=3), graph.add("x"))
    twin = duplicate(graph)
    assert (type(twin), twin.title, twin.notes) == (Titled, "mine", ["mine"])
    image, ids = graph.to_image(), range(6)
    assert twin.to_image() == image and twin.find(ids).tolist() == graph.find(ids).tolist()
    for each in (twin, graph):
        assert each.to_image() == image
        assert each.data(root) == {1}
        each.union(each.add("x"), each.add(41))
        assert each.constant(each.lookup("(+ 1 y)")) == 42
    assert twin.to_image() == graph.to_image()


@pytest.mark.parametrize("duplicate", DUPLICATES)
def test_a_copy_keeps_a_files_labels(tmp_path, duplicate):
    image = loaded(tmp_path, typed())
    twin = duplicate(EGraph.from_image(image))
    assert twin.to_image() == image
    with pytest.raises(InputError, match="types differ"):
        twin.union(image.class_id("i64-0"), image.class_id("Big-0"))


def test_a_pickle_names_no_private_module():
    assert b"egcanon._" not in pickle.dumps([Titled(""), Rule(egcanon.Var("a"), "x")])


@pytest.fixture
def exported(tmp_path):
    nodes = {
        "one": node("1", "i64-1"),
        "two": node("2", "i64-2"),
        "name": node('"n"', "String-0"),
        "var": node("Var", "Expr-0", "name"),
        "sum": node("+", "i64-sum", "one", "one"),
        "old": node("Neg", "Expr-1", "var", subsumed=True),
        "new": node("Minus", "Expr-1", "var", cost=5),
    }
    types = {each["eclass"]: {"type": each["eclass"].split("-")[0]} for each in nodes.values()}
    return loaded(tmp_path, {"nodes": nodes, "class_data": types, "root_eclasses": ["Expr-1"]})


def test_atoms_name_a_files_operators_by_their_text(exported):
    graph = EGraph.from_image(exported)
    assert graph.lookup('(Var "n")') == exported.class_id("Expr-0")
    assert graph.lookup("(+ 1 1)") == graph.lookup(("+", 1, 1)) == exported.class_id("i64-sum")
    assert graph.lookup(("+", 1, "1")) is None
    assert graph.nodes(graph.lookup("2")) == [(2, ())]
    assert graph.extract(None).terms == graph.extract("Expr-1").terms == [("Minus", ("Var", "n"))]


def test_a_files_numerals_fold(exported):
    graph = EGraph.from_image(exported, commutative=["+"], fold={"+": operator.add})
    assert graph.lookup("(+ 1 1)") == graph.find(exported.class_id("i64-2"))
    assert graph.constant(graph.add_term("(+ 2 1)")) == 3
    assert graph.lookup("(+ 1 2)") is not None


def test_a_string_that_is_no_files_is_no_number():
    graph = EGraph.from_image(egcanon.Image([0], [0, 0], [], op_names=["1"]), fold={})
    assert graph.constant(0) is graph.lookup("1") is None


def test_an_atom_that_several_operators_spell_is_refused(tmp_path):
    graph = EGraph.from_image(loaded(tmp_path, typed()))
    for call in (graph.add_term, graph.match, lambda text: graph.saturate([Rule(text, "x")])):
        with pytest.raises(InputError, match="both named 1"):
            call("(f 1)")


def test_rules_skip_subsumed_rows_and_respect_types(exported):
    graph = EGraph.from_image(exported)
    graph.saturate([Rule("(Neg ?a)", "?a"), Rule("(Minus ?a)", "(Sub 0 ?a)")])
    image = graph.to_image()
    assert image.subsumed.tolist() == [
        op == "Neg" for op in map(image.op_names.__getitem__, image.ops)
    ]
    assert (image.num_classes, image.node_names) == (exported.num_classes + 1, None)
    assert image.class_data(image.roots[0]) == {"type": "Expr"}
    with pytest.raises(InputError, match=r"rule 'unwrap' would join .*'Expr'.*'String'"):
        graph.saturate([Rule("(Var ?a)", "?a", name="unwrap")])


def test_congruence_that_joins_two_literals_warns_once(tmp_path, recwarn):
    nodes = {
        **{str(n): node(str(n), f"i64-{n}") for n in (1, 2, 3)},
        **{key: node(key, key) for key in "ab"},
        "fa": node("f", "i64-1", "a"),
        "fb": node("f", "i64-2", "b"),
    }
    types = {f"i64-{n}": {"type": "i64"} for n in (1, 2, 3)}
    graph = EGraph.from_image(loaded(tmp_path, {"nodes": nodes, "class_data": types}))
    graph.union(graph.lookup("1"), graph.lookup("3"))
    graph.rebuild()
    assert not recwarn
    graph.union(graph.lookup("a"), graph.lookup("b"))
    for rebuilding in (
        EGraph.rebuild,
        pickle.dumps,
        lambda g: g.add("c"),
        lambda g: g.saturate([]),
    ):
        twin = graph.copy()
        with pytest.warns(egcanon.LiteralWarning, match="literals 1 and 2") as caught:
            rebuilding(twin)
        assert [each.filename for each in caught] == [__file__]
        twin.to_image()
    assert not recwarn
