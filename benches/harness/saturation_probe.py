"""One saturation and its extraction in a new process, for the peak memory. Prints a line of JSON.

Usage: saturation_probe.py FILE.rules [explain]
"""

from __future__ import annotations

import json
import sys
from functools import partial

from peak_memory import held

from egcanon import EGraph
from egcanon._egraph.rules_file import read_rules
from egcanon.bench._timing import timed


def _another_term(graph: EGraph, roots: list[int]) -> tuple[int, object]:
    """The root whose class has most rows, by index, and a term through the last of those rows."""
    index = max(range(len(roots)), key=lambda at: len(graph.nodes(roots[at])))
    op, children = graph.nodes(roots[index])[-1]
    return index, (op, *graph.extract(list(children), method="tree").terms)


def main(path: str, explain: bool) -> None:
    before = held("VmRSS")
    source = read_rules(path)
    graph, roots = source.load(explain=explain)
    limits = {"max_iterations": source.max_iterations, "max_rows": None, "scheduler": "all"}
    seconds, _ = timed(partial(graph.saturate, source.rules, **limits))
    found = {"seconds": seconds, "peak": held("VmHWM") - before}
    found |= {"interpreter": before, "counts": [graph.num_rows, graph.num_classes]}
    if explain:
        index, other = _another_term(graph, roots)
        seconds, why = timed(partial(graph.explain, source.terms[index], other))
        found |= {"explain_seconds": seconds, "reasons": len(why.reasons)}
        why.check(source.rules)
    else:
        found["seconds"] += timed(partial(graph.extract, roots))[0]
        found["job_peak"] = held("VmHWM") - before
    print(json.dumps(found))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:] == ["explain"])
