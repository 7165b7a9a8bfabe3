import numpy as np
import pytest

from egcanon import InputError, cost


@pytest.mark.parametrize(
    ("a", "b", "elements"),
    [
        ((2, 3, 4), (4, 5), 24 + 20 + 30),
        ((3, 4), (2, 4, 5), 24 + 40 + 30),
        ((7, 1, 3, 4), (2, 4, 5), 14 * (12 + 20 + 15)),
        ((4,), (4, 5), 4 + 20 + 5),
        ((3, 4), (4,), 12 + 4 + 3),
        ((0, 3, 4), (4, 5), 0),
    ],
)
def test_a_matmul_broadcasts(a, b, elements):
    ones = np.ones(a) @ np.ones(b)  # Each element counts its multiplications.
    expected = cost.Price(2 * int(ones.sum()), 8 * elements)
    assert cost.price("matmul", a, b, dtype=np.float64) == expected
    assert cost.price("matmul", a, b, output=ones.shape, dtype="float64") == expected


def test_it_agrees_with_a_strict_plan():
    a, b = cost.TensorSpec("a", (8, 6, 4), "bfloat16"), cost.TensorSpec("b", (8, 4, 2), "bfloat16")
    strict = cost.matmul(a, b, peak_flops_per_second=1, sustained_bytes_per_second=1)
    plain = cost.price("matmul", a.shape, b.shape, dtype="bfloat16")
    assert (plain.flops, plain.traffic_bytes) == (strict.flops, strict.traffic_bytes)


@pytest.mark.parametrize(
    ("operator", "shapes", "output", "flops", "elements"),
    [
        ("elementwise", [(3, 1), (4,), ()], None, 12, 3 + 4 + 1 + 12),
        ("reduce", [(3, 4)], (3,), 12, 15),
        ("softmax", [(3, 4)], None, 60, 24),
        ("layer_norm", [(3, 4), (4,)], None, 96, 28),
        ("transpose", [(3, 4)], None, 0, 24),
        ("slice", [(3, 4)], (1, 4), 0, 8),
        ("concat", [(3,), (4,)], (7,), 0, 14),
        ("broadcast", [(4,)], (3, 4), 0, 16),
        ("reshape", [(3, 4)], None, 0, 0),
    ],
)
def test_other_operators(operator, shapes, output, flops, elements):
    assert cost.price(operator, *shapes, output=output, dtype="int16") == cost.Price(
        flops, 2 * elements
    )


def test_seconds():
    machine = cost.HardwareEnvelope(
        peak_flops_per_second=10,
        sustained_bytes_per_second=4,
        operand_dtype="float32",
        source="made up",
        date="2026-01-01",
        owner="the test",
    )
    assert cost.Price(30, 2).seconds(machine) == 3.5


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("conv", (1,)), {}, "operator must be one of"),
        (("matmul",), {}, "at least one operand"),
        (("matmul", (2, 3), (4, 5)), {}, "inner sizes differ"),
        (("matmul", (), (4, 5)), {}, "rank 1 or more"),
        (("matmul", (2, 1, 1), (3, 1, 1)), {}, "don't broadcast"),
        (("slice", (2,)), {}, "needs `output`"),
        (("elementwise", (-1,)), {}, "axis 0 of operand 0"),
        (("elementwise", 3), {}, "tuple of integers"),
        (("elementwise", (3,)), {"dtype": "text"}, "dtype must be"),
    ],
)
def test_bad_input(arguments, options, message):
    with pytest.raises(InputError, match=message):
        cost.price(*arguments, **options)
