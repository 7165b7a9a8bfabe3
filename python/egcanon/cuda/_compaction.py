"""Launching the final compaction, which writes the `out_` buffers."""

from __future__ import annotations

from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ._layout import scan_levels
from ._workspace import Workspace

# The formatter would give each argument of a launch a line of its own.
# fmt: off


def sign(workspace: Workspace, control: Any) -> None:
    """Writes every input row's public signature."""
    b, launch = workspace.buffers, workspace.launch
    rows = int(control["num_rows"])
    launch("sign_survivors", rows, b.control, b.ops, b.offsets, b.children, b.survivors,
           b.public_ids, b.out_signatures)
    launch("sign_dropped", rows, b.control, b.survivors, b.out_signatures)


def compact(workspace: Workspace, control: Any, has_costs: bool) -> None:
    """Writes the canonical columns and the row map, and the rewrites into `staged`."""
    b, launch = workspace.buffers, workspace.launch
    rows, slots, classes = (int(control[name]) for name in ("num_rows", "num_slots", "num_classes"))
    launch("count_output", max(rows, classes), b.control, b.offsets, b.survivors, b.retired,
           b.positions)
    _prefix_sums(workspace, 2 * rows + classes)
    launch("gather_rows", rows, b.control, b.ops, b.eclasses, b.least, b.public_ids, b.positions,
           b.survivors, b.parents, b.out_ops, b.out_offsets, b.out_eclasses, b.out_row_map)
    launch("gather_children", slots, b.control, b.offsets, b.children, b.owners, b.survivors,
           b.public_ids, b.positions, b.out_children)
    launch("gather_rewrites", classes, b.control, b.retired, b.least, b.public_ids, b.positions,
           b.parents, b.staged)
    launch("gather_roots", int(control["num_roots"]), b.control, b.roots, b.least, b.public_ids,
           b.parents, b.out_roots)
    if has_costs:
        launch("clear_costs", rows, b.control, b.out_costs)
        launch("gather_costs", rows, b.control, b.costs, b.out_row_map, b.out_costs)
        launch("decode_costs", rows, b.control, b.out_costs)


def columns(workspace: Workspace, rows: int, slots: int) -> dict[str, Any]:
    """Views of the canonical columns, for an image of that many rows and child slots."""
    b = workspace.buffers
    return {
        "ops": b.out_ops[:rows],
        "child_offsets": b.out_offsets[: rows + 1],
        "children": b.out_children[:slots],
        "eclasses": b.out_eclasses[:rows],
    }


def _prefix_sums(workspace: Workspace, count: int) -> None:
    """Scans the first `count` positions in place, keeping the levels of tile sums behind them."""
    if count == 0:
        return
    sizes = scan_levels(count)
    starts = accumulate(sizes[:-1], initial=0)
    positions = workspace.buffers.positions
    levels = [positions[start : start + size] for start, size in zip(starts, sizes, strict=True)]
    steps = list(pairwise(levels))
    for values, sums in steps[:-1]:
        workspace.launch("sum_tiles", len(sums), values, np.uint64(len(values)), sums)
    for values, sums in reversed(steps):
        workspace.launch("scan_tiles", len(sums), values, np.uint64(len(values)), sums)
