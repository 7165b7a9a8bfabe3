"""Unions on an export, against the same unions in egglog."""

import io

import pytest

import egcanon
from files.samples import loaded, node

bindings = pytest.importorskip("egglog.bindings")
pytestmark = pytest.mark.filterwarnings("error")


def export(program):
    graph = bindings.EGraph()
    graph.run_program(*graph.parse_program(program))
    return egcanon.read(io.StringIO(graph.serialize([]).to_json()))


def classes(image, *texts):
    by_text = {image.op_names[op]: int(c) for op, c in zip(image.ops, image.eclasses, strict=True)}
    return [by_text[text] for text in texts]


def in_bulk(image, pair, **options):
    return egcanon.canonicalize(image, [pair], **options)


def resident(image, pair):
    with egcanon.resident(egcanon.Image([], [0], [])) as graph:
        graph.load(image, [pair])
        return graph.run(readback="signatures")


def grown(image, pair):
    graph = egcanon.EGraph.from_image(image)
    graph.union(*pair)
    return graph.to_image()


ROUTES = {
    "full": in_bulk,
    "none": lambda image, pair: in_bulk(image, pair, readback="none"),
    "one round": lambda image, pair: in_bulk(image, pair, max_rounds=1),
    "watched": lambda image, pair: in_bulk(image, pair, on_round=lambda _: None),
    "resident": resident,
    "EGraph": grown,
}


@pytest.mark.parametrize("subsumed", ["", "A", "B", "AB"])
@pytest.mark.parametrize("close", [lambda *job: in_bulk(*job).image, grown], ids=["bulk", "EGraph"])
def test_subsumed_rows_merge_as_in_egglog(subsumed, close):
    program = "(datatype M (A) (B) (F M) (G M :cost 9)) (union (F (A)) (G (A))) (F (B))"
    program += "".join(f"(subsume (F ({leaf})))" for leaf in subsumed)
    image = export(program)
    results = export(program + "(union (A) (B))"), close(image, classes(image, "A", "B"))
    tops = [egcanon.extract(each, classes(each, "G")).terms[0][0] for each in results]
    assert tops == ["G" if subsumed else "F"] * 2


def with_function(sort, first, second):
    return export(f"""
        (datatype M (A) (B)) (sort Ints (Vec i64)) (sort Terms (Set M)) (sort Table (Map i64 i64))
        (function value (M) {sort} :merge new) (function constant () {sort} :merge new)
        (set (value (A)) {first}) (set (value (B)) {second}) (set (constant) {first})""")


@pytest.mark.parametrize("route", ROUTES)
def test_joining_two_literals_warns_once_at_the_caller(route):
    image = with_function("i64", 1, -2)
    with pytest.warns(egcanon.LiteralWarning, match="i64 literals (1 and -2|-2 and 1),") as caught:
        ROUTES[route](image, classes(image, "A", "B"))
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    ("sort", "first", "second", "named"),
    [
        ("f64", "1.5", "NaN", ["1.5", "NaN"]),
        ("bool", "true", "false", ["true", "false"]),
        ("String", '"a"', '""', ['"a"', '""']),
        ("BigInt", "(bigint 7)", "(bigint 8)", ["7", "8"]),
        ("Ints", "(vec-of 1 2)", "(vec-of 2 1)", ["(vec-of i64-1 i64-2)", "(vec-of i64-2 i64-1)"]),
        ("Terms", "(set-empty)", "(set-of (A))", ["(set-of M-"]),
        ("Table", "(map-empty)", "(map-insert (map-empty) 1 2)", ["i64-1 i64-2)"]),
    ],
)
def test_every_primitive_sort_warns(sort, first, second, named):
    image = with_function(sort, first, second)
    with pytest.warns(egcanon.LiteralWarning, match=sort) as caught:
        in_bulk(image, classes(image, "A", "B"))
    assert [text for text in named if text not in str(caught[0].message)] == []


@pytest.mark.parametrize("route", ROUTES)
def test_equal_values_and_the_callers_own_unions_bring_no_warning(route):
    for values in [("i64", 1, 1), ("Terms", "(set-of (A))", "(set-of (B) (A))")]:
        image = with_function(*values)
        ROUTES[route](image, classes(image, "A", "B"))
    image = export("(datatype M (Num i64)) (Num 1) (Num 2)")
    ROUTES[route](image, classes(image, "1", "2"))


def test_an_old_export_has_only_its_texts_to_go_by(tmp_path):
    nodes = {name: node(name, name) for name in ("A", "B", "C", "1", "2", "zero")}
    nodes["copy"] = node("1", "copy")
    for key, value in [("A", "1"), ("B", "2"), ("C", "zero")]:
        nodes[f"f{key}"] = node("f", value, key)
    types = {name: {"type": "i64"} for name in ("1", "2", "zero", "copy")}
    image = loaded(tmp_path, {"nodes": nodes, "class_data": types}, collisions="merge")
    assert in_bulk(image, classes(image, "A", "C")).total_merges == 2
    with pytest.warns(egcanon.LiteralWarning, match="1 and 2"):
        in_bulk(image, classes(image, "A", "B"))
