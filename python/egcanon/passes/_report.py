"""What a pass did."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Report:
    """What a pass did to a program. `str(report)` sums it up."""

    __module__ = "egcanon.passes"

    nodes_before: int
    """The nodes that the program had, those in bodies and functions included."""

    nodes_after: int
    """The nodes that it has now, counted in the same way."""

    merged: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """A (name, survivor's name) pair for each value that an equal one replaced."""

    held_back: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """A (name, reason) pair for each value that was kept apart on purpose."""

    rewritten: tuple[str, ...] = field(default=(), repr=False)
    """The name of each value that `optimize` now computes in another way."""

    rewrites: tuple[str, ...] = field(default=(), repr=False)
    """The names of the rules that found new forms, in the searches that changed the program."""

    cost_before: float | None = field(default=None, repr=False)
    """The estimated seconds of the operators that `optimize` knows, or None from `cse`."""

    cost_after: float | None = field(default=None, repr=False)
    """The same estimate for the program as it is now."""

    @property
    def changed(self) -> bool:
        """Whether the pass edited the program."""
        return bool(self.merged or self.rewritten) or self.nodes_after != self.nodes_before

    def __str__(self) -> str:
        summary = (
            f"{self.nodes_before} -> {self.nodes_after} nodes, "
            f"{len(self.merged)} merged, {len(self.held_back)} held back"
        )
        reasons = Counter(reason for _, reason in self.held_back).most_common()
        lines = [summary, *(f"  {count} x {reason}" for reason, count in reasons)]
        if self.cost_before is not None and self.cost_after is not None:
            costs = f"{self.cost_before * 1e3:.4g} -> {self.cost_after * 1e3:.4g} ms"
            lines.append(f"{len(self.rewritten)} rewritten, estimated {costs}")
        if self.rewrites:
            lines.append(f"  by {', '.join(self.rewrites)}")
        return "\n".join(lines)
