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

pytestmark = [
    pytest.mark.harness,
    pytest.mark.skipif(not shutil.which("cargo"), reason="building egg needs cargo"),
]


@pytest.fixture
def run(tmp_path, monkeypatch):
    for name in ("sum", "tiny-sum"):
        (tmp_path / f"{name}.rules").write_text(RULES)
    monkeypatch.setenv("EGCANON_SATURATION", str(tmp_path))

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
