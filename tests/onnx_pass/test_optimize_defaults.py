"""Under default settings, the rewrites keep a model valid, right and no slower."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from onnx_pass.rewriting import assert_close, build, product_flops, rewritten, session
from onnx_pass.support import counts

# `x` and `y` may have different lengths, although their first axes have one name.
SAME_NAME = {
    "slice": "n = Shape<end=1>(y) p = MatMul(x, w) c = Slice(p, zero, n) out = ReduceSum(c, zero)",
    "last index": "n = Shape<end=1>(y) i = Sub(n, one) p = MatMul(x, w) out = Gather(p, i)",
    "broadcast": "s = Add(x, y) p = MatMul(s, w) out = Slice(p, one, three)",
    "expand": "n = Shape(x) e = Expand(y, n) p = MatMul(e, w) out = ReduceSum(p, zero)",
}


@pytest.mark.parametrize("name", SAME_NAME)
def test_axes_of_one_name_may_differ(name):
    integers = {"zero": [0], "one": [1], "three": [3]}
    model = build("float[T,8] x, float[T,8] y", SAME_NAME[name], w=(8, 8), **integers)
    result, _ = rewritten(model, [{"T": 5}], sizes={"T": 100})
    rng = np.random.default_rng(0)
    feeds = {"x": rng.random((9, 8), np.float32), "y": rng.random((1, 8), np.float32)}
    assert_close(session(result).run(None, feeds), session(model).run(None, feeds))


def test_a_rewrite_must_not_lose_at_size_one():
    body = "k = MatMul(x, w) t = Transpose(k) out = MatMul(q, t)"
    model = build("float[4,16] q, float[T,16] x, float[16,16] w", body)
    assert "depends on T" in dict(rewritten(model)[1].held_back)["out"]
    assert rewritten(model, [{"T": 1}], sizes={"T": 64})[1].changed


def test_a_declared_size_is_typical_only_if_the_inputs_are_fixed():
    body = "g = com.microsoft.Gelu(x) t = Transpose(g) s = MatMul(g, t) out = MatMul(s, g)"
    for length, is_changed in (("T", False), (200, True)):
        model = build(f"float[{length},8] x", body)
        model.graph.value_info.append(onnx.helper.make_tensor_value_info("g", 1, [200, 8]))
        assert rewritten(model)[1].changed == is_changed


def with_constant(node, **options):
    body = f"t = {node} p = MatMul(x, t) out = MatMul(p, w)"
    return build("float[64,8] x", body, w=(8, 8), **options)


STEEP = np.linspace(-200, 200, 64, dtype=np.float32).reshape(8, 8)


@pytest.mark.parametrize("scale", [1, 10])
@pytest.mark.parametrize("node", ["LogSoftmax(c)", "Softplus(c)", "Gelu(c)", "Mean(row, c)"])
def test_constants_that_the_evaluator_finds_hard(node, scale):
    rewritten(with_constant(node, c=STEEP * scale, row=(8,)))


def test_a_constant_in_half_precision_is_computed_as_a_runtime_would():
    body = "t = LayerNormalization(c, gain) out = Add(x, t)"
    weights = {"c": (STEEP * 100).astype(np.float16), "gain": (8,)}
    model = build("float16[8,8] x", body, "float16[] out", dtype=np.float16, **weights)
    assert rewritten(model, tolerance=1e-2)[1].changed


def test_nodes_stay_if_the_evaluator_fails(monkeypatch):
    monkeypatch.setattr(ReferenceEvaluator, "run", lambda *_: [][0])
    report = rewritten(with_constant("Tanh(c)", c=(8, 8)))[1]
    assert not report.changed
    assert "fails on Tanh" in dict(report.held_back)["out"]


def test_weights_are_not_merged_into_infinities():
    huge = np.full((8, 8), 1e25, np.float32)
    model = build("float[64,8] x", "p = MatMul(x, a) out = MatMul(p, a)", a=huge)
    assert "not finite" in dict(rewritten(model)[1].held_back)["out"]


def test_a_mask_hands_its_infinities_on():
    body = "m = Mul(mask, two) p = MatMul(x, w) s = Add(p, m) e = Exp(s) out = Gather(e, last)"
    mask = np.triu(np.full((8, 8), -np.inf, np.float32), 1)[::-1]
    model = build("float[8,8] x", body, w=(8, 8), mask=mask, two=np.float32(2), last=-1)
    assert product_flops(rewritten(model)[0]) == 64


def test_a_constant_that_must_stay_does_not_hold_back_a_slice():
    body = "m = Log(mask) p = MatMul(x, w) s = Add(p, m) e = Exp(s) out = Gather(e, first)"
    model = build("float[8,8] x", body, w=(8, 8), mask=np.tri(8, dtype=np.float32), first=0)
    result, _ = rewritten(model)
    assert (product_flops(result), counts(result)["Log"]) == (64, 1)


def test_opset_10_has_no_negative_indices():
    body = "b = Add(x, y) a = MatMul(b, w) out = Slice(a, start, end)"
    model = build("float[T,8] x, float[9,8] y", body, opset=10, w=(8, 8), start=[8], end=[9])
    result, report = rewritten(model, [{"T": 1}, {"T": 9}])
    assert report.changed
    assert "Gather" not in counts(result)


def test_an_einsum_is_not_spelled_in_operators_that_lack_its_type():
    body = 'p = Einsum<equation="ij,jk->ik">(x, w) out = Gather(p, last)'
    model = build("int16[9,8] x, int16[8,8] w", body, "int16[8] out", last=-1)
    assert not rewritten(model)[1].changed


@pytest.mark.parametrize("squeeze", ["Squeeze(a, none)", "Squeeze(a)"])
def test_a_squeeze_of_open_rank_stays(squeeze):
    body = f"a = MatMul(x, w) b = {squeeze} c = Tanh(b) out = Gather(c, last)"
    model = build("float[9,T,8] x", body, w=(8, 8), none=np.zeros(0, np.int64), last=-1)
    model.graph.value_info.append(onnx.helper.make_tensor_value_info("b", 1, [9, "T", 8]))
    assert not rewritten(model)[1].changed


@pytest.mark.parametrize("sizes", [{}, {"B": 2, "T": 128}])
def test_latent_attention_never_expands_its_cache(sizes):
    batch, length = sizes or (2, 128)
    inputs = f"float[{batch},4,1,12] q, float[{batch},{length},12] c, float[{batch},1,{length},4] r"
    body = """b = Shape<end=1>(q) t = Shape<start=1, end=2>(c) heads = Concat<axis=0>(b, t, tail)
        kv = MatMul(c, up) h = Reshape(kv, heads) g = Transpose<perm=[0,2,1,3]>(h)
        own, v = Split<axis=3, num_outputs=2>(g) shared = Expand(r, four)
        k = Concat<axis=3>(own, shared) u = Transpose<perm=[0,1,3,2]>(k) s = MatMul(q, u)
        z = Mul(s, scale) p = Softmax(z) out = MatMul(p, v)"""
    model = build(inputs, body, up=(12, 64), scale=(), tail=[4, 16], four=[1, 4, 1, 1])
    result, report = rewritten(model, [{"B": 3, "T": 5}, {"B": 1, "T": 1}], sizes=sizes)
    assert report.cost_after < report.cost_before / 4
    assert sizes or product_flops(result) == 2 * 4 * (2 * 8 * 12 + 128 * (12 + 4 + 12))
