"""The oracle for the torch.fx pass: eager PyTorch, run before and after."""

import copy

import torch
from torch.fx import GraphModule, symbolic_trace
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_leaves

from egcanon.passes.fx import cse

torch.set_num_threads(1)

TRACERS = ("symbolic_trace", "make_fx", "export")


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def sample(count=1, shape=(3, 3)):
    generator = torch.Generator().manual_seed(1)
    return tuple(torch.randn(shape, generator=generator) for _ in range(count))


def export(function, inputs, **options):
    module = function if isinstance(function, torch.nn.Module) else Function(function)
    return torch.export.export(module, copy.deepcopy(inputs), **options)


def trace(tracer, function, inputs):
    if tracer == "symbolic_trace":
        return symbolic_trace(function)
    if tracer == "make_fx":
        return make_fx(function)(*copy.deepcopy(inputs))
    return export(function, inputs)


def bits(value):
    if not isinstance(value, torch.Tensor):
        return repr(value)
    flat = torch.empty(value.numel(), dtype=value.dtype)
    flat.view(value.shape).copy_(value.detach())
    data = flat.view(torch.uint8).numpy().tobytes()
    return value.dtype, value.shape, value.stride(), value.requires_grad, data


def observe(program, inputs):
    """Return all that a caller can see: values, what shares memory, writes and the generator."""
    module = program if isinstance(program, torch.nn.Module) else program.module()
    state = [*module.parameters(), *module.buffers()]
    saved = [tensor.detach().clone() for tensor in state]
    inputs = copy.deepcopy(inputs)
    torch.manual_seed(0)
    values = tree_leaves((module(*inputs), inputs))
    tensors = [value for value in values if isinstance(value, torch.Tensor)]
    objects = [id(tensor) for tensor in tensors]
    storages = [tensor.untyped_storage()._cdata for tensor in tensors]
    seen = {
        "values": [bits(value) for value in values],
        "objects": [objects.index(each) for each in objects],
        "storages": [storages.index(each) for each in storages],
        "changed state": [bits(t) for t, s in zip(state, saved, strict=True) if _differs(t, s)],
        "generator": bits(torch.get_rng_state()),
    }
    for tensor, value in zip(state, saved, strict=True):
        if _differs(tensor, value):
            tensor.data.copy_(value)
    return seen


def _differs(left, right):
    return bits(left)[-1] != bits(right)[-1]


def checked_cse(program, *input_sets, **options):
    """Run the pass, and require that no caller could tell. Return its report."""
    before = [observe(program, inputs) for inputs in input_sets]
    report = cse(program, **options)
    program.graph.lint()
    if not isinstance(program, GraphModule):
        program.validate()
    assert [observe(program, inputs) for inputs in input_sets] == before
    return report


def calls(program, name):
    """Count the calls of an operator, in bodies too."""
    root = program if isinstance(program, GraphModule) else program.graph_module
    graphs = [module.graph for module in root.modules() if isinstance(module, GraphModule)]
    targets = [node.target for graph in graphs for node in graph.nodes if "call" in node.op]
    return [getattr(t, "__name__", t).partition(".")[0] for t in targets].count(name)


def reasons(report):
    return " | ".join(reason for _, reason in report.held_back)
