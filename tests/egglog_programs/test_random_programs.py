"""Random programs, and the examples that come with egglog's Python package, against it."""

import runpy
from pathlib import Path

import pytest

from egcanon.egglog import Program
from egglog_programs import generate
from egglog_programs.peer import Peer, assert_same_graph

egglog = pytest.importorskip("egglog")

MAX_ROWS = 1000


def compare(seed, threads):
    ours, theirs = Program(threads=threads), Peer()
    for text in generate.program(seed):
        print(text)  # A failure shows the program so far.
        theirs.run(text)
        ours.run(text)
        assert ours.sizes() == theirs.sizes()
        if sum(ours.sizes().values()) > MAX_ROWS:
            break
        assert_same_graph(ours.to_image(), theirs.to_image())


@pytest.mark.parametrize("seed", range(60))
def test_each_iteration_is_egglogs(seed):
    compare(seed, threads=1 + seed % 3)


LARGE = """
(datatype M (Num i64) (Add M M) (Mul M M))
(sort Group (Set M)) (constructor Operands (Group) M) (relation Uses (M Group))
(function depth (M) i64 :merge (min old new))
(rewrite (Add a b) (Add b a))
(birewrite (Add a (Add b c)) (Add (Add a b) c))
(rule ((= e (Add a b))) ((Uses e (set-of a b))))
(rule ((= e (Num n))) ((set (depth e) 0)))
(rule ((= e (Add a b)) (= x (depth a)) (= y (depth b))) ((set (depth e) (+ 1 (max x y)))))
(rule ((= e (Add (Num a) (Num b))) (< (+ a b) 20))
      ((union e (Num (+ a b))) (subsume (Add (Num a) (Num b)))))
(rule ((Uses e group) (= 1 (set-length group))) ((Operands group) (delete (Uses e group))))
(Add (Num 1) (Add (Num 3) (Add (Num 9) (Add (Num 27) (Add (Num 81) (Add (Num 243)
  (Add (Num 729) (Add (Num 2187) (Num 6561)))))))))
"""


def test_a_graph_large_enough_for_threads_is_the_same_on_any_number():
    theirs, programs = Peer(), [Program(threads=threads) for threads in (1, 2, 5)]
    for text in [LARGE, *["(run 1)"] * 7]:
        for each in (theirs, *programs):
            each.run(text)
        assert programs[0].sizes() == theirs.sizes()
    assert sum(theirs.sizes().values()) > 20_000
    assert programs[0].to_image() == programs[1].to_image() == programs[2].to_image()


EXAMPLES = sorted(Path(egglog.__file__).with_name("examples").glob("[a-z]*.py"))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_what_egglogs_python_package_records(path, monkeypatch):
    graphs, initialize = [], egglog.EGraph.__init__

    def recording(self, *arguments, **options):
        initialize(self, *arguments, **options | {"save_egglog_string": True})
        graphs.append(self)

    monkeypatch.setattr(egglog.EGraph, "__init__", recording)
    monkeypatch.setattr(egglog.EGraph, "display", lambda *_, **__: None)
    runpy.run_path(str(path))
    assert graphs
    for graph in graphs:
        ours, theirs = Program(), Peer()
        theirs.run(graph.as_egglog_string)
        ours.run(graph.as_egglog_string)
        assert ours.sizes() == theirs.sizes()
