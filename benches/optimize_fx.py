"""Time PyTorch on models as written, as rewritten by hand, and after egcanon's tensor rewrites.

    python benches/optimize_fx.py eager|compiled|pass [--only TEXT]... [--seconds S] [--prepare]

`eager` runs each form as an exported module. `compiled` sets `torch.compile` alone beside
`backend="egcanon"`. `pass` times `optimize` itself. All is inference on one thread. The forms take
turns in random order, and each one's median counts. Every form's output is checked against the
eager original's. The published models need transformers and timm.
"""

import argparse
import random
import statistics
import time
from functools import partial

import torch
import torch.nn.functional as F

from egcanon.passes.fx import optimize

TOKENS = 128


class Program(torch.nn.Module):
    """A function of some inputs and then some weights, or of some inputs and a model."""

    def __init__(self, function, weights=(), model=None):
        super().__init__()
        self.function, self.weights, self.model = function, torch.nn.ParameterList(weights), model

    def forward(self, *inputs):
        return self.function(*inputs, *self.weights, *[self.model] * (self.model is not None))


def pair(inputs, weights, written, by_hand):
    weights = [torch.randn(shape) / shape[0] ** 0.5 for shape in weights]
    return Program(written, weights), Program(by_hand, weights), tuple(map(torch.randn, inputs))


def block(h, up, down, gain, bias, head):
    return F.layer_norm(h + F.gelu(h @ up) @ down, gain.shape, gain, bias) @ head


def language_model(kind, name, written, by_hand=None):
    import transformers

    model = getattr(transformers, kind).from_pretrained(name).eval()
    model.config.use_cache = False
    tokens = torch.randint(1000, 2000, (1, TOKENS))
    return Program(written, model=model), by_hand and Program(by_hand, model=model), (tokens,)


def last_token(name):
    return language_model(
        "AutoModelForCausalLM",
        name,
        lambda tokens, model: model(tokens).logits[:, -1],
        lambda tokens, model: model.lm_head(model.transformer(tokens)[0][:, -1]),
    )


def resnet():
    import timm

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    return model, None, (torch.randn(1, 3, 224, 224),)


# Each gives the model as written, the hand-written form if there is one, and the inputs.
WORKLOADS = {
    "program-linear-attention": partial(
        pair,
        [(1, 4, 1024, 64)] * 3,
        [],
        lambda q, k, v: (q @ k.mT) @ v,
        lambda q, k, v: q @ (k.mT @ v),
    ),
    "program-graph-convolution": partial(
        pair,
        [(1000, 1000), (1000, 512)],
        [(512, 16)],
        lambda a, x, w: (a @ x) @ w,
        lambda a, x, w: a @ (x @ w),
    ),
    "program-latent-keys": partial(
        pair,
        [(4, 1, 512), (4, 1024, 128)],
        [(128, 512)],
        lambda q, c, w: q @ (c @ w).mT,
        lambda q, c, w: (q @ w.T) @ c.mT,
    ),
    "program-last-token": partial(
        pair,
        [(1, TOKENS, 512)],
        [(512, 2048), (2048, 512), (512,), (512,), (512, 8000)],
        lambda h, *weights: block(h, *weights)[:, -1],
        lambda h, *weights: block(h[:, -1], *weights),
    ),
    "program-shared-weight": partial(
        pair,
        [(512, 1024)] * 2,
        [(1024, 1024)],
        lambda x, y, w: x @ w + y @ w,
        lambda x, y, w: (x + y) @ w,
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
    "resnet18": resnet,
    "gpt2-12-layers": partial(last_token, "openai-community/gpt2"),
}


def eager_forms(written, by_hand, inputs):
    program = torch.export.export(written, inputs)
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


def medians(forms, inputs, seconds):
    times, order = {name: [] for name in forms}, random.Random(0)
    deadline = time.perf_counter() + seconds
    while len(times["as written"]) < 5 or time.perf_counter() < deadline:
        for name, form in order.sample(list(forms.items()), len(forms)):
            form(*inputs)  # The other forms have pushed this one's data out of the cache.
            start = time.perf_counter()
            form(*inputs)
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(samples) for name, samples in times.items()}


def checked_forms(make_forms, written, by_hand, inputs):
    forms, expected = make_forms(written, by_hand, inputs), written(*inputs)
    for form in forms.values():
        tolerance = 1e-4 * float(expected.abs().max())
        torch.testing.assert_close(form(*inputs), expected, rtol=0, atol=tolerance)
    assert forms["egcanon"](*inputs).stride() == forms["as written"](*inputs).stride()
    return forms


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
    parser.add_argument("suite", choices=["eager", "compiled", "pass"])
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
        written, by_hand, inputs = make()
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
