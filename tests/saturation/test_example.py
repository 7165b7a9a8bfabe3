import random
import runpy
from pathlib import Path

import pytest

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "python_expressions.py"))


def expression(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(["x", "y", "x", "0", "1", "2", "3", "4", "-8"])
    op = rng.choice(["+", "+", "-", "*", "*", "//", "%"])
    return f"({expression(rng, depth - 1)} {op} {expression(rng, depth - 1)})"


def test_the_example_prints_cheaper_expressions(capsys):
    EXAMPLE["main"]([])
    after = [line.split("->")[1].strip() for line in capsys.readouterr().out.splitlines()]
    assert (after[0], after[1].count("*"), after[2]) == ("x << 3", 2, "x")


def test_random_expressions_keep_their_values():
    rng = random.Random(0)
    for _ in range(40):
        source = expression(rng, 3)
        EXAMPLE["check"](source, EXAMPLE["optimize"](source), trials=20)
    with pytest.raises(AssertionError, match="differ"):
        EXAMPLE["check"]("x // 2 * 2", "x")
