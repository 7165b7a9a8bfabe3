"""Remove the common subexpressions of a small three-address IR with `egcanon.passes.survivors`."""

from typing import NamedTuple

from egcanon.passes import survivors

# Only what is known to be pure gets a key.
PURE = {"const", "add", "mul"}
COMMUTATIVE = [("add", None), ("mul", None)]


class Instruction(NamedTuple):
    name: str
    op: str
    args: tuple[str, ...] = ()
    literal: object = None

    def __str__(self) -> str:
        operands = self.args if self.literal is None else [repr(self.literal)]
        return f"{self.name} = {self.op}({', '.join(operands)})"


def eliminate(program: list[Instruction], equal: list[tuple[str, str]]) -> list[Instruction]:
    index = {instruction.name: node for node, instruction in enumerate(program)}
    kept = survivors(
        [(one.op, one.literal) if one.op in PURE else None for one in program],
        [[index[arg] for arg in one.args] for one in program],
        commutative=COMMUTATIVE,
        equal=[(index[a], index[b]) for a, b in equal],
    )
    return [
        one._replace(args=tuple(program[kept[index[arg]]].name for arg in one.args))
        for node, one in enumerate(program)
        if kept[node] == node or one.op not in PURE  # An effect stays, even if nothing reads it.
    ]


PROGRAM = [
    Instruction("x", "read"),
    Instruction("y", "read"),
    Instruction("zero", "const", literal=0.0),
    Instruction("minus_zero", "const", literal=-0.0),
    Instruction("a", "mul", ("x", "zero")),
    Instruction("b", "mul", ("zero", "y")),
    Instruction("c", "mul", ("x", "minus_zero")),
    Instruction("d", "add", ("a", "c")),
    Instruction("e", "add", ("c", "b")),
    Instruction("done", "print", ("d", "e")),
]

if __name__ == "__main__":
    for instruction in eliminate(PROGRAM, equal=[("x", "y")]):
        print(instruction)
