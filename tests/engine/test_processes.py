"""Threads, signals, forks and memory caps. The drastic ones run in a process of their own."""

import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import egcanon
from egcanon.bench import family

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, timers and rlimits")

PRELUDE = """
import os, resource, signal, sys
import numpy as np
import egcanon
from egcanon.bench import family

def load(name, rows):
    work = family(name, rows)
    return work.to_image(), work.unions
"""


def run_script(body):
    script = PRELUDE + textwrap.dedent(body)
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def load(name, rows):
    work = family(name, rows)
    return work.to_image(), work.unions


def test_many_threads_canonicalize_one_image():
    image, unions = load("shuffled", 150_000)
    expected = egcanon.canonicalize(image, unions, threads=1).image
    with ThreadPoolExecutor(6) as pool:
        runs = pool.map(lambda n: egcanon.canonicalize(image, unions, threads=n % 4 + 1), range(18))
        assert all(result.image == expected for result in runs)


def test_the_gil_is_released_and_a_second_thread_is_refused():
    image, unions = load("chain-shuffled", 2_000_000)
    interval = sys.getswitchinterval()
    # Now only a thread that gives the GIL up lets another run.
    sys.setswitchinterval(1000)
    try:
        with egcanon.resident(image, unions, backend="cpu") as graph:
            thread = threading.Thread(target=graph.run)
            thread.start()
            try:
                with pytest.raises(egcanon.StateError, match="one thread at a time"):
                    graph.step()
            finally:
                thread.join()
            assert graph.read().converged
    finally:
        sys.setswitchinterval(interval)


@linux_only
def test_ctrl_c_stops_a_run_midway_and_the_graphs_go_on():
    assert run_script("""
        image, unions = load("chain-shuffled", 6_000_000)
        signal.signal(signal.SIGALRM, signal.default_int_handler)

        def interrupt(call):
            signal.setitimer(signal.ITIMER_REAL, 0.02)
            try:
                call()
            except KeyboardInterrupt:
                print("interrupted")

        interrupt(lambda: egcanon.canonicalize(image, unions, backend="cpu"))
        with egcanon.resident(image, unions, backend="cpu") as graph:
            interrupt(graph.run)
            print(graph.read("none").converged, graph.run(readback="none").total_merges)
        graph = egcanon.EGraph.from_image(image)
        graph.union_many(unions)
        interrupt(graph.rebuild)
        print(graph.rebuild() > 0, graph.num_classes)
        print(egcanon.canonicalize(image, unions, readback="none").total_merges)
    """) == [
        "interrupted",
        "interrupted",
        "False",
        "2999999",
        "interrupted",
        "True",
        "3000000",
        "2999999",
    ]


@linux_only
def test_a_forked_child_can_use_threads():
    assert run_script("""
        image, unions = load("shuffled", 300_000)
        expected = egcanon.canonicalize(image, unions, threads=3).image
        child = os.fork()
        if child == 0:
            signal.alarm(60)
            os._exit(egcanon.canonicalize(image, unions, threads=3).image != expected)
        print(os.waitpid(child, 0)[1])
    """) == ["0"]


@linux_only
def test_under_a_memory_cap_the_answer_is_right_or_an_error():
    outcomes = run_script("""
        work = family("shuffled", 600_000)
        sparse = work.children * 1000, work.eclasses * 1000, work.unions * 1000

        def bulk(children, eclasses, unions):
            image = egcanon.Image(work.ops, work.child_offsets, children, eclasses)
            return egcanon.canonicalize(image, unions, backend="cpu").image.num_classes

        def grown():
            graph = egcanon.EGraph.from_image(image)
            graph.add_many(np.zeros(300_000, int), np.arange(300_001), np.zeros(300_000, int))
            graph.union_many(work.unions)
            return graph.to_image().num_classes

        image, _ = load("shuffled", 600_000)
        dense = work.children, work.eclasses, work.unions
        for job in (lambda: bulk(*dense), lambda: bulk(*sparse), grown):
            outcomes = []
            for megabytes in [*range(2, 130, 9), 1000]:
                used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
                resource.setrlimit(resource.RLIMIT_AS, (used + (megabytes << 20), -1))
                try:
                    outcomes.append(job())
                except egcanon.OutOfMemoryError:
                    print("refused")
                resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
            print(set(outcomes) == {job()})
    """)
    assert set(outcomes) == {"True", "refused"}


def test_importing_loads_no_optional_dependency():
    optional = {"cupy", "torch", "onnx", "onnx_ir", "highspy", "matplotlib", "dask"}
    loaded = run_script("print(*sys.modules)")
    assert "egcanon" in loaded and not optional & set(loaded)


def test_submodules_load_on_first_use():
    script = "print(egcanon.coupling.check.__name__, hasattr(egcanon, 'nothing'))"
    assert run_script(script) == ["check", "False"]


@linux_only
@pytest.mark.parametrize("limit", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_no_freed_memory_is_kept_under_a_cap(limit):
    kept = run_script(f"""
        def mapped():
            return int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()

        def run():
            egcanon.canonicalize(egcanon.Image(ops, offsets, []), threads=1)

        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        ops, offsets = np.arange(400_000), np.zeros(400_001, int)
        before = mapped()
        run()
        print(mapped() - before)
        resource.setrlimit(resource.{limit}, (1 << 40, 1 << 40))
        run()
        print(mapped() - before)
    """)
    assert int(kept[1]) < 8 << 20 < int(kept[0])


@linux_only
def test_threads_follow_a_change_of_affinity():
    if egcanon._native.usable_cores() < 2:
        pytest.skip("needs two cores")
    helpers = run_script("""
        from pathlib import Path

        everywhere = os.sched_getaffinity(0)
        for cores in ([min(everywhere)], everywhere):
            os.sched_setaffinity(0, cores)
            egcanon.canonicalize(*load("hot", 200_000))
            names = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
            print(any(name.startswith("egcanon-") for name in names))
    """)
    assert helpers == ["False", "True"]
