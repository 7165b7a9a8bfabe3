import gc
import json
import pickle
import weakref

import pytest

from egcanon import EGraph, InputError, Iteration, Rule, RuleStats, Saturation, Var

HOSTILE = "<b>$x^$\x1b[2J"


def report(iterations=3, rules=2):
    growth = [Iteration(1000 * 2**n, 10 * n + 1, 0.25, 7, 5, n % 2) for n in range(iterations)]
    stats = {f"r{n}": RuleStats(1200 + n, n, n / 100) for n in range(rules)}
    return Saturation("max_rows", tuple(growth), stats | {HOSTILE: RuleStats(1, 1, 0.5)})


@pytest.mark.parametrize("kept", [lambda run: run, lambda run: pickle.loads(pickle.dumps(run))])
def test_a_runs_rules_are_a_plain_dict(kept):
    graph = EGraph()
    graph.add_term("(f x)")
    rules = kept(graph.saturate([Rule("(f ?a)", "?a", name="unwrap")])).rules
    assert type(rules) is dict and rules["unwrap"].changes == 1


def test_an_operator_that_holds_a_report_which_names_it_is_collected():
    op = type("Operator", (), {})()
    op.report = EGraph().saturate([Rule((op, Var("a")), Var("a"))])
    alive = weakref.ref(op)
    del op
    gc.collect()
    assert alive() is None


def test_the_table():
    assert str(report()).splitlines() == [
        "iteration   rows  classes  matches  changes  resting       time",
        "        1  1,000        1        7        5        0  250.00 ms",
        "        2  2,000       11        7        5        1  250.00 ms",
        "        3  4,000       21        7        5        0  250.00 ms",
        "",
        "rule            matches  changes       time",
        "<b>$x^$\\x1b[2J        1        1  500.00 ms",
        "r1                1,201        1   10.00 ms",
        "r0                1,200        0     0.0 us",
        "",
        "Stopped at the row limit after 3 iterations, in 750.00 ms.",
    ]
    assert str(Saturation("until", (), {})) == "Reached the goal after 0 iterations, in 0.0 us."


def test_a_long_run_stays_short_in_a_terminal_and_a_notebook():
    long = report(iterations=40, rules=30)
    assert len(str(long).splitlines()) == 33
    assert "and 21 cheaper rules" in str(long)
    page = long._repr_html_()
    assert "&lt;b&gt;$x^$\\x1b[2J" in page
    assert "<td>40</td>" in page and "and 21 more" in page


def test_it_can_be_stored():
    assert pickle.loads(pickle.dumps(report())) == report()
    assert b"_egraph" not in pickle.dumps(report())
    plain = json.loads(json.dumps(report().to_dict()))
    assert plain["iterations"][2]["rows"] == 4000
    assert plain["rules"]["r1"] == {
        "matches": 1201,
        "changes": 1,
        "seconds": 0.01,
        "skipped": 0,
        "missing": [],
    }


def test_the_plot(tmp_path):
    pytest.importorskip("matplotlib")
    growth, times = report().plot(tmp_path / "plot.svg").axes
    assert [list(line.get_ydata()) for line in growth.lines] == [[1000, 2000, 4000], [1, 11, 21]]
    assert [bar.get_width() for bar in times.patches] == [500, 10, 0]
    assert "$x^$" in (tmp_path / "plot.svg").read_text()
    assert len(Saturation("until", (), {}).plot().axes) == 2
    with pytest.raises(InputError, match="must end in"):
        report().plot(tmp_path / "plot.txt")
