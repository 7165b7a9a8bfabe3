"""Which calls merge: attributes, slots, effects, functions, swapped operands, declared pairs."""

import onnx
import pytest

from onnx_pass.support import FEEDS, X, check, counts, function, optimize, parse

STATS = "<float[3] k = {1, 2, 3}>"
IMAGE = "s = Constant<value_ints=[1,1,2,3]>() i = Reshape(x, s)"


def pair(first, second, setup="", shape="[2,3]", **options):
    body = f"{setup} a = {first} b = {second} out = Sub(a, b)"
    return parse(body, f"float{shape} out", **options)


@pytest.mark.parametrize(
    "model",
    [
        pair("Relu(x)", "Relu(x)"),
        pair("HardSigmoid<alpha=0.3, beta=0.1>(x)", "HardSigmoid<beta=0.1, alpha=0.3>(x)"),
        pair("LeakyRelu(x)", "LeakyRelu<alpha=0.01>(x)"),
        pair("Softmax<axis=-1>(x)", "Softmax(x)"),
        pair("Softmax<axis=1>(x)", "Softmax(x)", opset=11),
        pair('Gelu<approximate="none">(x)', "Gelu(x)"),
        pair("Elu<alpha=nan>(x)", "Elu<alpha=nan>(x)"),
        pair('Clip(x, k, "")', "Clip(x, k)", "k = Constant<value_float=1.0>()"),
        pair("Dropout(x)", "Dropout(x)"),
        pair('Dropout(x, "", f)', 'Dropout(x, "", f)', "f = Constant<value=bool {0}>()"),
        pair(
            "MaxPool<kernel_shape=[1,1], strides=[1,1], pads=[0,0,0,0], dilations=[1,1]>(i)",
            "MaxPool<kernel_shape=[1,1]>(i)",
            IMAGE,
            "[1,1,2,3]",
        ),
        pair(
            "ConstantOfShape<value=float[1] {2}>(s)",
            "ConstantOfShape<value=float[1] {2}>(s)",
            "s = Shape(x)",
        ),
        pair("ConstantOfShape<value=float[1] {0}>(s)", "ConstantOfShape(s)", "s = Shape(x)"),
        pair(
            "AffineGrid(t, s)",
            "AffineGrid(t, s)",
            "r = Constant<value_ints=[1,2,3]>() t = Reshape(x, r) "
            "s = Constant<value_ints=[1,1,2,2]>()",
            "[1,2,2,2]",
        ),
    ],
)
def test_merges(model):
    assert check(model)[1].merged == (("b", "a"),)


@pytest.mark.parametrize(
    "model",
    [
        pair("Relu(x)", "Relu(y)"),
        pair("Add(x, y)", "Add(y, x)"),
        pair("LeakyRelu<alpha=0.0>(x)", "LeakyRelu<alpha=-0.0>(x)"),
        pair("LeakyRelu<alpha=0.02>(x)", "LeakyRelu(x)"),
        pair("Softmax<axis=0>(x)", "Softmax(x)"),
        pair('Clip(x, k, "")', 'Clip(x, "", k)', "k = Constant<value_float=1.0>()"),
        pair("Gelu(x)", "com.microsoft.Gelu(x)"),
        pair(
            "ConstantOfShape<value=float[1] {0.0}>(s)",
            "ConstantOfShape<value=float[1] {-0.0}>(s)",
            "s = Shape(x)",
        ),
        pair(
            "MaxPool<kernel_shape=[1,1], strides=[2,3]>(i)",
            "MaxPool<kernel_shape=[1,1]>(i)",
            IMAGE,
            "[1,1,2,3]",
        ),
    ],
)
def test_stays_apart(model):
    assert not check(model)[1].changed


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        ("RandomUniformLike(x)", "random"),
        ("RandomNormalLike<seed=1.0>(x)", "random"),
        ("RandomUniform<shape=[2,3]>()", "random"),
        ("RandomNormal<shape=[2,3]>()", "random"),
        ("Multinomial(x)", "random"),
        ("Bernoulli(x)", "random"),
        ('Dropout(x, "", c)', "training"),
        ('Dropout(x, "", yes)', "training"),
        ('Dropout(x, "", overridable)', "training"),
        ("com.microsoft.BiasDropout(x, x)", "not known to be pure"),
        ("other.Relu(x)", "not known to be pure"),
        ("local.noise(x)", "in the function local::noise, RandomUniformLike is random"),
        ("local.outer(x)", "random"),
        ("local.branch(x, c)", "random"),
    ],
)
def test_effects_stay_apart(call, reason):
    functions = (
        function("outer (v) => (w)", "w = local.noise(v)")
        + function("noise (v) => (w)", "w = RandomUniformLike(v)")
        + function(
            "branch (v, q) => (w)",
            "w = If(q) <then_branch = t () => (p) { p = Bernoulli(v) },"
            "else_branch = e () => (r) { r = Neg(v) }>",
        )
    )
    model = pair(
        call,
        call,
        inputs=", bool overridable = {0}",
        extra="<bool yes = {1}>",
        functions=functions,
    )
    _, report = optimize(model)
    assert not report.changed
    assert reason in dict(report.held_back)["b"]


def test_every_operator_with_a_seed_stays_apart():
    random = [
        each for each in onnx.defs.get_all_schemas_with_history() if "seed" in each.attributes
    ]
    assert len(random) >= 7
    for schema in random:
        call = f"{schema.name}(x, x, c)"
        assert not optimize(pair(call, call, opset=schema.since_version))[1].changed


def test_an_opset_from_the_future_stays_apart():
    _, report = optimize(pair("Relu(x)", "Relu(x)", opset=999))
    assert not report.changed
    assert "newer than the installed onnx" in dict(report.held_back)["b"]


def test_the_default_domain_has_two_names():
    model = pair("Relu(x)", "Relu(x)")
    model.graph.node[1].domain = "ai.onnx"
    assert optimize(model)[1].merged == (("b", "a"),)


def test_an_output_that_only_the_later_node_has_survives():
    body = """a, "", s = LayerNormalization(x, k)
              b, m, t = LayerNormalization(x, k)
              d, o, u = LayerNormalization(x, k)
              out = Sum(a, s, b, m, t, d, o, u)"""
    _, report = check(parse(body, extra=STATS))
    assert dict(report.merged) == {"d": "b", "o": "m", "u": "t"}


def test_the_number_of_outputs_matters():
    body = """s = Constant<value_ints=[6]>() v = Reshape(x, s)
              a, b = Split(v)  d, e, f = Split(v)  out = Concat<axis=0>(a, d, b, e, f)"""
    assert not check(parse(body, "float[12] out", opset=13))[1].changed


def test_statistics_that_training_updates_stay_apart():
    extra = (
        "<float[3] k = {1,1,1}, float[3] z = {0,0,0}, float[3] m = {0,0,0}, float[3] v = {1,1,1}>"
    )
    body = "a, m2, v2 = BatchNormalization<training_mode=1>(x, k, z, m, v)  out = Sum(a, k, z)"
    _, report = check(parse(body, extra=extra))
    assert not report.changed
    assert "overwrite" in dict(report.held_back)["m"]


def test_functions_merge_inside_and_out():
    functions = function(
        "f <slope: float = 0.5> (v) => (w)",
        """p = LeakyRelu<alpha: float = @slope>(v)  q = LeakyRelu<alpha: float = @slope>(v)
           r = LeakyRelu(v)  w = Sum(p, q, r)""",
    ) + function("f (v) => (w)", "w = Neg(v)", "other")
    body = """a = local.f(x)  b = local.f<slope=0.5>(x)  d = local.f<slope=0.25>(x)
              e = other.f(x)  out = Sum(a, b, d, e)"""
    _, report = check(parse(body, functions=functions))
    assert dict(report.merged) == {"f/q": "f/p", "b": "a"}


def test_constants_from_a_functions_caller_stay_apart():
    functions = function(
        "f <one, two> (v) => (w)",
        """p = Constant<value_float: float = @one>()  q = Constant<value_float: float = @two>()
           w = Sum(v, p, q)""",
    )
    assert not check(parse("out = local.f<one=1.0, two=2.0>(x)", functions=functions))[1].changed


def test_a_function_with_a_standard_name_is_looked_into():
    functions = function("Relu (v) => (w)", "w = RandomUniformLike(v)", "")
    assert not optimize(pair("Relu(x)", "Relu(x)", functions=functions))[1].changed


def test_a_body_from_a_functions_caller_may_be_random():
    functions = function(
        "f <g> (q) => (w)",
        """a = If<then_branch: graph = @g, else_branch: graph = @g>(q)
           b = If<then_branch: graph = @g, else_branch: graph = @g>(q)  w = Sub(a, b)""",
    )
    body = "out = local.f<g = t () => (float[2,3] p) { p = RandomUniformLike(x) }>(c)"
    assert not optimize(parse(body, functions=functions))[1].changed


@pytest.mark.parametrize(
    ("first", "second", "merges"),
    [
        ("Add(x, y)", "Add(y, x)", True),
        ("Mul(x, y)", "Mul(y, x)", True),
        ("Sum(x, y)", "Sum(y, x)", True),
        ("Sum(x, y, z)", "Sum(x, y, z)", True),
        ("Sum(x, y, z)", "Sum(z, y, x)", False),
        ("Sub(x, y)", "Sub(y, x)", False),
        ("Max(x, z)", "Max(x, z)", True),
        ("Max(x, z)", "Max(z, x)", False),
        ("Min(x, z)", "Min(z, x)", False),
    ],
)
def test_commutative(first, second, merges):
    model = pair(first, second, "z = Neg(x)")
    assert check(model, commutative=True)[1].changed == merges


def test_max_commutes_on_integers():
    body = "m = Neg(n)  a = Max(n, m)  b = Max(m, n)  out = Sub(a, b)"
    assert check(parse(body, "int64 out"), commutative=True)[1].merged == (("b", "a"),)


def test_one_sided_broadcasting_does_not_commute():
    model = pair("Add<broadcast=1>(x, y)", "Add<broadcast=1>(y, x)", opset=6)
    assert not optimize(model, commutative=True)[1].changed


def test_equal_inputs_merge_all_that_follows():
    model = pair("Exp(p)", "Exp(q)", "p = Neg(y) q = Neg(x)")
    result, report = check(model, [FEEDS | {"y": X}], equal=[("y", "x")])
    assert dict(report.merged) == {"y": "x", "q": "p", "b": "a"}
    assert result.graph.node[0].input == ["x"]


def test_tied_weights_that_inputs_could_override():
    inputs = ", float[3] u = {1,2,3}, float[3] v = {1,2,3}"
    model = pair("Mul(x, u)", "Mul(x, v)", inputs=inputs)
    result, report = check(model, equal=[("u", "v")])
    assert dict(report.merged) == {"b": "a"}
    assert "v" not in dict(report.held_back)
    assert len(result.graph.initializer) == 2


def test_a_value_that_equals_its_own_operand():
    model = parse("a = Abs(x)  b = Abs(a)  d = Abs(b)  out = Add(d, y)")
    result, _ = check(model, equal=[("b", "a")])
    assert counts(result) == {"Abs": 1, "Add": 1}


def test_an_output_that_equals_an_input():
    model = parse("a = Neg(x)  out = Neg(a)")
    result, _ = check(model, equal=[("out", "x")])
    assert (result.graph.node[-1].op_type, result.graph.node[-1].input) == ("Identity", ["x"])


def test_a_node_stays_for_its_effect_or_its_other_outputs():
    body = "r = other.Log(x)  a, b = Split<num_outputs=2>(y)  k = Neg(a)  out = Sum(r, a, b, k)"
    (result, _), _ = optimize(parse(body), equal=[("r", "x"), ("b", "a")])
    assert len(result.graph.node) == 4
    assert result.graph.node[-1].input == ["x", "a", "a", "k"]
