import struct

import numpy as np
import onnx
import onnx_ir as ir
import pytest
from onnx import TensorProto, helper, numpy_helper

from egcanon.passes.onnx import cse
from onnx_pass.support import FEEDS, X, check, optimize, parse


def holding(*constants):
    """A model with each tensor as an initializer, and each dict as a Constant's attributes."""
    model = parse("out = Neg(x)")
    for index, constant in enumerate(constants):
        name = f"k{index}"
        if isinstance(constant, dict):
            model.graph.node.append(helper.make_node("Constant", [], [name], **constant))
        else:
            model.graph.initializer.append(constant)
            model.graph.initializer[-1].name = name
        model.graph.node.append(helper.make_node("Identity", [name], [f"read{index}"]))
    return model


def merged(*constants, **options):
    pairs = optimize(holding(*constants), **options)[1].merged
    return {old: new for old, new in pairs if old.startswith("k")}


def raw(values, dtype=np.float32):
    return numpy_helper.from_array(np.array(values, dtype))


def typed(values, dtype=np.float32):
    array = np.array(values, dtype)
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    tensor = helper.make_tensor("", kind, array.shape, array.flatten())
    assert not tensor.raw_data
    return tensor


@pytest.mark.parametrize("size", [0, 3, 5000])
@pytest.mark.parametrize(
    "dtype", ["f2", "f4", "f8", "c8", "c16", "i1", "u2", "i4", "u4", "i8", "u8", "?"]
)
def test_every_encoding_merges(dtype, size):
    values = (np.arange(size) % 100).astype(dtype)
    tensors = [raw(values, dtype), typed(values, dtype)]
    found = merged(*tensors, *({"value": tensor} for tensor in tensors))
    assert found == dict.fromkeys(["k1", "k2", "k3"], "k0")


@pytest.mark.parametrize(
    ("dtype", "dims", "data"),
    [
        (TensorProto.BFLOAT16, [2], b"\x81\0\x7f\0"),
        (TensorProto.FLOAT8E5M2, [2], b"\x81\x7f"),
        (TensorProto.INT4, [4], b"\x81\x7f"),
    ],
)
def test_narrow_types_compare_by_their_bits(dtype, dims, data):
    fields = [{"raw_data": data}, {"int32_data": [0x81, 0x7F]}, {"int32_data": [0x81, 0x7E]}]
    tensors = [TensorProto(data_type=dtype, dims=dims, **each) for each in fields]
    assert merged(*tensors) == {"k1": "k0"}


@pytest.mark.parametrize(
    ("tensor", "attribute"),
    [
        (raw(1.5), {"value_float": 1.5}),
        (raw([np.nan, -0.0]), {"value_floats": [np.nan, -0.0]}),
        (raw(np.arange(2000)), {"value_floats": np.arange(2000.0).tolist()}),
        (raw(-3, np.int64), {"value_int": -3}),
        (raw([1, 2], np.int64), {"value_ints": [1, 2]}),
        (raw("é", object), {"value_string": "é"}),
        (raw(["a", "bc"], object), {"value_strings": ["a", "bc"]}),
        (raw([np.nan]), {"value": typed([np.nan])}),
    ],
)
def test_a_constant_node_merges_with_an_initializer(tensor, attribute):
    assert merged(tensor, attribute) == {"k1": "k0"}


def test_what_only_looks_equal_stays_apart():
    assert not merged(
        *(raw(0.0), raw(-0.0), {"value_floats": [-0.0]}, raw([0.0]), raw([[0.0]])),
        *(raw(0, np.int32), raw(1), raw(1, np.int64), raw(True, bool), raw(1, np.uint8)),
        *(raw(np.zeros(shape)) for shape in [(2, 3), (3, 2), (0, 2), (2, 0), (40, 50), (50, 40)]),
        *(raw(["ab", "c"], object), raw(["a", "bc"], object), raw(np.nan), raw(-np.nan)),
    )


def test_signaling_and_quiet_nans_stay_apart():
    tensors, attributes = [], []
    for bits in (0x7F800001, 0x7FC00001):
        word = struct.pack("<I", bits)
        tensors.append(TensorProto.FromString(b"\x10\x01\x22\x04" + word))
        attributes.append(b"\x15" + word)
    model = holding(*tensors, {"value_float": 0.0}, {"value_float": 0.0})
    constants = [node for node in model.graph.node if node.op_type == "Constant"]
    for node, wire in zip(constants, attributes, strict=True):
        node.attribute[0].MergeFromString(wire)
    found = dict(cse(model).merged)
    assert (found.get("k1"), found["k2"], found["k3"]) == (None, "k0", "k1")


def test_large_tensors_that_differ_in_one_element():
    tensors = [np.eye(1, 50_000, place, np.float32) for place in (1, 2, 3, 2, 1, 3)]
    assert merged(*map(raw, tensors)) == {"k3": "k1", "k4": "k0", "k5": "k2"}


def test_sparse_encodings():
    linear = helper.make_sparse_tensor(raw([5, 7]), raw([1, 5], np.int64), [2, 3])
    coordinates = helper.make_sparse_tensor(raw([5, 7]), raw([[0, 1], [1, 2]], np.int64), [2, 3])
    other = helper.make_sparse_tensor(raw([5, 7]), raw([1, 4], np.int64), [2, 3])
    constants = [{"sparse_value": each} for each in (linear, coordinates, other)]
    found = merged(raw([[0, 5, 0], [0, 0, 7]]), *constants, through_ir=False)
    assert found == {"k1": "k0", "k2": "k0"}

    model = parse("out = Sum(x, s0, s1, s2)")
    for index, sparse in enumerate([linear, other, linear]):
        model.graph.sparse_initializer.append(sparse)
        model.graph.sparse_initializer[-1].values.name = f"s{index}"
    assert cse(model).merged == (("s2", "s0"),)
    assert [each.values.name for each in model.graph.sparse_initializer] == ["s0", "s1"]


def test_signed_zeros_give_what_they_gave():
    body = """p = Constant<value_float=0.0>()  m = Constant<value=float {-0.0}>()
              a = Mul(x, p)  b = Mul(x, m)  d = Mul(x, zero)"""
    outputs = "float[2,3] a, float[2,3] b, float[2,3] d"
    _, report = check(parse(body, outputs, extra="<float zero = {0.0}>"))
    assert dict(report.merged) == {"p": "zero", "d": "a"}


def test_an_initializer_that_an_input_can_override_stays_apart():
    body = "a = Mul(x, u)  b = Mul(x, v)  out = Sub(a, b)"
    model = parse(body, inputs=", float[3] u = {1,2,3}", extra="<float[3] v = {1,2,3}>")
    _, report = check(model, [FEEDS, FEEDS | {"u": X[0]}])
    assert not report.changed
    assert "override" in dict(report.held_back)["u"]


def test_an_initializer_that_is_an_output_stays():
    extra = "<float[3] u = {1,2,3}, float[3] v = {1,2,3}>"
    result, _ = check(parse("out = Sum(x, u, v)", "float[2,3] out, float[3] v", extra=extra))
    assert len(result.graph.initializer) == 2


@pytest.mark.parametrize("size", [4, 4000])
def test_onnx_irs_own_tensors(size):
    values = np.arange(size, dtype=np.float32).reshape(2, -1)
    model = ir.from_proto(holding(*[raw(values)] * 5))
    eager = ir.tensor(values)
    others = [
        eager,
        ir.Tensor(np.asfortranarray(values)),
        ir.LazyTensor(lambda: eager, eager.dtype, eager.shape),
        ir.tensor(values + 1),
    ]
    for index, tensor in enumerate(others, 1):
        model.graph.initializers[f"k{index}"].const_value = tensor
    cse(model)
    assert list(model.graph.initializers) == ["k0", "k4"]


def test_initializers_without_data_stay_apart():
    model = ir.from_proto(holding(raw(1), raw(1)))
    for value in model.graph.initializers.values():
        value.const_value = None
    assert not cse(model).changed


@pytest.mark.parametrize("size", [4, 4000])
def test_external_data(tmp_path, size):
    path = tmp_path / "model.onnx"
    tensors = [raw(np.full(size, value)) for value in (1, 2, 1)]
    onnx.save(holding(*tensors), path, save_as_external_data=True, size_threshold=0, location="w")

    report = cse(onnx.load(path, load_external_data=False))
    assert not report.changed
    assert "base_dir" in dict(report.held_back)["k2"]
    expected = (("k2", "k0"), ("read2", "read0"))
    assert cse(onnx.load(path, load_external_data=False), base_dir=tmp_path).merged == expected
    assert cse(ir.load(path)).merged == expected

    (tmp_path / "w").unlink()
    for model in (onnx.load(path, load_external_data=False), ir.load(path)):
        report = cse(model, base_dir=tmp_path)
        assert not report.changed
        assert "can't be read" in dict(report.held_back)["k2"]
