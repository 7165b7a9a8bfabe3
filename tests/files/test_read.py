import codecs
import gzip
import io
import json
import math
import os
import random
import threading
import warnings

import pytest

import egcanon
from files.samples import image_meaning, loaded, meaning, node, saved, typed

pytestmark = pytest.mark.filterwarnings("error")

TEXT = json.dumps(typed(), indent=2, ensure_ascii=False)


def test_a_file_means_what_it_says(tmp_path):
    image = loaded(tmp_path, typed())
    assert image_meaning(image) == meaning(typed())
    assert image.class_names == ["M-0", "i64-0", "Big-0", "M-1"]
    assert image.ops.tolist() == [0, 1, 2, 3, 3]
    assert image.class_data(image.class_id("M-0")) == {"type": "M", "let": "$a"}


def reordered(document):
    def backwards(members):
        return dict(reversed(members.items()))

    data = {name: backwards(entry) for name, entry in backwards(document["class_data"]).items()}
    nodes = {name: backwards(n) for name, n in document["nodes"].items()}
    return backwards({**document, "nodes": nodes, "class_data": data})


def with_unknown_keys(document):
    junk = {"nodes": [1, -2.5e3, {"op": None, "}": '"]'}, [], {}], "": True, "nan": math.nan}
    nodes = {name: {"id": junk, **n} for name, n in document["nodes"].items()}
    return {"comment": junk, **document, "nodes": nodes}


FORMS = {
    "bom": codecs.BOM_UTF8 + TEXT.encode(),
    "powershell": (TEXT + "\n").replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
    "utf-16 without a mark": TEXT.encode("utf-16-le"),
    "utf-32": TEXT.encode("utf-32"),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "tabs": json.dumps(typed(), indent="\t").encode(),
    "compact and escaped": json.dumps(typed(), separators=(",", ":")).encode(),
    "escaped keys": TEXT.replace('"op"', '"\\u006fp"').encode(),
    "key order": json.dumps(reordered(typed())).encode(),
    "unknown keys": json.dumps(with_unknown_keys(typed())).encode(),
    "gzip": gzip.compress(TEXT.encode()),
    "gzip in two members": gzip.compress(TEXT[:99].encode()) + gzip.compress(TEXT[99:].encode()),
    "gzip padded with zeros": gzip.compress(TEXT.encode()) + bytes(700) + gzip.compress(b""),
    "gzipped utf-16": gzip.compress(TEXT.encode("utf-16")),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_image(tmp_path, form):
    clean = loaded(tmp_path, TEXT)
    assert egcanon.read(saved(tmp_path, FORMS[form], "Größe #1.JSON")) == clean
    assert egcanon.read(io.BytesIO(FORMS[form])) == clean


class Trickle:
    """Has only `read`, and gives a byte at a time."""

    def __init__(self, data):
        self.file = io.BytesIO(data)

    def read(self, _):
        return self.file.read(1)


@pytest.mark.parametrize("form", ["powershell", "utf-32", "gzip in two members", "gzipped utf-16"])
def test_a_stream_may_give_less_than_was_asked(tmp_path, form):
    assert egcanon.read(Trickle(FORMS[form])) == loaded(tmp_path, TEXT)


def test_a_bad_character_is_placed_past_the_first_chunk(tmp_path):
    start = ('{"nodes": {}' + " " * 1_500_000).encode("utf-16")
    with pytest.raises(egcanon.InputError, match=f"byte {len(start):,}: .*UTF-16"):
        loaded(tmp_path, start + b"\xdc\xdc" + "}".encode("utf-16-le"))


@pytest.mark.parametrize("value", ["Info { width: 3 }", "", 3, 2.5, True, [1, {"type": "A"}]])
def test_class_data_need_not_be_an_object(tmp_path, value):
    nodes = {"a": node("x", "A"), "b": node("y", "B")}
    data = {"A": value, "B": {"type": "T"}, "no class": value}
    image = loaded(tmp_path, json.dumps({"nodes": nodes, "class_data": data}))
    text = value if isinstance(value, str) else json.dumps(value)
    assert image.class_data(0) == {"data": text}
    merged = egcanon.canonicalize(image, [(0, 1)]).image
    assert merged.class_data(0) == {"data": text, "type": "T"}
    for name in ("copy.json", "copy.npz"):
        image.write(tmp_path / name)
        assert egcanon.read(tmp_path / name) == image


def test_a_text_stream_and_a_named_pipe(tmp_path):
    clean = loaded(tmp_path, TEXT)
    assert egcanon.read(io.StringIO(TEXT)) == clean
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=saved, args=(tmp_path, TEXT, "pipe"), daemon=True).start()
    assert egcanon.read(tmp_path / "pipe") == clean


def test_string_children_name_nodes_and_integers_name_classes(tmp_path):
    nodes = {"1": node("a", 2), "2": node("b", "1"), "f": node("f", 9, "1", 1, "2", 2)}
    image = loaded(tmp_path, {"nodes": nodes, "root_eclasses": [9, "2"]})
    assert image.children.tolist() == [0, 1, 1, 0]
    assert image.roots.tolist() == [2, 0]


def test_defaults_nulls_and_unknown_nodes(tmp_path):
    nodes = {
        "a": {"op": "[...]", "eclass": "a", "cost": None},
        "b": {"op": "[...]", "eclass": "b", "cost": math.inf, "children": None},
        "c": {"op": "c", "eclass": "c", "subsumed": None},
    }
    image = loaded(tmp_path, {"nodes": nodes, "root_eclasses": None, "class_data": None})
    assert image.ops.tolist() == [0, 1, 2]
    assert image.costs.tolist() == [math.inf, math.inf, 1]
    assert image.subsumed is None
    assert loaded(tmp_path, {"nodes": {}}).num_rows == 0


def test_roots_that_name_no_class_are_dropped_with_one_warning(tmp_path):
    document = {"nodes": {"n": node("a", "c")}, "root_eclasses": ["n", "c", 5]}
    with pytest.warns(UserWarning, match="graph.json: dropped 2 roots.*'n', '5'") as caught:
        assert loaded(tmp_path, document).roots.tolist() == [0]
    assert [warning.filename.endswith("samples.py") for warning in caught] == [True]


COLLIDING = {
    "nodes": {
        "x32": node("x", "A"),
        "x64": node("x", "B"),
        "x": node("x", "C"),
        "y": node("y", "D"),
        "y again": node("y", "D"),
        "fa": node("f", "E", "x32"),
        "fb": node("f", "F", "x64"),
    }
}


def test_collisions_warn_once_and_reading_merges_nothing(tmp_path):
    with pytest.warns(egcanon.CollisionWarning, match="2 rows.*'x32'.*'x64'") as caught:
        image = loaded(tmp_path, COLLIDING)
    assert len(caught) == 1
    assert (image.num_rows, image.num_classes) == (7, 6)
    assert image == loaded(tmp_path, COLLIDING, collisions="merge")
    assert egcanon.canonicalize(image).image.num_classes == 3


@pytest.mark.parametrize("suffix", [".json", ".npz"])
def test_separated_rows_stay_apart_and_others_still_merge(tmp_path, suffix):
    loaded(tmp_path, COLLIDING, collisions="merge").write(tmp_path / f"copy{suffix}")
    image = egcanon.read(tmp_path / f"copy{suffix}", collisions="separate")
    assert image_meaning(image) == meaning(COLLIDING)
    assert egcanon.canonicalize(image).image.num_classes == 6
    assert egcanon.canonicalize(image, [(0, 1)]).rewrites.tolist() == [[1, 0], [5, 4]]


LEAF = '"a": {"op": "x", "eclass": "c"}'

BAD = [
    ("", "line 1, column 1: the file is empty"),
    ("\ufeff \n", "the file is empty"),
    ("[1, 2]", "line 1, column 1: this isn't an e-graph"),
    ("a,b\n1,2", "line 1, column 1: .*not a JSON object"),
    ('{"name": "left-pad"}', 'isn\'t an e-graph: it has no "nodes"'),
    ('{"nodes": []}', "column 11: expected an object of nodes"),
    ('{"nodes": {}, "nodes": {}}', 'column 15: the key "nodes" appears twice'),
    ('{"nodes": {}}\n{"nodes": {}}', "line 2, column 1: more text follows"),
    (f'{{"nodes": {{{LEAF},\n  {LEAF}}}}}', 'line 2, column 3: duplicate node id "a"'),
    (f'{{"é": 1, "nodes": {{{LEAF}, {LEAF}}}}}', 'line 1, column 53: duplicate node id "a"'),
    (f'{{"nodes": {{{LEAF},}}}}', "expected a key in double quotes, found `}`"),
    ('{"nodes": {"é": {"op": "x"}}}', 'column 12: "eclass" is missing .in node "é"'),
    ('{"nodes": {"é": {"op": 1, "eclass": 1}}}', 'column 24: expected a string for "op"'),
    ('{"nodes": {"a": {"op": "x", "op": "y"}}}', 'the key "op" appears twice'),
    ('{"nodes": {"a": {"op": "\\ud800", "eclass": 1}}}', "column 25: .* is no character"),
    ('{"nodes": {"a": {"op": "\\x", "eclass": 1}}}', "column 25: .*unknown escape"),
    (b'{"nodes": {"\xe9t\xe9": {}}}', "column 13: byte 0xe9 isn't UTF-8"),
    (
        {"nodes": {"a": node("f", "c", "b")}},
        'line 3, column 5: child "b" of node "a" names no node',
    ),
    ({"nodes": {"a": node("f", "c", "c")}}, "it is a class's id, but string children name nodes"),
    ({"nodes": {"7": node("f", "c", 7)}}, 'child "7" of node "7" names no class'),
    ({"nodes": {"a": node("f", 1, 1.0)}}, "expected a child.*found `1.0`"),
    ({"nodes": {"a": node("x", "c", cost=math.nan)}}, 'line 7, .*cost is NaN .in node "a"'),
    ({"nodes": {"a": node("x", "c", cost="1")}}, 'a number or null for "cost", found `"1"`'),
    ({"nodes": {"a": node("x", "c", subsumed=1)}}, 'true or false for "subsumed"'),
    ({"nodes": {"a": node("x", "c", egcanon_operator=-1)}}, "must be from 0 to"),
    (
        f'{{"nodes": {{{LEAF}}}, "class_data": {{"c": {{"type": "A"}}, "c": {{"type": "B"}}}}}}',
        'line 1, column 81: class "c" has two "class_data" entries',
    ),
    (TEXT.encode("utf-16")[:-1], "byte .*isn't valid UTF-16"),
    (gzip.compress(TEXT.encode())[:-9], "gzip data ends too soon"),
    (gzip.compress(TEXT.encode())[:-8] + bytes(8), "gzip data is damaged"),
    (gzip.compress(TEXT.encode()) + b"more", "before byte .*gzip data is damaged"),
    (b"BZh91AY&SY", "compressed with bzip2"),
]


@pytest.mark.parametrize(("document", "message"), BAD, ids=[message for _, message in BAD])
def test_a_bad_file_names_itself_the_place_and_the_cause(tmp_path, document, message):
    with pytest.raises(egcanon.InputError, match=f"graph.json: .*{message}"):
        loaded(tmp_path, document)


@pytest.mark.parametrize("form", ["bom", "compact and escaped", "unknown keys"])
def test_every_truncation_is_called_one(form):
    data = FORMS[form]
    for end in range(4, len(data)):
        with pytest.raises(egcanon.InputError, match=r"line \d+, column \d+: .*truncated"):
            egcanon.read(io.BytesIO(data[:end]))


def test_damaged_text_is_refused_or_read_as_python_reads_it():
    rng, accepted = random.Random(1), 0
    clean = json.dumps(with_unknown_keys(typed()), ensure_ascii=False)
    for _ in range(4000):
        at = rng.randrange(len(clean))
        text = clean[:at] + rng.choice(["", *'"\\,:{}[]0-.eu \n']) + clean[at + rng.randrange(3) :]
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                image = egcanon.read(io.StringIO(text))
        except egcanon.InputError:
            continue
        assert image_meaning(image) == meaning(json.loads(text))
        accepted += 1
    assert accepted > 200


def test_mistaken_calls(tmp_path):
    with pytest.raises(FileNotFoundError):
        egcanon.read(tmp_path / "missing.json")
    with pytest.raises(egcanon.InputError, match="collisions is 'ignore'"):
        loaded(tmp_path, TEXT, collisions="ignore")
    with pytest.raises(TypeError, match="not dict"):
        egcanon.read(typed())
