"""Run a model before and after the pass, through both of its front ends."""

from collections import Counter

import numpy as np
import onnx
import onnx_ir as ir
import onnxruntime

from egcanon.passes.onnx import cse

onnxruntime.set_default_logger_severity(4)

X = np.array([[0.0, -0.0, 1.5], [-2.0, 3.25, 0.125]], np.float32)
FEEDS = {"x": X, "y": X[::-1] + 1, "c": np.array(True), "n": np.array(3)}


def parse(body, outputs="float[2,3] out", *, opset=21, inputs="", extra="", functions=""):
    """A model with the inputs of FEEDS."""
    return onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": {opset}, "local": 1, "other": 1, "com.microsoft": 1]>
        main (float[2,3] x, float[2,3] y, bool c, int64 n {inputs}) => ({outputs}) {extra}
        {{ {body} }}
        {functions}""")


def function(signature, body, domain="local"):
    return f'<domain: "{domain}", opset_import: ["": 21, "local": 1]> {signature} {{ {body} }}\n'


def clone(model):
    return onnx.load_from_string(model.SerializeToString())


def run(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    source = str(model) if not isinstance(model, onnx.ModelProto) else model.SerializeToString()
    session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    return bits(session.run(None, feeds))


def bits(value):
    if isinstance(value, list):
        return [bits(item) for item in value]
    if isinstance(value, np.ndarray):
        return (
            value.dtype,
            value.shape,
            value.tolist() if value.dtype == object else value.tobytes(),
        )
    return value


def all_nodes(model):
    nodes = [*model.graph.node, *(node for each in model.functions for node in each.node)]
    for node in nodes:
        nodes.extend(inner for attribute in node.attribute for inner in attribute.g.node)
    return nodes


def counts(model):
    return Counter(node.op_type for node in all_nodes(model))


def interface(model):
    return [(info.name, info.type) for info in (*model.graph.input, *model.graph.output)]


def optimize(model, *, through_ir=True, **options):
    """The optimized model from each front end, and the report, on which they must agree."""
    results = [clone(model)]
    report = cse(results[0], **options)
    if through_ir:
        other = ir.from_proto(clone(model))
        other_report = cse(other, **options)
        assert sorted(other_report.merged) == sorted(report.merged)
        assert sorted(other_report.held_back) == sorted(report.held_back)
        assert_uses_are_current(other)
        results.append(ir.to_proto(other))
    assert interface(results[0]) == interface(model)
    assert report.nodes_before == len(all_nodes(model))
    for result in results:
        assert report.nodes_after == len(all_nodes(result))
        assert [out.name for out in result.graph.output] == [o.name for o in model.graph.output]
    return results, report


def assert_uses_are_current(model):
    nodes = [node for graph in (model.graph, *model.functions.values()) for node in graph]
    for node in nodes:
        bodies = [one.value for one in node.attributes.values() if isinstance(one.value, ir.Graph)]
        nodes.extend(inner for body in bodies for inner in body)
    reads = {(node, slot, value) for node in nodes for slot, value in enumerate(node.inputs)}
    values = {value for node in nodes for value in (*node.inputs, *node.outputs) if value}
    uses = {(use.node, use.idx, value) for value in values for use in value.uses()}
    assert uses == {read for read in reads if read[2] is not None}


def check(model, feeds=(FEEDS,), **options):
    """Optimize, and require a valid model with bit-equal outputs on each set of feeds."""
    onnx.checker.check_model(model, full_check=True)
    expected = [run(model, each) for each in feeds]
    results, report = optimize(model, **options)
    for result in results:
        onnx.checker.check_model(result, full_check=True)
        assert [run(result, each) for each in feeds] == expected
    return results[0], report
