"""Time PyTorch on models as written, as rewritten by hand, and after egcanon's tensor rewrites.

    python benches/optimize_fx.py SUITE [--only TEXT]... [--seconds S] [--prepare]

`eager` runs each form as an exported module. `compiled` sets `torch.compile` alone beside
`backend="egcanon"`. `train` is `eager` with a backward pass. `sweep` exports with a symbolic
length, gives no `sizes`, and runs lengths from 1 up. These two take CPU time and count FLOPs, so
that a loss shows through the noise. `pass` times `optimize` itself. All runs on one thread. The
forms take turns in random order, and each one's median counts. Every form's output is checked
against the eager original's. The published models need transformers and timm.
"""

import argparse
import random
import statistics
import time
from functools import partial

import torch
import torch.nn.functional as F
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

from egcanon.passes.fx import optimize

TOKENS = 128
SWEEP = (1, 4, 16, 64, 512, 2048)


class Program(torch.nn.Module):
    """A function of some inputs and then some weights, or of some inputs and a model."""

    def __init__(self, function, weights=(), model=None):
        super().__init__()
        self.function, self.weights, self.model = function, torch.nn.ParameterList(weights), model

    def forward(self, *inputs):
        return self.function(*inputs, *self.weights, *[self.model] * (self.model is not None))


def pair(inputs, weights, written, by_hand, length, frozen=0):
    """`inputs` gives the shapes at a length. The first `frozen` weights are not trained."""
    weights = [
        torch.nn.Parameter(torch.randn(shape) / shape[0] ** 0.5, requires_grad=index >= frozen)
        for index, shape in enumerate(weights)
    ]
    return (
        Program(written, weights),
        Program(by_hand, weights),
        tuple(map(torch.randn, inputs(length))),
    )


def latent_attention(q, cache, position, up):
    k, v = (cache @ up).unflatten(2, (16, 128)).transpose(1, 2).split([64, 64], -1)
    k = torch.cat([k, position.expand(-1, 16, -1, -1)], -1)
    return (q @ k.mT * 96**-0.5).softmax(-1) @ v


def absorbed_attention(q, cache, position, up):
    keys, values = up.view(128, 16, 128).split([64, 64], -1)
    latent = torch.einsum("bhd,chd->bhc", q[:, :, 0, :64], keys)
    scores = latent @ cache.mT + q[:, :, 0, 64:] @ position[:, 0].mT
    mixed = (scores * 96**-0.5).softmax(-1) @ cache
    return torch.einsum("bhc,chd->bhd", mixed, values)[:, :, None]


def adapted(x, w, down, up):
    return (x @ w + x @ down @ up * 2).tanh()


def block(h, up, down, gain, bias, head):
    return F.layer_norm(h + F.gelu(h @ up) @ down, gain.shape, gain, bias) @ head


def language_model(kind, name, written, by_hand=None, length=TOKENS):
    import transformers

    model = getattr(transformers, kind).from_pretrained(name).eval()
    model.config.use_cache = False
    tokens = torch.randint(1000, 2000, (1, length))
    return Program(written, model=model), by_hand and Program(by_hand, model=model), (tokens,)


def last_token(name, length=TOKENS):
    return language_model(
        "AutoModelForCausalLM",
        name,
        lambda tokens, model: model(tokens).logits[:, -1],
        lambda tokens, model: model.lm_head(model.transformer(tokens)[0][:, -1]),
        length,
    )


def resnet(length=1):
    import timm

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    return model, None, (torch.randn(length, 3, 224, 224),)


# Each takes a length, and gives the model as written, any hand-written form, and the inputs.
WORKLOADS = {
    "program-linear-attention": partial(
        pair,
        lambda n: [(1, 4, n, 64)] * 3,
        [],
        lambda q, k, v: (q @ k.mT) @ v,
        lambda q, k, v: q @ (k.mT @ v),
        length=1024,
    ),
    "program-graph-convolution": partial(
        pair,
        lambda n: [(n, n), (n, 512)],
        [(512, 16)],
        lambda a, x, w: (a @ x) @ w,
        lambda a, x, w: a @ (x @ w),
        length=1000,
    ),
    "program-latent-keys": partial(
        pair,
        lambda n: [(4, 1, 512), (4, n, 128)],
        [(128, 512)],
        lambda q, c, w: q @ (c @ w).mT,
        lambda q, c, w: (q @ w.T) @ c.mT,
        length=1024,
    ),
    "program-latent-attention": partial(
        pair,
        lambda n: [(2, 16, 1, 96), (2, n, 128), (2, 1, n, 32)],
        [(128, 2048)],
        latent_attention,
        absorbed_attention,
        length=1024,
    ),
    "program-last-token": partial(
        pair,
        lambda n: [(1, n, 512)],
        [(512, 2048), (2048, 512), (512,), (512,), (512, 8000)],
        lambda h, *weights: block(h, *weights)[:, -1],
        lambda h, *weights: block(h[:, -1], *weights),
        length=TOKENS,
    ),
    "program-shared-weight": partial(
        pair,
        lambda n: [(n, 1024)] * 2,
        [(1024, 1024)],
        lambda x, y, w: x @ w + y @ w,
        lambda x, y, w: (x + y) @ w,
        length=512,
    ),
    "program-adapter": partial(
        pair,
        lambda n: [(n, 512)],
        [(512, 512), (512, 16), (16, 512)],
        adapted,
        adapted,
        length=2048,
        frozen=1,
    ),
    "distilgpt2": partial(last_token, "distilbert/distilgpt2"),
    "sst2": partial(
        language_model,
        "AutoModelForSequenceClassification",
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        lambda tokens, model: model(tokens).logits,
    ),
    "minilm": partial(
        language_model,
        "AutoModel",
        "sentence-transformers/all-MiniLM-L6-v2",
        lambda tokens, model: model(tokens).last_hidden_state.mean(1),
    ),
    "resnet18": partial(resnet),
    "gpt2-12-layers": partial(last_token, "openai-community/gpt2"),
}


def eager_forms(written, by_hand, inputs, shapes=None):
    program = torch.export.export(written, inputs, dynamic_shapes=shapes)
    forms = {"as written": program.module()}
    if by_hand:
        forms["by hand"] = torch.export.export(by_hand, inputs).module()
    print(f"  {summary(optimize(program))}")
    return forms | {"egcanon": program.module()}


def compiled_forms(written, by_hand, inputs):
    torch.compiler.reset()
    forms = {"as written": torch.compile(written, dynamic=False)}
    if by_hand:
        forms["by hand"] = torch.compile(by_hand, dynamic=False)
    return forms | {"egcanon": torch.compile(written, backend="egcanon", dynamic=False)}


def summary(report):
    if not report.changed:
        return "unchanged"
    return (
        f"estimated {report.cost_before / report.cost_after:.2f}× by {', '.join(report.rewrites)}"
    )


def medians(forms, inputs, seconds, clock=time.perf_counter):
    times, order = {name: [] for name in forms}, random.Random(0)
    deadline = time.perf_counter() + seconds
    while len(times["as written"]) < 5 or time.perf_counter() < deadline:
        for name, form in order.sample(list(forms.items()), len(forms)):
            form(*inputs)  # The other forms have pushed this one's data out of the cache.
            start = clock()
            form(*inputs)
            times[name].append(clock() - start)
    return {name: statistics.median(samples) for name, samples in times.items()}


def checked_forms(make_forms, written, by_hand, inputs):
    forms, expected = make_forms(written, by_hand, inputs), written(*inputs)
    for form in forms.values():
        tolerance = 1e-4 * float(expected.abs().max())
        torch.testing.assert_close(form(*inputs), expected, rtol=0, atol=tolerance)
    assert forms["egcanon"](*inputs).stride() == forms["as written"](*inputs).stride()
    return forms


def step(module, *inputs):
    """The gradients of the trained weights, or of the inputs where there are none."""
    trained = [x for x in (*module.parameters(), *inputs) if x.requires_grad]
    for tensor in trained:
        tensor.grad = None
    with torch.enable_grad():
        module(*inputs).square().sum().backward()
    return [tensor.grad for tensor in trained]


def show_gain(label, forms, inputs, seconds):
    """Print how many times quicker egcanon's form is, and how many times fewer FLOPs it does."""
    flops, results = {}, {}
    for name, form in forms.items():
        with FlopCounterMode(display=False) as counter:
            results[name] = [x.flatten() for x in tree_leaves(form(*inputs)) if x is not None]
        flops[name] = counter.get_total_flops()
    got, expected = (torch.cat(results[name]) for name in ("egcanon", "as written"))
    torch.testing.assert_close(got, expected, rtol=0, atol=1e-3 * float(expected.abs().max()))
    times = medians(forms, inputs, seconds, time.process_time)
    gain, fewer = (each["as written"] / each["egcanon"] for each in (times, flops))
    print(
        f"  {label:<12}{times['egcanon'] * 1e3:10.3f} ms{gain:8.2f}×{fewer:8.2f}× in FLOPs",
        flush=True,
    )


def train(written, inputs, seconds):
    inputs = tuple(x.requires_grad_(not [*written.parameters()]) for x in inputs)
    with torch.enable_grad():
        forms = eager_forms(written, None, inputs)
    show_gain(
        "a step", {name: partial(step, form) for name, form in forms.items()}, inputs, seconds
    )


def sweep(make, seconds):
    (written, _, short), others = make(length=12), make(length=13)[2]
    shapes = torch.export.ShapesCollection()
    for x, other in zip(short, others, strict=True):
        shapes[x] = {n: torch.export.Dim.AUTO for n in range(x.ndim) if x.size(n) != other.size(n)}
    forms = eager_forms(written, None, short, shapes)
    # The published models have at most 512 positions, and ResNet's length is its batch.
    lengths = SWEEP if make.func is pair else SWEEP[:3] if make.func is resnet else SWEEP[:-1]
    for length in lengths:
        show_gain(str(length), forms, make(length=length)[2], seconds / len(lengths))


def time_the_pass(written, inputs):
    takes_tokens = not inputs[0].is_floating_point()
    dynamic = {"inputs": ({1: torch.export.Dim.AUTO},)} if takes_tokens else None
    for label, shapes in (("static", None), *[("symbolic", dynamic)] * bool(dynamic)):
        program = torch.export.export(written, inputs, dynamic_shapes=shapes)
        start = time.perf_counter()
        report = optimize(program)
        seconds = time.perf_counter() - start
        print(f"  {label:<12}{seconds:8.2f} s, {report.nodes_before} nodes, {summary(report)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("suite", choices=["eager", "compiled", "train", "sweep", "pass"])
    parser.add_argument("--only", action="append", help="run the workloads whose names hold this")
    parser.add_argument("--seconds", type=float, default=3, help="how long to time each workload")
    parser.add_argument("--prepare", action="store_true", help="only compile and check")
    args = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    for name, make in WORKLOADS.items():
        if not any(text in name for text in args.only or [""]):
            continue
        print(name, flush=True)
        torch.manual_seed(0)
        if args.suite == "sweep":
            sweep(make, args.seconds)
            continue
        written, by_hand, inputs = make()
        if args.suite == "train":
            train(written, inputs, args.seconds)
            continue
        if args.suite == "pass":
            time_the_pass(written, inputs)
            continue
        make_forms = eager_forms if args.suite == "eager" else compiled_forms
        forms = checked_forms(make_forms, written, by_hand, inputs)
        times = {} if args.prepare else medians(forms, inputs, args.seconds)
        for form, median in times.items():
            print(
                f"  {form:<12}{median * 1e3:10.3f} ms{times['as written'] / median:8.2f}×",
                flush=True,
            )


if __name__ == "__main__":
    main()
