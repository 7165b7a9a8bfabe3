"""The report, the pass class, exported programs and failures."""

import copy
import io

import pytest

pytest.importorskip("torch")

import torch
from torch import nn
from torch.fx import Graph, GraphModule, symbolic_trace
from torch.fx.passes.infra.pass_manager import PassManager

from egcanon import InputError
from egcanon.passes.fx import CSEPass, cse
from fx_pass.checks import calls, checked_cse, export, observe, sample

pytestmark = pytest.mark.torch


def repeats(x):
    a, b = x.cos(), x.cos()
    return a.exp() + b.exp(), torch.rand_like(a) + torch.rand_like(b), a.exp()


def test_report():
    report = cse(symbolic_trace(repeats))
    assert (report.nodes_before, report.nodes_after) == (11, 9)
    assert report.merged == (("cos_1", "cos"), ("exp_1", "exp"))
    assert list(dict(report.held_back)) == ["rand_like_1", "exp_2"]
    assert report.held_back[0][1] == "draws random numbers"


def test_pass_manager():
    step = CSEPass(equal=[("neg", "mul")])
    module = symbolic_trace(lambda x: (-x).cos() + (x * -1).cos())
    result = PassManager([step], steps=3, run_checks_after_each_pass=True)(module)
    assert result.modified
    assert calls(result.graph_module, "cos") == 1
    assert not step.report.changed


@pytest.mark.parametrize("owner", ["its module", "another module", None])
def test_a_bare_graph(owner):
    module = symbolic_trace(repeats if owner is None else Counter())
    graph = module.graph if owner == "its module" else copy.deepcopy(module.graph)
    graph.owning_module = holder = owner and module
    before, code = observe(module, sample()), module.code
    assert CSEPass()(graph).modified
    assert graph.owning_module is holder
    assert (module.code == code) == (owner != "its module")
    merged = GraphModule(module, graph)
    assert calls(merged, "cos") == 1
    assert observe(merged, sample()) == before


@pytest.mark.parametrize(
    "hook", ["pre_grad_custom_pass", "joint_custom_pre_pass", "post_grad_custom_post_pass"]
)
def test_inductor_hooks(hook):
    # Inductor generates no code for a graph of library calls, which keeps this test quick.
    def function(x):
        return torch.mm(x @ x, x @ x)

    reports = []  # PyTorch 2.9 calls the joint hook twice, and the second finds nothing to do.

    class Recording(CSEPass):
        def __call__(self, graph):
            result = super().__call__(graph)
            reports.append(self.report)
            return result

    compiled = torch.compile(function, options={hook: Recording()})
    with torch.compiler.config.patch(force_disable_caches=True):
        result = compiled(*sample(shape=(32, 32)))
    torch.testing.assert_close(result, function(*sample(shape=(32, 32))))
    assert reports[0].changed


def test_inductor_can_tell_the_options_apart_in_its_cache():
    options = [{}, {}, {"commutative": True}, {"keep_peak_memory": True}]
    assert len({CSEPass(**each).uuid() for each in options} - {None}) == 3
    assert CSEPass(equal=[("x", "y")]).uuid() is None


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.total = nn.Buffer(torch.zeros(3, 3))

    def forward(self, x):
        preview = (self.total + x).sin()
        self.total.add_(x)
        return preview, *repeats(x)


@pytest.mark.parametrize("whole", [True, False])
def test_an_exported_signature_stays_true(whole):
    program = export(Counter(), sample()).run_decompositions()
    before, signature = observe(program, sample()), str(program.graph_signature)
    assert cse(program if whole else program.graph_module).changed
    assert str(program.graph_signature) == signature
    file = io.BytesIO()
    torch.export.save(program, file)
    assert observe(torch.export.load(file), sample()) == before


def test_preserved_module_signatures():
    class Inner(nn.Module):
        def forward(self, x):
            return x.cos()

    class Outer(nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = Inner()

        def forward(self, x):
            return x.cos() + self.inner(x)

    program = export(Outer(), sample(), preserve_module_call_signature=("inner",))
    assert not checked_cse(program, sample()).changed


@pytest.mark.parametrize("failure", [RuntimeError, KeyboardInterrupt])
def test_a_failure_while_editing_changes_nothing(failure):
    def fail(_):
        raise failure

    def function(x):
        inner = lambda x: x.cos() + x.sin() * x.sin()  # noqa: E731
        return repeats(x), sum(torch.cond(x.sum() > 0, inner, torch.tan, (x,)) for _ in range(2))

    module = export(function, sample()).graph_module
    text, before = module.print_readable(False), observe(module, sample())
    with module.graph.on_generate_code(lambda _: fail), pytest.raises(failure):
        cse(module)
    module.graph.lint()
    assert module.print_readable(False) == text
    assert observe(module, sample()) == before
    assert checked_cse(module, sample()).changed


def test_bad_graphs():
    with pytest.raises(TypeError, match="not Linear"):
        cse(nn.Linear(1, 1))
    module = symbolic_trace(repeats)
    _, first, *_, output = module.graph.nodes
    output.prepend(first)
    with pytest.raises(InputError, match="'exp' reads 'cos', which isn't before it"):
        cse(module)
    module = symbolic_trace(nn.Sequential(nn.ReLU()))
    module.delete_submodule("0")
    with pytest.raises(InputError, match="reads '0'"):
        cse(module)


def test_an_empty_graph():
    assert not cse(GraphModule({}, Graph())).changed


def test_deep_chains():
    def function(x):
        a = b = x
        for _ in range(1500):
            a, b = a.t(), b.t()
        return a + b

    assert cse(symbolic_trace(function)).nodes_after == 1503
