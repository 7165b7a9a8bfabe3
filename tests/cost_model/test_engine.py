"""The bounds on egcanon itself, against real runs."""

import math

import numpy as np
import pytest

import egcanon
from egcanon import cost


def random_image(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(0, 60)) if seed else 0
    eclasses = 3 * rng.integers(0, max(rows, 1), rows)
    offsets = np.concatenate([[0], np.cumsum(rng.integers(0, 3, rows))])
    return egcanon.Image(
        rng.integers(0, 3, rows),
        offsets,
        rng.choice(eclasses, offsets[-1]),
        eclasses,
        costs=rng.random(rows) if seed % 2 else None,
        roots=eclasses[: seed % 5],
    )


@pytest.mark.parametrize("seed", range(30))
def test_readback_bytes_are_what_a_run_copies(seed):
    image = random_image(seed)
    canonical = egcanon.canonicalize(image, backend="cpu").image
    for mode in ("none", "signatures", "full"):
        copied = egcanon.canonicalize(image, backend="cpu", readback=mode).readback.bytes_read
        assert cost.readback_bytes(image, mode, canonical=canonical) == copied
        assert cost.readback_bytes(cost.ImageCounts.of(image), mode) <= copied


@pytest.mark.parametrize("seed", range(1, 6))
def test_round_and_memory_bounds(seed):
    image = random_image(seed)
    keys = image.ops.nbytes + image.child_offsets.nbytes + image.children.nbytes
    assert cost.round_bytes(image) == keys
    with egcanon.resident(image, backend="cpu") as graph:
        rounds = graph.run().rounds
        words = sum(math.prod(buffer.shape) for buffer in graph.census().values())
    assert all(cost.round_bytes(image, r.rows_examined) <= keys for r in rounds)
    image_bytes = cost.ImageCounts.of(image).nbytes
    assert image_bytes < cost.memory_bytes(image) <= image_bytes + 4 * words


def test_bounds_from_counts():
    counts = cost.ImageCounts(10, 20, roots=1, has_costs=True)
    assert counts.nbytes == 40 + 44 + 80 + 40 + 4 + 80
    assert cost.memory_bytes(counts) == counts.nbytes + 80
    assert cost.floor_seconds(counts, 2, "signatures") == (40 + 44 + 80 + 40) / 2


@pytest.mark.parametrize(
    "call",
    [
        lambda: cost.ImageCounts(True, 0),
        lambda: cost.ImageCounts(2, -1),
        lambda: cost.ImageCounts(2, 0, 3),
        lambda: cost.round_bytes([1, 2]),
        lambda: cost.readback_bytes(cost.ImageCounts(1, 0), "all"),
        lambda: cost.readback_bytes(cost.ImageCounts(1, 0), canonical=cost.ImageCounts(2, 0)),
        lambda: cost.floor_seconds(cost.ImageCounts(1, 0), 0),
        lambda: cost.measure_envelope(threads=0),
    ],
)
def test_refusals(call):
    with pytest.raises(egcanon.InputError):
        call()


def test_a_measured_envelope_prices_plans_and_runs():
    envelope = cost.measure_envelope(working_set_bytes=1 << 20)
    a, b = (cost.TensorSpec(name, (4, 4), "float32") for name in "ab")
    estimate = cost.estimate_matmul(cost.MatmulCostPlan(a, b, envelope))
    rate = envelope.sustained_bytes_per_second
    assert float(estimate.traffic_lower_bound_seconds) == 192 / rate
    assert cost.floor_seconds(cost.ImageCounts(1, 0), envelope) == 12 / rate
