"""What autograd and activation checkpointing can see of a merge."""

import random

import pytest

pytest.importorskip("torch")

import torch
from torch import nn
from torch.fx import GraphModule, Interpreter, Tracer, symbolic_trace
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.passes.shape_prop import ShapeProp
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import CheckpointPolicy, checkpoint

from egcanon.passes.fx import CSEPass, cse
from fx_pass.checks import calls, checked_cse, export, reasons, sample
from fx_pass.test_random_programs import random_program

pytestmark = pytest.mark.torch

LEAVES = {
    "zeros_like": lambda x: torch.zeros_like(x, requires_grad=True),
    "new_ones": lambda x: x.new_ones(3, 3, requires_grad=True),
    "new_tensor": lambda x: x.new_tensor(1.0, requires_grad=True),
    "full": lambda x: torch.full(x.shape, 1.0, requires_grad=True),
    "computed flag": lambda x: torch.ones_like(x, requires_grad=x.ndim > 0),
    "requires_grad_": lambda x: x.detach().requires_grad_(),
}


@pytest.mark.parametrize("name", LEAVES)
def test_leaves_keep_their_own_gradients(name):
    def function(x):
        a, b = LEAVES[name](x), LEAVES[name](x)
        return (a * 2 + b * 3).sum(), (a * 1).sum(), a

    module = symbolic_trace(function)
    cse(module)
    loss, _, a = module(*sample())
    assert (torch.autograd.grad(loss, a)[0] == 2).all()


def loss_and_activation(x):
    a, b = x + 1, x + 1
    return (a * 2 + b * 2 + b.sin()).sum(), a


class Features(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x):
        return loss_and_activation(self.layer(x))


class Opaque(nn.Linear):
    pass


class KeepsGraphs(Tracer):
    def is_leaf_module(self, module, name):
        return isinstance(module, GraphModule | Opaque)


def keeping_graphs(module):
    return GraphModule(module, KeepsGraphs().trace(module))


def trained():
    return sample()[0].requires_grad_()


def propagated(module, value):
    ShapeProp(module).propagate(value)
    return module


MAY_NEED_GRADIENTS = {
    "nothing recorded": lambda: symbolic_trace(loss_and_activation),
    "frozen export": lambda: export(Features(nn.Linear(3, 3).requires_grad_(False)), sample()),
    "decomposed": lambda: export(loss_and_activation, sample()).run_decompositions(),
    "an unknown layer": lambda: keeping_graphs(Features(Opaque(3, 3))),
    "ShapeProp": lambda: propagated(symbolic_trace(loss_and_activation), *sample()),
    "make_fx": lambda: make_fx(loss_and_activation)(*sample()),
}


@pytest.mark.parametrize("case", MAY_NEED_GRADIENTS)
def test_a_returned_activation_keeps_its_gradient_and_may_be_overwritten(case):
    program = MAY_NEED_GRADIENTS[case]()
    assert "gradient of an output" in reasons(cse(program))
    module = program if isinstance(program, GraphModule) else program.module()
    loss, a = module(trained())
    assert (torch.autograd.grad(loss, a, retain_graph=True)[0] == 2).all()
    a.relu_()
    loss.backward()


CASTS = {
    "method": lambda w, x: w.bfloat16(),
    "literal": lambda w, x: w.to(torch.bfloat16),
    "dtype of another": lambda w, x: w.to(dtype=x.dtype),
    "another tensor": lambda w, x: w.to(x),
    "type_as": lambda w, x: w.t().type_as(x).t(),
    "reduction": lambda w, x: w[None].sum(0, dtype=x.dtype),
}


@pytest.mark.parametrize("tracer", ["symbolic_trace", "make_fx"])
@pytest.mark.parametrize("name", CASTS)
def test_a_gradient_does_not_add_up_in_lower_precision(tracer, name):
    def function(w, x):
        scales = (1, *[1 / 512] * 4)  # In bfloat16, 1 + 1/512 is 1.
        return sum((CASTS[name](w, x) * scale).float().sum() for scale in reversed(scales))

    w, x = torch.ones(3, 3), torch.ones(3).bfloat16()
    module = symbolic_trace(function) if tracer == "symbolic_trace" else make_fx(function)(w, x)
    assert "lower precision" in reasons(cse(module))
    assert (torch.autograd.grad(module(w.requires_grad_(), x), w)[0] == 1 + 4 / 512).all()


def test_casts_merge_where_no_gradient_loses_precision():
    def function(mask, x):
        return mask.half() * mask.half() + x.double().sum() * x.double().sum()

    inputs = torch.arange(3), *sample()
    assert len(checked_cse(make_fx(function)(*inputs), inputs).merged) == 3


def test_repeats_that_are_not_returned_merge_under_autograd():
    module = make_fx(lambda x: loss_and_activation(x)[0])(trained())
    assert len(checked_cse(module, (trained(),)).merged) == 2


class Overwrites(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, x):
        out = self.inner(x)
        return out[0].relu_().sum() + out[1].sum()


def in_a_region(x):
    with torch.autocast("cpu"):
        return x + 1, (x + 1).sin()


@pytest.mark.parametrize(
    "inner",
    [
        lambda x: (x + 1, (x + 1).sin()),
        lambda x: ((x + 1).sin(), (x + 1).t())[::-1],
        in_a_region,
    ],
    ids=["output", "base of an output", "exported region"],
)
def test_an_outer_graph_may_overwrite_what_a_body_returns(inner):
    if inner is in_a_region:
        module = export(Overwrites(inner), sample()).module()
    else:
        module = keeping_graphs(Overwrites(symbolic_trace(inner)))
    x = trained()
    (before,) = torch.autograd.grad(module(x), x)
    cse(module)
    assert torch.equal(torch.autograd.grad(module(x), x)[0], before)


class LiveMemory(Interpreter):
    """Counts the storages that really are alive after each node."""

    def counts(self, *inputs):
        self.storages, self.live = set(), {}
        self.run(*(each.clone() for each in inputs))
        return self.live

    def run_node(self, node):
        result = super().run_node(node)
        tensors = [leaf for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)]
        self.storages.update(StorageWeakRef(tensor.untyped_storage()) for tensor in tensors)
        self.live[node] = sum(not storage.expired() for storage in self.storages)
        return result


def peak(module, inputs):
    return max(LiveMemory(module).counts(*inputs).values())


def test_checkpointing_without_marks():
    def step(x):
        value = x
        for _ in range(4):
            value = checkpoint(lambda v: v.sin().sin().sin().sin(), value, use_reentrant=False)
        return torch.autograd.grad(value.sum(), x)[0]

    module = make_fx(step)(trained())
    module.graph.eliminate_dead_code()
    before = peak(module, sample())
    assert "alive for longer" in reasons(cse(module, keep_peak_memory=True))
    assert peak(module, sample()) <= before
    cse(module)
    assert peak(module, sample()) > before


def test_keeping_the_peak_still_merges_what_is_alive():
    def function(x):
        early = x.cos().exp() + x.cos().exp()
        return early.tan() * x.cos() * x.cos().sin()

    module, step = symbolic_trace(function), CSEPass(keep_peak_memory=True)
    step(module)
    assert (calls(module, "cos"), calls(module, "exp")) == (3, 1)
    assert torch.equal(module(*sample()), function(*sample()))


def test_no_point_of_a_random_program_needs_more_memory():
    merged, inputs = 0, sample(2)
    for seed in range(60):
        program = random_program(seed)
        # Without the stack of all its values, each of them lives only as long as it is used.
        module = symbolic_trace(program)
        (stack,) = module.graph.find_nodes(op="call_function", target=torch.stack)
        stack.args = (random.Random(seed).sample(stack.args[0], 3),)
        module.recompile()
        before = LiveMemory(module).counts(*inputs)
        merged += len(checked_cse(module, inputs, keep_peak_memory=True).merged)
        after = LiveMemory(module).counts(*inputs)
        assert all(count <= before[node] for node, count in after.items()), seed
    assert merged > 60


@pytest.mark.parametrize("policy", list(CheckpointPolicy)[:4], ids=lambda policy: policy.name)
@pytest.mark.parametrize("marked", [(0,), (1,), (0, 1)])
def test_marked_nodes_never_merge(policy, marked):
    module = symbolic_trace(lambda x: x.cos() * x.cos())
    nodes = module.graph.find_nodes(op="call_method")
    for index in marked:
        nodes[index].meta["recompute"] = policy
    report = cse(module)
    assert not report.changed
    assert "checkpointing" in reasons(report)


@pytest.mark.parametrize("marked", [(), (0,), (1,)])
def test_a_marked_copy_never_merges_with_a_copy_of_it(marked):
    to = torch.ops.aten.to.dtype
    module = symbolic_trace(
        lambda x: to(to(x, torch.double, copy=True), torch.double, copy=True) * 2
    )
    nodes = module.graph.find_nodes(op="call_function", target=to)
    for index in marked:
        nodes[index].meta["recompute"] = CheckpointPolicy.MUST_RECOMPUTE
    assert checked_cse(module, sample()).changed == (not marked)


def test_the_marks_that_torch_compile_makes():
    def function(x):
        return checkpoint(lambda v: v.sin().cos(), x, use_reentrant=False) + x.sin().exp()

    def partition(joint, inputs, **options):
        cse(joint)
        marks.extend(n.meta.get("recompute") for n in joint.graph.nodes if n.target is sin)
        return default_partition(joint, inputs, **options)

    from torch._dynamo.backends.common import aot_autograd
    from torch._functorch.partitioners import default_partition

    marks, sin = [], torch.ops.aten.sin.default
    backend = aot_autograd(fw_compiler=lambda module, _: module, partition_fn=partition)
    torch.compile(function, backend=backend, fullgraph=True)(trained())
    assert marks[:2] == [CheckpointPolicy.PREFER_RECOMPUTE, None]


def test_an_output_may_stand_in_for_its_repeat_where_torch_compile_hides_the_graph():
    from torch._dynamo.backends.common import aot_autograd

    def compiler(module, _):
        cse(module)
        counts.append(calls(module, "add"))
        return module

    counts = []
    backend = aot_autograd(fw_compiler=compiler, bw_compiler=lambda module, _: module)
    function = lambda x: (x + 1, (x + 1).mean())  # noqa: E731
    activation, loss = torch.compile(function, backend=backend, fullgraph=True)(trained())
    assert counts == [1]
    assert torch.autograd.grad(loss, activation, allow_unused=True) == (None,)
