"""The cheaper forms that `optimize` must find, however they are spelled."""

from functools import partial
from itertools import cycle

import pytest

pytest.importorskip("torch")

import torch
import torch.nn.functional as F
from torch import nn

from fx_pass.checks import calls
from fx_pass.rewriting import (
    TRACERS,
    assert_same,
    flops,
    optimized,
    saving,
    tensors,
    with_two_tracers,
)

pytestmark = pytest.mark.torch


def last_token(h, up, down, gain, head):
    h = h + F.linear(F.gelu(F.linear(h, up)), down)
    return F.linear(F.layer_norm(h, (8,), gain), head)[:, -1]


# A function, the shapes of its inputs, and how many times less the best form multiplies.
FORMS = {
    "linear attention": (lambda q, k, v: (q @ k.mT) @ v, [(1, 2, 32, 4)] * 3, 8),
    "graph convolution": (lambda a, x, w: a @ x @ w, [(30, 30), (30, 20), (20, 2)], 6.4),
    "latent keys": (
        lambda q, c, w: q @ (c @ w).transpose(1, 2),
        [(2, 1, 16), (2, 32, 4), (4, 16)],
        13.3,
    ),
    "last token": (last_token, [(2, 16, 8), (12, 8), (8, 12), (8,), (10, 8)], 16),
    "shared weight": (lambda x, y, w: x @ w + y @ w, [(9, 8), (9, 8), (8, 7)], 2),
}


@pytest.mark.parametrize("tracer", TRACERS)
@pytest.mark.parametrize("name", FORMS)
def test_cheaper_forms(tracer, name):
    function, shapes, best = FORMS[name]
    assert saving(tracer, function, tensors(*shapes)) >= best


# Each turns a (2, 16, 4) product `y` into something that needs only a few of its 16 rows.
SPELLINGS = {
    "index": lambda y: y[:, -1],
    "slices": lambda y: y[..., 1:8:4, :][:, None],
    "open slice": lambda y: y[:, -2:],
    "list": lambda y: y[:, [5, -1, 0]],
    "select": lambda y: torch.select(y, dim=1, index=3),
    "narrow": lambda y: y.narrow(1, -2, 2),
    "split": lambda y: y.split([2, 14], dim=1)[0],
    "chunks": lambda y: ((parts := y.view(2, -1, 4).chunk(2, -1))[0] * parts[1].sigmoid())[:, 0],
    "unbind": lambda y: y.unbind(1)[4],
    "transposes": lambda y: y.permute(1, 2, 0).swapaxes(1, 2).movedim(0, -1)[0].t()[3],
    "reshapes": lambda y: (
        y.view(-1, 4).tanh().reshape(y.size(0), y.shape[1], 2, 2).flatten(2)[:, 1]
    ),
    "unit axes": lambda y: y.unsqueeze(2).expand(-1, -1, 3, -1)[:, 7],
    "arithmetic": lambda y: (1 - torch.add(y, y * 2, alpha=3) / 4 + 2 / y.exp())[:, 0],
    "elementwise": lambda y: F.leaky_relu(F.gelu(y, approximate="tanh").pow(3), 0.3).clamp(-1, 1)[
        :, 0
    ],
    "in place": lambda y: F.relu((y * 2).mul_(2).add_(1), inplace=True)[:, 0],
    "masks": lambda y: torch.where(y > 0, y, -y).masked_fill(y < -1, 5.0)[:, 0],
    "copies": lambda y: F.dropout(y.clone().contiguous(), training=False).double()[:, 0],
    "cast": lambda y: (y > 0).to(torch.float64)[:, 0] * y[:, 0],
    "softmax": lambda y: (y.softmax(-1) + F.log_softmax(y, dim=2))[:, 0],
    "norms": lambda y: F.rms_norm(F.layer_norm(y, [4], eps=0.1), [4])[:, 0],
    "reductions": lambda y: (y.sum(-1) + y.amax((0, 2)) * y.mean(dim=2, keepdim=True)[..., 0])[
        :, 0
    ],
    "spreads": lambda y: (y.var(-1, False, True) + y.std(2, keepdim=True, correction=2) * y)[:, 0],
    "gate": lambda y: F.glu(y)[:, 3],
    "scaled sum": lambda y: ((y + 1) / 4).sum(1),
    "vector norms": lambda y: (F.normalize(y, dim=-1) / y.norm(1, -1, keepdim=True))[:, 0],
    "best index": lambda y: (y.argmax(-1) + 4 * torch.argmin(y, axis=2))[:, -1],
    "shape of another": lambda y: y.sum(axis=-1, keepdims=True).expand_as(y).exp()[:, 0],
    "dtype of another": lambda y: (y * y.pow(2).mean(-1, True).rsqrt()).type_as(y)[:, -1],
    "sum of rows": lambda y: y.sum(1),
    "joins": lambda y: torch.stack([torch.cat([y, y.cos()], -1), torch.cat((y, y), dim=2)])[
        :, :, 0
    ],
}


@pytest.mark.parametrize(("tracer", "name"), with_two_tracers(SPELLINGS))
def test_spellings(tracer, name):
    spelled = SPELLINGS[name]
    assert saving(tracer, lambda x, w: spelled(x @ w), tensors((2, 16, 32), (32, 4))) > 5


PRODUCTS = {
    "mm": lambda a, b: torch.mm(a[0], b),
    "bmm": lambda a, b: a.bmm(b.expand(2, -1, -1))[0],
    "linear": lambda a, b: F.linear(a, weight=b.T, bias=b[0])[0],
    "addmm": lambda a, b: torch.addmm(b[0], a[0], b, beta=2, alpha=0.5),
    "baddbmm": lambda a, b: torch.baddbmm(b[0], a, torch.stack([b, b]))[1],
    "vector": lambda a, b: torch.matmul(a, b[:, 0])[0],
    "einsum": lambda a, b: torch.einsum("...ti,ij->t...j", a, b),
    "two summed axes": lambda a, b: torch.einsum("bti,ibo->to", a, b.view(8, 2, 2)),
    "implicit einsum": lambda a, b: torch.einsum("ti,ij,kj", a[0], b, b).T,
}


@pytest.mark.parametrize(("tracer", "name"), with_two_tracers(PRODUCTS))
def test_products(tracer, name):
    product = PRODUCTS[name]
    assert saving(tracer, lambda a, b: product(a, b)[3], tensors((2, 16, 8), (8, 4))) > 5


# A function, the shapes of its inputs, and a bound on how many times less the best form multiplies.
VARIANTS = {
    "negated": (lambda a, b, c: -(a @ b) @ c, [(20, 20), (20, 20), (20, 2)], 5),
    "rank one": (lambda u, v, x: torch.outer(u, v) @ x, [(20,), (20,), (20, 8)], 20),
    "all pairs": (lambda x, y, w: (x[:, None] + y) @ w, [(10, 8), (10, 8), (8, 8)], 5),
    "joined columns": (
        lambda a, x, w: torch.cat([x, a @ x], -1) @ w,
        [(20, 20), (20, 16), (32, 2)],
        3.6,
    ),
    "one graph for a batch": (lambda a, x, w: a @ x @ w, [(20, 20), (3, 20, 16), (16, 2)], 4.8),
    "repeated rows": (lambda x, w: x.expand(9, -1) @ w, [(1, 8), (8, 8)], 9),
    "one weighted layer": (
        lambda x, y, w, b: F.linear(x, w, b) - 0.3 * F.linear(y, w, b),
        [(20, 16), (20, 16), (16, 16), (16,)],
        2,
    ),
    "biased keys by head": (
        lambda q, c, w, b: q @ F.linear(c, w, b).view(2, 32, 3, 8).permute(0, 2, 3, 1),
        [(2, 3, 1, 8), (2, 32, 4), (24, 4), (24,)],
        7,
    ),
}


@pytest.mark.parametrize(("tracer", "name"), with_two_tracers(VARIANTS)[1::2])
def test_variants(tracer, name):
    function, shapes, bound = VARIANTS[name]
    fast_math = name == "all pairs"
    assert saving(tracer, function, tensors(*shapes), fast_math=fast_math) >= bound


@pytest.mark.parametrize("name", ["biased keys by head", "one graph for a batch"])
def test_a_matrix_is_not_copied_for_each_batch(name):
    function, shapes, _ = VARIANTS[name]
    result, report = optimized("make_fx", function, tensors(*shapes))
    assert report.changed
    assert calls(result, "expand") == 0


def test_a_concatenation_alone_is_not_split():
    inputs = tensors((20, 8), (20, 8), (16, 2))
    assert not optimized("make_fx", lambda x, y, w: torch.cat([x, y], 1) @ w, inputs)[1].changed


BAND = torch.ones(16, 16, dtype=torch.bool).triu(-3).tril(3)

# Keywords, the queries that are wanted, and the share of the work that is left.
ATTENTION = {
    "plain": ({"scale": 0.3}, slice(3, 11, 2), 4 / 16),
    "mask": ({"attn_mask": BAND}, [9, 2], 2 / 16),
    "mask of keys": ({"attn_mask": BAND[:1]}, -1, 1 / 16),
    "causal, last": ({"is_causal": True}, -1, 1 / 16),
    "causal, one": ({"is_causal": True}, 3, 4 / 256),
    "causal, prefix": ({"is_causal": True}, slice(4), 16 / 256),
    "causal, range": ({"is_causal": True}, slice(-4, None), 1),
}


@pytest.mark.parametrize(("tracer", "name"), list(zip(cycle(["export", "dynamo"]), ATTENTION)))
def test_fused_attention(tracer, name):
    options, rows, share = ATTENTION[name]

    def function(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, enable_gqa=True, **options)[:, :, rows] + 1

    assert saving(tracer, function, tensors((2, 4, 16, 4), *[(2, 2, 16, 4)] * 2)) == 1 / share


def test_attention_with_a_computed_scale():
    def function(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, scale=1 / q.size(2))[:, :, 0] + 1

    inputs = tensors(*[(2, 3, 16, 4)] * 3)
    result, report = optimized("symbolic_trace", function, inputs)
    assert report.changed
    assert_same(result, function, tensors(*[(2, 3, 5, 4)] * 3))


def test_causal_attention_with_more_keys_than_queries_stays():
    def function(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, is_causal=True)[:, :, -1]

    assert saving("export", function, tensors((1, 2, 8, 4), *[(1, 2, 16, 4)] * 2)) == 1


@pytest.mark.parametrize("split", [torch.unbind, partial(torch.chunk, chunks=4)])
def test_an_axis_under_numpys_name(split):
    assert saving("dynamo", lambda a, b: split(a @ b, axis=1)[2], tensors((8, 8), (8, 8))) >= 4


class Layers(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens = nn.Embedding(10, 8)
        layers = [
            nn.Linear(8, 12),
            nn.GELU(),
            nn.LayerNorm(12),
            nn.ReLU(inplace=True),
            nn.Identity(),
        ]
        self.head = nn.Sequential(*layers, nn.Linear(12, 5, bias=False), nn.LogSoftmax(-1))

    def forward(self, tokens):
        return self.head(self.tokens(tokens))[:, -1]


@pytest.mark.parametrize("tracer", ["symbolic_trace", "export", "dynamo"])
def test_layers_can_still_train(tracer):
    model, tokens = Layers().double(), torch.arange(32).view(2, 16) % 10
    result, _ = optimized(tracer, model, (tokens,))
    assert flops(model, (tokens,)) == 16 * flops(result, (tokens,))
    for _ in range(2):
        weights = list(model.parameters())
        got, expected = (
            torch.autograd.grad(f(tokens)[:, 0].sum(), weights) for f in (result, model)
        )
        torch.testing.assert_close(got, expected)
        for weight, gradient in zip(weights, got, strict=True):
            weight.data -= gradient
        assert_same(result, model, (tokens,))


def test_each_read_of_a_buffer_is_the_same_tensor():
    class Shared(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = nn.Buffer(tensors((8, 7), grad=False)[0])

        def forward(self, x, y):
            return x @ self.weight + y @ self.weight

    assert saving("symbolic_trace", Shared(), tensors((9, 8), (9, 8))) == 2


def test_the_last_token_of_gpt2():
    transformers = pytest.importorskip("transformers")
    sizes = {"n_layer": 1, "n_embd": 16, "n_head": 2, "vocab_size": 200}
    config = transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0, use_cache=False)

    class LastToken(nn.Module):
        def __init__(self):
            super().__init__()
            self.model = transformers.GPT2LMHeadModel(config).double().eval()

        def forward(self, tokens):
            return self.model(tokens).logits[:, -1]

    model, tokens = LastToken(), torch.arange(32).view(2, 16)
    result, _ = optimized("dynamo", model, (tokens,), dynamic=True)
    torch.testing.assert_close(result(tokens), model(tokens))
    # The head, the MLP and the output projection see one token in 16.
    saved = 2 * 2 * 15 * (16 * 200 + 2 * 16 * 64 + 16 * 16)
    assert flops(model, (tokens,)) - flops(result, (tokens,)) >= saved
