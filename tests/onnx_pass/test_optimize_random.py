"""Seeded random models with symbolic sizes, before and after the rewrites, in ONNX Runtime."""

import os
import random

import pytest

from onnx_pass.rewriting import build, rewritten

SEEDS = int(os.environ.get("EGCANON_RANDOM_MODELS", "40"))
SIZES = [1, 2, 4, 6, 12, "B", "T"]


class Writer:
    """Writes nodes that are valid wherever B and T are at least 1."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.opset = self.rng.choice([11, 13, 18, 21])
        self.inputs, self.lines, self.weights, self.shapes = [], [], {}, {}

    def leaf(self, shape):
        """A value of this shape: an old one, a weight or an input."""
        known = [name for name, other in self.shapes.items() if other == tuple(shape)]
        if known and self.rng.random() < 0.5:
            return self.rng.choice(known)
        name = f"v{len(self.shapes)}"
        self.shapes[name] = tuple(shape)
        if all(isinstance(size, int) for size in shape) and self.rng.random() < 0.6:
            self.weights[name] = tuple(shape)
        else:
            self.inputs.append(f"float[{','.join(map(str, shape))}] {name}".replace("[]", ""))
        return name

    def ints(self, values):
        self.weights[name := f"k{len(self.weights)}"] = values
        return name

    def node(self, call, shape):
        name = f"v{len(self.shapes)}"
        self.lines.append(f"{name} = {call}")
        self.shapes[name] = tuple(shape)
        return name

    def with_axes(self, op, since, x, axis, extra=""):
        if self.opset >= since:
            return f"{op}{f'<{extra}>' * bool(extra)}({x}, {self.ints([axis])})"
        return f"{op}<axes=[{axis}]{f', {extra}' * bool(extra)}>({x})"

    def step(self, x):
        rng, shape = self.rng, list(self.shapes[x])
        rank, size = len(shape), rng.choice(SIZES)
        axis = rng.randrange(rank)
        before, after = shape[:axis], shape[axis + 1 :]
        match rng.choice("mmmlgaaauuntttssrcpbf"):
            case "m" if rank >= 2:
                batch = rng.choice([[], shape[:-2]])
                w = self.leaf([*batch, shape[-1], size])
                return self.node(f"MatMul({x}, {w})", [*shape[:-1], size])
            case "l" if rank >= 2:
                w = self.leaf([size, shape[-2]])
                return self.node(f"MatMul({w}, {x})", [*shape[:-2], size, shape[-1]])
            case "g" if rank == 2:
                w, bias = self.leaf([size, shape[1]]), self.leaf([size])
                call = f"Gemm<transB=1, alpha={rng.choice([1.0, 0.5])}, beta=2.0>({x}, {w}, {bias})"
                return self.node(call, [shape[0], size])
            case "a":
                other = [rng.choice([n, n, 1]) for n in shape[rng.choice([0, axis, rank]) :]]
                operands = ", ".join(rng.sample([x, self.leaf(other)], 2))
                return self.node(f"{rng.choice(['Add', 'Sub', 'Mul', 'Max'])}({operands})", shape)
            case "n" if self.opset >= 17:
                weight = self.leaf(shape[-1:])
                return self.node(f"LayerNormalization<epsilon=0.5>({x}, {weight})", shape)
            case "n":
                return self.node(f"Softmax<axis={axis}>({x})", shape)
            case "t":
                perm = rng.sample(range(rank), rank)
                return self.node(f"Transpose<perm={perm}>({x})", [shape[n] for n in perm])
            case "s" if rank > 1 and rng.random() < 0.5:
                index = self.ints(rng.choice([0, -1]))
                return self.node(f"Gather<axis={axis}>({x}, {index})", before + after)
            case "s":
                start, end, length = rng.choice([(0, 1, 1), (-1, 2**63 - 1, 1)])
                if isinstance(shape[axis], int) and shape[axis] > 2:
                    start, end, length = 1, 3, 2
                bounds = ", ".join(self.ints([n]) for n in (start, end, axis))
                return self.node(f"Slice({x}, {bounds})", [*before, length, *after])
            case "r":
                op, since = rng.choice([("ReduceSum", 13), ("ReduceMean", 18), ("ReduceMax", 18)])
                keep = int(rank == 1 or rng.random() < 0.5)
                call = self.with_axes(op, since, x, axis, f"keepdims={keep}")
                return self.node(call, before + [1] * keep + after)
            case "c" if isinstance(shape[axis], int):
                call = f"Concat<axis={axis}>({x}, {self.leaf([*before, 2, *after])})"
                return self.node(call, [*before, shape[axis] + 2, *after])
            case "p" if shape[-1] in (4, 6, 12) and rank < 4:
                target = self.ints([0] * (rank - 1) + [2, shape[-1] // 2])
                return self.node(f"Reshape({x}, {target})", [*shape[:-1], 2, shape[-1] // 2])
            case "b" if rank < 4:
                return self.node(f"Expand({x}, {self.ints([2] + [1] * rank)})", [2, *shape])
            case "f" if rank > 2 and isinstance(shape[-1], int):
                w, bias = self.leaf([shape[-1]] * 2), self.leaf(shape[-1:])
                tag, rows = f"f{len(self.lines)}", self.ints([-1, shape[-1]])
                self.lines.append(f"{tag}a = Reshape({x}, {rows}) {tag}s = Shape({x})")
                self.lines.append(f"{tag}b = Gemm({tag}a, {w}, {bias})")
                return self.node(f"Reshape({tag}b, {tag}s)", shape)
        return self.node(f"{rng.choice(['Tanh', 'Neg', 'LeakyRelu<alpha=0.5>'])}({x})", shape)


def random_model(seed):
    writer = Writer(seed)
    rng = writer.rng
    values = [writer.leaf(rng.choice([["B", "T", 6], ["T", 12], ["B", 4, "T", 2]]))]
    for _ in range(rng.randint(4, 12)):
        values.append(writer.step(values[-1]))
    results = dict.fromkeys([values[-1], rng.choice([values[-1], *values[1:]])])
    outputs = ", ".join(f"float[] {name}" for name in results)
    inputs, body = ", ".join(writer.inputs), "\n".join(writer.lines)
    return build(inputs, body, outputs, opset=writer.opset, **writer.weights)


@pytest.mark.parametrize("batch", range(0, SEEDS, 20))
def test_random_models(batch):
    at = [{"B": 1, "T": 1}, {"B": 3, "T": 5}, {"B": 2, "T": 1}]
    changed = 0
    for seed in range(batch, batch + 20):
        print("seed", seed)
        options = {"sizes": {"T": 40}, "through_ir": seed % 4 == 0}
        changed += rewritten(random_model(seed), at, **options)[1].changed
    assert changed >= 5
