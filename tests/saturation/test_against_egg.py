"""Small workloads of our own, against egg's rows and classes after every iteration.

`workloads/egg.json` holds egg's counts, so that `make test` needn't build egg. `make test-bench`
runs egg itself, and fails with the right counts if the file's differ.
"""

import json
import re
import shutil
from pathlib import Path

import pytest

from egcanon import _cli
from egcanon._egraph.rules_file import read_rules
from harness import peer_egg

FOLDER = Path(__file__).with_name("workloads")
NAMES = sorted(path.stem for path in FOLDER.glob("*.rules"))
RECORDED = json.loads((FOLDER / "egg.json").read_text("utf-8"))


@pytest.mark.parametrize("threads", ["1", "2"])
@pytest.mark.parametrize("name", NAMES)
def test_every_iteration_has_the_counts_that_egg_had(name, threads, capsys):
    options = ["--scheduler", "all", "--method", "tree", "--threads", threads, "--json"]
    assert _cli.main(["saturate", str(FOLDER / f"{name}.rules"), *options]) == 0
    iterations = json.loads(capsys.readouterr().out)["iterations"]
    assert [[each["rows"], each["classes"]] for each in iterations] == RECORDED[name]


def counts_from_egg(name, scratch):
    """The peer reports only where it ended, so it runs once for each number of iterations."""
    path = FOLDER / f"{name}.rules"
    counts = []
    for limit in range(1, read_rules(path).max_iterations + 1):
        shorter = re.sub(r"(?m)^iterations \d+", f"iterations {limit}", path.read_text("utf-8"))
        (scratch / "shorter.rules").write_text(shorter, "utf-8")
        run = peer_egg.saturate(read_rules(scratch / "shorter.rules"), scratch, huge_pages=False)
        if run.iterations < limit:
            break
        counts.append(list(run.counts))
    return counts


@pytest.mark.harness
@pytest.mark.skipif(not shutil.which("cargo"), reason="building egg needs cargo")
def test_the_recorded_counts_are_eggs(tmp_path):
    counts = {name: counts_from_egg(name, tmp_path) for name in NAMES}
    assert counts == RECORDED, json.dumps(counts)
