"""The oracle for `optimize`: eager PyTorch and its own count of multiplications."""

import copy
import math
from dataclasses import replace
from itertools import cycle

import torch
from torch.fx import GraphModule, symbolic_trace
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.passes.shape_prop import ShapeProp
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

from egcanon.passes._tensor.prices import DEFAULT_MACHINE
from egcanon.passes.fx import optimize
from fx_pass.checks import export

TRACERS = ("symbolic_trace", "make_fx", "export", "decomposed", "dynamo")

# On so slow a machine, even small tensors are worth a rewrite.
SLOW = replace(DEFAULT_MACHINE, peak_flops_per_second=1e4, sustained_bytes_per_second=1e5)


def with_two_tracers(names):
    """Pair each name with a tracer that records Python calls, and one that records ATen calls."""
    pairs = cycle([("symbolic_trace", "make_fx"), ("dynamo", "export"), ("dynamo", "make_fx")])
    return [(tracer, name) for name, pair in zip(names, pairs, strict=False) for tracer in pair]


def counting():
    vector = {torch.ops.aten.mv: lambda matrix, *_, **__: 2 * matrix[0] * matrix[1]}
    fused = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
    attention = {fused: lambda q, k, *_, **__: 4 * math.prod(q) * k[-2]}
    return FlopCounterMode(display=False, custom_mapping=vector | attention)


def tensors(*shapes, dtype=torch.float64, grad=True):
    generator = torch.Generator().manual_seed(2)
    return tuple(
        torch.randn(shape, dtype=dtype, generator=generator).requires_grad_(grad)
        for shape in shapes
    )


def traced(tracer, function, inputs):
    if tracer == "make_fx":
        return make_fx(function)(*copy.deepcopy(inputs))
    if tracer == "symbolic_trace":
        module = symbolic_trace(function)
        ShapeProp(module).propagate(*copy.deepcopy(inputs))
        return module
    program = export(function, inputs)
    return program.run_decompositions() if tracer == "decomposed" else program


def runnable(program):
    return program if isinstance(program, GraphModule) else program.module()


def optimized(tracer, function, inputs, dynamic=False, **options):
    """Return the function after the pass, and the pass's report."""
    # After `symbolic_trace` every size is symbolic, even a weight's that comes as an input.
    options = {
        "machine": SLOW,
        "sizes": "traced" if tracer == "symbolic_trace" else None,
        **options,
    }
    if tracer != "dynamo":
        program = traced(tracer, function, inputs)
        report = optimize(program, **options)
        program.graph.lint()
        if not isinstance(program, GraphModule):
            program.validate()
        return runnable(program), report

    def backend(module, _):
        reports.append(optimize(module, **options))
        return lambda *args: counted(module, args)

    def counted(module, args):
        with counting() as counter:
            result = module(*args)
        run.flops = counter.get_total_flops()
        return result

    def run(*args):
        return compiled(*args)

    torch.compiler.reset()
    reports, compiled = (
        [],
        torch.compile(function, backend=backend, fullgraph=True, dynamic=dynamic),
    )
    run(*copy.deepcopy(inputs))
    return run, reports[0]


def flops(function, inputs):
    if hasattr(function, "flops"):
        return function.flops
    with counting() as counter:
        function(*copy.deepcopy(inputs))
    return counter.get_total_flops()


def observe(function, inputs):
    """Return the values and gradients, and all else that a caller can see of the results."""
    inputs = [x.detach().clone().requires_grad_(x.requires_grad) for x in inputs]
    torch.manual_seed(0)
    outputs = [x for x in tree_leaves(function(*inputs)) if isinstance(x, torch.Tensor)]
    values = [*outputs, *inputs]
    storages = [x.untyped_storage()._cdata for x in values]
    # PyTorch's own kernels disagree with its shape functions on the strides of empty tensors.
    facts = [(x.shape, x.dtype, x.numel() and x.stride(), x.requires_grad) for x in values]
    wanted = [x for x in inputs if x.requires_grad]
    losses = [(x * n).sin().sum() for n, x in enumerate(outputs, 1) if x.requires_grad]
    gradients = (
        torch.autograd.grad(losses, wanted, materialize_grads=True) if losses and wanted else ()
    )
    return (values, gradients), (facts, [storages.index(each) for each in storages])


def assert_same(function, original, inputs):
    (values, facts), (expected, expected_facts) = (observe(f, inputs) for f in (function, original))
    torch.testing.assert_close(values, expected, rtol=1e-6, atol=1e-6, equal_nan=True)
    assert facts == expected_facts


def saving(tracer, function, inputs, **options):
    """Require that the pass keeps what `function` does. Return the ratio of multiplications."""
    result, report = optimized(tracer, function, inputs, **options)
    # `make_fx` doesn't record what stops a gradient, so its own graph is the reference.
    assert_same(
        result, traced(tracer, function, inputs) if tracer == "make_fx" else function, inputs
    )
    ratio = max(flops(function, inputs), 1) / max(flops(result, inputs), 1)
    assert report.changed or ratio == 1
    return ratio
