"""Repeats that the pass must find."""

import math
import operator

import pytest

pytest.importorskip("torch")

import torch
import torch.nn.functional as F
from torch import nn
from torch.fx import symbolic_trace
from torch.fx.passes.shape_prop import ShapeProp

from egcanon import InputError
from egcanon.passes.fx import cse
from fx_pass.checks import TRACERS, calls, checked_cse, export, reasons, sample, trace

pytestmark = pytest.mark.torch
aten = torch.ops.aten

SAME = {
    "chain": (lambda x: x.cos().exp() * 2,) * 2,
    "function and method": (torch.cos, lambda x: x.cos()),
    "keyword order": (lambda x: x.clamp(min=-x, max=x), lambda x: x.clamp(max=x, min=-x)),
    "keyword or not": (lambda x: x.sum(1, True), lambda x: torch.sum(x, keepdim=True, dim=[1])),
    "dimension": (lambda x: x.max(1)[0], lambda x: x.max(dim=1, keepdim=False)[0]),
    "default": (lambda x: torch.add(x, x), lambda x: torch.add(x, x, alpha=1)),
    "overload default": (
        lambda x: aten.slice.Tensor(x, 0, None, None, 1),
        lambda x: aten.slice.Tensor(x),
    ),
    "python default": (lambda x: F.leaky_relu(x), lambda x: F.leaky_relu(x, 0.01, inplace=False)),
    "conversion": (
        lambda x: x.to(torch.float64),
        lambda x: x.to(non_blocking=False, dtype=torch.float64),
    ),
    "idle conversion": (lambda x: x.float().cos(),) * 2,
    "memory format": (
        lambda x: x.t().contiguous(),
        lambda x: x.t().contiguous(memory_format=torch.contiguous_format),
    ),
    "factory default": (torch.ones_like, lambda x: torch.ones_like(x, requires_grad=False)),
    "size": (lambda x: x * x.size(0), lambda x: x * x.size(dim=0)),
    "nan": (lambda x: x + float("nan"), lambda x: x + math.nan),
    "constant": (lambda x: x + torch.tensor([1.0, math.nan, 3.0]),) * 2,
    "large constant": (lambda x: x + torch.tensor([[[0.5]]] * 5000, dtype=torch.bfloat16),) * 2,
    "new constant": (lambda x: x + x.new_tensor([1.0, math.nan, 3.0]),) * 2,
    "idle dropout": (lambda x: F.dropout(x, 0.5, training=False) + 1,) * 2,
    "attention": (lambda x: F.scaled_dot_product_attention(*[x[None, None]] * 3),) * 2,
    "frozen statistics": (lambda x: F.batch_norm(x, x[0], x[1].abs()),) * 2,
    "sizes": (lambda x: x.view(x.size(0), x.shape[1], 1).double(),) * 2,
}


def operations(program):
    return sum(node.op.startswith("call") for node in program.graph.nodes)


@pytest.mark.parametrize("tracer", TRACERS)
@pytest.mark.parametrize("name", SAME)
def test_spellings_of_one_value(tracer, name):
    first, second = SAME[name]
    program = trace(tracer, lambda x: torch.stack([first(x), second(x)]), sample())
    report = checked_cse(program, sample())
    left, right = program.graph.output_node().all_input_nodes[0].args[0]
    assert left is right
    assert report.nodes_after == len(program.graph.nodes) < report.nodes_before
    assert not cse(program).changed


@pytest.mark.parametrize("tracer", TRACERS)
def test_a_write_blocks_only_what_it_can_reach(tracer):
    def function(x):
        scratch = x * 2
        before = x.cos() + scratch.sin() + scratch.sin()
        scratch.add_(1)
        return before + x.cos() + scratch.sin() + scratch.sin() + torch.rand_like(x) + x.cos()

    program = trace(tracer, function, sample())
    checked_cse(program, sample())
    assert (calls(program, "cos"), calls(program, "sin")) == (1, 2)


@pytest.mark.parametrize("tracer", TRACERS)
def test_outputs_stay_apart_but_what_reads_them_merges(tracer):
    def function(x):
        inner, a, b = x * 2, x * 2, x * 2
        return a, b, inner.cos() + a.cos() + b.cos()

    # No gradient can ever flow through integers. After `symbolic_trace`, the dtype is open.
    inputs = (torch.arange(9),)
    program = trace(tracer, function, inputs)
    names = [node.name for node in program.graph.output_node().all_input_nodes]
    assert "output" in reasons(checked_cse(program, inputs))
    expected = (3, 3) if tracer == "symbolic_trace" else (2, 1)
    assert (calls(program, "mul"), calls(program, "cos")) == expected
    assert [node.name for node in program.graph.output_node().all_input_nodes] == names


def test_compiled_literals():
    def function(x):
        return sum(x / torch.tensor([zero], dtype=x.dtype) for zero in (0.0, -0.0, 0.0))

    def backend(module, _):
        checked_cse(module, sample())
        counts.append(calls(module, "tensor"))
        return module

    counts = []
    torch.compile(function, backend=backend, fullgraph=True)(*sample())
    assert counts == [2]


class Heads(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = nn.Linear(3, 3), nn.Linear(3, 3)
        self.b.load_state_dict(self.a.state_dict())
        self.f, self.g, self.h = nn.LeakyReLU(0.1), nn.LeakyReLU(0.1), nn.LeakyReLU(0.2)

    def forward(self, x):
        return self.f(self.a(x)) + self.g(self.a(x)) + self.h(self.a(x)) + self.f(self.b(x))


def test_layers_merge_by_their_settings_and_tensors():
    module = symbolic_trace(Heads())
    checked_cse(module, sample())
    assert [calls(module, name) for name in "abfgh"] == [1, 1, 2, 0, 1]


@pytest.mark.parametrize("tracer", ["symbolic_trace", "export"])
def test_tied_weights(tracer):
    program = trace(tracer, Heads(), sample())
    checked_cse(program, sample(), equal=[("a.weight", "b.weight"), ("a.bias", "b.bias")])
    assert operations(program) == 6


@pytest.mark.parametrize("tracer", TRACERS)
def test_equal_inputs(tracer):
    program = trace(tracer, lambda x, y: (x.cos().exp() + y.cos().exp(), y, y.t()), sample(2))
    x, y = program.graph.find_nodes(op="placeholder")
    checked_cse(program, (*sample(), *sample()), equal=[(y, x.name)])
    assert (calls(program, "cos"), calls(program, "exp")) == (1, 1)
    assert program.graph.find_nodes(op="placeholder") == [x, y]


def test_equal_intermediates_keep_their_effects():
    module = symbolic_trace(lambda x: (x * 0).cos() + x.bernoulli(0.0).cos() + torch.rand_like(x))
    checked_cse(module, (torch.ones(3),), equal=[("mul", "bernoulli")])
    assert (calls(module, "cos"), calls(module, "bernoulli")) == (1, 1)


def test_equal_is_not_applied_to_written_values():
    module = symbolic_trace(lambda x, y: x.add_(1).cos() + y.cos() + x.cos())
    report = checked_cse(module, (*sample(), *sample()), equal=[("x", "y")])
    assert "declared equal" in dict(report.held_back)["y"]


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        (("a.weight", "nope"), "'nope', which is not a node"),
        (("x", 1), "holds 1"),
        (("x",), "not a pair"),
        ("xx", "not a pair"),
        (("a.weight", "b.bias"), r"float32\[3, 3\] on cpu with torch.float32\[3\]"),
    ],
)
def test_bad_declarations(pair, message):
    module = symbolic_trace(Heads())
    graph = str(module.graph)
    with pytest.raises(InputError, match=message):
        cse(module, equal=[pair])
    assert str(module.graph) == graph


def swapped(tracer, operation, inputs):
    program = trace(tracer, lambda x, y: operation(x, y).neg() - operation(y, x).neg(), inputs)
    if tracer == "symbolic_trace":
        ShapeProp(program).propagate(*inputs)
    return program


@pytest.mark.parametrize("tracer", TRACERS)
@pytest.mark.parametrize(
    "operation", [lambda x, y: x + y, torch.mul, lambda x, y: (x == y).long()], ids="+*="
)
def test_commutative(tracer, operation):
    inputs = (*sample(), *sample(shape=(3,)))
    program = swapped(tracer, operation, inputs)
    assert not cse(program).changed
    checked_cse(program, inputs, commutative=True)
    assert calls(program, "neg") == 1


@pytest.mark.parametrize("tracer", TRACERS)
@pytest.mark.parametrize(
    ("operation", "inputs"),
    [
        (torch.sub, sample(2)),
        (lambda x, y: torch.add(x, y, alpha=2), sample(2)),
        (torch.maximum, (torch.zeros(3), -torch.zeros(3))),
        (torch.mul, (sample()[0].half(), torch.tensor(1.0003))),
        (torch.mul, tuple(torch.complex(x, x.cos()) for x in sample(2))),
        (torch.add, (sample()[0], sample()[0].t())),
    ],
    ids=["sub", "alpha", "zeros", "scalar", "complex", "layout"],
)
def test_swaps_that_are_not_exact(tracer, operation, inputs):
    assert not checked_cse(swapped(tracer, operation, inputs), inputs, commutative=True).changed


@pytest.mark.parametrize(
    ("operation", "number", "merges"),
    [
        (operator.add, 1, True),
        (operator.mul, 1.0003, True),
        (operator.sub, 1, False),
        (operator.truediv, 2, False),
    ],
)
def test_a_swapped_number_needs_no_types(operation, number, merges):
    module = symbolic_trace(lambda x: torch.stack([operation(number, x), operation(x, number)]))
    (x,) = sample()
    inputs = [(each,) for each in (x.t(), x.half(), x.long(), torch.complex(x, x / 0))]
    assert not cse(module).changed
    assert checked_cse(module, *inputs, commutative=True).changed == merges


def test_swaps_need_types():
    module = symbolic_trace(lambda x, y: (x + y)[0] - (y + x)[0])
    assert "ShapeProp" in reasons(checked_cse(module, ([1], [2]), commutative=True))


@pytest.mark.parametrize(
    "change",
    [
        lambda a: a.t_(),
        lambda a: a.contiguous().transpose_(0, 1),
        lambda a: a.as_strided_((3, 3), (1, 3)),
        lambda a: a.set_(a.t()),
    ],
)
def test_a_layout_that_changed_after_it_was_recorded(change):
    def function(x, y):
        a = x.cos()
        change(a)
        return (a + y).sum() + (y + a).view(-1)

    module = symbolic_trace(function)
    ShapeProp(module).propagate(*sample(2))
    assert not checked_cse(module, sample(2), commutative=True).changed


def test_records_that_disagree_with_each_other_or_with_the_module():
    class Shifted(nn.Module):
        def __init__(self):
            super().__init__()
            self.shift = nn.Parameter(torch.ones(2, 2, 2, 2))

        def forward(self, x):
            return (x + self.shift).sum() * (self.shift + x)

    inputs = sample(shape=(2, 2, 2, 2))
    module = symbolic_trace(Shifted())
    ShapeProp(module).propagate(*inputs)
    module.to(memory_format=torch.channels_last)
    assert "out of date" in reasons(checked_cse(module, inputs, commutative=True))

    module, inputs = swapped("make_fx", torch.add, sample(2)), (sample()[0], sample()[0].t())
    ShapeProp(module).propagate(*inputs)
    assert "layouts" in reasons(checked_cse(module, inputs, commutative=True))


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Conv2d(2, 2, 1)

    def forward(self, x):
        y = self.layer(x)
        return (x + y).cos(), (y + x).sin()


@pytest.mark.parametrize("channels", [1, 2])
def test_a_layer_that_was_channels_last_when_it_was_recorded(channels):
    class Scored(nn.Sequential):
        def forward(self, x):
            score, y = self[0](x), x.cos()
            return score, (x + y) * (y + x)

    model = Scored(nn.Conv2d(2, channels, 2)).to(memory_format=torch.channels_last)
    module, inputs = symbolic_trace(model), sample(shape=(2, 2, 2, 2))
    ShapeProp(module).propagate(*inputs)
    assert checked_cse(module, inputs, commutative=True).changed


class InARegion(nn.Module):
    def __init__(self):
        super().__init__()
        self.shift = nn.Parameter(torch.ones(2, 2, 2, 2))

    def forward(self, x):
        y = self.shift * 2
        with torch.no_grad():
            return (x + y).cos(), (y + x).sin()


@pytest.mark.parametrize("converted", [False, True])
@pytest.mark.parametrize("model", [Residual, InARegion])
def test_a_conversion_outdates_the_records_of_layers_and_bodies(model, converted):
    inputs = sample(shape=(2, 2, 2, 2))
    module = symbolic_trace(model()) if model is Residual else export(model(), inputs).module()
    ShapeProp(module).propagate(*inputs)
    if converted:
        module.to(memory_format=torch.channels_last)
    assert checked_cse(module, inputs, commutative=True).changed != converted


@pytest.mark.parametrize(
    "inputs",
    [
        lambda: (torch.eye(3).to_sparse(),) * 2,
        lambda: (torch.eye(3).to_sparse(), torch.eye(3)),
        lambda: (torch.tensor(2.0).to_sparse(), torch.tensor(2.0)),
    ],
)
def test_sparse_operands_are_not_swapped(inputs):
    report = cse(swapped("symbolic_trace", torch.mul, inputs()), commutative=True)
    assert not report.changed
    assert "sparse" in reasons(report)


def test_dynamic_shapes():
    class Flat(nn.Module):
        def forward(self, x, y):
            return (x + y).view(x.shape[0] * 3) * (y + x).view(x.shape[0] * 3)

    rows = {0: torch.export.Dim("rows")}
    program = export(Flat(), sample(2), dynamic_shapes=(rows, rows))
    checked_cse(program, sample(2), sample(2, (5, 3)), commutative=True)
    assert (calls(program, "add"), calls(program, "view")) == (1, 1)
