"""What a rewrite must keep in PyTorch besides the values: layouts, and what autograd can see."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch.fx import Node

from egcanon.passes._tensor.analysis import LAYOUT
from egcanon.passes._tensor.driver import Target
from egcanon.passes._tensor.language import Step, Term, Value
from egcanon.passes._tensor.regions import Region
from egcanon.passes._tensor.sizes import Shape
from egcanon.passes.fx._names import name_of, name_set
from egcanon.passes.fx._records import is_row_major, layout_of
from egcanon.passes.fx._rewrite.stretches import Reader, Stretch

# These may return their operand, but are also how a program asks for a copy.
_MAY_COPY = name_set("contiguous to")
_FUNCTIONS = name_set("attention map normalize reduce")
_KEEP_NOTHING = name_set("cast clone mean neg sum")


class GraphTarget(Target):
    """The target for one stretch."""

    def __init__(self, reader: Reader, stretch: Stretch, is_functional: bool) -> None:
        self._reader, self._stretch, self._is_functional = reader, stretch, is_functional
        self._owners: dict[Term, Term] = {}
        steps: list[Step] = []
        for value in stretch.program.values:
            steps += value.steps
            is_view = value.definition is not None and not self._copies(value.handle)
            self._owners[value] = self._owner(value.definition or value) if is_view else value
        # The gradients that may be asked for: all of them, and those that are flagged now.
        needs: list[Callable[[Term], bool]] = [lambda x: x.tensor.rank > 0]
        needs += [lambda x: x.tensor.needs_gradient] * torch.is_grad_enabled()
        self._saved_before = [
            (need, {(self._owner(step.operands[n]), use) for step, n, use in _saved(steps, need)})
            for need in needs
        ]

    def obstacle(self, region: Region) -> str | None:
        terms = [*region.replacements.values(), *(x for s in region.added for x in s.operands)]
        gone = {None, *(value.handle for value in region.removed if value.definition is not None)}
        consumed, sealed = self._reader.plan.table.consumed, self._stretch.sealed
        values = (term for term in terms if isinstance(term, Value))
        if any(x in sealed or consumed.get(x.handle) not in gone for x in values):
            return "a rewrite would use an output, or an overwritten value, for an equal one"
        operands = {x for value in region.removed for s in value.steps for x in s.operands}
        unread = (x for x in region.removed if x.definition is None and x in operands)
        if any(x.tensor.needs_gradient for x in unread):
            return "a rewrite would leave a tensor without its gradient of zeros"
        return None

    def with_copies(self, steps: list[Step]) -> list[Step]:
        """A product joins its batch axes, and a reshape others. After a transpose, that copies."""
        joined: list[Term] = []
        for step in steps:
            if step.op == "matmul":
                joined += [x for x in step.operands if _count_long(x.tensor.shape[:-2]) > 1]
            elif step.op == "reshape":
                (x,) = step.operands
                joined += [x] * (_count_long(step.tensor.shape) < _count_long(x.tensor.shape))
        return steps + [_copy(x) for x in joined if self._has_moved_batch_axes(x)]

    def _has_moved_batch_axes(self, term: Term) -> bool:
        while isinstance(term, Value) or _is_view(term):
            if isinstance(term, Value):
                if term.definition is None or self._owner(term) is term:
                    break
                term = term.definition
                continue
            (x,) = term.operands
            if term.op == "transpose":
                moved = [axis for axis in term.params[0] if x.tensor.shape[axis] != 1]
                if moved[:-2] != sorted(moved)[:-2]:
                    return True
            term = x
        return False

    def complete(self, region: Region) -> list[Step]:
        """Copy what autograd would newly keep, if the caller can overwrite it meanwhile."""
        copies: dict[Term, Step] = {}
        for index, (need, before) in enumerate(self._saved_before):
            for step, slot, use in [*_saved(region.added, need)]:
                operand = step.operands[slot]
                owner = self._owner(operand)
                # While a tensor is being trained, torch refuses to overwrite it.
                is_safe = index > 0 and owner.tensor.needs_gradient
                is_old = (owner, use) in before or (owner, None) in before
                if self._is_reachable(owner) and not (is_safe or is_old):
                    copy = copies.setdefault(operand, _copy(operand))
                    step.operands = (*step.operands[:slot], copy, *step.operands[slot + 1 :])
        region.added += copies.values()
        for value, term in region.replacements.items():
            # Any of the value's readers may keep it.
            if self._is_reachable(owner := self._owner(term)) and owner is not self._owner(value):
                region.replacements[value] = copy = _copy(term)
                region.added.append(copy)
        return [step for pair in region.replacements.items() for step in self._restoring(*pair)]

    def _restoring(self, value: Value, term: Term) -> list[Step]:
        """Return steps that cost what `Writer` will spend on the value's old strides."""
        examples = self._reader.examples
        example = examples.values[value.handle]
        if is_row_major(layout_of(value.handle, example) or []):
            while isinstance(term, Step) and term.op == "reshape":
                (term,) = term.operands
            is_own = isinstance(term, Step) or not self._reader.must_own_memory(value.handle)
            is_dense = not (isinstance(term, Step) and _is_view(term))
            return [] if is_own and is_dense else [_copy(value)]
        if self._is_functional:
            axes = zip(examples.shape(example), map(examples.dim, example.stride()), strict=True)
            span = 1 + sum((size - 1) * stride for size, stride in axes)
            return [_copy(Value(None, value.tensor._replace(shape=(span,))))]
        return [_copy(value)] * (2 if examples.is_aten else 1)

    def _owner(self, term: Term) -> Term:
        """Return the term whose memory this one may share."""
        while isinstance(term, Step) and _is_view(term):
            (term,) = term.operands
        return self._owners.get(term, term)

    def _copies(self, node: Node) -> bool:
        table = self._reader.plan.table
        key = node.args[1] if name_of(node) == "getitem" else ()
        gathers = any(isinstance(x, list) for x in (key if isinstance(key, tuple) else [key]))
        return gathers or name_of(node) in _MAY_COPY or not table.effects[table.rows[node]].aliases

    def _is_reachable(self, term: Term) -> bool:
        return isinstance(term, Value) and self._reader.is_reachable(term.handle)


def _copy(term: Term) -> Step:
    return Step("map", ("clone",), (term,))


def _count_long(shape: Shape) -> int:
    return sum(size != 1 for size in shape)


def _is_view(step: Step) -> bool:
    gathers = step.op == "take" and isinstance(step.params[1], tuple) and len(step.params[1]) > 1
    return step.op in LAYOUT and step.op != "concat" and not gathers


def _saved(steps: Iterable[Step], needs: Callable[[Term], bool]) -> Iterator[tuple[Step, int, Any]]:
    """Yield each operand that autograd keeps, with None, or that a function may keep, with that."""
    for step in steps:
        wanted = [needs(x) and "float" in x.tensor.dtype for x in step.operands]
        if step.op in ("matmul", "mul", "div"):
            is_kept = wanted[1], wanted[0] or (step.op == "div" and wanted[1])
            yield from ((step, slot, None) for slot in (0, 1) if is_kept[slot])
        elif step.op in _FUNCTIONS and any(wanted) and step.function not in _KEEP_NOTHING:
            yield from ((step, slot, step.function) for slot in range(len(wanted)))
