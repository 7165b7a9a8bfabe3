"""The saturation sections of the benchmark, at toy sizes."""

import json
import shutil

import pytest

import field
from harness import peer_egg, peer_egglog_native

RULES = """\
rule commute: (+ ?a ?b) => (+ ?b ?a)
rule associate: (+ (+ ?a ?b) ?c) <=> (+ ?a (+ ?b ?c))
term (+ (+ (+ (+ a b) c) d) e)
iterations 20
"""

HERBIE = """\
fold + - * /
rule commute: (+ ?a ?b) => (+ ?b ?a)
rule associate: (+ (+ ?a ?b) ?c) <=> (+ ?a (+ ?b ?c))
term (+ (/ 1 2) (+ x (- 3 1/2)))
"""

pytestmark = [
    pytest.mark.harness,
    pytest.mark.skipif(not shutil.which("cargo"), reason="building egg needs cargo"),
]


@pytest.fixture
def run(tmp_path, monkeypatch):
    for name in ("sum", "tiny-sum"):
        (tmp_path / f"{name}.rules").write_text(RULES)
    monkeypatch.setenv("EGCANON_SATURATION", str(tmp_path))
    (tmp_path / "published").mkdir()
    (tmp_path / "published" / "herbie.rules").write_text(HERBIE)
    monkeypatch.setenv("EGCANON_RULESETS", str(tmp_path / "published"))

    def run(*sections):
        flags = ["--warmups", "0", "--repeats", "1", "--json", str(tmp_path / "out.json")]
        if field.main([*flags, "--only", *sections]):
            return None
        return json.loads((tmp_path / "out.json").read_text())["sections"]

    return run


def test_sections_against_egg(run):
    names = ["saturation", *(f"saturation_{part}" for part in ("threads", "memory", "tiny"))]
    sections = run(*names, "explanations")
    assert sections["saturation"]["rows"][0]["Rows"] == 185
    [tiny] = sections["saturation_tiny"]["rows"]
    assert tiny["×"] == pytest.approx(tiny["egg"]["median"] / tiny["egcanon"]["median"])
    assert all(len(part.get("rows", "-")) == 1 for part in sections.values())


def test_whole_jobs_against_egg(run):
    sections = run("whole_job", "herbie")
    [row] = sections["whole_job"]["rows"]
    assert row["Workload"] == "sum" and {"Plain", "Guards", "Analysis"} < set(row)
    # Every side folds its way to (+ x 3).
    assert [side["Total tree size"] for side in sections["herbie"]["rows"]] == [3, 3, 3]


def test_other_tree_sizes_fail_the_run(run, monkeypatch, capsys):
    saturate = peer_egg.saturate
    monkeypatch.setattr(
        peer_egg, "saturate", lambda *a, **k: saturate(*a, **k)._replace(tree_size=8)
    )
    assert run("whole_job") is None
    assert "(185, 31, 9.0) against (185, 31, 8)" in capsys.readouterr().err


@pytest.mark.skipif(not peer_egglog_native.program_path().exists(), reason="egglog isn't built")
def test_egglog_agrees(run):
    assert run("saturation_egglog")["saturation_egglog"]["rows"][0]["Workload"] == "sum"


def test_other_counts_fail_the_run(run, monkeypatch, capsys):
    saturate = peer_egg.saturate
    monkeypatch.setattr(
        peer_egg, "saturate", lambda *a, **k: saturate(*a, **k)._replace(counts=(185, 30))
    )
    assert run("saturation") is None
    assert "sum and egg: the counts differ" in capsys.readouterr().err
