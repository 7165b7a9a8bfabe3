"""Time `egcanon.passes.fx.cse` beside torch's own passes, on real and on very large graphs.

    python benches/passes_fx.py transformers [--layers 12] [--models gpt2 bert llama]
    python benches/passes_fx.py scaling [--sizes 1000 10000 100000]

Every pass is timed from a module to a module that is ready to run, so each pays for torch's code
generation. `fx_graph_cse` returns a bare graph, and is also timed without that step.
"""

import argparse
import copy
import gc
import sys
import time
from pathlib import Path

import torch
from torch._functorch.compile_utils import fx_graph_cse
from torch.fx import Graph, GraphModule
from torch.fx._lazy_graph_module import _LazyGraphModule
from torch.fx.passes.dialect.common.cse_pass import CSEPass, get_CSE_banned_ops

from egcanon.passes.fx import cse

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from fx_pass.checks import observe
from fx_pass.transformer_graphs import KINDS, MODELS, transformer_graph


def with_egcanon(module):
    cse(module)
    return module


def with_fx_graph_cse(module):
    graph = fx_graph_cse(module.graph)
    graph.set_codegen(module.graph._codegen)
    module.graph = graph
    return module


def with_cse_pass(module):
    return CSEPass(get_CSE_banned_ops())(module).graph_module


# A lazy module, as Inductor uses, puts off code generation until it is called.
PASSES = {
    "egcanon": (with_egcanon, GraphModule),
    "fx_graph_cse": (with_fx_graph_cse, GraphModule),
    "CSEPass": (with_cse_pass, GraphModule),
    "egcanon, no codegen": (with_egcanon, _LazyGraphModule),
    "fx_graph_cse, no codegen": (with_fx_graph_cse, _LazyGraphModule),
}


def measure(module, names, repeats):
    """Return each pass's least CPU time in seconds, and its result. The passes take turns."""
    best, results = dict.fromkeys(names, float("inf")), {}
    for _ in range(repeats):
        for name in names:
            run, kind = PASSES[name]
            fresh = kind(module, copy.deepcopy(module.graph))
            gc.collect()
            start = time.process_time()
            results[name] = run(fresh)
            best[name] = min(best[name], time.process_time() - start)
    return {name: (best[name], results[name]) for name in names}


def verdict(original, result, inputs):
    # CSEPass drops the packing of inputs and outputs, which isn't the merging's fault.
    result.graph.set_codegen(original.graph._codegen)
    result.recompile()
    return "" if observe(result, inputs) == observe(original, inputs) else " WRONG"


def transformers(options):
    print_row("graph", "nodes", *PASSES)
    for name in options.models:
        for kind in KINDS:
            module, inputs = transformer_graph(name, kind, options.layers)
            cells = [
                f"{seconds * 1e3:.1f} ms, {len(result.graph.nodes)}"
                + verdict(module, result, inputs)
                for seconds, result in measure(module, PASSES, options.repeats).values()
            ]
            print_row(f"{name} {kind}", len(module.graph.nodes), *cells)


def twin_chains(size):
    """Return two equal chains, which merge a link at a time. One link in 50 writes."""
    aten, graph = torch.ops.aten, Graph()
    left = right = graph.placeholder("x")
    scratch = graph.call_function(aten.clone.default, (left,))
    for link in range(size * 50 // 101):
        target, rest = (aten.add.Tensor, (link % 100,)) if link % 2 else (aten.t.default, ())
        left, right = (graph.call_function(target, (end, *rest)) for end in (left, right))
        if link % 50 == 0:
            graph.call_function(aten.add_.Tensor, (scratch, right))
    graph.output(graph.call_function(aten.stack.default, ([left, right, scratch],)))
    return _LazyGraphModule({}, graph)


def scaling(options):
    names = ["egcanon", "egcanon, no codegen"]
    print_row("nodes", "left", *names)
    for size in options.sizes:
        module = twin_chains(size)
        count = len(module.graph.nodes)
        runs = measure(module, names, options.repeats if size < 50_000 else 1)
        cells = (f"{seconds / count * 1e6:.1f} us a node" for seconds, _ in runs.values())
        print_row(count, len(runs["egcanon"][1].graph.nodes), *cells)


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", choices=["transformers", "scaling"])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--layers", type=int, default=12)
    parser.add_argument("--sizes", nargs="+", type=int, default=[1_000, 10_000, 100_000])
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    {"transformers": transformers, "scaling": scaling}[options.suite](options)


if __name__ == "__main__":
    main()
