"""Holds the code that is captured and the code that refills its buffers to the same buffers."""

import importlib.util
import inspect

import pytest

import egcanon
from device.harness import parity
from egcanon import coupling, cuda
from egcanon.cuda import _rounds

# What a round reads before it writes, by the function that launches it and the one that fills it.
SIDES = {
    ("_enqueue_rounds", "load"): ["control", "ops", "offsets", "eclasses", "owners"],
    ("_enqueue_rounds", "restart"): [
        "children",
        "survivors",
        "entries",
        "changed",
        "parents",
        "least",
        "retired",
    ],
    ("_enqueue_rounds", "_sort_and_hash"): ["signatures"],
    ("_sort_and_hash", "load"): ["commutative", "wide_rows", "wide_offsets"],
}
# The first round clears the table, and every round writes the others before it reads them.
SCRATCH = ["table", "dropped", "linked", "wide_children"]


def check(module):
    for names, roles in SIDES.items():
        functions = [getattr(module, name) for name in names]
        coupling.check(functions, [f"workspace.buffers.{role}" for role in roles])
    coupling.check([module.run_batch], ["workspace.capture", "workspace.replay"], guard="replay")


def test_both_sides_touch_the_same_buffers():
    check(_rounds)


@pytest.mark.usefixtures("separate_buffers")
def test_those_are_all_the_buffers_of_a_captured_graph(machine):
    with egcanon.resident(*parity.wide_rows(100, True), backend="cuda") as graph:
        graph.step()
        roles = {record.address: role for role, record in graph.census().items()}
        (workspace,) = cuda.cache._lent
        captured = {roles[address] for node in workspace.graph.nodes for address in node.addresses}
    assert captured == {*SCRATCH, *(role for roles in SIDES.values() for role in roles)}


@pytest.mark.parametrize("side", ["restart", "_enqueue_rounds"])
def test_a_one_sided_edit_fails(tmp_path, side):
    function = inspect.getsource(getattr(_rounds, side))
    edited = function.replace("b.survivors", "b.new_survivors")
    path = tmp_path / "edited.py"
    path.write_text(inspect.getsource(_rounds).replace(function, edited))
    spec = importlib.util.spec_from_file_location("egcanon.cuda.edited", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    with pytest.raises(coupling.CouplingError, match=f"{side} doesn't touch .*survivors"):
        check(module)
