"""Control flow and other graphs inside graphs."""

import pytest

pytest.importorskip("torch")

import torch
from torch import nn
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan, while_loop
from torch.fx import Graph, GraphModule, symbolic_trace

from egcanon import InputError
from egcanon.passes.fx import cse
from fx_pass.checks import calls, checked_cse, export, observe, sample, trace

pytestmark = pytest.mark.torch

EITHER_WAY = ((sample()[0].abs(),), (-sample()[0].abs(),))


def check_export(function):
    """Also require that torch can trace the result again, which aliased operands would prevent."""
    program = export(function, sample())
    report = checked_cse(program, *EITHER_WAY)
    program.run_decompositions()
    return program, report


def test_repeats_inside_branches():
    def function(x):
        return torch.cond(x.sum() > 0, lambda x: x.cos() + x.cos(), lambda x: x.cos() * 2, (x,))

    program, report = check_export(function)
    assert calls(program, "cos") == 2
    assert report.merged == (("true_graph_0.cos_1", "true_graph_0.cos"),)
    assert report.nodes_after == report.nodes_before - 1


def test_repeats_inside_a_loop():
    def function(x):
        step = lambda i, x: (i + 1, x.cos() + x.cos())  # noqa: E731
        return while_loop(lambda i, x: i < 3, step, (torch.tensor(0), x))[1]

    assert calls(check_export(function)[0], "cos") == 1


@pytest.mark.parametrize("tracer", ["make_fx", "export"])
def test_equal_conds(tracer):
    def function(x):
        a = torch.cond(x.sum() > 0, lambda x: x.cos() * x.cos(), torch.sin, (x * 2,))
        b = torch.cond(x.sum() > 0, lambda x: (y := x.cos()) * y, torch.sin, (x * 2,))
        c = torch.cond(x.sum() > 0, lambda x: x.cos() * x, torch.sin, (x * 2,))
        return a + b + c

    program = trace(tracer, function, sample())
    checked_cse(program, *EITHER_WAY)
    assert (calls(program, "cond"), calls(program, "cos")) == (2, 2)


def test_conds_that_capture_different_values():
    def function(x):
        a, b = x + 1, x + 2
        left = torch.cond(x.sum() > 0, lambda: a.cos(), lambda: a.sin())
        return left - torch.cond(x.sum() > 0, lambda: b.cos(), lambda: b.sin())

    assert calls(check_export(function)[0], "cond") == 2


@pytest.mark.parametrize("draw", [torch.rand_like, lambda x: x.clone().uniform_()])
def test_conds_with_randomness_inside(draw):
    def function(x):
        return sum(torch.cond(x.sum() > 0, draw, torch.sin, (x,)) for _ in range(2))

    assert calls(check_export(function)[0], "cond") == 2


def test_a_branch_reuses_an_outer_value():
    def function(x):
        outer = x.cos().exp()
        inner = torch.cond(x.sum() > 0, lambda x: x.cos().exp() + 1, lambda x: x.tan() * 2, (x,))
        return outer + inner + x.tan()

    program, _ = check_export(function)
    assert [calls(program, name) for name in ("cos", "exp", "tan")] == [1, 1, 2]


def looped(step, x):
    return while_loop(lambda i, v: i < 3, lambda i, v: (i + 1, step(v)), (torch.tensor(0), x))[1]


@pytest.mark.parametrize(
    "loop",
    [looped, map_rows, lambda step, x: scan(lambda v, row: (step(v), v + row), x, x)[0]],
    ids=["while_loop", "map", "scan"],
)
def test_a_loop_reuses_an_outer_value_but_not_for_its_state(loop):
    def function(x):
        start = x * 2
        outer = x.cos() + start.sin()
        return outer + loop(lambda v: v.sin() + x.cos(), start)

    program, _ = check_export(function)
    assert (calls(program, "cos"), calls(program, "sin")) == (1, 2)


def test_a_loop_never_captures_its_own_start():
    def function(x):
        return looped(lambda v: v + x.cos(), x.cos())

    assert not check_export(function)[1].changed


def test_a_branch_never_returns_an_outer_value_or_takes_a_view():
    def function(x):
        outer = x.cos() + x.t()
        return outer + torch.cond(x.sum() > 0, torch.cos, lambda x: x + x.t(), (x,))

    assert not check_export(function)[1].changed


def test_a_branch_does_not_reuse_a_stale_value():
    def function(x):
        y = x * 2
        outer = y.cos()
        y.add_(1)
        return outer + torch.cond(x.sum() > 0, lambda y: y.cos() + 1, torch.sin, (y,))

    assert not check_export(function)[1].changed


def test_operands_of_one_cond_stay_distinct():
    def function(x):
        return torch.cond(x.sum() > 0, torch.add, torch.mul, (x.cos(), x.cos()[0]))

    assert calls(check_export(function)[0], "cos") == 2


def test_a_program_that_shares_its_branches_still_runs():
    def function(x):
        return x.cos() + torch.cond(x.sum() > 0, lambda x: x.cos() + 1, torch.sin, (x,))

    program = export(function, sample())
    before = observe(program, EITHER_WAY[0])
    module = program.module()
    checked_cse(module, *EITHER_WAY)
    assert calls(module, "cos") == 1
    assert observe(program, EITHER_WAY[0]) == before


def calling(*bodies, **keywords):
    """Return a module that stacks `x.cos()`, each body's result, and `x.cos()` again."""
    root, graph = nn.ModuleDict(), Graph()
    x = graph.placeholder("x")
    values = [graph.call_method("cos", (x,))]
    named = {name: graph.call_method(method, (x,)) for name, method in keywords.items()}
    for index, body in enumerate(bodies):
        root[f"body{index}"] = symbolic_trace(body)
        values.append(graph.call_module(f"body{index}", () if named else (x,), named))
    graph.output(graph.call_function(torch.stack, ([*values, graph.call_method("cos", (x,))],)))
    return GraphModule(root, graph)


@pytest.mark.parametrize(
    ("body", "merges"),
    [
        (lambda x: x.exp(), 2),
        (lambda x: x.exp().add_(1), 2),
        (lambda x: x.exp().normal_(), 1),
        (lambda x: x.t().add_(1), 0),
    ],
)
def test_nested_modules_are_judged_by_what_is_inside(body, merges):
    assert len(checked_cse(calling(body, body), sample()).merged) == merges


def test_nested_modules_called_by_keyword():
    module = calling(lambda a, b: a - b, lambda b, a: b - a, a="sin", b="exp")
    assert len(checked_cse(module, sample()).merged) == 1


def test_a_graph_that_runs_itself():
    module = calling(lambda x: x.exp())
    module.body0 = module
    with pytest.raises(InputError, match="'body0' runs itself"):
        cse(module)
