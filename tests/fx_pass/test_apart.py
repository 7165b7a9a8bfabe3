"""Programs that a careless pass would change."""

import operator
from itertools import product

import pytest

pytest.importorskip("torch")

import torch
import torch.nn.functional as F
from torch import nn
from torch.fx import Graph, GraphModule, symbolic_trace

from egcanon.passes.fx import cse
from fx_pass.checks import TRACERS, calls, checked_cse, reasons, sample, trace

pytestmark = pytest.mark.torch
aten = torch.ops.aten


@torch.library.custom_op("egcanon_test::noise", mutates_args=())
def noise(x: torch.Tensor) -> torch.Tensor:
    return x + torch.rand_like(x)


@torch.library.custom_op("egcanon_test::bump", mutates_args=("x",))
def bump(x: torch.Tensor) -> None:
    x.add_(1)


noise.register_fake(torch.empty_like)


@torch.fx.wrap
def bump_in_python(x):
    x.add_(1)


def both(function):
    """Use two results in a way that tells them apart, and returns neither."""
    return lambda x: torch.stack(function(x)).clone()


DIFFERENT = {
    "signed zeros": lambda x: (x * 0.0, x * -0.0),
    "int and float": lambda x: ((x.long() + 1).div(2, rounding_mode="floor"), x.long() + 1.0),
    "int and bool": lambda x: ((x > 0) + 1, (x > 0) + True),
    "alpha": lambda x: (torch.add(x, x, alpha=2), torch.add(x, x)),
    "slots": lambda x: (x.clamp(0.5, None), x.clamp(None, 0.5)),
    "keyword operands": lambda x: (x.clamp(min=x.t()), x.clamp(max=x.t())),
    "list and tuple index": lambda x: (x[[0, 1]].sum(), x[(0, 1)].sum()),
    "where": lambda x: (torch.where(x > 0, x > 1, x < 0), (x > 0).where(x > 1, x < 0)),
    "constant zeros": lambda x: (x * torch.tensor([0.0]), x * torch.tensor([-0.0])),
    "constant dtypes": lambda x: (x + torch.tensor([1.0]), x + torch.tensor([0x3F800000]).int()),
    "constant shapes": lambda x: (x + torch.tensor([1, 2, 3]), x + torch.tensor([[1], [2], [3]])),
}

RANDOM = {
    "rand_like": torch.rand_like,
    "bernoulli": lambda x: x.sigmoid().bernoulli(),
    "dropout": lambda x: F.dropout(x, 0.5),
    "dropout1d": lambda x: F.dropout1d(x, 0.5),
    "uniform_": lambda x: x.clone().uniform_(),
    "rrelu": lambda x: F.rrelu(x, training=True),
    "gumbel_softmax": lambda x: F.gumbel_softmax(x),
    "fractional pool": lambda x: F.fractional_max_pool2d(x[None], 1, output_size=2),
    "attention": lambda x: F.scaled_dot_product_attention(x, x, x, dropout_p=0.5),
    "custom operator": lambda x: torch.ops.egcanon_test.noise(x),
}

WRITES = {
    "method": lambda x: x.add_(1),
    "view": lambda x: x.view(-1)[2:].mul_(2),
    "split": lambda x: x.split(1)[1].zero_(),
    "transpose": lambda x: x.T.neg_(),
    "data": lambda x: x.data.add_(1),
    "detach": lambda x: x.detach().add_(1),
    "reshape": lambda x: x.reshape(9).add_(1),
    "no-op cast": lambda x: x.float().add_(1),
    "type_as": lambda x: x.type_as(x).add_(1),
    "einsum": lambda x: torch.einsum("ij->ji", x).add_(1),
    "idle dropout": lambda x: F.dropout(x, training=False).add_(1),
    "unsafe view": lambda x: aten._unsafe_view.default(x, [9]).add_(1),
    "joined splits": lambda x: (x.split(1) + x.split(2))[0].add_(1),
    "out": lambda x: torch.mul(x, 2, out=x),
    "out by another name": lambda x: aten.sort(x * 2, values=x, indices=x.long()),
    "inplace": lambda x: F.relu(x, inplace=True),
    "foreach": lambda x: torch._foreach_add_([x], 1),
    "metadata": lambda x: x.t_(),
    "statistics": lambda x: F.batch_norm(x * 2, x[0], x[1], training=True),
    "native statistics": lambda x: torch.native_batch_norm(
        x * 2, None, None, x[0], x[1], True, 1, 1
    ),
    "instance statistics": lambda x: F.instance_norm(x[None] * 2, x[0], x[1]),
    "renormalised rows": lambda x: F.embedding(x.argsort(), x, max_norm=0.1),
    "custom operator": lambda x: torch.ops.egcanon_test.bump.default(x),
    "python function": lambda x: bump_in_python(x),
}

FAST_TRACERS = TRACERS[:2]


@pytest.mark.parametrize("tracer", TRACERS)
@pytest.mark.parametrize("name", DIFFERENT)
def test_arguments_that_only_look_alike(tracer, name):
    def function(x):
        return [value.clone() for value in DIFFERENT[name](x)]

    checked_cse(trace(tracer, function, sample()), sample())


@pytest.mark.parametrize("tracer", TRACERS)
@pytest.mark.parametrize("name", RANDOM)
def test_randomness(tracer, name):
    program = trace(tracer, both(lambda x: (RANDOM[name](x), RANDOM[name](x))), sample())
    assert checked_cse(program, sample()).held_back


# Newer releases refuse to export a write through `data`.
@pytest.mark.parametrize(
    ("tracer", "name"), [pair for pair in product(TRACERS, WRITES) if pair != ("export", "data")]
)
def test_reads_around_a_write(tracer, name):
    def function(x):
        before = x.cos()
        WRITES[name](x)
        return before, x.cos()

    program = trace(tracer, both(function), sample())
    report = checked_cse(program, sample())
    # The other tracers make the second `cos` read the write's result.
    assert tracer != "symbolic_trace" or "follows a write" in dict(report.held_back)["cos_1"]
    assert calls(program, "cos") == 2


@pytest.mark.parametrize("tracer", FAST_TRACERS)
@pytest.mark.parametrize("name", WRITES)
@pytest.mark.parametrize("written", [0, 1])
def test_equal_values_of_which_one_is_written(tracer, name, written):
    def function(x):
        pair = x.cos(), x.cos()
        WRITES[name](pair[written])
        return pair

    program = trace(tracer, both(function), sample())
    assert "written" in reasons(checked_cse(program, sample()))


@pytest.mark.parametrize("tracer", TRACERS)
def test_fresh_buffers(tracer):
    def function(x):
        return x.new_zeros(3, 3).add_(x), x.new_zeros(3, 3).sub_(x), x.new_zeros(3, 3)

    checked_cse(trace(tracer, both(function), sample()), sample())


@pytest.mark.parametrize("tracer", TRACERS)
def test_inputs_may_alias(tracer):
    def function(x, y):
        before = x.cos()
        y.add_(1)
        return before - x.cos()

    (x,) = sample()
    checked_cse(trace(tracer, function, sample(2)), (x, x))


def test_a_list_input_may_hold_any_tensor():
    def function(x, xs):
        before = x.cos()
        (xs + xs)[0].add_(1)
        between = x.cos()
        torch._foreach_add_(xs + xs, 1)
        return before - between * x.cos()

    (x,) = sample()
    checked_cse(symbolic_trace(function), (x, [x]))


def test_fused_dropout_draws_even_at_a_rate_of_zero():
    def function(x):
        return [aten.native_dropout.default(x, 0.0, True)[0] for _ in range(2)]

    assert not checked_cse(symbolic_trace(both(function)), sample()).changed


def test_a_functionalized_custom_operator_blocks_nothing_else():
    def function(x):
        a, b = x.cos(), x.cos()
        before = x.sin()
        bump(a)
        bump(b)
        return a + b + before + x.sin()

    program = trace("export", function, sample()).run_decompositions()
    checked_cse(program, sample())
    wrapped = calls(program, "auto_functionalized") + calls(program, "auto_functionalized_v2")
    assert (wrapped, calls(program, "cos"), calls(program, "sin")) == (2, 1, 1)


def test_an_empty_result_may_be_its_operand():
    def function(x):
        before = x.new_ones(x.shape).sum()
        F.local_response_norm(x, 2).resize_(1, 1, 1).zero_()
        return before + x.new_ones(x.shape).sum()

    checked_cse(symbolic_trace(function), (torch.empty(0, 1, 1),))


def test_joined_tuples_of_indices_are_not_copies():
    def function(x):
        a, b = x.nonzero(as_tuple=True), x.nonzero(as_tuple=True)
        torch.broadcast_tensors((a + a)[:2][0])[0].add_(1)
        return a[0] - b[0]

    checked_cse(symbolic_trace(function), sample())


def test_a_returned_constant_may_be_written_by_the_caller():
    module = symbolic_trace(lambda x: (torch.zeros(3), x + torch.zeros(3)))
    checked_cse(module, sample())
    module(torch.ones(3))[0].add_(1)
    assert module(torch.ones(3))[1].tolist() == [1, 1, 1]


@pytest.mark.parametrize("written", [0, 1])
def test_a_copy_of_a_copy_of_which_one_is_written(written):
    def function(x):
        first = aten.to.dtype(x, torch.float32, False, True)
        pair = first, aten.to.dtype(first, torch.float32, False, True)
        pair[written].add_(1)
        return pair

    assert not checked_cse(symbolic_trace(both(function)), sample()).changed


def test_a_dropout_of_a_dropout():
    program = trace("export", lambda x: F.dropout(F.dropout(x)) + 1, sample())
    assert not checked_cse(program, sample()).changed


def test_calls_on_different_streams():
    module = symbolic_trace(lambda x: x.cos() + x.cos() + x.cos())
    nodes = module.graph.find_nodes(op="call_method")
    for node, stream in zip(nodes, (0, 1, 1), strict=True):
        node.meta["custom"] = {"stream": stream}
    assert checked_cse(module, sample()).merged == (("cos_2", "cos_1"),)


def test_set_makes_an_alias():
    def function(x):
        a, b, c = x.cos(), x.cos(), x.sin()
        c.set_(a)
        before = a.exp()
        c.add_(1)
        return before + a.exp() * b

    checked_cse(symbolic_trace(function), sample())


@pytest.mark.parametrize("write", [(operator.iadd, 1), (operator.setitem, 0, 5)])
def test_in_place_operators(write):
    graph = Graph()
    x = graph.placeholder("x")
    before = graph.call_method("cos", (x,))
    graph.call_function(write[0], (x, *write[1:]))
    graph.output(graph.call_function(operator.sub, (before, graph.call_method("cos", (x,)))))
    assert not checked_cse(GraphModule({}, graph), sample()).changed


@pytest.mark.parametrize("tracer", TRACERS)
@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x * 2, x * 2),
        lambda x: (x * 2, (x * 2).t()),
        lambda x: ((x * 2).view(9).exp(), x * 2, (x * 2).view(9)),
        lambda x: ((x * 2).contiguous(), (x * 2).float()),
        lambda x: (x.t(), x.t()),
        lambda x: (x.t().reshape(9), x.t().reshape(9)),
        lambda x: (x.sort()[0], x.sort()[0]),
        lambda x: (torch.tensor([1.0]), torch.tensor([1.0]), x),
    ],
)
def test_outputs_keep_their_own_memory(tracer, function):
    checked_cse(trace(tracer, function, sample()), sample())


def test_regions_of_grad_mode_and_autocast():
    def function(x):
        outer = x @ x
        with torch.no_grad():
            quiet = x @ x
        with torch.autocast("cpu"):
            narrow = x @ x
        return outer + 1, quiet + 1, narrow + 1

    def backend(module, _):
        checked_cse(module, inputs)
        counts.append(calls(module, "matmul"))
        return module

    inputs, counts = (sample()[0].requires_grad_(),), []
    torch.compile(function, backend=backend, fullgraph=True)(*inputs)
    program = trace("export", function, inputs)
    checked_cse(program, inputs)
    assert [*counts, calls(program, "matmul")] == [3, 3]


def two_gradients(x):
    a, b = x.exp().sum(), x.exp().prod()
    return torch.autograd.grad(a, x)[0] * torch.autograd.grad(b, x)[0]


def two_backward_passes(x):
    a, b = x.exp().sum(), x.exp().prod()
    a.backward()
    b.backward()
    return x.grad


@pytest.mark.parametrize("function", [two_gradients, two_backward_passes])
def test_a_graph_that_runs_autograd(function):
    report = checked_cse(symbolic_trace(function), (sample()[0].requires_grad_(),))
    assert "autograd" in dict(report.held_back)["exp_1"]


def test_autograd_through_a_nested_module():
    graph = Graph()
    x = graph.placeholder("x")
    pair = graph.call_module("body", (x,))
    losses = [graph.call_function(operator.getitem, (pair, index)) for index in range(2)]
    graph.output([graph.call_function(torch.autograd.grad, (loss, x)) for loss in losses])
    body = symbolic_trace(lambda x: (x.exp().sum(), x.exp().prod()))
    report = checked_cse(GraphModule({"body": body}, graph), (sample()[0].requires_grad_(),))
    assert "autograd" in dict(report.held_back)["body.exp_1"]


def test_a_compiled_gradient_keeps_every_bit():
    def backend(module, _):
        reports.append(cse(module))
        return module

    gradient, reports = torch.func.grad(lambda x: (x.sin() * 3 + x.sin() * 5).sum()), []
    (x,) = sample()
    assert torch.equal(torch.compile(gradient, backend=backend, fullgraph=True)(x), gradient(x))
    assert "autograd" in reasons(reports[0])


class Twice(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x):
        return x.cos() + self.layer(x) * self.layer(x) * x.cos()


class NoisyLinear(nn.Linear):
    __module__ = nn.Linear.__module__  # So that the tracer takes it for a leaf.

    def forward(self, x):
        return torch.rand_like(x)


def hooked(layer):
    layer.register_forward_hook(lambda _, inputs, output: output + inputs[0].add_(1))
    return layer


@pytest.mark.parametrize(
    "layer",
    [
        nn.Dropout(),
        nn.RReLU(),
        nn.BatchNorm1d(3),
        nn.ELU(inplace=True),
        NoisyLinear(3, 3),
        hooked(nn.Linear(3, 3)),
    ],
    ids=lambda layer: type(layer).__name__,
)
def test_layers_with_effects_in_either_mode(layer):
    module = symbolic_trace(Twice(layer).eval())
    checked_cse(module, sample())
    assert calls(module, "layer") == 2


def test_a_layer_with_tensors_is_reported():
    report = checked_cse(symbolic_trace(Twice(nn.BatchNorm1d(3))), sample())
    assert dict(report.held_back)["layer_1"] == "writes to a tensor"


def test_a_global_hook():
    module = symbolic_trace(Twice(nn.Linear(3, 3)))
    with nn.modules.module.register_module_forward_hook(lambda *call: call[2] + torch.rand(())):
        assert not checked_cse(module, sample()).changed


@pytest.mark.parametrize("tracer", TRACERS)
def test_state_that_is_equal_for_now(tracer):
    class State(nn.Module):
        def __init__(self):
            super().__init__()
            self.a, self.b = nn.Buffer(torch.zeros(3)), nn.Buffer(torch.zeros(3))
            self.v, self.w = nn.Linear(3, 3), nn.Linear(3, 3)
            self.w.load_state_dict(self.v.state_dict())

        def forward(self, x):
            slices = (x + self.a[:1]) * (x + self.b[:1])
            return (x + self.a) * (x + self.b) * slices * self.v(x) * self.w(x)

    program = trace(tracer, State(), sample())
    checked_cse(program, sample())
    assert calls(program, "add") == 4
    assert sum(calls(program, name) for name in ("v", "w", "linear", "addmm")) == 2


def test_sizes_that_depend_on_data():
    program = trace("export", lambda x: x[x > 0].sum() + x[x > 0].prod(), sample())
    assert "depends on data" in reasons(checked_cse(program, sample()))
    assert calls(program.run_decompositions(), "index") == 2
