"""The pass as a class, for onnx-ir's pass manager."""

from collections.abc import Iterable

import onnx_ir as ir

from .._report import Report
from ._cse import cse


class CSEPass(ir.passes.InPlacePass):
    """Runs `cse` with these options. `report` is that of the latest run."""

    __module__ = "egcanon.passes.onnx"

    def __init__(
        self,
        *,
        commutative: bool = False,
        equal: Iterable[tuple[str | ir.Value, str | ir.Value]] = (),
    ) -> None:
        super().__init__()
        self._commutative = commutative
        self._equal = list(equal)
        self.report: Report | None = None

    def call(self, model: ir.Model) -> ir.passes.PassResult:
        # A pass manager repeats its passes, and the first run removes values that `equal` names.
        # So the model remembers, in metadata that is never saved, which passes it has been through.
        applied = model.meta.setdefault("egcanon.equal_applied", [])
        equal = [] if self in applied else self._equal
        self.report = cse(model, commutative=self._commutative, equal=equal)
        if equal:
            applied.append(self)
        return ir.passes.PassResult(model, modified=self.report.changed)
