"""The final compaction, read back to the host or written into new device arrays.

The `out_` buffers share memory, so each step's output is downloaded before the next step runs.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .. import _native
from .._support.types import Ids
from ._workspace import Workspace

COLUMNS = ("ops", "child_offsets", "children", "eclasses")


def output_lengths(control: Any, has_costs: bool) -> dict[str, int]:
    """The number of values in each part of a full readback."""
    rows, live_rows = int(control["num_rows"]), int(control["live_rows"])
    return {
        "ops": live_rows,
        "child_offsets": live_rows + 1,
        "children": int(control["live_slots"]),
        "eclasses": live_rows,
        "costs": live_rows if has_costs else 0,
        "roots": int(control["num_roots"]),
        "signatures": rows,
        "row_map": rows,
        "rewrites": 2 * int(control["total_merges"]),
    }


def output_buffers(workspace: Workspace, control: Any, has_costs: bool) -> dict[str, Any]:
    """Views of the `out_` buffers, each as long as what it will hold."""
    roles = vars(workspace.buffers)
    return {
        name: roles["out_" + name.removeprefix("child_")][:length]
        for name, length in output_lengths(control, has_costs).items()
    }


# The formatter would give each argument of a launch a line of its own.
# fmt: off


def read_signatures(workspace: Workspace, control: Any) -> Ids:
    """Every input row's public signature."""
    b, launch = workspace.buffers, workspace.launch
    rows = int(control["num_rows"])
    launch("sign_survivors", rows, b.control, b.ops, b.offsets, b.children, b.survivors,
           b.public_ids, b.out_signatures)
    launch("sign_dropped", rows, b.control, b.survivors, b.out_signatures)
    return workspace.download(b.out_signatures[:rows])


def read_canonical(
    workspace: Workspace, control: Any, has_costs: bool
) -> dict[str, _native.Download]:
    """Every part of a full readback except the signatures."""
    b, launch = workspace.buffers, workspace.launch
    rows, out = int(control["num_rows"]), output_buffers(workspace, control, has_costs)

    def download(names: Iterable[str]) -> dict[str, _native.Download]:
        return workspace.staging.download({name: out[name] for name in names})

    _gather_rows(workspace, control, out)
    launch("gather_roots", len(out["roots"]), b.control, b.roots, b.least, b.public_ids, b.parents,
           b.out_roots)
    if has_costs:
        launch("clear_costs", rows, b.control, b.out_costs)
        launch("gather_costs", rows, b.control, b.costs, b.out_row_map, b.out_costs)
        launch("decode_costs", rows, b.control, b.out_costs)
    parts = download(["ops", "child_offsets", "eclasses", "row_map", "roots", "costs"])
    _gather_children(workspace, control, out["children"])
    parts |= download(["children"])
    _gather_rewrites(workspace, control, out["rewrites"])
    return parts | download(["rewrites"])


def write_canonical(workspace: Workspace, control: Any, arrays: dict[str, Any]) -> None:
    """Fills device arrays: the `COLUMNS`, and "row_map" and "rewrites" if they are given."""
    _gather_rows(workspace, control, {"row_map": workspace.buffers.out_row_map, **arrays})
    _gather_children(workspace, control, arrays["children"])
    if "rewrites" in arrays:
        _gather_rewrites(workspace, control, arrays["rewrites"])


def _gather_rows(workspace: Workspace, control: Any, out: dict[str, Any]) -> None:
    """Also fills `positions`, which the other two steps read."""
    b, launch = workspace.buffers, workspace.launch
    rows, classes = int(control["num_rows"]), int(control["num_classes"])
    launch("count_output", max(rows, classes), b.control, b.offsets, b.survivors, b.retired,
           b.positions)
    launch.prefix_sums(b.positions, 2 * rows + classes)
    launch("gather_rows", rows, b.control, b.ops, b.eclasses, b.least, b.public_ids, b.positions,
           b.survivors, b.parents, out["ops"], out["child_offsets"], out["eclasses"],
           out["row_map"])


def _gather_children(workspace: Workspace, control: Any, children: Any) -> None:
    b = workspace.buffers
    workspace.launch("gather_children", int(control["num_slots"]), b.control, b.offsets, b.children,
                     b.owners, b.survivors, b.public_ids, b.positions, children)


def _gather_rewrites(workspace: Workspace, control: Any, rewrites: Any) -> None:
    b = workspace.buffers
    workspace.launch("gather_rewrites", int(control["num_classes"]), b.control, b.retired, b.least,
                     b.public_ids, b.positions, b.parents, rewrites)
