"""Time the ONNX pass beside its peers, on exported transformers and on ever longer graphs.

    python benches/passes_onnx.py [--cache DIR] [--only TEXT] [--repeats N]

Needs torch, transformers, onnxscript, onnxoptimizer and onnxslim. Each contender gets a fresh
ModelProto and must give one back, so its conversions count. The two rows marked "in place" start
and end with an onnx-ir model instead. Times are the best of the repeats.
"""

import argparse
import gc
import sys
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import onnx
import onnx_ir as ir
import onnxoptimizer
from onnx import helper
from onnx_ir.passes import common
from onnxslim.core.optimization import subexpression_elimination, tie_weights
from onnxslim.third_party import onnx_graphsurgeon

from egcanon.passes.onnx import cse

sys.path.append(str(Path(__file__).parents[1] / "tests"))


def with_egcanon(model):
    cse(model)
    return model


def with_onnx_ir(model):
    # Both passes skip large tensors by default, which is their fastest setting.
    common.DeduplicateInitializersPass()(model)
    return common.CommonSubexpressionEliminationPass()(model).model


def with_onnxoptimizer(model):
    passes = ["eliminate_duplicate_initializer", "eliminate_common_subexpression"]
    return onnxoptimizer.optimize(model, passes)


def with_onnxslim(model):
    graph = onnx_graphsurgeon.import_onnx(model)
    tie_weights(graph)
    subexpression_elimination(graph)
    return onnx_graphsurgeon.export_onnx(graph.cleanup().toposort())


# A name, what is timed, and whether it takes an onnx-ir model.
CONTENDERS = [
    ("egcanon", with_egcanon, False),
    ("onnx-ir", lambda model: ir.to_proto(with_onnx_ir(ir.from_proto(model))), False),
    ("onnxoptimizer", with_onnxoptimizer, False),
    ("onnxslim", with_onnxslim, False),
    ("egcanon, in place", with_egcanon, True),
    ("onnx-ir, in place", with_onnx_ir, True),
]


def transformer(family, **options):
    from onnx_pass.exported import export

    return export(family, **options)[0]


def chains(size):
    """Two equal chains, in which each merge makes the next one possible."""
    nodes = [
        helper.make_node("Add", [f"{side}{step - 1}" if step else "x", "x"], [f"{side}{step}"])
        for step in range(size // 2)
        for side in "ab"
    ]
    nodes.append(helper.make_node("Mul", [*nodes[-2].output, *nodes[-1].output], ["out"]))
    x, out = (helper.make_tensor_value_info(name, 1, [2]) for name in ("x", "out"))
    return helper.make_model(helper.make_graph(nodes, "chains", [x], [out]))


def workloads():
    for family in ("gpt2", "bert", "llama"):
        yield f"{family}-forward", partial(transformer, family, layers=12, width=32)
        yield f"{family}-joint", partial(transformer, family, layers=4, width=32, backward=True)
    yield "bert-wide", partial(transformer, "bert", layers=4, width=768)
    for size in (1_000, 10_000, 100_000):
        yield f"chains-{size}", partial(chains, size)


def serialized(name, build, cache):
    if cache is None:
        return build().SerializeToString()
    path = cache / f"{name}.onnx"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        onnx.save(build(), path)
    return path.read_bytes()


def live_nodes(model):
    """The nodes that an output needs, since some peers remove dead ones and some leave them."""
    needed, count = {output.name for output in model.graph.output}, 0
    for node in reversed(model.graph.node):
        if not needed.isdisjoint(node.output):
            needed.update(node.input)
            count += 1
    return count


def run_once(data, optimize, takes_ir):
    model = onnx.load_from_string(data)
    model = ir.from_proto(model) if takes_ir else model
    gc.collect()
    start = time.perf_counter()
    result = optimize(model)
    return time.perf_counter() - start, result


def compare(data, contenders, repeats):
    """Print each contender's best time. They take turns, so that a slow spell hits them all."""
    times, outcomes = defaultdict(list), {}
    for _ in range(repeats):
        for name, optimize, takes_ir in contenders:
            try:
                seconds, result = run_once(data, optimize, takes_ir)
            except ValueError as error:
                outcomes[name] = f"failed: {error}"
                continue
            times[name].append(seconds)
            if name not in outcomes:
                result = ir.to_proto(result) if takes_ir else result
                weights = len(result.graph.initializer)
                outcomes[name] = f"{live_nodes(result):9,} live nodes{weights:6,} initializers"
    for name, outcome in outcomes.items():
        best = f"{min(times[name]) * 1e3:9.2f} ms" if times[name] else ""
        print(f"  {name:<18}{best}{outcome}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cache", type=Path, help="keep the exported models in this folder")
    parser.add_argument("--only", default="", help="run the workloads whose names hold this")
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    for name, build in workloads():
        if args.only not in name:
            continue
        data = serialized(name, build, args.cache)
        model = onnx.load_from_string(data)
        nodes = len(model.graph.node)
        print(f"{name}: {nodes:,} nodes, {live_nodes(model):,} live, {len(data) / 1e6:.1f} MB")
        # The chains show only how egcanon's time grows.
        ours = [contender for contender in CONTENDERS if contender[1] is with_egcanon]
        compare(data, ours if name.startswith("chains") else CONTENDERS, args.repeats)


if __name__ == "__main__":
    main()
