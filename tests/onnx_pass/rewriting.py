"""Run a model before and after the tensor rewrites, through both front ends."""

import numpy as np
import onnx
import onnx_ir as ir
import onnxruntime
from onnx import numpy_helper

from egcanon.cost import HardwareEnvelope
from egcanon.passes.onnx import optimize
from onnx_pass.support import all_nodes, assert_uses_are_current, clone, interface

# So slow that small tensors are priced as large ones are on a real machine.
SLOW = HardwareEnvelope(
    peak_flops_per_second=1e3,
    sustained_bytes_per_second=4e3,
    operand_dtype="float32",
    source="made up",
    date="2026-01-01",
    owner="the tests",
)


def build(inputs, body, outputs="float[] out", *, opset=21, dtype=np.float32, **weights):
    """A weight is a shape to fill at random, or the integers that it holds."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1]>
        main ({inputs}) => ({outputs}) {{ {body} }}""")
    rng = np.random.default_rng(0)
    for name, given in weights.items():
        is_shape = isinstance(given, tuple)
        array = rng.uniform(-1, 1, given).astype(dtype) if is_shape else np.array(given)
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model


def feeds_of(model, sizes):
    rng, feeds = np.random.default_rng(1), {}
    for info in model.graph.input:
        tensor = info.type.tensor_type
        shape = [
            dim.dim_value if dim.HasField("dim_value") else sizes[dim.dim_param or info.name]
            for dim in tensor.shape.dim
        ]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        feeds[info.name] = np.asarray(rng.uniform(-1, 1, shape)).astype(dtype)
    return feeds


def session(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def assert_close(got, expected, tolerance=1e-4):
    for one, other in zip(got, expected, strict=True):
        assert (one.shape, one.dtype) == (other.shape, other.dtype)
        scale = np.abs(other).max(initial=1)
        np.testing.assert_allclose(one, other, rtol=0, atol=tolerance * scale)


def rewritten(model, at=({},), *, through_ir=True, tolerance=1e-4, **options):
    """The rewritten model and its report. Outputs must agree at each set of sizes in `at`."""
    options = {"machine": SLOW, **options}
    results = [clone(model)]
    report = optimize(results[0], **options)
    if not report.changed:
        assert results[0] == model
        return results[0], report
    if through_ir:
        other = ir.from_proto(clone(model))
        assert optimize(other, **options) == report
        assert_uses_are_current(other)
        results.append(ir.to_proto(other))
    assert interface(results[0]) == interface(model)
    assert report.cost_after < report.cost_before
    for result in results:
        assert report.nodes_after == len(all_nodes(result))
        assert [info.name for info in result.graph.output] == [o.name for o in model.graph.output]
        onnx.shape_inference.infer_shapes(result, check_type=True, strict_mode=True)
        original, new = session(model), session(result)
        for sizes in at:
            feeds = feeds_of(model, sizes)
            assert_close(new.run(None, feeds), original.run(None, feeds), tolerance)
    return results[0], report


def product_flops(model):
    """The multiplications of a static model's products, from onnx's own shape inference."""
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    shapes = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    for info in (*graph.input, *graph.value_info, *graph.output):
        shapes[info.name] = [dim.dim_value for dim in info.type.tensor_type.shape.dim]
    products = (node for node in graph.node if node.op_type in ("MatMul", "Gemm"))
    return sum(np.prod(shapes[node.output[0]]) * shapes[node.input[0]][-1] for node in products)
