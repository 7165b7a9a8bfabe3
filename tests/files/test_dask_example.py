import subprocess
import sys
from pathlib import Path

import pytest

from files.samples import node, saved, typed

SCRIPT = Path(__file__).parents[2] / "examples" / "dask_corpus.py"


def test_a_corpus_is_spread_over_worker_processes(tmp_path):
    pytest.importorskip("distributed")
    saved(tmp_path, typed(), "typed.json")
    saved(tmp_path, "{", "cut.json")
    for rows in range(1, 70):
        saved(tmp_path, {"nodes": {str(i): node("x", i) for i in range(rows)}}, f"{rows}.json")
    done = subprocess.run(
        [sys.executable, SCRIPT, tmp_path, "--workers", "2"],
        capture_output=True,
        text=True,
        timeout=300,
    )
    expected = {f"{tmp_path}/{rows}.json: {rows} -> 1 rows" for rows in range(1, 70)}
    assert set(done.stdout.splitlines()) == {*expected, f"{tmp_path}/typed.json: 5 -> 5 rows"}
    assert done.returncode == 1
    assert f"{tmp_path}/cut.json: <stream>: line 1, column 2" in done.stderr
