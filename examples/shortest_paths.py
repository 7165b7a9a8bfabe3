"""Shortest routes in a grid of streets, with a relation, a lattice and a Python function.

`street` is a relation, filled from NumPy arrays. `minutes` is a function whose merge keeps the
least value, so the rule may find a corner again and again, and the quickest way wins.
"""

import numpy as np

from egcanon.egglog import Program

SIDE = 30

RULES = """
(relation street (i64 i64 i64))  ; from, to, metres
(function minutes (i64) f64 :merge (min old new))

(rule ((= so-far (minutes here)) (street here there metres))
      ((set (minutes there) (+ so-far (walk metres)))))
"""


def walk(metres: int) -> float:
    """Minutes on foot, with half a minute at the crossing. It is called once for each length."""
    return metres / 80 + 0.5


def streets() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    corners = np.arange(SIDE * SIDE).reshape(SIDE, SIDE)
    starts = np.concatenate([corners[:, :-1].ravel(), corners[:-1].ravel()])
    ends = np.concatenate([corners[:, 1:].ravel(), corners[1:].ravel()])
    return starts, ends, 40 * np.random.default_rng(0).integers(1, 10, len(starts))


def minutes_from(start: int) -> dict[int, float]:
    program = Program(functions={"walk": walk})
    program.run(RULES)
    starts, ends, metres = streets()
    program.insert("street", starts, ends, metres)
    program.insert("street", ends, starts, metres)
    program.insert("minutes", [start], [0.0])
    program.run("(run-schedule (saturate (run)))")
    corners, minutes = program.table("minutes")
    return dict(zip(corners.tolist(), minutes.tolist(), strict=True))


if __name__ == "__main__":
    found = minutes_from(0)
    print(f"{len(found)} corners; the farthest is {max(found.values()):g} minutes away")
