"""The kernels under seeded schedules and sanitizers, and proof that those can catch a fault."""

import sys

import numpy as np
import pytest

import egcanon
from device.harness import parity, simulator
from egcanon import _native
from egcanon.cuda import _layout, _source

# name: (the harness that must catch it, sound code, faulty code)
FAULTS = {
    "link by store": (
        "fibers",
        "atomicCAS(&parents[child], child, parent)",
        "(store(&parents[child], parent), child)",
    ),
    "no retry after a lost link": (
        "fibers",
        "a = seen",
        "a = parent",
    ),
    "claim an entry by store": (
        "fibers",
        "atomicCAS(&table[entry], EMPTY, row)",
        "(store(&table[entry], row), EMPTY)",
    ),
    "minimum by load and store": (
        "fibers",
        "atomicMin(word, value)",
        "[&] { u32 seen = load(word); if (value < seen) store(word, value); return seen; }()",
    ),
    "first bad index by store": (
        "fibers",
        "keep_least(&findings->first_bad, first_bad)",
        "(store(&findings->first_bad, first_bad), 0u)",
    ),
    "list a wide row by load and store": (
        "fibers",
        "atomicAdd(&findings->count, 1u)",
        "[&](u32* n) { u32 seen = load(n); store(n, seen + 1); return seen; }(&findings->count)",
    ),
    "plain load of a contended word": ("thread", "load(&parents[node])", "parents[node]"),
    "plain store of a shared flag": (
        "thread",
        "store(&changed[row], 1)",
        "(void)(changed[row] = 1)",
    ),
    "plain store of a class's flag": (
        "thread",
        "store(&has_row[eclasses[row]], 1)",
        "(void)(has_row[eclasses[row]] = 1)",
    ),
    "a child trusted as an index": ("address", "ids[index] < bound", "true"),
    "probe past the table's end": ("address", "(entry + 1) & mask", "entry + 1"),
}


def with_faults():
    """The kernels with every fault planted, each behind a switch, so that one build serves all."""
    source = _native.kernel_source()
    for index, (_, sound, faulty) in enumerate(FAULTS.values()):
        assert source.count(sound) == 1, sound
        source = source.replace(sound, f"(FAULT == {index} ? ({faulty}) : ({sound}))")
    return f'#include <cstdlib>\nstatic const int FAULT = atoi(getenv("FAULT"));\n{source}'


@pytest.fixture
def tight_buffers(monkeypatch, separate_buffers):
    """Leaves no slack at the end of a buffer, where it would hide an overrun."""
    size_class = _source.Source.layout

    def layout(source, resident):
        counts = (len(source.ops), len(source.children), source.class_bound, len(source.roots))
        return _layout.Layout(
            *(max(1, count) for count in counts),
            sort_passes=size_class(source, resident).sort_passes,
            has_costs=source.costs is not None,
            sparse=source.public_ids is not None,
            resident=resident,
        )

    monkeypatch.setattr(_source.Source, "layout", layout)


def campaign(machine, seeds):
    for seed in range(seeds):
        machine.simulator.seed(seed)
        parity.check_run(*parity.random_graph(seed))
        parity.check_run(*parity.hot_bucket(20 + seed))
        if seed % 4 == 0:
            check_device_arrays(seed)


def check_device_arrays(seed):
    cupy = sys.modules["cupy"]
    parity.check_device_run(cupy, *parity.densely_numbered(*parity.random_graph(seed)))
    parity.check_device_run(cupy, *parity.many_wide_rows(seed))
    # Every thread finds a fault, and only the first may be named.
    for ops, children in ([-1] * 99, [0] * 99), ([0] * 99, range(99, 198)):
        parity.check_same_error(cupy, ops=ops, child_offsets=range(100), children=children)


def test_seeded_schedules(machine):
    campaign(machine, 100)


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_sanitizers(simulate, tight_buffers, sanitizer):
    machine = simulate(sanitizer)
    campaign(machine, 8)
    parity.check_each_round(*parity.wide_rows(65, commutative=True))
    parity.check_each_round(egcanon.Image([], [0], []))
    parity.check_device_run(sys.modules["cupy"], egcanon.Image([], [0], []))


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_sanitizers_on_the_corpus(simulate, tight_buffers, sanitizer, corpus):
    simulate(sanitizer)
    for name in ("diospyros/rkt_root_26", "serialize/eqsolve", "eggcc-bril/fib_shape.bril"):
        parity.check_each_round(egcanon.read(corpus / f"egraphs/{name}.json", collisions="merge"))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(simulate, tight_buffers, monkeypatch, fault):
    flavour = FAULTS[fault][0]
    monkeypatch.setenv("FAULT", str(list(FAULTS).index(fault)))
    machine = simulate(flavour, with_faults())
    if flavour == "fibers":
        caught = pytest.raises((AssertionError, egcanon.Error))
    else:
        caught = pytest.raises(
            simulator.Crash, match=f"{flavour.title()}Sanitizer: (data race|heap)"
        )
    with caught:
        campaign(machine, 100)


def test_the_mutant_is_sound_with_its_faults_off(simulate, tight_buffers, monkeypatch):
    monkeypatch.setenv("FAULT", "-1")
    campaign(simulate("fibers", with_faults()), 5)


def test_no_merge_rests_on_a_signature(simulate):
    source = _native.kernel_source()
    call = "bucket_signature(control->salt, ops[row], own, arity)"
    assert call in source
    campaign(simulate("fibers", source.replace(call, "7")), 8)


@pytest.mark.parametrize("order", ["rising", "falling", "onto the last"])
def test_work_is_linear_in_a_bucket_and_in_a_chain_of_unions(machine, order):
    def steps_a_row(size):
        image, unions = parity.hot_bucket(size)
        if order == "falling":
            unions = unions[::-1]
        elif order == "onto the last":
            unions += [(size - 1, 0)] * size
        before = machine.simulator.steps()
        parity.check_run(image, unions)
        return (machine.simulator.steps() - before) / size

    assert steps_a_row(8000) < 1.5 * steps_a_row(500)


@pytest.mark.parametrize("distinct_costs", [1, 4000])
def test_a_huge_bucket_s_costs_do_not_contend_for_one_word(machine, distinct_costs):
    size = 4000
    costs = np.random.default_rng(0).integers(distinct_costs, size=size)
    image = parity.from_rows([(0, [])] * size, costs=costs)
    with egcanon.resident(image, backend="cuda") as graph:
        graph.run(readback="none")
        before = machine.simulator.minima()
        assert graph.read("full").image.costs.tolist() == [costs.min()]
    assert 0 < machine.simulator.minima() - before < size / 10
