"""What a rewrite needs of an ONNX model: operators in its opset, and constants that compute."""

from collections import Counter
from itertools import count
from typing import Any

import numpy as np
from onnx import helper

from .._tensor.analysis import ARITHMETIC, LAYOUT
from .._tensor.driver import Target
from .._tensor.language import Step, Tensor, Term, postorder
from .._tensor.regions import Region
from ._emit import Array, Emitter, can_emit
from ._lowered import Lowered


class ModelTarget(Target):
    def __init__(self, lowered: Lowered) -> None:
        self._lowered = lowered
        self.computed: dict[Step, Array] = {}
        """The arrays of the precomputed steps that the accepted regions read."""

    def can_emit(self, op: str, params: tuple[Any, ...], operands: tuple[Tensor, ...]) -> bool:
        return can_emit(self._lowered.opset, op, params, operands)

    def obstacle(self, region: Region) -> str | None:
        try:
            self.computed |= {s: self._compute(s) for s in region.added if s.precompute}
        except ArithmeticError as error:
            return f"a constant can't be computed ahead of time: {error}"
        return None

    def _compute(self, root: Term) -> Array:
        """Run a constant term, and the nodes that define the old values in it."""
        order = postorder(root, _parts, ())
        uses = Counter(part for term in order for part in _parts(term))
        arrays: dict[Term, Array] = {}
        for term in order:
            operands = [arrays[part] for part in _parts(term)]
            if isinstance(term, Step):
                arrays[term] = self._run(term, operands)
            else:
                arrays[term] = operands[0] if operands else self._lowered.array(term)
            for part in _parts(term):
                uses[part] -= 1
                if not uses[part]:
                    del arrays[part]
        return arrays[root]

    def _run(self, step: Step, operands: list[Array]) -> Array:
        """Run one step in onnx's reference evaluator, whose formulas are the naive ones."""
        from onnx.reference import ReferenceEvaluator  # It is slow to import.

        is_integer = "float" not in step.tensor.dtype
        if step.op == "div" and is_integer and ((operands[0] < 0).any() or (operands[1] < 1).any()):
            raise ArithmeticError("releases of onnx round a negative quotient in different ways")
        if step.op in ("map", "normalize", "reduce", "attention"):
            operands = [x.astype(float) if x.dtype.kind == "f" else x for x in operands]
        emitter = Emitter(self._lowered, {}, map(str, count(len(operands))))
        feeds = {str(slot): array for slot, array in enumerate(operands)}
        output = helper.make_empty_tensor_value_info(emitter.step(step, *feeds))
        graph = helper.make_graph(emitter.nodes, "constant", [], [output])
        try:
            with np.errstate(all="ignore"):
                evaluator = ReferenceEvaluator(graph, opsets={"": self._lowered.opset})
                (result,) = evaluator.run(None, feeds | emitter.arrays)
                array: Array = np.asarray(result, step.tensor.dtype)
        except MemoryError:
            raise
        except Exception as error:  # It raises all kinds of error on valid nodes.
            raise ArithmeticError(f"onnx's evaluator fails on {graph.node[-1].op_type}") from error
        if array.shape != step.tensor.shape:
            raise ArithmeticError(f"onnx's evaluator gives {graph.node[-1].op_type} another shape")
        if step.op not in LAYOUT and not np.isfinite(array).all():
            # Only an infinity that is handed on, as in an attention mask, is sure to be right.
            is_elementwise = step.op in ("map", *ARITHMETIC)
            handed_on = sum(np.isinf(x) for x in operands) if is_elementwise else False
            if not np.all(np.isfinite(array) | (np.isinf(array) & np.not_equal(handed_on, 0))):
                raise ArithmeticError(f"{graph.node[-1].op_type} gives values that are not finite")
        return array


def _parts(term: Term) -> tuple[Term, ...]:
    if isinstance(term, Step):
        return term.operands
    return () if term.definition is None else (term.definition,)
