"""One saturation in a process of its own, for its peak memory. Prints one line of JSON.

Usage: saturation_probe.py FILE.rules [explain]
"""

from __future__ import annotations

import json
import re
import sys
import time
from pathlib import Path

from egcanon import EGraph
from egcanon._egraph.rules_file import read_rules


def _held(name: str) -> int:
    return 1024 * int(re.search(name + r":\s*(\d+)", Path("/proc/self/status").read_text())[1])


def _another_term(graph: EGraph, roots: list[int]) -> tuple[int, object]:
    """The root whose class has most rows, by index, and a term through the last of those rows."""
    index = max(range(len(roots)), key=lambda at: len(graph.nodes(roots[at])))
    op, children = graph.nodes(roots[index])[-1]
    return index, (op, *graph.extract(list(children), method="tree").terms)


def main(path: str, explain: bool) -> None:
    before = _held("VmRSS")
    source = read_rules(path)
    graph, roots = source.load(explain=explain)
    limits = {"max_iterations": source.max_iterations, "max_rows": None, "scheduler": "all"}
    start = time.perf_counter()
    graph.saturate(source.rules, **limits)
    found = {"seconds": time.perf_counter() - start, "peak": _held("VmHWM") - before}
    found |= {"interpreter": before, "counts": [graph.num_rows, graph.num_classes]}
    if explain:
        index, other = _another_term(graph, roots)
        start = time.perf_counter()
        why = graph.explain(source.terms[index], other)
        found |= {"explain_seconds": time.perf_counter() - start, "reasons": len(why.reasons)}
        why.check(source.rules)
    print(json.dumps(found))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:] == ["explain"])
