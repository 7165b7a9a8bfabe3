"""Seeded random programs, with bodies, hidden names, randomness and equal outputs."""

import random
from itertools import count

import numpy as np
import pytest

from onnx_pass.support import FEEDS, X, check, counts, function, parse

T = "float[2,3]"
UNARY = ["Neg", "Sin", "Identity", "LeakyRelu", "LeakyRelu<alpha=-0.0>", "local.twice"]
BINARY = ["Add", "Mul", "Sub", "Max"]
CONSTANTS = ["value_float=0.0", "value=float {0.0}", "value_float=-0.0", "value=float {1}"]
FUNCTIONS = function("twice (v) => (w)", "p = Neg(v) q = Neg(v) w = Add(p, q)")


class Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.names = (f"v{number}" for number in count())

    def block(self, rng, visible, size, depth):
        """Some statements, and the values that they define."""
        lines, own, seeds = [], [], []
        for _ in range(size):
            # Replaying a statement's seed writes it again, under new names.
            is_repeat = seeds and rng.random() < 0.4
            seed = rng.choice(seeds) if is_repeat else (rng.random(), len(own))
            seeds.append(seed)
            name = next(self.names)
            replay = random.Random(seed[0])
            lines.append(self.statement(replay, name, visible + own[: seed[1]], depth))
            own.append(name)
        return "\n".join(lines), own

    def statement(self, rng, name, visible, depth):
        a, b = rng.choices(visible[:2] + visible[-2:], k=2)
        kind = rng.choices(range(6), [5, 4, 2, 1, *[2 if depth < 2 else 0] * 2])[0]
        if kind == 0:
            return f"{name} = {rng.choice(UNARY)}({a})"
        if kind == 1:
            return f"{name} = {rng.choice(BINARY)}({', '.join(self.rng.sample([a, b], 2))})"
        if kind == 2:
            constant = f"Constant<{self.rng.choice(CONSTANTS)}>()"
            return f"{name}_k = {constant} {name} = Mul({a}, {name}_k)"
        if kind == 3:
            return f"{name} = RandomUniformLike<seed=1.0>({a})"
        if kind == 4:
            branches = []
            for side in ("then", "else"):
                text, own = self.block(rng, visible, rng.randint(1, 3), depth + 1)
                branches.append(f"{side}_branch = g () => ({T} {own[-1]}) {{ {text} }}")
            return f"{name} = If(c) <{', '.join(branches)}>"
        state = rng.choice(visible) if rng.random() < 0.3 else next(self.names)
        text, own = self.block(rng, [*visible, state], rng.randint(1, 4), depth + 1)
        return (
            f'{name} = Loop(n, "", {a}) <body = g (int64 {name}_i, bool {name}_go, {T} {state})'
            f" => (bool {name}_on, {T} {own[-1]}) {{ {name}_on = Identity({name}_go) {text} }}>"
        )


def program(seed):
    writer = Writer(seed)
    text, own = writer.block(writer.rng, ["x", "y"], 14, 0)
    outputs = ", ".join(f"{T} {name}" for name in writer.rng.sample(own, 3))
    text += f" out = Concat<axis=0>({', '.join(own)})"
    return parse(text, f"float[28,3] out, {outputs}", functions=FUNCTIONS)


def repeated_nodes(graph, seen):
    """The plain nodes that spell out another in scope, found without the pass's machinery."""
    parameters = {info.name for info in graph.input}
    seen = {key for key in seen if parameters.isdisjoint(key[1])}
    for node in graph.node:
        bodies = [attribute.g for attribute in node.attribute if attribute.HasField("g")]
        for body in bodies:
            yield from repeated_nodes(body, seen)
        key = (node.op_type, tuple(node.input), str(node.attribute))
        if not bodies and node.op_type not in ("RandomUniformLike", "Identity") and key in seen:
            yield node.output[0]
        seen.add(key)


@pytest.mark.parametrize("seed", range(150))
def test_random_programs(seed):
    model = program(seed)
    is_tied = seed % 3 == 0
    feeds = FEEDS | ({"y": X} if is_tied else {})
    result, report = check(
        model,
        [feeds, feeds | {"c": np.array(False), "n": np.array(1)}],
        commutative=seed % 2 == 0,
        equal=[("x", "y")] if is_tied else [],
    )
    assert counts(result)["RandomUniformLike"] == counts(model)["RandomUniformLike"]
    assert report.nodes_after < report.nodes_before
    if not any("reuses the name" in reason for _, reason in report.held_back):
        assert not list(repeated_nodes(result.graph, set()))
