"""The rules files in EGCANON_SATURATION, and egg's runs of them, which sections share."""

from __future__ import annotations

import functools
import os
from pathlib import Path

from egcanon._egraph.rules_file import RulesFile, read_rules

from . import peer_egg
from .context import Context
from .findings import Skip

EGG_METHOD = (
    "egg has fat LTO, mimalloc, a 16-byte node and `SimpleScheduler`. It runs twice, each in a "
    "fresh process: with mimalloc's defaults, and with huge pages that are kept. The better counts."
)


def workloads(context: Context, *, tiny: bool = False) -> list[Path]:
    if not (folder := os.environ.get("EGCANON_SATURATION")):
        raise Skip("EGCANON_SATURATION doesn't name a folder of rules files")
    paths = [p for p in sorted(Path(folder).glob("*.rules")) if p.name.startswith("tiny") == tiny]
    if not (paths := [p for p in paths if p.stem in (context.workloads or [p.stem])]):
        wanted = " that --workloads names" * bool(context.workloads)
        raise Skip(f"{folder} has no {'tiny*' if tiny else 'large '}.rules files{wanted}")
    return paths


@functools.cache
def source(path: Path) -> RulesFile:
    read = read_rules(path)
    if read.commutative or read.fold or read.costs or any(rule.when for rule in read.rules):
        raise Skip(f"{path}: the peers are given none of `commutative`, `fold`, `cost` and `if`")
    return read


@functools.cache
def egg(path: Path, scratch: Path) -> peer_egg.Saturated:
    """The better of two runs, in each time and in memory."""
    runs = [peer_egg.saturate(source(path), scratch, huge_pages=huge) for huge in (False, True)]
    return min(runs, key=lambda run: run.saturate.median)._replace(
        whole_job=min((run.whole_job for run in runs), key=lambda timing: timing.median),
        peak=min(run.peak for run in runs),
    )
