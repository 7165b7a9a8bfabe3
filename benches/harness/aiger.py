"""Combinational circuits in the binary AIGER format."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from egcanon.bench import Workload

Literals = NDArray[np.int64]

# A gate's operator is how many of its inputs are inverted. Leaves have the operators after these.
_NEITHER, _SECOND, _BOTH = range(3)


@dataclass(frozen=True, eq=False)
class Circuit:
    """Variable 0 is false, then come the inputs, then the AND gates, each after what it reads.

    A literal is twice a variable, plus one if inverted. Each gate has its larger literal first.
    """

    inputs: int
    gates: Literals
    outputs: Literals

    def gate_literals(self) -> Literals:
        return 2 * (1 + self.inputs + np.arange(len(self.gates)))


def decode(data: bytes) -> Circuit:
    header, _, body = data.partition(b"\n")
    magic, _, inputs, latches, outputs, gates = header.split()[:6]
    if magic != b"aig" or int(latches):
        raise ValueError(f"not a binary AIGER circuit without latches: {header[:60]!r}")
    *output_lines, packed = body.split(b"\n", int(outputs))
    deltas = _unpack(packed, 2 * int(gates)).reshape(-1, 2)
    own = 2 * (1 + int(inputs) + np.arange(int(gates)))
    fanins = own[:, None] - deltas.cumsum(axis=1)
    return Circuit(int(inputs), fanins, np.array([int(line) for line in output_lines], np.int64))


def encode(circuit: Circuit) -> bytes:
    inputs, gates, outputs = circuit.inputs, len(circuit.gates), circuit.outputs.tolist()
    lines = [f"aig {inputs + gates} {inputs} 0 {len(outputs)} {gates}", *map(str, outputs), ""]
    data = bytearray("\n".join(lines).encode())
    deltas = -np.diff(np.column_stack([circuit.gate_literals(), circuit.gates]))
    for delta in deltas.ravel().tolist():
        while delta >= 0x80:
            data.append(delta & 0x7F | 0x80)
            delta >>= 7
        data.append(delta)
    return bytes(data)


def _unpack(data: bytes, count: int) -> Literals:
    """The first `count` numbers: seven bits a byte, low bits first, the top bit meaning "more"."""
    numbers: list[int] = []
    number = shift = 0
    for byte in data:
        if len(numbers) == count:
            break
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            numbers.append(number)
            number = shift = 0
    if len(numbers) < count:
        raise ValueError("the AIGER file ends before its last gate")
    return np.array(numbers, np.int64)


def doubled(circuit: Circuit) -> Circuit:
    """The circuit and a copy of it, on the same inputs."""

    def both(literals: Literals) -> Literals:
        is_gate = literals // 2 > circuit.inputs
        return np.concatenate([literals, literals + is_gate * 2 * len(circuit.gates)])

    return Circuit(circuit.inputs, both(circuit.gates), both(circuit.outputs))


def workload(name: str, circuit: Circuit) -> Workload:
    """A row for each variable. A gate with one inverted input has that one second."""
    inverted = circuit.gates & 1
    swap = inverted[:, :1] > inverted[:, 1:]
    children = np.where(swap, circuit.gates[:, ::-1], circuit.gates) // 2
    leaves = 1 + circuit.inputs
    ops = np.concatenate([_BOTH + 1 + np.arange(leaves), inverted.sum(axis=1)])
    offsets = np.concatenate([np.zeros(leaves, int), 2 * np.arange(len(children) + 1)])
    columns = (column.astype(np.uint32) for column in (ops, offsets, children.ravel()))
    return Workload(name, *columns, None, np.empty((0, 2), np.uint32), (_NEITHER, _BOTH))
