"""The matmul-chain example, against the textbook dynamic program and NumPy."""

import functools
import itertools
import random
import runpy
from pathlib import Path

import numpy as np
import pytest

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "matmul_chain.py"))


def textbook(batch, sizes):
    def product(m, k, n):
        return batch * max(2 * m * k * n / 1e14, 4 * (m * k + k * n + m * n) / 1e12)

    @functools.cache
    def best(i, j):
        splits = range(i + 1, j)
        costs = (best(i, k) + best(k, j) + product(sizes[i], sizes[k], sizes[j]) for k in splits)
        return min(costs, default=0)

    return best(0, len(sizes) - 1)


@pytest.mark.parametrize("count", range(1, 11))
def test_the_cost_is_the_textbooks(count):
    sizes = random.Random(count).choices([3, 40, 500, 2000, 9000], k=count + 1)
    _, program = EXAMPLE["cheapest_association"](4, sizes)
    assert program.dag_cost == pytest.approx(textbook(4, sizes), rel=1e-12, abs=0)


def test_the_program_computes_the_product():
    rng = np.random.default_rng(0)
    sizes = [7, 2, 9, 9, 1, 8, 3]
    inputs = {f"A{i}": rng.random((3, *s)) for i, s in enumerate(itertools.pairwise(sizes))}
    product = EXAMPLE["evaluate"](*EXAMPLE["cheapest_association"](3, sizes), inputs)
    np.testing.assert_allclose(product, functools.reduce(np.matmul, inputs.values()))


def test_the_example_runs(capsys):
    EXAMPLE["main"]()
    assert "NumPy agrees" in capsys.readouterr().out
