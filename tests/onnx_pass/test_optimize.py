"""What the tensor rewrites find, and what they leave."""

import json

import numpy as np
import onnx
import pytest
from onnx import helper

from egcanon import InputError, Rule
from egcanon._cli import main
from egcanon.passes import TENSOR_RULES
from egcanon.passes.onnx import optimize
from onnx_pass.rewriting import (
    SLOW,
    assert_close,
    build,
    feeds_of,
    product_flops,
    rewritten,
    session,
)
from onnx_pass.support import clone, counts

CHAIN = "s = MatMul(a, x) out = MatMul(s, w)"
CHAIN_INPUTS = "float[40,40] a, float[40,30] x"
MLP = """u = MatMul(h, up) g = Gelu(u) d = MatMul(g, down) r = Add(h, d)
         n = LayerNormalization(r, gain) logits = MatMul(n, head)"""
MLP_WEIGHTS = {"up": (8, 16), "down": (16, 8), "gain": (8,), "head": (8, 20)}
LORA = """base = Gemm<transB=1>(x, w, bias) low = MatMul(x, a) high = MatMul(low, b)
          scaled = Mul(high, s) out = Add(base, scaled)"""
LORA_WEIGHTS = {"w": (80, 80), "bias": (80,), "a": (80, 2), "b": (2, 80), "s": ()}

# The inputs, the nodes, the weights, and the multiplications of the best form.
CHEAPER = {
    "graph convolution": (CHAIN_INPUTS, CHAIN, {"w": (30, 2)}, 40 * 30 * 2 + 40 * 40 * 2),
    "scaled linear attention": (
        "float[2,50,4] q, float[2,50,4] k, float[2,50,4] v",
        "t = Transpose<perm=[0,2,1]>(k) s = MatMul(q, t) u = Div(s, c) out = MatMul(u, v)",
        {"c": ()},
        2 * 2 * 50 * 4 * 4,
    ),
    "normalized linear attention": (
        "float[50,4] q, float[50,4] k, float[50,4] v",
        """s = Gemm<transB=1>(q, k) z = ReduceSum(s, last) p = Div(s, z) out = MatMul(p, v)""",
        {"last": [-1]},
        2 * 50 * 4 * 4 + 50 * 4,
    ),
    "latent keys by head": (
        "float[2,3,1,8] q, float[2,50,6] c",
        """k = MatMul(c, w) h = Reshape(k, heads) t = Transpose<perm=[0,2,3,1]>(h)
           out = MatMul(q, t)""",
        {"w": (6, 24), "heads": [0, 0, 3, 8]},
        2 * 3 * (8 * 6 + 6 * 50),
    ),
    "biased keys by head": (
        "float[2,3,1,8] q, float[2,50,6] c",
        """p = MatMul(c, w) k = Add(p, b) h = Reshape(k, heads) t = Transpose<perm=[0,2,3,1]>(h)
           out = MatMul(q, t)""",
        {"w": (6, 24), "b": (24,), "heads": [0, 0, 3, 8]},
        2 * 3 * (8 * 6 + 6 * 50 + 8),
    ),
    "masked pooling": (
        "float[2,30,8] x, float[2,30,1] mask",
        "p = MatMul(x, w) q = Add(p, b) m = Mul(q, mask) out = ReduceSum(m, tokens)",
        {"w": (8, 16), "b": (16,), "tokens": [1]},
        2 * 8 * 16,
    ),
    "an outer product": (
        "float[30] u, float[30] v, float[30,8] x",
        """p = Einsum<equation="i,j->ij">(u, v) out = MatMul(p, x)""",
        {},
        30 * 8,  # The outer product that is left is a Mul.
    ),
    "a product by elements": (
        "float[50,6] c, float[24] q",
        "p = MatMul(c, w) k = Add(p, b) m = Mul(k, q) out = ReduceSum(m, last)",
        {"w": (6, 24), "b": (24,), "last": [-1]},
        50 * 6,
    ),
    "rows by GatherND": (
        "float[30,8] x",
        "p = MatMul(x, w) out = GatherND(p, rows)",
        {"w": (8, 8), "rows": [[4], [-1], [0]]},
        3 * 8 * 8,
    ),
    "last token": (
        "float[2,30,8] h",
        f"{MLP} out = Gather<axis=1>(logits, last)",
        MLP_WEIGHTS | {"last": -1},
        2 * 8 * (16 + 16 + 20),
    ),
    "biased layers with one weight": (
        "float[20,30] x, float[20,30] y, float[20,30] z",
        """p = Gemm(x, w, b) q = Gemm<alpha=2.0>(y, w, c) r = MatMul(z, w)
           s = Sub(p, q) out = Add(s, r)""",
        {"w": (30, 30), "b": (30,), "c": (30,)},
        20 * 30 * 30,
    ),
    "adapter": ("float[20,80] x", LORA, LORA_WEIGHTS, 20 * 80 * 80),
    "two linear layers": (
        "float[20,8] x",
        "h = Gemm(x, v, b) out = Gemm(h, w, c)",
        {"v": (8, 40), "b": (40,), "w": (40, 8), "c": (8,)},
        20 * 8 * 8,
    ),
    "mean pooling": (
        "float[2,30,8] x",
        "p = MatMul(x, w) q = Add(p, b) out = ReduceMean<keepdims=0>(q, tokens)",
        {"w": (8, 8), "b": (8,), "tokens": [1]},
        2 * 8 * 8,
    ),
    "matrices and a vector": (
        "float[20,20] a, float[20,20] b, float[20] v",
        "p = MatMul(a, b) q = MatMul(p, a) out = MatMul(q, v)",
        {},
        3 * 20 * 20,
    ),
    "einsum": (
        "float[50,2,4] q, float[50,2,4] k, float[50,2,4] v",
        """s = Einsum<equation="ihd,jhd->hij">(q, k) out = Einsum<equation="hij,jhd->ihd">(s, v)""",
        {},
        2 * 2 * 50 * 4 * 4,
    ),
    "an einsum chain with an ellipsis and an implicit result": (
        "float[2,1,20,20] a, float[1,3,20,10] x",
        """out = Einsum<equation="...ij,...jk,kb">(a, x, w)""",
        {"w": (10, 2)},
        3 * 20 * 10 * 2 + 6 * 20 * 20 * 2,
    ),
    "a weighted sum of biased layers": (
        "float[20,30] x, float[20,30] y",
        "p = Gemm(x, w, b) q = Gemm(y, w, b) u = Mul(s, p) v = Mul(q, t) out = Sub(u, v)",
        {"w": (30, 30), "b": (30,), "s": (), "t": ()},
        20 * 30 * 30,
    ),
    "a weight that the graph computes": (
        "float[3,20] x",
        "d = MatMul(a, b) e = Tanh(d) t = Add(w, e) out = MatMul(x, t)",
        {"w": (20, 20), "a": (20, 2), "b": (2, 20)},
        3 * 20 * 20,
    ),
}


@pytest.mark.parametrize("name", CHEAPER)
def test_the_cheapest_form_is_found(name):
    inputs, body, weights, best = CHEAPER[name]
    fast_math = name == "normalized linear attention"
    result, report = rewritten(build(inputs, body, **weights), tolerance=2e-3, fast_math=fast_math)
    assert report.changed
    assert product_flops(result) == best
    assert not optimize(result, machine=SLOW).changed


def test_the_report():
    model = build(CHAIN_INPUTS, CHAIN, w=(30, 2))
    report = optimize(model)
    assert (report.rewritten, report.rewrites) == (("out",), ("associate",))
    flops, elements = 2 * (40 * 40 * 30 + 40 * 30 * 2), 40 * 40 + 3 * 40 * 30 + 30 * 2 + 40 * 2
    assert report.cost_before == pytest.approx(flops / 1e11 + 4 * elements / 2e10 + 2 * 2e-7)
    assert "1 rewritten, estimated 0.002" in str(report)
    assert str(report).endswith("by associate")


def test_layout_operators_cancel():
    body = """t = Transpose<perm=[1,2,0]>(x) r = Relu(t) u = Transpose<perm=[2,0,1]>(r)
              f = Flatten(u) out = Reshape(f, back)"""
    result, _ = rewritten(build("float[4,5,6] x", body, back=[4, 5, 6]))
    assert counts(result) == {"Relu": 1}


@pytest.mark.parametrize("opset", [11, 13, 21])
@pytest.mark.parametrize("pick", ["Gather<axis=1>(p, last)", "Slice(p, from, end, tokens)"])
def test_a_slice_passes_an_exporters_shape_arithmetic(opset, pick):
    """As in GPT-2, with a Shape that reads the value that is to go."""
    body = f"""flat = Reshape(h, rows) u = Gemm(flat, w, b) s = Shape(h)
        lead = Slice(s, zero, two) target = Concat<axis=0>(lead, columns) v = Reshape(u, target)
        a = Tanh(v) t = Shape(a) again = Reshape(a, t) p = Softmax<axis=2>(again) out = {pick}
        size = Size(a)"""
    integers = {"rows": [-1, 8], "zero": [0], "two": [2], "columns": [16], "last": -1}
    integers |= {"from": [-2], "end": [2**63 - 1], "tokens": [1]}
    outputs = "float[] out, int64 size, int64[3] t"
    model = build("float[B,T,8] h", body, outputs, opset=opset, w=(8, 16), b=(16,), **integers)
    at = [{"B": 2, "T": 5}, {"B": 1, "T": 1}, {"B": 0, "T": 3}]
    result, report = rewritten(model, at, sizes={"B": 1, "T": 50})
    assert report.cost_after < report.cost_before / 10
    assert counts(result)["Tanh"] == 1


def test_a_computed_axis():
    """TorchScript's exporter writes this for `unflatten`."""
    body = "p = MatMul(x, w) axis = Mod(two, two) out = Slice(p, zero, two, axis)"
    assert (
        product_flops(rewritten(build("float[9,8] x", body, w=(8, 8), two=[2], zero=[0]))[0]) == 128
    )


def test_a_slice_passes_argmax():
    body = "p = MatMul(x, w) a = ArgMax<axis=2, keepdims=0>(p) out = Gather<axis=1>(a, last)"
    model = build("float[B,T,8] x", body, "int64[] out", w=(8, 16), last=-1)
    report = rewritten(model, [{"B": 2, "T": 5}, {"B": 0, "T": 1}])[1]
    assert report.cost_after < report.cost_before / 10


@pytest.mark.parametrize(
    ("call", "start", "end", "moves"),
    [
        ("<scale=0.3>(q, k, v)", 0, 4, True),
        ("<softcap=0.5>(q, k, v, mask)", -2, 2**63 - 1, True),
        ("<is_causal=1>(q, k, v)", -1, 2**63 - 1, True),
        ("<is_causal=1>(q, k, v)", 0, 1, True),
        ("<is_causal=1>(q, k, v)", 0, 3, True),
        ("(q, k, v)", 2, 4, False),  # It may be empty.
        ("<is_causal=1>(q, k, v)", -2, 2**63 - 1, False),
        ("<is_causal=1>(q, k, v, mask)", 0, 1, False),
    ],
)
def test_a_slice_of_queries_enters_attention(call, start, end, moves):
    body = f"""q = Concat<axis=1>(k, k) v = Sin(k) t = Transpose<perm=[0,1,3,2]>(k) p = MatMul(k, t)
        mask = ReduceMean(p, heads) a = Attention{call} out = Slice(a, start, end, rows)"""
    integers = {"start": [start], "end": [end], "rows": [2], "heads": [1]}
    outputs = "float[] out, float[] q, float[] mask"
    model = build("float[2,2,T,8] k", body, outputs, opset=23, **integers)
    assert rewritten(model, [{"T": 7}, {"T": 3}, {"T": 1}])[1].changed == moves


@pytest.mark.parametrize(
    ("rows", "picks", "moves"), [(6, [0, -1], True), (1, [-1], True), (1, [0, -1], False)]
)
def test_a_mask_keeps_a_row_for_each_query(rows, picks, moves):
    queries = "T" if rows == 1 else rows
    inputs = f"float[2,4,{queries},8] q, float[2,4,5,8] k, float[2,4,5,8] v, float[{rows},5] mask"
    body = "a = Attention(q, k, v, mask) out = Gather<axis=2>(a, picks)"
    assert rewritten(build(inputs, body, opset=23, picks=picks), [{"T": 1}])[1].changed == moves


@pytest.mark.parametrize(("index", "moves"), [(0, True), (-1, True), (2, False)])
def test_sizes_that_may_or_may_not_broadcast(index, moves):
    body = "a = Exp(x) b = Sin(y) s = Add(a, b) out = Gather(s, i)"
    model = build("float[?] x, float[?] y", body, i=index)
    at = [{"x": 4, "y": 4}, {"x": 1, "y": 4}, {"x": 4, "y": 1}]
    assert rewritten(model, at, sizes={"x[0]": 99, "y[0]": 99})[1].changed == moves


def test_stale_declarations_are_not_trusted():
    model = build(
        "float[T,8] x",
        "p = MatMul(x, w) c = CumSum(p, axis) e = Exp(c) out = Gather(e, i)",
        w=(8, 8),
        axis=0,
        i=-1,
    )
    model.graph.value_info.append(helper.make_tensor_value_info("c", 1, [5, 8]))
    result = clone(model)
    assert optimize(result, machine=SLOW).changed
    feeds = feeds_of(model, {"T": 9})
    for each in (model, result):
        del each.graph.value_info[:]
    assert_close(session(result).run(None, feeds), session(model).run(None, feeds))


def test_a_declared_size_of_one_does_not_shrink_what_it_broadcasts_with():
    body = "c = com.microsoft.Gelu(y) out = Add(x, c)"
    model = build("float[T] x, float[1] y", body)
    model.graph.value_info.append(helper.make_tensor_value_info("c", 1, [1]))
    assert optimize(model).cost_before == optimize(model, sizes={"T": 128}).cost_before


def test_typical_sizes_decide():
    model = build(
        "float[T,32] q, float[32,T] k, float[T,32] v", "s = MatMul(q, k) out = MatMul(s, v)"
    )
    assert rewritten(model, [{"T": 3}, {"T": 0}], sizes={"T": 1000})[1].changed
    assert not rewritten(model, sizes={"T": 4})[1].changed
    report = rewritten(model)[1]
    assert not report.changed
    assert "depends on T" in dict(report.held_back)["out"]
    with pytest.warns(UserWarning, match="'t'"):
        optimize(model, sizes={"t": 1000})


def test_half_precision_is_reassociated_only_on_request():
    inputs = CHAIN_INPUTS.replace("float", "float16")
    model = build(inputs, CHAIN, "float16[] out", dtype=np.float16, w=(30, 2))
    assert not rewritten(model)[1].changed
    assert rewritten(model, reassociate_half=True, tolerance=1e-2)[1].changed


def test_an_adapter_in_double_precision():
    model = build("double[20,80] x", LORA, "double[] out", dtype=np.float64, **LORA_WEIGHTS)
    assert product_flops(rewritten(model, tolerance=1e-12)[0]) == 20 * 80 * 80


def test_a_slice_moves_in_bfloat16():
    """ONNX Runtime has no kernels for it, so only the shapes are checked."""
    body = "p = MatMul(x, w) out = Gather(p, last)"
    model = build("bfloat16[20,8] x", body, "bfloat16[8] out", last=-1)
    model.graph.initializer.append(helper.make_tensor("w", 16, (8, 8), [1.0] * 64))
    assert optimize(model, machine=SLOW).changed
    onnx.checker.check_model(model, full_check=True)
    assert product_flops(model) == 8 * 8


def test_an_initializer_that_is_an_input_is_not_precomputed():
    model = build("float[20,80] x, float[80,2] a", LORA, **LORA_WEIGHTS)
    result, _ = rewritten(model)
    assert any("a" in node.input for node in result.graph.node)


@pytest.mark.parametrize("opset", [12, 13])
@pytest.mark.parametrize("softmax", ["Softmax", "LogSoftmax"])
def test_a_precomputed_softmax_spans_the_axes_of_its_opset(softmax, opset):
    body = f"p = {softmax}<axis=1>(w) out = Add(x, p)"
    _, report = rewritten(build("float[2,3,4] x", body, opset=opset, w=(2, 3, 4)))
    assert report.rewrites == ("precompute",)


@pytest.mark.parametrize("node", ["Pow(w, n)", "ReduceLogSumExp(w, n)"])
def test_integer_constants_that_onnx_cannot_evaluate_stay(node):
    model = build("", f"out = {node}", "int64[] out", w=np.ones((600, 2), np.int64), n=[-1])
    assert not optimize(model, machine=SLOW).changed


def test_precomputing_does_not_grow_the_file():
    body = LORA + " other = MatMul(x, w)"
    shared = build("float[20,80] x", body, "float[] out, float[] other", **LORA_WEIGHTS)
    outer = build("float[80,80] x", "w = MatMul(a, b) out = Add(x, w)", a=(80, 1), b=(1, 80))
    for model in (shared, outer):
        assert rewritten(model)[0].ByteSize() < model.ByteSize() + 1000


def test_a_weight_that_is_broadcast_to_a_symbolic_size_is_not_a_constant():
    body = "s = Shape(x) e = Expand(token, s) t = Tanh(e) p = MatMul(t, w) out = Add(p, x)"
    model = build("float[B,1,8] x", body, token=(1, 1, 8), w=(8, 8))
    result, _ = rewritten(model, [{"B": 0}, {"B": 3}])
    assert counts(result) == {"Add": 1}


def test_a_tied_weight_is_not_copied():
    body = "l = Gemm<transB=1>(x, table) out = Gather(l, last) rows = Gather(table, ids)"
    outputs = "float[] out, float[] rows"
    model = build("float[20,80] x, int64[2] ids", body, outputs, table=(90, 80), last=-1)
    result, _ = rewritten(model)
    assert product_flops(result) == 80 * 90
    assert result.ByteSize() < model.ByteSize() + 1000


def test_what_a_runtime_fuses_is_left_as_it_is():
    """Attention, GELU and layer norm, spelled out, beside a product that does change."""
    body = f"""t = Transpose<perm=[0,2,1]>(h) qk = MatMul(h, t) sc = Div(qk, c) p = Softmax(sc)
        o = MatMul(p, h) l = MatMul(o, w1) m = ReduceMean(l, last) ce = Sub(l, m) sq = Mul(ce, ce)
        va = ReduceMean(sq, last) sd = Sqrt(va) no = Div(ce, sd) ga = Mul(no, gain) ln = Add(ga, b)
        th = Tanh(ln) u = MatMul(th, w2) r = Div(u, c) e = Erf(r) e1 = Add(e, c) g = Mul(u, e1)
        half = Mul(g, c) block = MatMul(half, w2) {CHAIN}"""
    weights = {"c": (), "w1": (4, 32), "w2": (32, 32), "gain": (32,), "b": (32,), "last": [-1]}
    outputs = "float[] out, float[] block"
    model = build(f"float[1,40,4] h, {CHAIN_INPUTS}", body, outputs, w=(30, 2), **weights)
    result, report = rewritten(model)
    assert report.rewritten == ("out",)
    assert result.graph.node[:-2] == model.graph.node[:-2]


def test_opaque_nodes_bodies_and_dead_code_stay():
    body = """s = MatMul(a, x) p = MatMul(s, w) noise = RandomUniformLike<seed=1.0>(p)
        unused = Exp(p) custom = com.microsoft.Gelu(p) sum = Add(custom, noise)
        out = If(c) <then_branch = g () => (float[] t) { t = Add(p, sum) },
                     else_branch = g () => (float[] e) { e = Neg(p) }>"""
    model = build(f"{CHAIN_INPUTS}, bool c", body, w=(30, 2))
    for node in model.graph.node:
        node.doc_string = "mine"
        node.metadata_props.add(key="layer", value="1")
    result, report = rewritten(model)
    assert report.rewritten == ("p",)
    assert result.graph.node[2:] == model.graph.node[2:]


def test_a_value_that_something_else_needs_is_not_computed_twice():
    body = f"{MLP} out = Gather<axis=1>(logits, last)"
    model = build("float[2,30,8] h", body, "float[] out, float[] logits", last=-1, **MLP_WEIGHTS)
    assert not rewritten(model)[1].changed


def test_a_deep_model_whose_sizes_keep_changing():
    layers = (
        f"a{n} = Slice(x{n}, one, end) b{n} = Slice(x{n}, zero, last) x{n + 1} = Sub(a{n}, b{n})"
        for n in range(30)
    )
    chain = (f"x{n + 1} = Tanh(x{n})" for n in range(30, 1200))
    body = f"{' '.join((*layers, *chain))} p = MatMul(x1200, w) out = Gather(p, zero)"
    model = build("float[T,4] x0", body, w=(4, 400), one=[1], zero=[0], last=[-1], end=[2**63 - 1])
    assert rewritten(model, [{"T": 40}], through_ir=False, tolerance=1e-3)[1].changed


def test_a_users_rules():
    model = build("float[9] x", "a = Relu(x) b = Relu(a) out = Exp(b)")
    assert not rewritten(model)[1].changed
    rule = Rule("(map relu (map relu ?x))", "(map relu ?x)", name="idempotent")
    result, report = rewritten(model, rules=(*TENSOR_RULES, rule))
    assert (counts(result), report.rewrites) == ({"Relu": 1, "Exp": 1}, ("idempotent",))
    assert not rewritten(build(CHAIN_INPUTS, CHAIN, w=(30, 2)), rules=())[1].changed


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"rules": [Rule("(matmul ?a ?b)", "?a")]}, InputError, "a rule equates"),
        ({"rules": [Rule("(matmul ?a ?b)", "(dot ?a ?b)")]}, InputError, "'dot'"),
        ({"rules": [Rule("(matmul ?a ?b)", "(mul ?a 2)")]}, InputError, "then tensors"),
        ({"rules": [*TENSOR_RULES, Rule("?a", lambda _: 1 / 0)]}, ZeroDivisionError, "zero"),
        ({"rules": ["(add ?a ?b)"]}, InputError, "each of rules"),
        ({"sizes": {"T": -1}}, InputError, r"sizes\['T'\]"),
        ({"sizes": 128}, InputError, "sizes must map"),
        ({"machine": "gpu"}, InputError, "machine"),
        ({"time_limit": float("nan")}, InputError, "time_limit"),
    ],
)
def test_a_call_that_raises_changes_nothing(options, error, message):
    model = build(CHAIN_INPUTS, CHAIN, w=(30, 2))
    before = clone(model)
    with pytest.raises(error, match=message):
        optimize(model, **options)
    assert model == before


def test_no_time_and_an_old_opset_leave_the_model():
    assert not rewritten(build(CHAIN_INPUTS, CHAIN, w=(30, 2)), time_limit=0)[1].changed
    report = rewritten(build(CHAIN_INPUTS, CHAIN, opset=9, w=(30, 2)))[1]
    assert "opset 10" in dict(report.held_back)["out"]


def test_the_command(tmp_path, capsys):
    model = build("float[T,80] x", LORA, **LORA_WEIGHTS)
    source, target = str(tmp_path / "in.onnx"), str(tmp_path / "out.onnx")
    onnx.save(clone(model), source, save_as_external_data=True, location="w", size_threshold=0)
    assert main(["onnx", source, target, "--optimize", "--size", "T=500", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert "precompute" in report["rewrites"]
    assert (tmp_path / "out.onnx").stat().st_size < 1000
    feeds = feeds_of(model, {"T": 3})
    assert_close(session(onnx.load(target)).run(None, feeds), session(model).run(None, feeds))
    assert main(["onnx", source, target, "--size", "T=500"]) == 1
    assert "need --optimize" in capsys.readouterr().err
