"""Filling a workspace with an image, and running rounds on it.

The launches of a round are captured, so they take nothing but buffers and the size class. What
varies from image to image reaches them through `control`.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from .._support.types import Ids
from ._layout import CONTROL, Survey, table_size
from ._workspace import Workspace

if TYPE_CHECKING:
    from .. import _native

# The formatter would give each argument of a launch a line of its own.
# fmt: off


def load(workspace: Workspace, image: _native.Image, unions: Ids, survey: Survey) -> None:
    """Uploads an image and applies `unions`, which are in dense ids. `restart` must follow."""
    b, launch, upload = workspace.buffers, workspace.launch, workspace.upload
    layout = workspace.key.layout
    upload(b.control, _initial_control(image, survey))
    upload(b.ops, image.ops)
    upload(b.offsets, image.child_offsets)
    upload(b.start_children, image.dense_children)
    upload(b.eclasses, image.dense_eclasses)
    upload(b.wide_rows, survey.wide_rows)
    upload(b.wide_offsets, survey.wide_offsets)
    if image.costs is not None:
        upload(b.costs, image.costs)
    if image.dense_ids is None:
        upload(b.roots, image.roots)
    else:
        upload(b.roots, np.searchsorted(image.dense_ids, image.roots).astype(np.uint32))
        upload(b.public_ids, image.dense_ids)

    launch("begin_load", layout.slots, b.control, b.offsets, b.owners, b.commutative, b.parents,
           b.least)
    for part in _parts(image.commutative, len(b.staged)):
        upload(b.staged, part)
        launch("mark_commutative", layout.rows, b.control, b.ops, b.staged, np.uint32(len(part)),
               b.commutative)
    for part in _parts(unions, len(b.staged) // 2):
        upload(b.staged, part.reshape(-1))
        launch("unite_given", len(part), b.control, b.staged, np.uint32(len(part)), b.parents,
               b.linked)
    launch("elect_representatives", layout.classes, b.control, b.linked, b.parents, b.least,
           b.retired)
    launch("end_load", layout.classes, b.control, b.least, b.parents, b.start_classes)


def restart(workspace: Workspace) -> Any:
    """Refills the state from what `load` left, and returns the control words."""
    b = workspace.buffers
    workspace.launch("restart", workspace.key.layout.slots, b.control, b.start_children,
                     b.start_classes, b.children, b.survivors, b.entries, b.changed, b.parents,
                     b.least, b.retired)
    _sort_and_sign(workspace)
    workspace.launch("end_restart", 1, b.control)
    return _read_control(workspace)


def run_batch(workspace: Workspace, rounds: int) -> Any:
    """Runs up to `rounds` rounds, no more than a batch, and returns the control words."""
    key = workspace.key
    replay = key.graph_replay and not key.debug
    if replay and workspace.graph is None:
        workspace.capture(lambda: _enqueue_rounds(workspace, key.rounds_per_batch))
    workspace.launch("begin_batch", 1, workspace.buffers.control, np.uint32(rounds))
    if replay and workspace.graph is not None:
        workspace.replay()
    else:
        _enqueue_rounds(workspace, rounds)
    return _read_control(workspace)


def _enqueue_rounds(workspace: Workspace, rounds: int) -> None:
    b, launch = workspace.buffers, workspace.launch
    rows, slots, classes, *_ = workspace.key.layout
    for _ in range(rounds):
        launch("clear_buckets", rows, b.control, b.survivors, b.table, b.changed)
        launch("bucket_rows", rows, b.control, b.ops, b.offsets, b.children, b.signatures,
               b.changed, b.table, b.entries, b.dropped)
        launch("unite_dropped", rows, b.control, b.offsets, b.eclasses, b.table, b.entries,
               b.dropped, b.survivors, b.parents, b.linked)
        launch("elect_representatives", classes, b.control, b.linked, b.parents, b.least, b.retired)
        launch("rewrite_children", slots, b.control, b.owners, b.survivors, b.retired, b.least,
               b.parents, b.children, b.changed)
        _sort_and_sign(workspace)
        launch("end_round", 1, b.control)


def _sort_and_sign(workspace: Workspace) -> None:
    b, launch = workspace.buffers, workspace.launch
    rows, slots, *_, sort_passes = workspace.key.layout
    for index in range(sort_passes):
        launch("sort_wide_rows", slots, b.control, b.offsets, b.wide_rows, b.wide_offsets,
               b.changed, b.children, b.wide_children, np.uint32(index))
    launch("refresh_signatures", rows, b.control, b.ops, b.offsets, b.commutative, b.changed,
           b.entries, b.children, b.signatures, b.table)


def _initial_control(image: _native.Image, survey: Survey) -> Ids:
    control = np.zeros(1, CONTROL)
    control["num_rows"] = image.num_rows
    control["num_slots"] = len(image.children)
    control["num_classes"] = image.dense_bound
    control["num_roots"] = len(image.roots)
    control["num_wide_rows"] = len(survey.wide_rows)
    control["table_mask"] = table_size(image.num_rows) - 1
    control["sparse"] = image.dense_ids is not None
    control["salt"] = _salt()
    control["rounds_left"] = 1  # The given unions are compacted by a round's own kernel.
    return control.view(np.uint32)


def _salt() -> int:
    """Keeps any input from being a worst case for the buckets or the unions. No result shows it."""
    return int.from_bytes(os.urandom(4), "little")


def _read_control(workspace: Workspace) -> Any:
    return workspace.download(workspace.buffers.control).view(CONTROL)[0]


def _parts(values: Ids, size: int) -> list[Ids]:
    return [values[start : start + size] for start in range(0, len(values), size)]
