"""Seeded random programs with repeats, views, writes and randomness."""

import random

import pytest

pytest.importorskip("torch")

import torch
import torch.nn.functional as F

from fx_pass.checks import checked_cse, sample, trace

pytestmark = pytest.mark.torch

# Each step takes two square matrices and gives one.
PURE = [
    lambda a, b: a.cos(),
    lambda a, b: a * 0.0,
    lambda a, b: a * -0.0,
    lambda a, b: a + b,
    lambda a, b: b + a,
    lambda a, b: torch.sub(a, b, alpha=2),
    lambda a, b: torch.zeros_like(a),
    lambda a, b: a.clone(),
    lambda a, b: a.sort()[0],
    lambda a, b: a + torch.tensor([1.0, 2.0, 3.0]),
]
VIEWS = [
    lambda a, b: a.t(),
    lambda a, b: a[:, :],
    lambda a, b: a.contiguous(),
    lambda a, b: a.reshape(9).view(3, 3),
    lambda a, b: a.split(3)[0],
    lambda a, b: a.type_as(b),
    lambda a, b: torch.broadcast_tensors(a, b)[1],
    lambda a, b: F.dropout(a, training=False),
]
WRITES = [
    lambda a, b: a.add_(1),
    lambda a, b: a.copy_(b.sin()),
    lambda a, b: (a[0].mul_(2), b)[1],
    lambda a, b: torch.neg(b.exp(), out=a),
    lambda a, b: F.relu(a, inplace=True),
    lambda a, b: (torch._foreach_add_([a, b], [1, 2]), a)[1],
]
RANDOM = [
    lambda a, b: torch.rand_like(a),
    lambda a, b: F.dropout(a),
    lambda a, b: a.uniform_(),
]


def random_program(seed):
    rng = random.Random(seed)
    weights = [8, 5, rng.choice([0, 1, 3]), 1]
    steps = []
    for count in range(2, rng.randrange(8, 26)):
        if steps and rng.random() < 0.5:
            steps.append(rng.choice(steps))
        else:
            (kind,) = rng.choices([PURE, VIEWS, WRITES, RANDOM], weights)
            steps.append((rng.choice(kind), rng.randrange(count), rng.randrange(count)))
    returned = rng.sample(range(len(steps) + 2), rng.randrange(4))

    def program(x, y):
        values = [x, y]
        for step, left, right in steps:
            values.append(step(values[left], values[right]))
        return torch.stack(values), *(values[index] for index in returned)

    return program


@pytest.mark.parametrize(
    ("tracer", "count"), [("symbolic_trace", 300), ("make_fx", 50), ("export", 10)]
)
def test_random_programs(tracer, count):
    x, y = sample(2)
    merged = 0
    for seed in range(count):
        program = trace(tracer, random_program(seed), (x, y))
        if seed % 4:
            report = checked_cse(program, (x, y), (x, x), commutative=seed % 2 == 1)
        else:
            equal = [tuple(program.graph.find_nodes(op="placeholder")[-2:])]
            report = checked_cse(program, (x, x.clone()), (x, x), equal=equal)
        merged += len(report.merged)
    assert merged > 2 * count
