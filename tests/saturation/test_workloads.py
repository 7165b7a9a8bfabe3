"""The rules files in EGCANON_SATURATION, against the counts on which egg and egglog agree."""

import csv
import os
from pathlib import Path

import pytest

from egcanon._egraph.rules_file import read_rules

NAMES = ["tiny-ac-sum", "tiny-calculus", "ac-sum", "calculus", "adder", "many-rules", "long-run"]


@pytest.mark.parametrize("name", NAMES)
def test_every_iteration_on_one_thread_and_two(name):
    if not (folder := os.environ.get("EGCANON_SATURATION")):
        pytest.skip("EGCANON_SATURATION doesn't name a folder of rules files")
    with Path(folder, "expected.tsv").open() as file:
        lines = [line for line in csv.DictReader(file, delimiter="\t") if line["workload"] == name]
    expected = [(int(line["rows"]), int(line["classes"])) for line in lines]
    program = read_rules(Path(folder, f"{name}.rules"))
    images = []
    for threads in (1, 2):
        graph, _ = program.load()
        start = graph.num_rows, graph.num_classes
        report = graph.saturate(
            program.rules,
            max_iterations=program.max_iterations,
            max_rows=None,
            scheduler="all",
            threads=threads,
        )
        assert [start, *((it.rows, it.classes) for it in report.iterations)] == expected
        assert report.stop == ("saturated" if expected[-1] == expected[-2] else "max_iterations")
        images.append(graph.to_image())
    assert images[0] == images[1]
