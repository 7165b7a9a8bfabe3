"""An optimizer pass: find the cheapest way to bracket a chain of batched matmuls.

It adds every association to an e-graph, prices each product with the cost model, and extracts.
"""

import functools
from fractions import Fraction
from itertools import pairwise

import numpy as np

import egcanon
from egcanon import cost

BATCH = 8
SIZES = [512, 64, 512, 16, 256, 1024, 32]  # Matrix i is SIZES[i] x SIZES[i + 1].


def product_seconds(batch: int, m: int, k: int, n: int) -> Fraction:
    """The least time for one product, at 100 TFLOP/s and 1 TB/s."""
    return cost.matmul(
        cost.TensorSpec("lhs", (batch, m, k), "float32"),
        cost.TensorSpec("rhs", (batch, k, n), "float32"),
        peak_flops_per_second=1e14,
        sustained_bytes_per_second=1e12,
    ).lower_bound_seconds


def cheapest_association(batch: int, sizes: list[int]) -> tuple[egcanon.Image, egcanon.Extraction]:
    """The e-graph of all associations, and the cheapest program in it."""
    count = len(sizes) - 1
    graph = egcanon.EGraph()
    # spans[i, j] is the class of the product of matrices i to j - 1.
    spans = {(i, i + 1): graph.add(f"A{i}", cost=0.0) for i in range(count)}
    for length in range(2, count + 1):
        for i in range(count - length + 1):
            j = i + length
            for k in range(i + 1, j):
                seconds = product_seconds(batch, sizes[i], sizes[k], sizes[j])
                product = graph.add("@", spans[i, k], spans[k, j], cost=float(seconds))
                graph.union(spans.setdefault((i, j), product), product)
    graph.rebuild()
    image = graph.to_image(roots=[spans[0, count]])
    # No association uses a product twice, so the cheapest tree is the cheapest program.
    return image, egcanon.extract(image, method="tree")


def evaluate(
    image: egcanon.Image, program: egcanon.Extraction, inputs: dict[str, np.ndarray]
) -> np.ndarray:
    """Runs the program. Its rows come children first, so one loop does it."""
    values: dict[int, np.ndarray] = {}
    for row in program.rows:
        children = image.children[image.child_offsets[row] : image.child_offsets[row + 1]]
        op = image.op_names[image.ops[row]]
        operands = [values[child] for child in children]
        values[image.eclasses[row]] = np.matmul(*operands) if op == "@" else inputs[op]
    return values[program.roots[0]]


def main() -> None:
    image, program = cheapest_association(BATCH, SIZES)
    steps = pairwise(SIZES[1:])
    as_written = sum(product_seconds(BATCH, SIZES[0], k, n) for k, n in steps)
    print(program.term())
    print(f"at least {program.dag_cost * 1e6:.1f} us; left to right, {as_written * 1e6:.1f} us")

    random = np.random.default_rng(0)
    shapes = pairwise(SIZES)
    inputs = {f"A{i}": random.random((BATCH, *shape)) for i, shape in enumerate(shapes)}
    expected = functools.reduce(np.matmul, inputs.values())
    np.testing.assert_allclose(evaluate(image, program, inputs), expected)
    print("NumPy agrees")


if __name__ == "__main__":
    main()
