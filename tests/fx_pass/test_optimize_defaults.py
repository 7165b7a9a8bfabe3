"""Under default settings, `optimize` is never less accurate and never does more work."""

import pytest

pytest.importorskip("torch")

import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

from egcanon.passes.fx import optimize
from egcanon.passes.fx._optimize import backend
from fx_pass.checks import Function, calls, export, reasons
from fx_pass.rewriting import SLOW, counting, flops, optimized, runnable, saving, tensors, traced

pytestmark = pytest.mark.torch


def normal(*shapes):
    return tensors(*shapes, dtype=torch.float32, grad=False)


def close_pair(shape):
    x, noise = normal(shape, shape)
    return 1000 + x, 1000 + x + 1e-3 * noise


def near_fit():
    x, w, noise = normal((2048, 4), (4, 1), (2048, 1))
    return x + 10, w, (x + 10) @ w + 1e-3 * noise


def huge_weights():
    scores, values = normal((8, 32), (32, 2))
    return scores.clamp(max=0) + 84, values + 100


def pairs():
    x, y = close_pair((12, 8))
    return x, -y, *normal((8, 8))


# A function, and inputs on which its cheaper form is inaccurate or not finite.
ILL_CONDITIONED = {
    "sum of differences": (lambda a, b: (a - b).sum(-1), lambda: close_pair((2, 4096))),
    "mean of a negated addend": (
        lambda a, b: (a + b).mean(0),
        lambda: ((pair := close_pair((4096, 2)))[0], -pair[1]),
    ),
    "sum of residuals": (lambda x, w, y: (x @ w - y).sum(), near_fit),
    "differences of all pairs": (lambda x, y, w: (x[:, None] + y) @ w, pairs),
    "quotient": (lambda s, v: ((e := s.exp()) / e.sum(-1, keepdim=True)) @ v, huge_weights),
    "reciprocal": (lambda s, v: (e := s.exp()) * e.sum(-1, True).reciprocal() @ v, huge_weights),
    "tiny number": (lambda s, _: (s.exp() * 1e-30).sum(), huge_weights),
}


@pytest.mark.parametrize("name", ILL_CONDITIONED)
def test_accuracy_is_given_up_only_on_request(name):
    function, make = ILL_CONDITIONED[name]
    inputs = make()
    truth = function(*(x.double() for x in inputs))

    def error(run):
        return (run(*inputs) - truth).abs().max().nan_to_num(torch.inf)

    bound = 4 * error(function) + 1e-6 * truth.abs().max()
    assert error(optimized("make_fx", function, inputs)[0]) <= bound
    assert error(optimized("make_fx", function, inputs, fast_math=True)[0]) > bound


# Each is rewritten by default. Its inputs have a large mean, and its products cancel.
SAFE = {
    "associate": (lambda a, x, w: a @ x @ w, [(40, 40), (40, 30), (30, 2)]),
    "scaled": (lambda q, k, v: (q @ k.T / 30) @ v, [(60, 4)] * 3),
    "factor": (lambda x, y, w: x @ w - y @ w, [(20, 30), (20, 30), (30, 30)]),
    "distribute": (lambda a, x, w: (a @ x + x) @ w, [(40, 40), (40, 30), (30, 2)]),
    "pooling": (lambda x, w, b: F.linear(x, w, b).mean(0), [(16, 30), (20, 30), (20,)]),
    "masked pooling": (
        lambda x, m, w, b: (F.linear(x, w, b) * m).sum(0),
        [(16, 30), (16, 1), (20, 30), (20,)],
    ),
}


@pytest.mark.parametrize("name", SAFE)
def test_the_default_rules_keep_the_error_bound(name):
    function, shapes = SAFE[name]
    *inputs, last = normal(*shapes)
    inputs = (*(x + 1000 for x in inputs), last - last.mean(0))
    result, _ = optimized("make_fx", function, inputs)
    assert flops(result, inputs) < flops(function, inputs) / 1.9
    truth = function(*(x.double() for x in inputs))
    before, after = ((run(*inputs) - truth).norm() for run in (function, result))
    assert after <= 8 * before


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_bias_is_added_before_half_precision_rounds(dtype):
    def function(x, w, b):
        return F.linear(x, w, b)[:, -1]

    x, w, b = torch.ones(2, 16, 9), torch.full((4, 9), 512.0), torch.full((4,), -4096.0)
    w[:, 0] = 1
    inputs = tuple(each.to(dtype) for each in (x, w, b))
    result, report = optimized("export", function, inputs)
    assert report.changed
    assert (result(*inputs) == 1).all()


@pytest.mark.parametrize("scale", [lambda x, n: x / n, lambda x, n: x * (1 / x.new_full((), n))])
def test_a_sum_over_an_empty_batch_is_zero(scale):
    shapes = (({0: Dim("boxes", min=0)},),)
    function = lambda x: scale(x.abs(), x.shape[0]).sum()  # noqa: E731
    program = export(function, normal((300, 4)), dynamic_shapes=shapes)
    optimize(program, machine=SLOW, sizes="traced")
    assert program.module()(torch.zeros(0, 4)) == 0


# Each reads its first operand only through a new tensor.
PROTECTED = {
    "clone": lambda x, w: (x.clone() @ w)[-1],
    "forced cast": lambda x, w: (x.to(torch.float64, copy=True) @ w)[-1],
    "contiguous": lambda x, w: (x.t().contiguous() @ w)[-1],
    "gather": lambda x, w: (x[[0, 2, 4, 6]] @ w)[-1],
    "concatenation": lambda x, w: (torch.cat([x, x.cos()]) @ w)[3],
    "scale": lambda x, w: (x * 0.5) @ w[:, :1],
    "unknown reader": lambda x, w: torch.cat([x, x * 2])[:16].cumprod(0) @ w,
    "frozen product": lambda x, w: x @ x.cos() @ w[:, :1],
}


@pytest.mark.parametrize("is_frozen", [False, True])
@pytest.mark.parametrize("name", PROTECTED)
def test_the_caller_may_reuse_a_buffer_before_the_backward_pass(name, is_frozen):
    def gradient(run):
        x, w = tensors((16, 16), (16, 16))
        loss = run(buffer := x.detach(), w).sum()
        buffer.zero_()
        return torch.autograd.grad(loss, w)

    x, w = tensors((16, 16), (16, 16), grad=False)
    is_frozen &= name != "frozen product"
    result, report = optimized("export", PROTECTED[name], (x, w.requires_grad_(not is_frozen)))
    assert report.changed or name in ("scale", "unknown reader")
    torch.testing.assert_close(gradient(result), gradient(PROTECTED[name]))


def test_one_cast_does_not_stand_for_the_others():
    def function(w, xs):
        return sum((w.bfloat16() * x).tanh()[0].float().sum() for x in xs.unbind())

    # In bfloat16, 1 + 1/512 is 1.
    scales = torch.tensor([*[1 / 512] * 4, 1, *[1 / 512] * 4])
    w, xs = (
        torch.zeros(32, 2, requires_grad=True),
        scales[:, None, None].expand(9, 32, 2).bfloat16(),
    )
    result, report = optimized("make_fx", function, (w, xs))
    assert report.changed
    assert torch.autograd.grad(result(w, xs), w)[0][0, 0] == scales.sum()


def test_a_weight_that_is_sliced_away_keeps_its_gradient_of_zeros():
    inputs = tensors((8, 8), (8, 8), (8, 8))
    result, _ = optimized("make_fx", lambda x, a, b: torch.cat([x @ a, x @ b])[0], inputs)
    assert not torch.autograd.grad(result(*inputs).sum(), inputs[2])[0].any()


# Torch records a size or a rank for each that doesn't hold for short inputs.
SHORT = {
    "last two": lambda x: x[:, -2:].flip(1),
    "first three": lambda x: x[:, :3].cumsum(1),
    "flattened": lambda x: x[:, :2].unflatten(2, (1, 8)).flatten(1, 2).roll(1, 1),
    "joined": lambda x: torch.cat([x[:, -2:].sort(1)[0], x[:, :1]], 1).flip(1),
    "last one": lambda x: x[:, -1:].flip(1).repeat_interleave(4, 1),
    "all but two": lambda x: x[:, 2:].flip(1),
    "squeezed": lambda x: x.squeeze(1).flip(0),
}


@pytest.mark.parametrize("tracer", ["export", "symbolic_trace"])
@pytest.mark.parametrize("name", SHORT)
def test_recorded_sizes_that_do_not_hold_for_short_inputs(tracer, name):
    def function(x, w, b):
        return F.linear(SHORT[name](x), w, b).sum(1)

    inputs = tensors((5, 9, 8), (8, 8), (8,), grad=False)
    if tracer == "export":
        # The guards of torch 2.9 fail on a module that takes `*inputs`.
        module = type("Named", (nn.Module,), {"forward": staticmethod(function)})()
        program = export(module, inputs, dynamic_shapes=({1: Dim.AUTO}, None, None))
    else:
        program = traced(tracer, function, inputs)
    originals = {}
    for length in (0, 1, 2, 20):
        others = tensors((5, length, 8), (8, 8), (8,), grad=False)
        try:
            originals[others] = runnable(program)(*others)
        except (AssertionError, RuntimeError):  # The exported program refuses this length.
            continue
    assert optimize(program, machine=SLOW, sizes="traced").changed == (name != "squeezed")
    for others, expected in originals.items():
        torch.testing.assert_close(runnable(program)(*others), expected)


@pytest.mark.parametrize(
    "pick",
    [
        lambda x: x[:, x.size(1) - 1, None],
        lambda x: F.avg_pool1d(x.transpose(1, 2), x.size(1)).transpose(1, 2),
        lambda x: x.unbind(1)[0][:, None],
    ],
)
def test_a_call_that_cannot_take_a_symbol_does_not_fix_the_length(pick):
    def function(x, w):
        return ((x + pick(x)) @ w)[:, 0]

    result, report = optimized("symbolic_trace", function, tensors((2, 16, 8), (8, 8)))
    assert report.changed
    others = tensors((2, 7, 8), (8, 8))
    torch.testing.assert_close(result(*others), function(*others))


@pytest.mark.parametrize("is_fused", [False, True])
def test_a_doubtful_size_in_a_mask_does_not_spread(is_fused):
    def function(x, w):
        mask = (x[:, :1].cumsum(1) @ x.mT).unsqueeze(1)
        q = x.unsqueeze(1)
        y = F.scaled_dot_product_attention(q, q, q, mask) if is_fused else (q @ q.mT + mask) @ q
        rows = y.reshape(1, x.size(1), 8).tanh().view(-1, 8)
        return (rows @ w).view(1, x.size(1), 800)[:, -1]

    inputs = tensors((1, 16, 8), (8, 800))
    program = export(function, inputs, dynamic_shapes=(({1: Dim.AUTO}, None),))
    optimize(program, machine=SLOW)
    assert flops(function, inputs) > 8 * flops(program.module(), inputs)


def attend(q, k, v):
    return q.relu() @ (k.relu().mT @ v)


def attend_quadratically(q, k, v):
    return q.relu() @ k.relu().mT @ v


@pytest.mark.parametrize(("function", "length"), [(attend, 3), (attend_quadratically, 500)])
@pytest.mark.parametrize("tracer", ["symbolic_trace", "dynamo"])
def test_a_traced_example_is_no_typical_size(tracer, function, length):
    inputs = tensors(*[(length, 16)] * 3, grad=False)
    assert not optimized(tracer, function, inputs, dynamic=True, sizes=None)[1].changed
    assert optimized(tracer, function, inputs, dynamic=True, sizes="traced")[1].changed


def test_a_sure_gain_survives_next_to_one_that_depends_on_a_size():
    def function(x, keys, head):
        return ((x @ (x @ keys).mT).softmax(-1) @ x @ head)[:, -1]

    inputs = tensors((2, 32, 16), (16, 16), (16, 64))
    program = export(function, inputs, dynamic_shapes=(({1: Dim.AUTO}, None, None),))
    optimize(program, machine=SLOW)
    for length, gain in ((1, 1), (2, 1.5), (500, 50)):
        others = tensors((2, length, 16), (16, 16), (16, 64))
        assert flops(function, others) >= gain * flops(program.module(), others)


class Adapted(nn.Module):
    def __init__(self, width=64, rank=4):
        super().__init__()
        self.base = nn.Linear(width, width).requires_grad_(False)
        self.down, self.up = nn.Linear(width, rank, False), nn.Linear(rank, width, False)

    def forward(self, x):
        return (self.base(x) + self.up(self.down(x)) * 2).tanh()


@pytest.mark.parametrize("tracer", ["symbolic_trace", "export", "decomposed"])
def test_a_training_step_does_no_more_work(tracer):
    def step(module):
        with counting() as counter:
            module(x).sum().backward()
        return counter.get_total_flops()

    model, (x,) = nn.Sequential(Adapted(), Adapted()), normal((1024, 64))
    assert step(optimized(tracer, model, (x,), machine=None)[0]) <= step(model)
    assert optimized(tracer, model.requires_grad_(False), (x,), machine=None)[1].changed


def test_the_copy_that_restores_strides_is_priced():
    def function(x):
        return (x + 1)[:, ::2]

    assert not optimized("export", function, normal((256, 256)), machine=None)[1].changed


def latent_attention(q, cache, position, up, attention=None, bias=None):
    batch, length, _ = cache.shape
    k, v = F.linear(cache, up, bias).view(batch, length, 4, 16).transpose(1, 2).split([8, 8], -1)
    k = torch.cat([k, position[:, None].expand(-1, 4, -1, -1)], -1)
    return attention(q, k, v) if attention else (q @ k.mT * 0.3).softmax(-1) @ v


def by_einsum(q, k, v):
    scores = torch.einsum("bhsd,bhtd->bhst", q, k) / 3
    return torch.einsum("bhst,bhtd->bhsd", scores.softmax(-1), v)


def fused_and_masked(q, k, v):
    visible = torch.arange(128) < torch.tensor([0, 50]).view(2, 1, 1, 1)
    return F.scaled_dot_product_attention(q, k, v, visible)


LATENT = [(2, 4, 1, 12), (2, 128, 12), (2, 128, 4), (64, 12)]


@pytest.mark.parametrize(
    ("tracer", "attention"),
    [("dynamo", None), ("decomposed", None), ("export", by_einsum), ("export", fused_and_masked)],
)
def test_latent_attention_never_expands_its_cache(tracer, attention):
    def function(*inputs):
        return latent_attention(*inputs, attention)

    least = 2 * 2 * 4 * (2 * 8 * 12 + 128 * (12 + 4 + 12))
    inputs = tensors(*LATENT)
    assert saving(tracer, function, inputs) == flops(function, inputs) / least


def test_latent_attention_with_a_bias():
    def function(q, cache, position, up):
        return latent_attention(q, cache, position, up, bias=up[:, 0].cos())

    assert saving("export", function, tensors(*LATENT)) > 6


def test_latent_attention_at_a_given_size():
    length = Dim("length")
    shapes = ((None, {1: length}, {1: length}, None),)
    program = export(Function(latent_attention), tensors(*LATENT), dynamic_shapes=shapes)
    assert "depends on length" in reasons(optimize(program, machine=SLOW))
    assert optimize(program, machine=SLOW, sizes={"length": 1000}).changed
    assert calls(program, "cat") == 0


def test_the_backend_takes_sizes_that_only_some_graphs_have(monkeypatch):
    class Eager:
        def __init__(self, *settings):
            self.reset = lambda: resets.append(self)

        def __call__(self, module, inputs):
            products.append(calls(module, "mm"))
            return module

    products, resets = [], []
    torch.compiler.reset()
    monkeypatch.setattr(torch, "_TorchCompileInductorWrapper", Eager)
    sizes = {"q.size(0)": 999, "k.size(0)": 999, "v.size(0)": 999, "other.size(1)": 1}
    compiled = torch.compile(
        attend_quadratically, backend=backend, options={"egcanon": {"sizes": sizes}}
    )
    for length in (3, 4):
        inputs = normal(*[(length, 16)] * 3)
        torch.testing.assert_close(compiled(*inputs), attend_quadratically(*inputs))
    assert products == [0, 2]  # New products are `mm` calls.
    torch.compiler.reset()
    assert len(resets) == 2
