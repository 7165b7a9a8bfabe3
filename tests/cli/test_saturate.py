"""`egcanon saturate`, and the other commands' use of rules."""

import json
import subprocess
import sys
from fractions import Fraction

import pytest

import egcanon
from egcanon._cli import main, output

SIMPLIFY = """\
commutative + *
fold + * /
rule zero: (+ ?a 0) => ?a
rule one: (* ?a 1) => ?a
term (+ 0 (* x (* (/ 1 3) 3)))
term (+ (/ 1 0) (/ 2 4))
"""
SUM = """\
rule commute: (+ ?a ?b) => (+ ?b ?a)
rule associate: (+ (+ ?a ?b) ?c) => (+ ?a (+ ?b ?c))
term (+ (+ (+ (+ a b) c) d) e)
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(rules, *arguments, command="saturate", code=0):
        (tmp_path / "my.rules").write_text(rules, "utf-8")
        assert main([command, "my.rules", *arguments]) == code
        out, err = capsys.readouterr()
        return err if code else json.loads(out) if "--json" in arguments else out

    return run


def test_the_report_ends_with_the_cheapest_terms(run):
    heading, iterations, rules, ending, terms = run(SIMPLIFY).split("\n\n")
    assert heading.startswith("my.rules: 2 rules, ")
    assert iterations.startswith("iteration") and "zero" in rules
    assert ending.startswith("Saturated after 2 iterations")
    assert terms.splitlines()[1] == "x"
    assert terms.splitlines()[2] in ("(+ (/ 1 0) 1/2)", "(+ 1/2 (/ 1 0))")


@pytest.mark.parametrize(
    ("extra", "flags", "stop", "iterations"),
    [
        ("", [], "saturated", 7),
        ("iterations 2", [], "max_iterations", 2),
        ("iterations 2", ["--max-iterations", "3"], "max_iterations", 3),
        ("iterations 2", ["--max-iterations", "none", "--max-rows", "None"], "saturated", 7),
        ("", ["--max-rows", "12", "--threads", "1"], "max_rows", 1),
        ("", ["--time-limit", "0"], "time_limit", 0),
    ],
)
def test_limits(run, extra, flags, stop, iterations):
    found = run(SUM + extra, "--json", "--scheduler", "all", *flags)
    assert (found["stop"], len(found["iterations"])) == (stop, iterations)
    assert (found["rows"], found["tree_cost"], len(found["terms"])) == (9, 9, 1)
    assert (found["rows_after"] == 185) == (stop == "saturated")


@pytest.mark.parametrize("name", ["out.json", "out.npz"])
def test_a_written_graph_can_be_saturated_further(run, name):
    run(SIMPLIFY, "-o", name, "--max-iterations", "0")
    half = Fraction(1, 2) if name.endswith("npz") else "1/2"
    assert half in list(egcanon.read(name).op_names)
    more = SIMPLIFY.split("term")[0] + "term (* (+ 1 0) y)"
    found = run(more, "--graph", name, "-o", name, "--json")
    assert (found["terms"][0], found["terms"][2]) == ("x", "y")
    assert egcanon.read(name).num_rows == found["rows_after"]


def test_a_string_stays_apart_from_the_number_that_it_spells(run):
    assert run('term (f 1 "1" "2.5" "a b")', "--json")["terms"] == ['(f 1 "1" "2.5" "a b")']


def test_shared_subterms_are_named_once(run):
    found = run("term (f (g x) (g x))\nterm (g x)", "--json")
    assert (found["shared"], found["terms"]) == (["$1 = (g x)"], ["(f $1 $1)", "$1"])


@pytest.mark.parametrize(
    ("rules", "flags", "code", "message"),
    [
        ("\nterm (f", [], 1, "my.rules: line 2, column 6: this `(` is never closed"),
        ("rule r: a => b", [], 1, "add a `term` line"),
        ("fold +\nrule wrong: (+ ?a ?a) => ?a\nterm (+ 1 1)", [], 1, "wrong"),
        (SUM, ["-o", "out.txt"], 2, "must end in .json"),
        (SUM, ["-o", "nowhere/out.json"], 1, "nowhere: No such file"),
        (SUM, ["--graph", "missing.json"], 1, "missing.json: No such file"),
    ],
    ids=lambda _: "",
)
def test_errors(run, rules, flags, code, message):
    assert message in run(rules, *flags, code=code)


def test_standard_input():
    command = [sys.executable, "-m", "egcanon", "saturate", "-", "--json"]
    found = subprocess.check_output(command, input=SIMPLIFY.encode("utf-8-sig"))
    assert json.loads(found)["terms"][0] == "x"


def test_progress_follows_the_iterations(run, monkeypatch):
    seen = []
    status = property(lambda _: seen[-1], lambda _, text: seen.append(text))
    monkeypatch.setattr(output.Progress, "status", status, raising=False)
    run(SUM)
    assert "saturating: 185 rows after iteration 7" in seen


def test_bench_takes_a_rules_file(run):
    flags = ["--threads", "1", "2", "--repeats", "2"]
    [case] = run(SUM, *flags, "--json", command="bench")["cases"]
    assert [(r["threads"], len(r["time"]["samples"])) for r in case["runs"]] == [(1, 2), (2, 2)]
    assert case["iterations"][-1]["rows"] == 185
    assert "Saturated after 7 iterations" in run(SUM, *flags, command="bench")
    assert "a run of their own" in run(SUM, "twin", command="bench", code=2)


def test_the_demo_ends_with_a_rewrite(capsys):
    assert main(["demo"]) == 0
    assert capsys.readouterr().out.endswith("  (<< x 3)\n")


def test_a_bare_list_runs_on_terms_from_the_command_line(run):
    rules = "(& ?a ?a) ==> ?a\n(| ?a\n   ?a) ==> ?a ; over two lines\n"
    found = run(rules, "--term", "(& (| x x) x)", "--term", "(| y y)", "--json")
    assert found["terms"] == ["x", "y"]
    assert "--term: " in run(rules, "--term", "(& x", code=2)


def test_conditions_costs_and_folds(run):
    rules = """\
fold - < **
cost * 5
rule cancel: (/ ?a ?a) => 1 if (!= ?a 0)
rule double: (* ?a 2) => (+ ?a (id ?a))
rule pick: (if True ?a ?b) => ?a
term (/ (- 3 1) 2)
term (/ 0 0)
term (* x 2)
term (if (< 1/3 0.5) (** 2 -1) no)
"""
    assert run(rules, "--json")["terms"] == ["1", "(/ 0 0)", "(+ x (id x))", "1/2"]


def test_two_numbers_may_not_meet_even_without_fold(run):
    assert "0 and 1 equal" in run("(f ?a) => 0\n(f ?a) => 1\nterm (f x)\n", code=1)
