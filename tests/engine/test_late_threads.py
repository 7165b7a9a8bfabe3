"""A thread that outlives the main one, and an exit handler, can use everything."""

import subprocess
import sys

import pytest

SCRIPT = """
import atexit, threading

def work():
    import egcanon

    graph = egcanon.EGraph()
    shared = graph.add("shared", cost=4.0)
    parts = [graph.add(op, shared) for op in "fgh"]
    for number, part in enumerate(parts):
        graph.union(part, graph.add(number, cost=3.0))
    image = graph.to_image(roots=[graph.add("top", *parts)])
    best = egcanon.extract(image, method="exact")
    print(egcanon.extract(image).optimal, best.optimal, best.dag_cost)

def late():
    threading.main_thread().join()
    work()
    from egcanon import cost

    print(cost.measure_envelope(working_set_bytes=1 << 20).sustained_bytes_per_second > 0)

atexit.register(work)
threading.Thread(target=late).start()
"""


def test_work_after_the_main_thread_has_ended():
    pytest.importorskip("highspy")
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.stdout.splitlines() == ["False True 8.0", "True", "False True 8.0"], done.stderr
