"""The egglog sections of the benchmark, at toy sizes."""

import json

import pytest

import field
from harness import peer_egglog_native

SUM = """
(datatype M (Var String) (Add M M))
(rewrite (Add a b) (Add b a)) ; A comment.
(rewrite (Add a (Add b c)) (Add (Add a b) c))
(Add (Var "a") (Add (Var "b") (Add (Var "c") (Var "d"))))
(run 9)
(print-size)
"""

pytestmark = pytest.mark.harness
needs_egglog = pytest.mark.skipif(
    not peer_egglog_native.program_path().exists(), reason="egglog isn't built"
)


@pytest.fixture
def run(tmp_path, monkeypatch):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/math-microbenchmark.egg").write_text(SUM)
    monkeypatch.setenv("EGCANON_EGGLOG", str(tmp_path))

    def run(*sections):
        flags = ["--warmups", "0", "--repeats", "1", "--json", str(tmp_path / "out.json")]
        flags += ["--workloads", "math-microbenchmark", "--derived-rows", "1000"]
        if field.main([*flags, "--only", *sections]):
            return None
        return json.loads((tmp_path / "out.json").read_text())["sections"]

    return run


def test_sections_with_no_peer(run):
    sections = run("programs_threads", "programs_as_rules", "programs_process")
    assert sections["programs_as_rules"]["rows"][0]["Rows"] == 4 + 3**4 - 2**5 + 1
    assert all(len(part.get("rows", "-")) == 1 for part in sections.values())


@needs_egglog
def test_egglog_agrees(run):
    sections = run("programs", "datalog")
    assert [len(part["rows"]) for part in sections.values()] == [1, 4]


def test_other_sizes_fail_the_run(run, monkeypatch, capsys):
    other = peer_egglog_native.Run(1.0, 1, {"Add": 49, "Var": 4})
    monkeypatch.setattr(peer_egglog_native, "run", lambda *_, **__: other)
    assert run("programs") is None
    assert "the sizes differ: {'Add': (50, 49)}" in capsys.readouterr().err
