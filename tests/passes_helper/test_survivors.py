import os
import random
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import egcanon
from egcanon._support.interrupts import uninterrupted
from egcanon.passes import Report, survivors


def naive(keys, operands, commutative, equal, scopes):
    label = list(range(len(keys)))

    def join(a, b):
        old, new = label[a], label[b]
        label[:] = [new if each == old else each for each in label]
        return old != new

    def signature(node):
        reads = [label[operand] for operand in operands[node]]
        return keys[node], sorted(reads) if keys[node] in commutative else reads

    for a, b in equal:
        join(a, b)
    pairs = [(a, b) for a in range(len(keys)) for b in range(a) if keys[a] is not None]
    while any(signature(a) == signature(b) and join(a, b) for a, b in pairs):
        pass
    return [
        next(
            other
            for other, around in enumerate(scopes)
            if label[other] == label[node] and scope[: len(around)] == around
        )
        for node, scope in enumerate(scopes)
    ]


@pytest.mark.parametrize("seed", range(100))
def test_random_programs_agree_with_a_naive_closure(seed):
    rng = random.Random(seed)
    size = rng.randint(1, 25)
    keys = rng.choices([None, "f", "g", ("h", 1)], [1, 4, 4, 2], k=size)
    operands = [rng.choices(range(min(n, 6)), k=rng.randint(0, min(n, 2))) for n in range(size)]
    equal = [(rng.randrange(size), rng.randrange(size)) for _ in range(rng.randint(0, 2))]
    scopes = rng.choices([(), (0,), (1,), (0, 0), (0, 1)], k=size) if seed % 2 else None
    commutative = ["g", ("h", 1)]
    found = survivors(keys, operands, commutative=commutative, equal=equal, scopes=scopes)
    assert found == naive(keys, operands, commutative, equal, scopes or [()] * size)


def test_keys_compare_exactly():
    keys = [1, 1.0, True, 0.0, -0.0, ("a", 0.0), ("a", -0.0), "1", b"1", float("nan")]
    again = [*keys[:-1], float("nan")]
    assert survivors(keys + again, [()] * 20) == [*range(10), *range(10)]


def test_commutative_keys_compare_exactly():
    operands = [(), (), (0, 1), (1, 0)]
    assert survivors([None, None, 1, 1], operands, commutative=[True]) == [0, 1, 2, 3]
    assert survivors([None, None, 1, 1], operands, commutative=[1]) == [0, 1, 2, 2]


def test_no_nodes():
    assert survivors([], []) == []


def test_equal_may_be_an_array():
    assert survivors([None, None], [(), ()], equal=np.array([[1, 0]])) == [0, 0]


@pytest.mark.parametrize(
    ("operands", "options", "message"),
    [
        ([()], {}, "operands has 1 entries"),
        ([(), ()], {"scopes": [()]}, "scopes has 1 entries"),
        ([(1,), ()], {}, r"operands\[0\] holds 1"),
        ([(), (1,)], {}, r"operands\[1\] holds 1"),
        ([(), (-1,)], {}, r"operands\[1\] holds -1"),
        ([(), (9,)], {}, r"operands\[1\] holds 9"),
        ([(), ("a",)], {}, r"operands\[1\] holds 'a'"),
        ([(), ()], {"equal": [(0, 2)]}, r"equal\[0\]"),
        ([(), ()], {"equal": [0, 1]}, r"equal\[0\]"),
    ],
)
def test_bad_input_is_named(operands, options, message):
    with pytest.raises(egcanon.InputError, match=message):
        survivors(["f", "f"], operands, **options)


def test_report_sums_up():
    report = Report(5, 4, (("b", "a"),), (("r", "random"), ("s", "random")))
    assert str(report) == "5 -> 4 nodes, 1 merged, 2 held back\n  2 x random"
    assert report.changed
    assert not Report(5, 5).changed


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_waits_for_the_end_of_an_edit():
    steps = []
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), uninterrupted():
            os.kill(os.getpid(), signal.SIGINT)
            steps.extend(step for step in range(3))
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, previous)
    assert steps == [0, 1, 2]


def test_the_helper_loads_no_extra_and_a_missing_one_is_named():
    script = (
        "import sys, egcanon.passes\n"
        "assert not {'onnx', 'torch'} & set(sys.modules)\n"
        "sys.modules['onnx'] = None\n"
        "egcanon.passes.onnx\n"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "BackendError" in run.stderr
    assert 'pip install ".[onnx]"' in run.stderr


def test_example(capsys):
    runpy.run_path(Path(__file__).parents[2] / "examples" / "own_ir.py", run_name="__main__")
    assert capsys.readouterr().out.splitlines()[4:] == [
        "a = mul(x, zero)",
        "c = mul(x, minus_zero)",
        "d = add(a, c)",
        "done = print(d, d)",
    ]
