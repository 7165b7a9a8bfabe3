"""Filling a workspace with an image, and running rounds on it.

The launches of a round are captured, so they take nothing but buffers and the size class. What
varies from image to image reaches them through `control`.
"""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from .._support.types import Ids
from ._layout import CONTROL, table_size
from ._source import Source
from ._staging import pieces
from ._workspace import Workspace

# The formatter would give each argument of a launch a line of its own.
# fmt: off


def load(workspace: Workspace, source: Source) -> None:
    """Copies an image in and applies its unions. `restart` must follow."""
    b, launch, upload = workspace.buffers, workspace.launch, workspace.staging.upload
    layout = workspace.key.layout
    upload(b.control, _initial_control(source))
    upload(b.ops, source.ops)
    upload(b.offsets, source.offsets)
    upload(b.start_children, source.children)
    if source.eclasses is None:
        launch("number_rows", layout.rows, np.uint32(len(source.ops)), b.eclasses)
    else:
        upload(b.eclasses, source.eclasses)
    upload(b.wide_rows, source.wide_rows)
    upload(b.wide_offsets, source.wide_offsets)
    upload(b.roots, source.roots)
    if source.costs is not None:
        upload(b.costs, source.costs)
    if source.public_ids is not None:
        upload(b.public_ids, source.public_ids)

    launch("begin_load", layout.slots, b.control, b.offsets, b.owners, b.commutative, b.parents,
           b.least)
    for piece in pieces(len(source.commutative), len(b.staged)):
        upload(b.staged, source.commutative[piece])
        launch("mark_commutative", layout.rows, b.control, b.ops, b.staged,
               np.uint32(piece.stop - piece.start), b.commutative)
    for piece in pieces(len(source.unions), len(b.staged)):
        upload(b.staged, source.unions[piece])
        pairs = (piece.stop - piece.start) // 2
        launch("unite_given", pairs, b.control, b.staged, np.uint32(pairs), b.parents, b.linked)
    launch("elect_representatives", layout.classes, b.control, b.linked, b.parents, b.least,
           b.retired)
    launch("end_load", layout.classes, b.control, b.least, b.parents, b.start_classes)


def restart(workspace: Workspace) -> Any:
    """Refills the state from what `load` left, and returns the control words."""
    b = workspace.buffers
    workspace.launch("restart", workspace.key.layout.slots, b.control, b.start_children,
                     b.start_classes, b.children, b.survivors, b.entries, b.changed, b.parents,
                     b.least, b.retired)
    _sort_and_hash(workspace)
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
        _sort_and_hash(workspace)
        launch("end_round", 1, b.control)


def _sort_and_hash(workspace: Workspace) -> None:
    b, launch = workspace.buffers, workspace.launch
    rows, slots, *_ = layout = workspace.key.layout
    for index in range(layout.sort_passes):
        launch("sort_wide_rows", slots, b.control, b.offsets, b.wide_rows, b.wide_offsets,
               b.changed, b.children, b.wide_children, np.uint32(index))
    launch("refresh_signatures", rows, b.control, b.ops, b.offsets, b.commutative, b.changed,
           b.entries, b.children, b.signatures, b.table)


def _initial_control(source: Source) -> Ids:
    control = np.zeros(1, CONTROL)
    control["num_rows"] = len(source.ops)
    control["num_slots"] = len(source.children)
    control["num_classes"] = source.class_bound
    control["num_roots"] = len(source.roots)
    control["num_wide_rows"] = len(source.wide_rows)
    control["table_mask"] = table_size(len(source.ops)) - 1
    control["sparse"] = source.public_ids is not None
    control["salt"] = _salt()
    control["rounds_left"] = 1  # The given unions are compacted by a round's own kernel.
    return control.view(np.uint32)


def _salt() -> int:
    """Keeps any input from being a worst case for the buckets or the unions. No result shows it."""
    return int.from_bytes(os.urandom(4), "little")


def _read_control(workspace: Workspace) -> Any:
    return workspace.download(workspace.buffers.control).view(CONTROL)[0]
