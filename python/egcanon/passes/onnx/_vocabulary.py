"""The ONNX operators and element types that the tensor language has words for."""

from onnx import TensorProto

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES: dict[int, str] = {TensorProto.FLOAT: "float32", TensorProto.DOUBLE: "float64"}
DTYPES |= {
    TensorProto.DataType.Value(name.upper()): name
    for name in ("float16", "bfloat16", "bool", *_INTEGERS)
}
ELEMENT_TYPES = {name: element_type for element_type, name in DTYPES.items()}

PREDICATES = frozenset(
    {"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "IsInf", "IsNaN"}
)
ELEMENTWISE = PREDICATES | frozenset(
    """
    Abs Acos Acosh And Asin Asinh Atan Atanh Cast Ceil Celu Clip Cos Cosh Elu Erf Exp Floor Gelu
    HardSigmoid HardSwish LeakyRelu Log Max Mean Min Mish Mod Neg Not Or Pow PRelu Reciprocal Relu
    Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu
    Where Xor
    """.split()  # noqa: SIM905
)
SOFTMAXES = frozenset({"Softmax", "LogSoftmax"})
ARG_EXTREMES = frozenset({"ArgMax", "ArgMin"})
NORMS = frozenset({"LayerNormalization", "RMSNormalization"})
REDUCTIONS = frozenset(
    f"Reduce{name}"
    for name in ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "LogSumExp", "SumSquare")
)


def function_name(op_type: str) -> str:
    """What a rule calls an operator: `relu` for Relu, and `sum` for ReduceSum."""
    return op_type.removeprefix("Reduce").lower()


# The operator that each of the language's operators and functions is written as.
OP_TYPES = {
    (op, function_name(op_type)): op_type
    for op, op_types in (
        ("map", ELEMENTWISE),
        ("normalize", SOFTMAXES | NORMS),
        ("reduce", REDUCTIONS | ARG_EXTREMES),
        ("attention", {"Attention"}),
    )
    for op_type in op_types
}
