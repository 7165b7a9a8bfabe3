import json
import re

import pytest

import egcanon
from egcanon._cli import main


def chains(a="a", f="f"):
    """(g (f a) c) and (g (f b) c), with (h z) apart from them."""
    return egcanon.Image(
        [0, 1, 2, 3, 3, 4, 4, 5, 6],
        [0, 0, 0, 0, 1, 2, 4, 6, 6, 7],
        [0, 1, 3, 2, 4, 2, 7],
        op_names=[a, "b", "c", f, "g", "z", "h"],
        class_names=["A", "B", "C", "FA", "FB", "GA", "GB", "Z", "H"],
        roots=[5],
    )


def clusters(dot):
    return re.findall(r'subgraph cluster_\d+ \{\n +label="(.*)"', dot)


def test_the_chain_marks_each_rewritten_subterm():
    why = egcanon.explain(chains(), [(7, 8), (1, 0)], 5, 6)
    assert str(why).splitlines() == [
        "class GA = class GB, in 1 step by union 1",
        "  (g (f a) c)",
        "= (g (f [b]) c)   union 1 (B = A), reversed",
    ]
    assert "<code>(g (f <mark>b</mark>) c)</code>" in why._repr_html_()
    assert repr(why) == "<egcanon.Explanation: 1 step by union 1>"


def test_a_term_that_fits_is_shown_whole():
    graph = egcanon.EGraph(explain=True)
    graph.add_term("(+ (* z (f 1)) a)")
    graph.union(graph.add("a"), graph.add("b"))
    assert "= (+ (* z (f 1)) [b])" in str(graph.explain("(+ (* z (f 1)) a)", "(+ (* z (f 1)) b)"))


def test_a_long_chain_shows_both_of_its_ends():
    image = egcanon.Image(range(100), [0] * 101, [])
    lines = str(egcanon.explain(image, [(i, i + 1) for i in range(99)], 0, 99)).splitlines()
    assert lines[0].endswith("union 11 and 87 more")
    assert [line.split()[1] for line in lines[17:]] == [
        "[16]",
        "79",
        "[96]",
        "[97]",
        "[98]",
        "[99]",
    ]


def test_labels_stay_text():
    why = egcanon.explain(chains("<b>\x1b[2J", '"\\N&lt;'), [(0, 1)], 5, 6)
    assert "\x1b" not in str(why)
    assert '"<b>\\u001b[2J"' in str(why)
    assert "&lt;b&gt;\\u001b" in why._repr_html_()
    assert "\\\\N&amp;lt;" in why.to_dot()


def test_a_drawing_has_only_the_classes_that_the_proof_involves():
    dot = egcanon.explain(chains(), [(7, 8), (0, 1)], 5, 6).to_dot()
    assert clusters(dot) == ["GA\\n= GB", "FA\\n= FB", "A\\n= B"]
    assert "union 1 (A = B)" in dot
    assert dot.count("dashed") == 2


@pytest.mark.parametrize(
    ("around", "depth", "shown"),
    [
        (3, 0, "FA"),
        (3, 1, "A FA GA"),
        (0, None, "A FA GA"),
        ([0, 8], 1, "A FA Z H"),
        (None, 1, "C FA GA"),
        ([], None, ""),
    ],
)
def test_a_drawing_can_keep_to_the_classes_around_some(around, depth, shown):
    dot = chains().to_dot(around=around, depth=depth)
    assert clusters(dot) == shown.split()
    assert set(re.findall(r"-> (\w+)", dot)) <= set(re.findall(r"^ +(\w+) \[", dot, re.M))


def test_a_result_is_drawn_around_a_class_that_was_merged_away():
    result = egcanon.canonicalize(chains(), [(0, 1)])
    dot = result.to_dot(around=4, depth=0)
    assert clusters(dot) == ["FA\\n= FB"]
    assert 'label="A …"' in dot


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"around": 99}, "around names class 99"),
        ({"around": "FA"}, r"around\[0\] is 'FA', but must be an integer"),
        ({"around": 0, "depth": -1}, "depth is -1"),
        ({"depth": 1}, "no roots"),
    ],
)
def test_a_bad_neighborhood_is_refused(arguments, message):
    with pytest.raises(egcanon.InputError, match=message):
        egcanon.Image([0], [0, 0], []).to_dot(**arguments)


def test_the_run_command_explains(tmp_path, capsys):
    chains().write(path := str(tmp_path / "chains.json"))
    line = ["run", path, "--union", "Z", "H", "--union", "A", "B", "--explain", "GA"]
    assert main([*line, "GB"]) == 0
    assert capsys.readouterr().out.endswith(
        "= (g (f [b]) c)   union 1 (A = B)\nThe proof holds. Assumed, as given: union 1.\n"
    )
    assert main([*line, "GB", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["explanation"]["unions"] == [1]
    assert main([*line, "C"]) != 0
    assert "classes 'GA' and 'C' aren't equal" in capsys.readouterr().err


RULES = """\
rule div-self: (/ ?a ?a) => 1
rule mul-one: (* ?a 1) => ?a
"""


def saturate(tmp_path, text, *flags):
    (path := tmp_path / "some.rules").write_text(text)
    return main(["saturate", str(path), *flags])


def test_the_saturate_command_explains(tmp_path, capsys):
    terms = ["--explain", "(* y (/ x x))", "y"]
    assert saturate(tmp_path, RULES + "term (* y (/ x x))", *terms) == 0
    assert capsys.readouterr().out.splitlines()[-4:] == [
        "  (* y (/ x x))",
        "= (* y [1])       div-self",
        "= [y]             mul-one",
        "The proof holds.",
    ]
    assert saturate(tmp_path, RULES, *terms, "--json") == 0
    assert json.loads(capsys.readouterr().out)["explanation"]["reasons"] == ["div-self", "mul-one"]
    assert saturate(tmp_path, RULES + "term y", *terms) == 1
    assert "(* y (/ x x)) isn't in the graph after 1 iteration" in capsys.readouterr().err
    assert saturate(tmp_path, RULES, "--explain", "(f", "y") == 2
    assert saturate(tmp_path, RULES, "--explain", "(f ?a)", "y") == 2


def test_the_saturate_command_shows_the_way_to_a_contradiction(tmp_path, capsys):
    text = "rule div-self: (/ ?a ?a) => 1\nrule zero: (/ 0 ?a) => 0\nfold +\nterm (/ 0 0)"
    assert saturate(tmp_path, text) == 1
    assert re.search(r"= \[\(/ 0 0\)\] +(zero|div-self), reversed", capsys.readouterr().err)
