import onnx
import onnx_ir as ir
import pytest

import egcanon
from egcanon.passes.onnx import CSEPass, cse
from onnx_pass.support import check, clone, function, optimize, parse

TWICE = "a = Neg(x) b = Neg(x) out = Add(a, b)"
MERGEABLE = function("f (v) => (w)", "p = Neg(v) q = Neg(v) w = Add(p, q)")


@pytest.mark.parametrize(
    ("body", "equal", "message"),
    [
        (TWICE, [("a", "nope")], "'nope', which the main graph lacks"),
        (TWICE, [("a", "")], "'', which the main graph lacks"),
        (TWICE, ("ab", "ba"), "not a pair"),
        (TWICE, [("x", "n")], "element types are float and int64"),
        ("k = Constant<value_float=1.0>() " + TWICE, [("x", "k")], r"shapes are \[2, 3\] and \[\]"),
        ("a = Neg(x) b = Neg(x) out = Add(b, d) d = Neg(x)", [], r"node 2 \(Add\) reads 'd'"),
        ("a = Neg(x) b = Neg(x)", [], "output 'out' is not defined"),
    ],
)
def test_a_failure_leaves_the_model_untouched(body, equal, message):
    model = parse(body, functions=MERGEABLE)
    for subject, dump in ((model, clone), (ir.from_proto(clone(model)), ir.to_proto)):
        before = dump(subject)
        with pytest.raises(egcanon.InputError, match=message):
            cse(subject, equal=equal)
        assert dump(subject) == before


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (onnx.ModelProto(), "no graph"),
        (parse("a = Neg(x) a = Neg(x) out = Neg(a)"), "'a' is defined twice"),
        (parse(TWICE, functions=function("f (v) => (w)", "w = local.f(v)")), "calls itself"),
        (parse(TWICE, functions=MERGEABLE * 2), "the same domain, name and overload"),
    ],
)
def test_invalid_models(model, message):
    with pytest.raises(egcanon.InputError, match=message):
        cse(model)


def test_a_name_that_is_not_utf8():
    model = parse("name = Neg(x) b = Neg(x) out = Add(name, b)", functions=MERGEABLE)
    data = model.SerializeToString().replace(b"name", b"na\xffe")
    model = onnx.load_from_string(data)
    with pytest.raises(egcanon.InputError, match="not UTF-8"):
        cse(model)
    assert model.SerializeToString() == data


def test_one_onnx_ir_graph_as_two_bodies():
    body = "g () => (float[2,3] t) { t = Neg(x) }"
    model = ir.from_proto(parse(f"out = If(c) <then_branch = {body}, else_branch = {body}>"))
    attributes = model.graph[0].attributes
    attributes.add(ir.AttrGraph("else_branch", attributes["then_branch"].value))
    with pytest.raises(egcanon.InputError, match="used twice"):
        cse(model)


def test_a_path_is_not_a_model():
    with pytest.raises(TypeError, match="ModelProto"):
        cse("model.onnx")


def test_values_that_are_named_from_outside_the_graph_stay():
    annotated, trained = parse(TWICE), parse(TWICE)
    annotation = annotated.graph.quantization_annotation.add(tensor_name="b")
    annotation.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="y")
    trained.training_info.add()
    derived = parse(TWICE + ' g = ai.onnx.preview.training.Gradient<xs=["b"], y="out">(b)')
    derived.opset_import.add(domain="ai.onnx.preview.training", version=1)
    for model in (annotated, trained, derived):
        (result, *_), report = optimize(model, through_ir=model is not trained)
        assert result == model
        assert "refer" in dict(report.held_back)["b"]


@pytest.mark.parametrize("public_api_only", [False, True])
def test_a_node_with_many_inputs(public_api_only, monkeypatch):
    if public_api_only:
        monkeypatch.setattr("egcanon.passes.onnx._ir._HAS_KNOWN_INSIDES", False)
    names = [f"a{index}" for index in range(100)]
    body = "".join(f"{name} = Neg(x) " for name in names) + f"out = Sum({', '.join(names)})"
    assert check(parse(body))[1].nodes_after == 2


def test_the_pass_class_under_a_repeating_manager():
    model = ir.from_proto(
        parse("a = Abs(x) b = Abs(a) d = Add(b, y) e = Add(y, a) out = Mul(d, e)")
    )
    step = CSEPass(commutative=True, equal=[("a", "b")])
    result = ir.passes.PassManager([step], steps=3, early_stop=True)(model)
    assert result.modified
    assert [node.op_type for node in model.graph] == ["Abs", "Add", "Mul"]
    assert not step.report.changed


def test_equal_takes_onnx_ir_values():
    model = ir.from_proto(parse("a = Neg(x) b = Neg(y) out = Add(a, b)"))
    assert cse(model, equal=[tuple(model.graph.inputs[:2])]).nodes_after == 2
