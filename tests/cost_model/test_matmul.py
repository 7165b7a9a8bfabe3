import dataclasses
import datetime
import os
import pickle
import random
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest

from egcanon import InputError, cost
from egcanon.cost import Bottleneck, Retention, TensorSpec, Traffic

Q = TensorSpec("q", (8, 512, 64), "float16")
K = TensorSpec("k", (8, 64, 512), "float16")


def envelope(**changes):
    fields = {
        "peak_flops_per_second": 1e14,
        "sustained_bytes_per_second": 1e12,
        "operand_dtype": "float16",
        "accumulation_dtype": "float32",
        "source": "a data sheet",
        "date": "2025-01-31",
        "owner": "the tests",
    }
    return cost.HardwareEnvelope(**fields | changes)


def plan(**changes):
    fields = {"lhs": Q, "rhs": K, "envelope": envelope(), "output_dtype": "float32"}
    return cost.MatmulCostPlan(**fields | changes)


def one_call(lhs, rhs, flops=1e14, bandwidth=1e12, **options):
    rates = {"peak_flops_per_second": flops, "sustained_bytes_per_second": bandwidth}
    return cost.matmul(lhs, rhs, **rates, **options)


@pytest.mark.parametrize(
    "estimate", [cost.estimate_matmul(plan()), one_call(Q, K, output_dtype="float32")]
)
def test_attention_scores(estimate):
    assert estimate.output_shape == (8, 512, 512)
    assert estimate.flops == 268_435_456
    assert estimate.traffic_bytes == 9_437_184
    assert estimate.retained_activation_bytes == 8_388_608
    assert estimate.arithmetic_intensity == Fraction(256, 9)
    assert estimate.compute_lower_bound_seconds == Fraction(268_435_456, 10**14)
    assert estimate.lower_bound_seconds == Fraction(9_437_184, 10**12)
    assert estimate.lower_bound_seconds == estimate.traffic_lower_bound_seconds
    assert estimate.bottleneck is Bottleneck.TRAFFIC
    assert f"{estimate.bottleneck}" == "TRAFFIC"


def test_counts_match_real_arrays():
    rng = random.Random(0)
    for _ in range(50):
        batch = [rng.randint(1, 3) for _ in range(rng.randint(0, 6))]
        m, k, n = (rng.randint(1, 5) for _ in range(3))
        dtype = rng.choice([np.float16, np.float32, np.float64])
        a, b = np.ones((*batch, m, k), dtype), np.ones((*batch, k, n), dtype)
        estimate = one_call(TensorSpec("a", a.shape, a.dtype), TensorSpec("b", b.shape, dtype))
        product = a @ b
        assert estimate.output_shape == product.shape
        assert estimate.flops == 2 * product.sum(dtype=np.float64)
        assert estimate.traffic_bytes == a.nbytes + b.nbytes + product.nbytes


def test_the_bottleneck_is_decided_exactly():
    # These rates differ by less than a float can tell.
    flops, bandwidth = 256 * 10**16, 9 * 10**16
    found = [one_call(Q, K, flops + d, bandwidth, output_dtype="float32") for d in (-1, 0, 1)]
    assert [estimate.bottleneck for estimate in found] == ["COMPUTE", "BALANCED", "TRAFFIC"]


@pytest.mark.parametrize(
    ("retention", "copies"), [(Retention.NOT_RETAINED, 0), ("serial_reuse", 1), ("ALL_LIVE", 5)]
)
def test_executions_traffic_and_retention(retention, copies):
    estimate = cost.estimate_matmul(
        plan(
            executions=5,
            lhs_traffic=Traffic(reads=3),
            rhs_traffic=Traffic(),
            output_traffic=Traffic(reads=1, writes=2),
            retention=retention,
            extra_retained=[TensorSpec("mask", [512], "bfloat16")],
        )
    )
    assert estimate.flops == 5 * 268_435_456
    assert estimate.traffic_bytes == 5 * (3 * 524_288 + 3 * 8_388_608)
    assert estimate.retained_activation_bytes == 1024 + copies * 8_388_608


def spec(*shape, name="x", dtype="float16"):
    return TensorSpec(name, shape, dtype)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: spec(), "rank"),
        (lambda: spec(*[1] * 9), "rank"),
        (lambda: spec(2, True), "axis 1.*True"),
        (lambda: spec(2, np.True_), "axis 1"),
        (lambda: spec(2.0), "axis 0"),
        (lambda: spec(0), "axis 0"),
        (lambda: spec(10**5000), "bits"),
        (lambda: spec(2**62), "bytes"),
        (lambda: spec(2, dtype="int8"), "int8"),
        (lambda: spec(2, name=" "), "name"),
        (lambda: TensorSpec("x", 3, "float16"), "shape"),
        (lambda: Traffic(reads=-1), "reads"),
        (lambda: Traffic(writes=True), "writes"),
        (lambda: envelope(peak_flops_per_second=0), "peak"),
        (lambda: envelope(peak_flops_per_second=True), "peak"),
        (lambda: envelope(peak_flops_per_second=float("inf")), "peak"),
        (lambda: envelope(sustained_bytes_per_second=float("nan")), "sustained"),
        (lambda: envelope(sustained_bytes_per_second="1"), "sustained"),
        (lambda: envelope(accumulation_dtype="bfloat16"), "wider"),
        (lambda: envelope(operand_dtype="float64"), "wider"),
        (lambda: envelope(date="2025-02-30"), "date"),
        (lambda: envelope(date="20250131"), "date"),
        (lambda: envelope(owner=""), "owner"),
        (lambda: plan(lhs=spec(64)), "rank"),
        (lambda: plan(lhs=spec(512, 64)), "broadcasting"),
        (lambda: plan(lhs=spec(1, 512, 64)), "broadcasting"),
        (lambda: plan(lhs=spec(8, 512, 63)), "inner"),
        (lambda: plan(lhs=spec(8, 512, 64, dtype="bfloat16")), "dtypes differ"),
        (lambda: plan(lhs=(8, 512, 64)), "TensorSpec"),
        (lambda: plan(lhs=spec(8, 512, 64, name="k")), "unique"),
        (lambda: plan(output_name="q"), "unique"),
        (lambda: plan(extra_retained=[spec(1), spec(2)]), "unique"),
        (lambda: plan(extra_retained=[4]), "TensorSpec"),
        (lambda: plan(accumulation_dtype="bfloat16"), "wider"),
        (lambda: plan(accumulation_dtype="float64"), "envelope"),
        (lambda: plan(memory_boundary="L2"), "envelope"),
        (lambda: plan(envelope=envelope(operation_class="conv")), "envelope"),
        (lambda: plan(envelope=envelope(operand_dtype="bfloat16")), "envelope"),
        (lambda: plan(retention="some"), "retention"),
        (lambda: plan(executions=True), "executions"),
        (lambda: plan(executions=0), "executions"),
        (lambda: plan(executions=2**35), "FLOPs"),
        (lambda: plan(lhs_traffic=Traffic(2**44)), "traffic"),
        (lambda: plan(extra_retained=[spec(2**61), spec(2**61, name="y")]), "retained"),
        (lambda: cost.estimate_matmul(None), "plan"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_values_are_immutable():
    for value in (Q, envelope(), plan(), Traffic(), cost.estimate_matmul(plan())):
        assert {pickle.loads(pickle.dumps(value))} == {value}
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(value, dataclasses.fields(value)[0].name, None)


def test_plan_id_follows_content():
    same = envelope(peak_flops_per_second=np.int64(10**14), date=datetime.date(2025, 1, 31))
    assert plan(envelope=same, accumulation_dtype=np.float32).plan_id == plan().plan_id
    others = [
        plan(),
        plan(executions=2),
        plan(output_name="scores"),
        plan(output_dtype="float16"),
        plan(retention="SERIAL_REUSE"),
        plan(lhs_traffic=Traffic(0, 1)),
        plan(extra_retained=[spec(1)]),
        plan(envelope=envelope(owner="someone else")),
        plan(envelope=envelope(peak_flops_per_second=10**14 + 1)),
    ]
    assert len({other.plan_id for other in others}) == len(others)


def test_plan_id_is_the_same_in_another_process():
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).plan_id)"
    printed = subprocess.check_output(
        [sys.executable, "-c", code],
        input=pickle.dumps(plan()),
        env=os.environ | {"PYTHONHASHSEED": "7"},
    )
    assert printed.decode().strip() == plan().plan_id
    assert len(bytes.fromhex(plan().plan_id)) == 32
