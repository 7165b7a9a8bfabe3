"""Captured tensors merge only if nothing outside the graph can reach them."""

import weakref
from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("torch")

import torch
from torch import nn
from torch.fx import symbolic_trace

from egcanon.passes.fx import cse
from fx_pass.checks import TRACERS, calls, checked_cse, export, reasons, sample, trace

pytestmark = pytest.mark.torch


def in_container(make, get):
    def route():
        container = make(torch.ones(3))
        return lambda: get(container), lambda: get(container).zero_()

    return route


def in_an_object_array(tensor):
    array = np.empty(1, dtype=object)
    array[0] = tensor
    return array


def as_a_gradient(tensor):
    owner = torch.zeros(3)
    owner.grad = tensor
    return owner


def from_numpy():
    array = np.ones(3, np.float32)
    return lambda: torch.from_numpy(array), lambda: array.fill(0)


def through(handle, zero):
    """The traced code makes the tensor, and keeps only `handle(tensor)`."""

    def route():
        kept = []

        def read():
            tensor = torch.ones(3)
            kept.append(handle(tensor))
            return tensor

        return read, lambda: zero(kept[0])

    return route


ROUTES = {
    "list": in_container(lambda t: [t], lambda c: c[0]),
    "dict": in_container(lambda t: {"constant": t}, lambda c: c["constant"]),
    "object": in_container(lambda t: SimpleNamespace(mask=t), lambda c: c.mask),
    "closure": in_container(lambda t: t, lambda c: c),
    "object array": in_container(in_an_object_array, lambda c: c[0]),
    "gradient": in_container(as_a_gradient, lambda c: c.grad),
    "borrowed array": from_numpy,
    "view": through(lambda t: t[:], torch.Tensor.zero_),
    "lent array": through(torch.Tensor.numpy, lambda array: array.fill(0)),
    "storage": through(torch.Tensor.untyped_storage, lambda storage: storage.fill_(0)),
    "weak reference": through(weakref.ref, lambda ref: ref().zero_()),
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_tensor_that_can_be_reached(route):
    (first, _), (second, zero) = ROUTES[route](), ROUTES[route]()
    module = symbolic_trace(lambda x: x * first() + x * second())
    cse(module)
    zero()
    assert module(torch.ones(3)).tolist() == [1, 1, 1]


@pytest.mark.parametrize("tracer", [*TRACERS[1:], "decomposed"])
@pytest.mark.parametrize("route", ["list", "borrowed array"])
def test_a_copy_of_state_is_no_literal(route, tracer):
    (first, _), (second, zero) = ROUTES[route](), ROUTES[route]()
    program = trace(tracer, lambda x: x * first().clone() + x * second().clone(), (torch.ones(3),))
    program = program.run_decompositions() if tracer == "decomposed" else program
    cse(program)
    zero()
    module = program if tracer == "make_fx" else program.module()
    assert module(torch.ones(3)).tolist() == [1, 1, 1]


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.masks = [torch.ones(3), torch.ones(3)]

    def forward(self, x):
        state = x * self.masks[0] + x * self.masks[1]
        return state + x / torch.tensor([1.0, 1.0, 1.0]) + x / torch.tensor([1.0, 1.0, 1.0])


@pytest.mark.parametrize("decomposed", [False, True])
def test_literals_beside_state_still_merge(decomposed):
    model = Mixed()
    program = export(model, sample()).run_decompositions() if decomposed else symbolic_trace(model)
    report = checked_cse(program, sample())
    assert decomposed or "reached from outside" in reasons(report)
    assert (calls(program, "mul"), calls(program, "div") + calls(program, "truediv")) == (2, 1)


def test_a_constant_that_is_both_returned_and_read():
    def function(x):
        returned = torch.ones(3)
        return returned, x * returned + x * torch.ones(3)

    module = symbolic_trace(function)
    cse(module)
    module(torch.ones(3))[0].zero_()
    assert module(torch.ones(3))[1].tolist() == [1, 1, 1]


def sharing_state(use):
    """Two graphs of code that is gone, so that only they hold its tensors."""
    first, second = torch.ones(3), torch.ones(3)
    reader = symbolic_trace(lambda x: x * first + x * second)
    return reader, symbolic_trace(lambda x: use(x, second))


@pytest.mark.parametrize(
    "use",
    [
        lambda x, state: torch.mul(x, 0, out=state),
        lambda x, state: torch.narrow(state, 0, 0, x.size(0)).zero_().sum(),
        lambda x, state: state,
    ],
    ids=["written", "written through a view", "returned"],
)
def test_state_that_another_graph_changes(use):
    reader, other = sharing_state(use)
    assert "reached from outside" in reasons(cse(reader))
    other(torch.ones(3)).zero_()
    assert reader(torch.ones(3)).tolist() == [1, 1, 1]


def test_literals_that_another_graph_only_reads_still_merge():
    reader, other = sharing_state(lambda x, state: x * state)
    assert len(checked_cse(reader, sample()).merged) == 2
    assert other(torch.ones(3)).tolist() == [1, 1, 1]
