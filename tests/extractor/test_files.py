"""Extraction from files, by the library and by the command line."""

import csv
import json
import statistics

import pytest

import egcanon
from egcanon._cli import main
from extractor.terms import price

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_corpus_costs(corpus):
    with (corpus / "expected.tsv").open(encoding="utf-8") as table:
        entries = [entry for entry in csv.DictReader(table, delimiter="\t") if entry["tree_cost"]]
    assert entries
    excesses = []
    for entry in entries:
        image = egcanon.read(corpus / entry["file"])
        tree, greedy = egcanon.extract(image, method="tree"), egcanon.extract(image)
        assert tree.tree_cost == pytest.approx(float(entry["tree_cost"]), rel=1e-10), entry
        search = egcanon.extract(image, method="search")
        assert search.dag_cost <= greedy.dag_cost <= tree.dag_cost
        for found in (tree, greedy, search):
            assert price(image, found) == pytest.approx((found.tree_cost, found.dag_cost))
        excesses.append(greedy.dag_cost / search.dag_cost)
    assert statistics.geometric_mean(excesses) < 1.01


@pytest.mark.parametrize("name", ["tensat/resnet50_acyclic", "herbie/5799", "egg/integ_part2"])
def test_the_search_is_near_the_proved_optimum(corpus, name):
    image = egcanon.read(corpus / "egraphs" / f"{name}.json")
    exact = egcanon.extract(image, method="exact")
    assert exact.optimal
    assert (
        exact.dag_cost <= egcanon.extract(image, method="search").dag_cost <= 1.001 * exact.dag_cost
    )


@pytest.fixture
def file(tmp_path):
    nodes = {
        "a": {"op": "x", "eclass": "X", "cost": 3},
        "b": {"op": "+", "eclass": "R", "children": ["a", "a"]},
        "c": {"op": "y", "eclass": "R", "cost": 5},
        "d": {"op": "old", "eclass": "R", "cost": 0, "subsumed": True},
        "e": {"op": "gone", "eclass": "G", "subsumed": True},
    }
    path = tmp_path / "graph.json"
    path.write_text(json.dumps({"nodes": nodes, "root_eclasses": ["R"]}))
    return str(path)


@pytest.mark.parametrize(
    ("options", "term", "verdict"),
    [
        ([], "(+ x x)", "DAG cost 4, tree cost 7."),
        (["--method", "tree"], "y", "The tree cost is optimal"),
        (["--method", "exact", "--time-limit", "60"], "(+ x x)", "The DAG cost is optimal"),
        (["--root", "X", "--root", "R"], "x\n(+ x x)", "2 rows"),
    ],
)
def test_the_command_skips_subsumed_rows(file, capsys, options, term, verdict):
    assert main(["extract", file, *options]) == 0
    out, err = capsys.readouterr()
    assert out == term + "\n"
    assert verdict in err


def test_the_command_prints_json(file, capsys):
    assert main(["extract", file, "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["rows"], printed["dag_cost"], printed["term"]) == ([0, 1], 4, "(+ x x)")


@pytest.mark.parametrize(("root", "cause"), [("G", "'G') has no finite term"), ("Q", "'Q'")])
def test_the_command_names_a_bad_root(file, capsys, root, cause):
    assert main(["extract", file, "--root", root]) == 1
    message = capsys.readouterr().err
    assert file in message
    assert cause in message
