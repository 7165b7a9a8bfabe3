"""Bodies, and the outputs of graphs."""

import numpy as np
import onnx
import pytest
from onnx import helper

from egcanon.passes.onnx import cse
from onnx_pass.support import FEEDS, all_nodes, check, counts, function, optimize, parse, run

BOTH = [FEEDS, FEEDS | {"c": np.array(False), "n": np.array(0)}]
T = "float[2,3]"


def branch(then, otherwise="e = Abs(y)"):
    """An If whose branches return `t` and `e`."""
    return (
        f"If(c) <then_branch = then () => ({T} t) {{ {then} }},"
        f" else_branch = otherwise () => ({T} e) {{ {otherwise} }}>"
    )


def loop(body, start="x", state="v", tag=""):
    """A Loop whose body turns `state` into `w`."""
    return (
        f'Loop(n, "", {start}) <body = body (int64 i{tag}, bool go{tag}, {T} {state})'
        f" => (bool on{tag}, {T} w{tag}) {{ on{tag} = Identity(go{tag}) {body} }}>"
    )


def test_duplicates_inside_bodies():
    body = f"""a = {branch("p = Neg(x) q = Neg(x) t = Mul(p, q)")}
               out = {loop("r = Neg(v) s = Neg(v) w = Mul(r, s)", "a")}"""
    assert dict(check(parse(body), BOTH)[1].merged) == {"q": "p", "s": "r"}


def test_a_body_that_repeats_an_outer_node():
    inner = branch("q = Neg(x) t = Mul(q, v)", "e = Neg(x)")
    result, _ = check(parse(f"p = Neg(x) out = {loop(f'w = {inner}', 'p')}"), BOTH)
    assert counts(result)["Neg"] == 1


def test_a_value_is_never_taken_from_a_sibling_or_a_later_node():
    first = branch("p = Neg(x) t = Exp(p)", "q = Neg(x) e = Abs(q)")
    _, report = check(parse(f"a = {first} r = Neg(x) s = Neg(x) out = Sum(a, r, s)"), BOTH)
    assert report.merged == (("s", "r"),)


@pytest.mark.parametrize(
    ("first", "second", "merges"),
    [
        (branch("t = Neg(x)"), branch("t = Neg(x)"), True),
        (branch("t = Neg(p)"), branch("t = Neg(q)"), True),
        (branch("u = Exp(x) t = Neg(u)"), branch("t = Neg(q)"), True),
        (branch("t = Neg(x)"), branch("t = Neg(y)"), False),
        (branch("t = Neg(x)", "e = Abs(x)"), branch("t = Abs(x)", "e = Neg(x)"), False),
        (loop("w = Mul(v, p)"), loop("w = Mul(u, q)", state="u"), True),
        (loop("w = Mul(v, x)"), loop("w = Mul(v, y)"), False),
        (loop("w = Mul(v, x)"), loop("w = Mul(v, x)", "y"), False),
        (loop("w = Mul(v, x)"), loop("w = Mul(x, x)", state="x"), False),
        (
            loop("w = " + loop("w2 = Sub(u, v)", "v", "u", "2")),
            loop("w = " + loop("w2 = Sub(v, u)", "v", "u", "2")),
            False,
        ),
        (*[branch("t = RandomUniformLike<seed=1.0>(x)")] * 2, False),
    ],
)
def test_two_nodes_with_bodies(first, second, merges):
    model = parse(f"p = Exp(x) q = Exp(x) a = {first} b = {second} out = Sum(a, b, p, q)")
    assert (("b", "a") in check(model, BOTH)[1].merged) == merges


def test_branches_in_another_order():
    model = parse(f"a = {branch('t = Neg(x)')} b = {branch('t = Neg(x)')} out = Sub(a, b)")
    model.graph.node[1].attribute.sort(key=lambda attribute: attribute.name)
    assert check(model, BOTH)[1].merged == (("b", "a"),)


def test_a_loop_within_a_loop_merges_with_an_outer_one():
    inner = loop("w2 = Mul(u, y)", state="u", tag="2")
    model = parse(f"a = {inner} out = {loop(f'b = {inner} w = Add(b, v)', 'a')}")
    assert check(model, BOTH)[1].merged == (("b", "a"),)


def test_the_parameters_of_nested_loops_stay_apart():
    inner = loop("q = Neg(u) w2 = Add(q, p)", "p", "u", "2")
    assert not check(parse(f"out = {loop(f'p = Neg(v) w = {inner}')}"), BOTH)[1].changed


@pytest.mark.parametrize(("declared", "merges"), [("float[]", 1), ("float[?,3]", 1), (T, 3)])
def test_the_shape_of_a_loop_that_never_runs(declared, merges):
    body = f"""p = Neg(y)  s = Shape(x)  k = Cast<to=7>(s)
        out = Loop(n, "") <body = body (int64 i, bool go) => (bool on, {declared} w) {{
            on = Identity(go)  q = Neg(y)  t = Shape(x)  j = Cast<to=7>(t)  w = Reshape(q, j)
        }}>"""
    assert len(check(parse(body, "float[?,?,?] out"), BOTH)[1].merged) == merges


@pytest.mark.parametrize(("direction", "merges"), [(0, True), (1, False)])
def test_a_scan_with_its_defaults_spelled_out(direction, merges):
    scan = "num_scan_inputs=1, body = body (float[3] v) => (float[3] w) { w = Neg(v) }"
    body = f"""a = Scan<{scan}>(x)
        b = Scan<{scan}, scan_input_directions=[{direction}], scan_output_axes=[0]>(x)
        out = Sub(a, b)"""
    assert check(parse(body))[1].changed == merges


def test_a_parameter_that_hides_the_survivor():
    model = parse(f"p = Exp(x) q = Exp(x) out = {loop('w = Add(p, q)', 'p', 'p')}")
    assert "reuses the name" in dict(check(model, BOTH)[1].held_back)["q"]


def test_a_parameter_that_hides_the_duplicate():
    model = parse(f"p = Exp(x) q = Exp(x) out = {loop('w = Add(p, q)', 'q', 'q')}")
    assert check(model, BOTH)[1].merged == (("q", "p"),)


def test_an_outputs_name_is_not_moved_above_a_body_that_has_it():
    model = parse(f"p = Exp(x) a = {branch('t = Neg(p)')} t = Exp(x)", f"{T} a, {T} t")
    (result, _), _ = optimize(model)
    assert [node.op_type for node in result.graph.node] == ["Exp", "If", "Identity"]


def test_an_unknown_operators_body_gets_no_new_captures():
    inner = f"b () => ({T} t) {{ q = Neg(x) r = Neg(x) t = Add(q, r) }}"
    _, report = optimize(parse(f"p = Neg(x) out = other.Remote<body = {inner}>(p)"))
    assert report.merged == (("r", "q"),)


def test_deep_nesting():
    model = parse("p = Neg(x)")
    graph = model.graph
    for depth in range(1200):
        graph.node.append(helper.make_node("Neg", ["x"], [f"n{depth}"]))
        node = graph.node.add(op_type="If", input=["c"], output=[f"t{depth}" if depth else "out"])
        graph = node.attribute.add(name="then_branch", type="GRAPH").g
        graph.output.add(name=f"t{depth + 1}")
    graph.node.append(helper.make_node("Abs", ["n1199"], ["t1200"]))
    assert len(cse(model).merged) == 1200
    assert graph.node[0].input == ["p"]


def test_a_survivor_takes_an_outputs_name():
    model = parse(f"a = Exp(x) b = {branch('t = Neg(a)')} d = Exp(x)", f"{T} b, {T} d")
    model.graph.value_info.append(helper.make_tensor_value_info("a", 1, [2, 3]))
    result, _ = check(model, BOTH)
    assert [node.output for node in result.graph.node] == [["d"], ["b"]]
    assert not result.graph.value_info


def test_equal_outputs_are_copies():
    model = parse("p = Exp(x) a = Exp(x) b = Exp(x) d = Exp(x)", f"{T} d, {T} a, {T} b")
    result, _ = check(model)
    assert counts(result) == {"Exp": 1, "Identity": 2}
    cse(result)
    assert not cse(result).changed


def test_equal_outputs_of_a_function_or_a_body():
    functions = function("f (v) => (p, q)", "p = Exp(v) q = Exp(v)")
    twice = f"g () => ({T} t, {T} u) {{ t = Sin(x) u = Sin(x) }}"
    body = f"""a, b = local.f(x)  d, e = If(c) <then_branch = {twice}, else_branch = {twice}>
               out = Sum(a, b, d, e)"""
    result, _ = check(parse(body, functions=functions), BOTH)
    assert (counts(result)["Exp"], counts(result)["Sin"]) == (1, 2)


def test_copies_never_add_nodes():
    body = "a, b = Split<num_outputs=2>(x)  d, e = Split<num_outputs=2>(x)"
    _, report = check(parse(body, ", ".join(f"float[1,3] {name}" for name in "abde")))
    assert not report.changed
    assert "output" in dict(report.held_back)["d"]


@pytest.mark.parametrize(("opset", "merges"), [(13, False), (14, True)])
def test_identity_copies_a_sequence_from_opset_14(opset, merges):
    body = "a = SequenceConstruct(x) b = SequenceConstruct(x)"
    assert check(parse(body, f"seq({T}) a, seq({T}) b", opset=opset))[1].changed == merges


@pytest.mark.parametrize(
    ("imports", "model_opset", "merges"),
    [("", 21, False), (', "": 19', 21, False), (', "": 21', 22, True), (', "": 21', 21, True)],
)
def test_a_function_gets_an_identity_only_from_its_own_imports(imports, model_opset, merges):
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": {model_opset}, "ai.onnx.ml": 3, "local": 1]>
        main ({T} x) => ({T} a, {T} b) {{ a, b = local.f(x) }}
        <domain: "local", opset_import: ["ai.onnx.ml": 3 {imports}]>
        f (v) => (p, q) {{ p = ai.onnx.ml.Scaler<scale=[2.0], offset=[1.0]>(v)
                           q = ai.onnx.ml.Scaler<scale=[2.0], offset=[1.0]>(v) }}""")
    assert check(model, [{"x": FEEDS["x"]}])[1].changed == merges


def test_no_identity_where_the_default_domain_has_its_other_spelling():
    model = parse("a = Exp(x) b = Exp(x)", f"{T} a, {T} b")
    model.opset_import[0].domain = "ai.onnx"
    for node in model.graph.node:
        node.domain = "ai.onnx"
    assert not cse(model).changed


@pytest.mark.parametrize("in_function", [False, True])
@pytest.mark.parametrize("depth", [1, 2])
def test_a_body_result_named_like_a_later_outer_value(in_function, depth):
    """ONNX Runtime sorts the nodes anew, and refuses the model if the outer `t` comes first."""
    inner = branch("t = Neg(x)")
    if depth == 2:
        inner = branch(f"u = {inner} t = Sin(u)")
    body = f"a = {inner} t = Cos(x) p = Exp(x) q = Exp(x) out = Sum(p, q, a, t)"
    if in_function:
        model = parse("out = local.f(x, y, c)", functions=function("f (x, y, c) => (out)", body))
    else:
        model = parse(body)
    onnx.checker.check_model(model, full_check=True)
    results, report = optimize(model)
    assert report.changed
    x = FEEDS["x"]
    wrap = np.sin if depth == 2 else np.positive
    for result in results:
        assert sum("t" in node.output for node in all_nodes(result)) == 1
        got = np.frombuffer(run(result, FEEDS)[0][2], np.float32).reshape(2, 3)
        np.testing.assert_allclose(got, wrap(-x) + np.cos(x) + 2 * np.exp(x), rtol=1e-5)
