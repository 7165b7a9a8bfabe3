"""What `optimize` must leave as it was."""

import io
import random

import pytest

pytest.importorskip("torch")

import torch
import torch.nn.functional as F
from torch import nn
from torch.fx import symbolic_trace
from torch.nn.attention import SDPBackend, sdpa_kernel

from egcanon import InputError, Rule
from egcanon.passes import TENSOR_RULES
from egcanon.passes.fx import optimize
from fx_pass.checks import calls, export, reasons
from fx_pass.rewriting import (
    SLOW,
    assert_same,
    flops,
    optimized,
    runnable,
    saving,
    tensors,
    traced,
)

pytestmark = pytest.mark.torch

CHAIN = (12, 12), (12, 12), (12, 2)


def chain(a, b, c):
    return a @ b @ c


def written_between(a, b, c):
    a = a * 1
    total = a + b
    a.add_(1)
    return (total @ b)[0] + a[0]


def saved_then_written(a, b, c):
    a = a * 1
    result = (a * 2) @ b @ c
    a.add_(1)
    return result


def written_through_a_view(a, b, c):
    product = a @ b
    row = product[0]
    product.mul_(2)
    return row + 1


def across_modes(a, b, c):
    with torch.no_grad():
        product = a @ b
    return product @ c


# A function, and whether it still has to get cheaper.
HAZARDS = {
    "two outputs": (lambda a, b, c: (chain(a, b, c), chain(a, b, c)), True),
    "output and its view": (lambda a, b, c: ((y := chain(a, b, c)), y[1:].t()), True),
    "two views": (lambda a, b, c: ((y := a @ b)[0], y[:2]), False),
    "transposed output": (lambda a, b, c: chain(a, b, c).t(), True),
    "gapped output": (lambda a, b, c: (a @ b)[::6, 1::6], True),
    "expanded output": (lambda a, b, c: (a @ b)[:, :1].expand(3, 12, 5), True),
    "view of an input": (lambda a, b, c: (a.t().t()[0], chain(a, b, c)), True),
    "viewed later": (lambda a, b, c: chain(a, b, c).t().cumsum(0).t().t().flip(0), True),
    "result written": (lambda a, b, c: chain(a, b, c).relu_(), True),
    "gathered, then written": (lambda a, b, c: (a @ b).tanh()[[1, 0]].mul_(2), False),
    "twin of a written value": (
        lambda a, b, c: (a @ b).relu_().cumsum(0)[:, :2] + a @ b @ c,
        False,
    ),
    "storage read": (lambda a, b, c: (a @ b)[0].as_strided((2, 12), (12, 1)) + 1, False),
    "transposed in place": (lambda a, b, c: (a @ b).t_() @ c, False),
    "random": (lambda a, b, c: F.dropout(a @ b)[0], False),
    "detached": (lambda a, b, c: (a @ b).detach() @ c, False),
    "promoted": (lambda a, b, c: ((a @ b).float() * c[0, 0])[0, 0].double() * 0, False),
    "written between": (written_between, False),
    "saved, then written": (saved_then_written, False),
    "written through a view": (written_through_a_view, False),
}


@pytest.mark.parametrize("tracer", ["symbolic_trace", "make_fx"])
@pytest.mark.parametrize("name", HAZARDS)
def test_hazards(tracer, name):
    function, is_cheaper = HAZARDS[name]
    ratio = saving(tracer, function, tensors(*CHAIN))
    assert ratio > 2 if is_cheaper else ratio >= 1


@pytest.mark.parametrize("tracer", ["export", "dynamo"])
def test_nothing_moves_across_a_change_of_mode(tracer):
    assert saving(tracer, across_modes, tensors(*CHAIN)) == 1


def test_a_returned_activation_keeps_its_gradient():
    inputs = tensors(*CHAIN)
    result, _ = optimized(
        "symbolic_trace", lambda a, b, c: ((y := a * 2), (y @ b @ c).sum()), inputs
    )
    y, loss = result(*inputs)
    expected = (inputs[1] @ inputs[2]).sum(1).expand(12, 12)
    torch.testing.assert_close(torch.autograd.grad(loss, y)[0], expected)


def test_a_program_that_runs_autograd():
    def function(a, b, c):
        return torch.autograd.grad(((y := a @ b) @ c).sum(), y)

    report = optimize(traced("symbolic_trace", function, tensors(*CHAIN)), machine=SLOW)
    assert (report.changed, reasons(report)) == (False, "runs autograd")


def test_branches_are_rewritten_too():
    def function(a, b, c):
        return torch.cond(a.sum() > 0, chain, lambda a, b, c: c * 2, (a, b, c))

    a, b, c = tensors(*CHAIN, grad=False)
    result, report = optimized("export", function, (a, b, c))
    assert report.rewritten == ("true_graph_0.matmul_1",)
    for each in (a, -a):
        torch.testing.assert_close(
            result(each, b, c), chain(each, b, c) if each.sum() > 0 else c * 2
        )


def test_half_precision_is_reordered_only_on_request():
    inputs = tensors(*CHAIN, dtype=torch.bfloat16)
    assert not optimized("make_fx", chain, inputs)[1].changed
    assert optimized("make_fx", chain, inputs, reassociate_half=True)[1].changed

    def autocast(a, b, c):
        with torch.autocast("cpu"):
            return chain(a, b, c)

    assert not optimized("export", autocast, tensors(*CHAIN, dtype=torch.float32))[1].changed


@pytest.mark.parametrize("equation", ["i,j->ij", "ik,jk->ij"])
@pytest.mark.parametrize("dtype", [torch.bool, torch.float32])
def test_an_outer_einsum_is_no_matmul(equation, dtype):
    def function(a, b):
        with torch.autocast("cpu"):
            return torch.einsum(equation, a, b)[3] * b.flatten()

    shape = (16, 1) if "k" in equation else (16,)
    inputs = tuple(x.to(dtype) for x in tensors(shape, shape, grad=False))
    result, report = optimized("export", function, inputs)
    assert report.changed
    assert_same(result, function, inputs)


def test_attention_over_mixed_dtypes_stays():
    def function(q, k):
        with torch.autocast("cpu"):
            return F.scaled_dot_product_attention(q.bfloat16(), k, k)[:, :, -1] + 1

    inputs = tensors(*[(2, 2, 16, 4)] * 2, dtype=torch.float32, grad=False)
    assert saving("export", function, inputs) == 1


def test_attention_keeps_its_fused_kernel():
    def function(mix, q, k):
        return F.scaled_dot_product_attention(mix @ q, k, k)[:, :, :8] + 1

    inputs = tensors((16, 16), *[(2, 2, 16, 4)] * 2)
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        assert saving("export", function, inputs) == 2


@pytest.mark.parametrize(
    "call",
    [
        lambda y, n: F.glu(y, n),
        lambda y, n: y.transpose(1, n),
        lambda y, n: torch.linalg.vector_norm(y, n, -1),
        lambda y, n: F.layer_norm(y, (8,), eps=n),
    ],
)
def test_a_tensor_in_place_of_a_number(call):
    inputs = (*tensors((16, 4, 8), (8, 8)), torch.tensor(2))
    assert saving("symbolic_trace", lambda x, w, n: call(x @ w, n)[0] + 1, inputs) == 1


def test_the_maximum_norm_of_no_rows():
    def function(x, w):
        return torch.linalg.vector_norm(x @ w, torch.inf, 1)[3:3] + 1

    assert saving("export", function, tensors((16, 8), (8, 8))) > 1


def test_a_slice_that_is_longer_than_its_axis():
    def function(x, w):
        return (x @ w)[:, -2:]

    shapes = (({1: torch.export.Dim.AUTO}, None),)
    program = export(function, tensors((2, 16, 8), (8, 4)), dynamic_shapes=shapes)
    assert optimize(program, machine=SLOW).changed
    torch.export.save(program, file := io.BytesIO())
    inputs = tensors((2, 1, 8), (8, 4))
    torch.testing.assert_close(torch.export.load(file).module()(*inputs), function(*inputs))


class Rows(nn.Module):
    def forward(self, x, w):
        y = (x.flatten(0, 1) @ w).view(x.shape[0], x.shape[1], 4).tanh()
        return y[:, -1], y[:, :2].sum(1) * y.size(1), y[:, y.size(1) - 1] + 1


@pytest.mark.parametrize("tracer", ["symbolic_trace", "export", "dynamo"])
def test_other_values_of_symbolic_sizes(tracer):
    inputs = tensors((1 if tracer == "symbolic_trace" else 2, 32, 8), (8, 4))
    if tracer == "export":
        auto = torch.export.Dim.AUTO
        program = export(Rows(), inputs, dynamic_shapes=({0: auto, 1: auto}, None))
        optimize(program, machine=SLOW, sizes="traced")
        torch.export.save(program, file := io.BytesIO())
        result = (loaded := torch.export.load(file)).module()
        outputs = loaded.run_decompositions().module()(*inputs)
        torch.testing.assert_close(outputs, Rows()(*inputs))
        torch.autograd.grad(outputs[0].sum(), inputs)
    else:
        result, _ = optimized(tracer, Rows(), inputs, dynamic=True, sizes="traced")
    assert flops(Rows(), inputs) > 5 * flops(result, inputs)
    sizes = [(3, 7), (5, 40), *([(1, 1), (0, 3)] if tracer == "symbolic_trace" else [])]
    for batch, length in sizes:
        others = tensors((batch, length, 8), (8, 4))
        torch.testing.assert_close(result(*others), Rows()(*others))
    assert_same(result, Rows(), tensors((3, 7, 8), (8, 4)))


def test_a_traced_graph_checks_the_shapes_that_a_rewrite_relies_on():
    def function(x, y, w):
        return ((x + y) @ w).sum(0)

    result, _ = optimized("symbolic_trace", function, tensors((16, 8), (16, 8), (8, 8)))
    assert_same(result, function, tensors((5, 3), (5, 3), (3, 2)))
    with pytest.raises(AssertionError, match="optimized this graph for y of shape"):
        result(*tensors((16, 8), (1, 8), (8, 8)))


@pytest.mark.parametrize("name", ["columns", "c.size(1)"])
def test_typical_sizes_decide_the_order(name):
    class Chain(nn.Module):
        forward = staticmethod(chain)

    shapes = (None, None, {1: torch.export.Dim("columns")})
    program = export(Chain(), tensors(*CHAIN), dynamic_shapes=shapes)
    assert not optimize(program, machine=SLOW, sizes={name: 100}).changed
    with pytest.raises(InputError, match=f"'rows', but .*{name[:4]}"):
        optimize(program, sizes={"rows": 1})
    assert not optimize(program, machine=SLOW).changed
    assert optimize(program, machine=SLOW, sizes={name: 2, "a.size(0)": 12}).changed


def test_the_report():
    module = traced("make_fx", chain, tensors(*CHAIN))
    code = module.code
    assert not optimize(module, machine=SLOW, rules=()).changed
    assert module.code == code
    report = optimize(module.graph, machine=SLOW)
    assert report.rewritten == ("mm_1",)
    assert {*report.rewrites} <= {rule.name for rule in TENSOR_RULES} and report.rewrites
    assert report.cost_after < report.cost_before / 2
    assert not optimize(module, machine=SLOW).changed
    assert "ShapeProp" in reasons(optimize(symbolic_trace(chain)))


def test_other_nodes_stay_as_they_are():
    def function(a, b, c):
        a.cos()
        return F.layer_norm(a.cumsum(0) @ b, (12,))[0]

    module = traced("make_fx", function, tensors(*CHAIN))
    kept = {node: dict(node.meta) for node in [*module.graph.nodes][:5]}
    assert optimize(module, machine=SLOW).changed
    assert all(node in module.graph.nodes and node.meta == meta for node, meta in kept.items())
    assert [calls(module, name) for name in ("cos", "mm", "native_layer_norm")] == [1, 1, 1]


def test_a_rule_of_the_users():
    module = traced("export", lambda x: x.sigmoid().mul(x), tensors((9, 9)))
    rule = Rule("(mul (map sigmoid ?x) ?x)", "(map silu ?x)", name="silu")
    assert optimize(module, machine=SLOW, rules=[*TENSOR_RULES, rule]).rewrites == ("silu",)
    assert (calls(module, "silu"), calls(module, "sigmoid")) == (1, 0)
    assert_same(runnable(module), F.silu, tensors((9, 9)))


@pytest.mark.parametrize("failure", [RuntimeError, KeyboardInterrupt])
def test_a_failure_while_editing_changes_nothing(failure):
    def fail(_):
        raise failure

    function, inputs = lambda a, b, c: (y := a @ b)[:, 1] * y.size(0), tensors(*CHAIN)
    module = traced("symbolic_trace", function, inputs)
    text, code = str(module.graph), module.code
    with module.graph.on_generate_code(lambda _: fail), pytest.raises(failure):
        optimize(module, machine=SLOW)
    module.graph.lint()
    assert (str(module.graph), module.code) == (text, code)
    assert optimize(module, machine=SLOW).changed
    assert_same(module, function, inputs)


def test_the_backend_hands_on_to_inductor():
    inputs = tensors((256, 256), (256, 256), (256, 2), grad=False)
    seen, rules = [], {"rules": TENSOR_RULES}

    def note_products(graph):
        seen.extend(
            n.meta["val"].shape for n in graph.nodes if n.target is torch.ops.aten.mm.default
        )

    options = {"egcanon": rules, "post_grad_custom_pre_pass": note_products}
    torch.compiler.reset()
    compiled = torch.compile(chain, backend="egcanon", options=options)
    torch.testing.assert_close(compiled(*inputs), chain(*inputs))
    assert seen == [(256, 2), (256, 2)]


STEPS = [
    lambda a, b: a @ b,
    lambda a, b: a @ b.transpose(-1, -2),
    lambda a, b: F.linear(a, b, b[:, 0]),
    lambda a, b: a + b,
    lambda a, b: a * b[:1],
    lambda a, b: (a - b) / 4,
    lambda a, b: a.tanh(),
    lambda a, b: a.softmax(0),
    lambda a, b: F.layer_norm(a, (8,)),
    lambda a, b: a.transpose(0, -1),
    lambda a, b: a[-1],
    lambda a, b: a[..., 1:3],
    lambda a, b: a[None],
    lambda a, b: a[[0, 0]],
    lambda a, b: a.flatten(0, 1),
    lambda a, b: a.expand(2, -1, -1),
    lambda a, b: a.contiguous().view(-1, 2),
    lambda a, b: a.sum(-2),
    lambda a, b: a.mean(-1, keepdim=True),
    lambda a, b: torch.cat([a, b], -1),
    lambda a, b: a.cumsum(0),
    lambda a, b: a.detach(),
    lambda a, b: a.mul_(0.5),
    lambda a, b: (a @ b).relu_(),
]


def random_program(seed, inputs):
    """Draw steps until enough have worked, forward and backward. Products are the most likely."""
    rng = random.Random(seed)
    steps, weights = [], [9, 5, 3, 3, *[1] * 6, 4, 3, *[1] * (len(STEPS) - 12)]

    def run(steps, returned):
        def program(x, y, z):
            values = [x * 0.5, y * 0.5, z]
            for step, left, right in steps:
                values.append(step(values[left], values[right]))
            return [values[index] for index in returned]

        return program

    while len(steps) < 7:
        count = len(steps) + 3
        step = (
            *rng.choices(STEPS, weights),
            rng.choice([count - 1] * 3 + [rng.randrange(count)]),
            rng.randrange(count),
        )
        try:
            values = run([*steps, step], range(count + 1))(*inputs)
            torch.autograd.grad(
                [v.sum() for v in values if v.requires_grad], inputs, allow_unused=True
            )
        except (RuntimeError, IndexError):
            continue
        steps.append(step)
    return run(steps, [-1, *rng.sample(range(10), rng.randrange(2))])


@pytest.mark.parametrize(("tracer", "seeds"), [("make_fx", range(24)), ("export", range(40, 46))])
def test_random_programs(tracer, seeds):
    inputs = tensors((2, 8, 8), (8, 8), (8, 2))
    ratios = [saving(tracer, random_program(seed, inputs), inputs) for seed in seeds]
    assert sum(ratio > 1 for ratio in ratios) >= len(seeds) / 6


# Each is finite in float16, but holds a number or a product that isn't.
NEARLY_OVERFLOWING = {
    "numerator": lambda a, b: 1e5 / (a @ (b / 1000)),
    "alpha": lambda a, b: torch.add(b * -400, a @ (b / 3), alpha=2),
    "scaled product": lambda a, b: torch.addmm(b[0], a, b, alpha=0.01),
}


@pytest.mark.parametrize("name", NEARLY_OVERFLOWING)
def test_a_slice_does_not_make_half_precision_overflow(name):
    def function(a, b):
        return NEARLY_OVERFLOWING[name](a, b)[-1]

    inputs = (torch.full((12, 12), 100, dtype=torch.float16),) * 2
    result, _ = optimized("symbolic_trace", function, inputs)
    assert result(*inputs).isfinite().all()
    torch.testing.assert_close(result(*inputs), function(*inputs))


def test_an_empty_slice_of_a_gather():
    def function(a, b):
        return (a @ b)[[1, 5, 2]][3:]

    inputs = tensors(*CHAIN[:2])
    result, report = optimized("symbolic_trace", function, inputs)
    assert report.changed
    assert_same(result, function, inputs)
